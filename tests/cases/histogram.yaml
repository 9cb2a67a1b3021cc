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

equal_values_lie_in_the_middle_however_large:
  given: {a: "np.full(9, 1e16)", b: "np.full(9, -3e30, f32)", c: "np.full(9, 2**62)"}
  nodes:
    - {op: read, path: a.npy}
    - {op: histogram}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy}
    - {op: histogram, bins: 5}
    - {op: write, path: b2.npy}
    - {op: read, path: c.npy}
    - {op: histogram}
    - {op: write, path: c2.npy}
  want:
    a2: np.histogram(np.ones(9))[0]
    b2: np.histogram(np.ones(9), 5)[0]
    c2: np.histogram(np.ones(9))[0]

ranges_at_the_ends_of_float32:
  given: {a: "f32(np.arange(40) * 2.0**-130)", b: "f32([-3e38, -1e38, 1e37, 2e38, 3e38])"}
  nodes:
    - {op: read, path: a.npy}
    - {op: histogram, bins: 13}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy, name: b}
    - {op: histogram, bins: 4}
    - {op: write, path: b2.npy}
    - {op: histogram, in: b, bins: 3, range: [-1e300, 1e300]}
    - {op: write, path: b3.npy}
  want:
    a2: np.histogram(np.arange(40), 13)[0]
    b2: np.histogram(f64(b), 4)[0]
    b3: np.histogram(f64(b), 3, (-1e300, 1e300))[0]

values_that_float64_cannot_tell_apart:
  given: 1700000000000000000 + np.arange(2)
  steps: {op: histogram}
  fails: 2
  says: [subtract an offset]

more_bins_than_the_range_has_floats:
  given: f32([1e6, 1e6 + 1])
  steps: {op: histogram, bins: 100}
  fails: 2
  says: [subtract an offset]
