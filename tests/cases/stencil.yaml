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

frames_larger_than_the_budget:
  given: {x: "noise(3, 151, 211)", w: "f64(ints(u8, 3, 3, 3, low=1)) / 4096"}
  args: &small [--device-memory, 100KiB, --host-memory, 200KiB]
  steps: {op: stencil, weights: w.npy, steps: 2}
  want: f32(ndimage.correlate(ndimage.correlate(f64(x), w), w))
  report: {passes: 1}

a_nan_spreads_one_cell_in_each_step:
  given: "put(noise(211, 307), {(100, 150): nan, (0, 306): nan})"
  args: *small
  steps: {op: stencil, weights: [[0, 0.25, 0], [0.25, 0, 0.25], [0, 0.25, 0]], steps: 13, boundary: wrap}
  want: f32(stencil([[0, 0.25, 0], [0.25, 0, 0.25], [0, 0.25, 0]], x, 'wrap', 13))

a_ring_far_shorter_than_the_halo_of_all_steps:
  given: noise(101)
  steps: {op: stencil, weights: [1, 0, 0], steps: 100000, boundary: wrap}
  want: np.roll(x, 100000)
  tolerance: 0

windows_of_a_pipe_that_is_shorter_than_one:
  stdin: ints(i8, 2, 2 * 9001)
  args: *small
  nodes:
    - {op: read, path: "-", dtype: cint8, frame: [9001]}
    - {op: stencil, weights: [[1, 0], [0, -1], [1, 0]], steps: 3}
    - {op: write, path: y.npy}
  want: c64(stencil([[1, 0], [0, -1], [1, 0]], from_iq(stdin), steps=3))
  tolerance: 0
