covers_all_elements:
  given: noise(2003, 3)
  steps: {op: histogram, bins: 32, range: [-2, 2]}
  want: np.histogram(x, 32, (-2, 2))[0]
  report: {passes: 1}

last_bin_is_closed_and_nan_is_ignored:
  given: f32([0, 1, 2, 3, 4, 4, -0.001, 4.001, nan, inf, -inf])
  steps: {op: histogram, bins: 4, range: [0, 4]}
  want: i64([1, 1, 1, 3])

values_on_inexact_edges:
  given: np.r_[np.linspace(0.1, 0.8, 71), np.arange(100) / 100]
  steps: {op: histogram, bins: 70, range: [0.1, 0.8]}
  want: np.histogram(x, 70, (0.1, 0.8))[0]

every_byte_value:
  given: ints(u8, 20011)
  steps: {op: histogram, bins: 256, range: [0, 256]}
  want: np.bincount(x, minlength=256)

more_bins_than_shared_memory_holds:
  given: ints(u16, 9001)
  steps: {op: histogram, bins: 65536, range: [0, 65536]}
  want: np.bincount(x, minlength=65536)

range_from_the_data_takes_two_passes:
  given: "put(rng.normal(size=2003), {5: nan})"
  steps: {op: histogram, bins: 25}
  want: np.histogram(x[~np.isnan(x)], 25)[0]
  report: {passes: 2}

range_of_a_constant:
  given: np.full(700, 3, i16)
  steps: {op: histogram, bins: 5}
  want: np.histogram(x, 5)[0]

of_nothing:
  given: noise(0)
  steps: {op: histogram, bins: 3, range: [0, 1]}
  want: np.zeros(3, i64)
