covers_all_elements_and_ignores_nan:
  given: "put(noise(1009, 3) + 2, {0: nan, (700, 1): nan})"
  nodes:
    - {op: read, path: x.npy}
    - {op: stats}
    - {op: write, path: y.json}
  want: {y.json: stats(x)}
  tolerance: 1000

as_an_array:
  given: ints(u16, 3001)
  steps: {op: stats}
  want: f64([3001, 0, x.min(), x.max(), x.mean(), x.std()])

large_offset_does_not_hide_the_deviation:
  given: rng.normal(1e9, 1, 5003)
  nodes:
    - {op: read, path: x.npy}
    - {op: stats}
    - {op: write, path: y.json}
  want: {y.json: stats(x)}
  tolerance: 1.0e+10

constant_has_no_deviation:
  given: np.full(3001, 0.1, f32)
  steps: {op: stats}
  want: f64([3001, 0, x[0], x[0], x[0], 0])

only_nan:
  given: np.full(700, nan)
  nodes:
    - {op: read, path: x.npy}
    - {op: stats}
    - {op: write, path: y.json}
  want: {y.json: stats(x)}

of_nothing:
  given: noise(0)
  steps: {op: stats}
  want: f64([0, 0, nan, nan, nan, nan])
