boundaries_on_the_stream:
  given: {x: noise(1009), w: "f64([1, -2, 3, 0.5, 4])"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: stencil, weights: w.npy}
    - {op: write, path: reflect.npy}
    - {op: stencil, in: x, weights: w.npy, boundary: constant}
    - {op: write, path: constant.npy}
    - {op: stencil, in: x, weights: w.npy, boundary: nearest}
    - {op: write, path: nearest.npy}
    - {op: stencil, in: x, weights: w.npy, boundary: wrap}
    - {op: write, path: wrap.npy}
  want:
    reflect: ndimage.correlate(x, w, mode='reflect')
    constant: ndimage.correlate(x, w, mode='constant')
    nearest: ndimage.correlate(x, w, mode='nearest')
    wrap: ndimage.correlate(x, w, mode='wrap')

grid_whose_rows_are_the_stream:
  given: noise(101, 37)
  steps: {op: stencil, weights: [[1, 2, 3], [4, 5, 6], [7, 8, 9]]}
  want: ndimage.correlate(x, np.arange(1, 10).reshape(3, 3))

each_image_alone:
  given: ints(u8, 9, 20, 31)
  steps: {op: stencil, weights: [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], boundary: nearest}
  want: ndimage.correlate(f32(x), [[[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]], mode='nearest')

each_row_alone:
  given: ints(i32, 53, 20)
  steps: {op: stencil, weights: [1, -2, 0.5], boundary: wrap}
  want: ndimage.correlate1d(f64(x), [1, -2, 0.5], mode='wrap')

volume:
  given: {x: "noise(23, 9, 11)", w: "noise(3, 5, 3)"}
  steps: {op: stencil, weights: w.npy, boundary: wrap}
  want: ndimage.correlate(x, w, mode='wrap')

even_sizes_are_centred_as_in_scipy:
  given: noise(101, 9)
  steps: {op: stencil, weights: [[1, 2, 3, 4], [5, 6, 7, 8]]}
  want: ndimage.correlate(x, np.arange(1, 9).reshape(2, 4))

boundary_applies_at_every_step:
  given: noise(101, 12)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: stencil, weights: [[0.1, 0.4], [0.2, 0], [0, 0.3]], steps: 6}
    - {op: write, path: reflect.npy}
    - {op: stencil, in: x, weights: [[0.1, 0.4], [0.2, 0], [0, 0.3]], steps: 6, boundary: constant}
    - {op: write, path: constant.npy}
  want:
    reflect: f32(stencil([[0.1, 0.4], [0.2, 0], [0, 0.3]], x, 'reflect', 6))
    constant: f32(stencil([[0.1, 0.4], [0.2, 0], [0, 0.3]], x, 'constant', 6))
  tolerance: 64

halo_longer_than_a_chunk:
  given: rng.normal(size=(90, 50))
  steps: {op: stencil, weights: [[0.5], [0.25], [0.25]], steps: 20, boundary: wrap}
  want: stencil([[0.5], [0.25], [0.25]], x, 'wrap', 20)
  tolerance: 64

stream_shorter_than_the_halo:
  given: {x: noise(2), w: "np.arange(1.0, 12)"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: stencil, weights: w.npy}
    - {op: write, path: reflect.npy}
    - {op: stencil, in: x, weights: w.npy, boundary: wrap}
    - {op: write, path: wrap.npy}
  want:
    reflect: ndimage.correlate1d(x, w)
    wrap: ndimage.correlate1d(x, w, mode='wrap')
  tolerance: 256

pipe_reflects_and_wraps:
  stdin: noise(2003)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: stencil, weights: [1, 2, 3, 4, 5]}
    - {op: stencil, weights: [1, 2, 3], boundary: wrap}
    - {op: write, path: y.npy}
  want: ndimage.correlate(ndimage.correlate(stdin, [1, 2, 3, 4, 5]), [1, 2, 3], mode='wrap')

zero_weights_do_not_spread_nan:
  given: "put(noise(60, 12), {(30, 5): nan})"
  steps: {op: stencil, weights: [[0, 1, 0], [1, 0, 1], [0, 1, 0]]}
  want: ndimage.correlate(x, [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
