long_mean:
  given: ints(i16, 5003, 3)
  steps: {op: filter, by: mean, size: 1001}
  want: f32(ndimage.uniform_filter1d(f64(x), 1001, 0))

mean_of_even_sizes_on_two_axes:
  given: cnoise(40, 3, 50)
  steps: {op: filter, by: mean, size: [4, 30], axes: [0, 2], boundary: nearest}
  want: c64(ndimage.uniform_filter(wide(x), [4, 1, 30], mode='nearest'))

mean_depends_only_on_its_window:
  given: put(np.ones(300, f32), {50:nan, 100:3e38, 101:3e38, 200:inf})
  steps: {op: filter, by: mean, size: 9}
  want: f32(windows(np.pad(f64(x), 4, 'symmetric'), 9, 1).mean(1))
  tolerance: 0

least_keeps_the_dtype:
  given: ints(u8, 300, 41)
  steps: {op: filter, by: min, size: [27, 6], axes: [0, 1], boundary: wrap}
  want: ndimage.minimum_filter(x, [27, 6], mode='wrap')

greatest_on_a_pipe:
  stdin: put(noise(9001), {4000:nan})
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: filter, by: max, size: 300, boundary: constant}
    - {op: write, path: y.npy}
  want: windows(np.pad(stdin, (150, 149)), 300, 1).max(1)

dilation_of_a_mask:
  given: noise(20, 30) > 2
  steps: {op: filter, by: max, size: 3, axes: [0, 1]}
  want: ndimage.maximum_filter(x, 3)

median_of_a_cube:
  given: ints(u16, 12, 13, 14)
  steps: {op: filter, by: median, size: 3, axes: [0, 1, 2]}
  want: ndimage.median_filter(x, 3)

median_of_an_even_window_with_nan:
  given: put(noise(301, 2), {(100, 1):nan})
  steps: {op: filter, by: median, size: 6}
  want: put(ndimage.median_filter(np.nan_to_num(x), [6, 1]), {(k, 1):nan for k in range(98, 104)})
  tolerance: 0

long_median_with_nan:
  given: put(noise(9001), {4000:nan, 7000:-inf})
  steps: {op: filter, by: median, size: 1001}
  want: np.median(windows(np.pad(x, 500, 'symmetric'), 1001, 1), 1)
  tolerance: 0

wide_median_within_frames:
  given: ints(i8, 3, 40, 170, 2)
  steps: {op: filter, by: median, size: [5, 28], axes: [1, 2], boundary: constant}
  want: ndimage.median_filter(x, [1, 5, 28, 1], mode='constant')

median_of_wide_integers_across_frames:
  given: ints(u64, 200, 9) >> 12
  steps: {op: filter, by: median, size: [30, 3], axes: [0, 1], boundary: nearest}
  want: ndimage.median_filter(x, [30, 3], mode='nearest')

gaussian:
  given: ints(u8, 30, 31, 3)
  steps: {op: filter, by: gaussian, sigma: [1.5, 0, 2.2], axes: [0, 2, 1]}
  want: f32(ndimage.gaussian_filter(f64(x), [1.5, 2.2, 0]))

long_gaussian:
  given: rng.normal(size=9001)
  steps: {op: filter, by: gaussian, sigma: 100, boundary: wrap}
  want: ndimage.gaussian_filter1d(x, 100, mode='wrap')
  tolerance: 200

window_longer_than_the_axis:
  given: noise(4, 3)
  steps: {op: filter, by: mean, size: 21, axes: [0, 1]}
  want: f32(stencil(np.full((21, 21), 1 / 441), x))
  tolerance: 64

empty:
  given: noise(0, 2)
  steps: {op: filter, by: median, size: 101}
  want: x

sizes_for_other_axes:
  given: noise(9, 9)
  steps: {op: filter, by: mean, size: [3, 3]}
  refused: ["one for each of `axes`"]

size_for_a_gaussian:
  given: noise(9)
  steps: {op: filter, by: gaussian, size: 3}
  refused: [sigma]

median_of_complex:
  given: cnoise(9)
  steps: {op: filter, by: median, size: 3}
  refused: [no order]
