scalar_frames_and_size_one_stretch:
  given:
    a: noise(211, 3, 1)
    b: noise(211, 1, 4)
    c: noise(211)
  formulas:
    a * b: a * b
    b + c: b + c[:, None, None]

single_stacked_file_applies_to_every_frame:
  given: {x: "ints(u16, 31, 6, 8)", dark: "ints(u16, 6, 8)"}
  nodes:
    - {op: read, path: x.npy, name: raw}
    - {op: read, path: dark.npy, stack: true, name: dark}
    - {op: expr, in: {raw: raw, dark: dark}, expr: raw - dark}
    - {op: write, path: y.npy}
  want: i64(x) - dark

reduction_of_another_stream:
  given: {a: "noise(503, 4)", b: "noise(77, 4)"}
  nodes:
    - {op: read, path: b.npy}
    - {op: reduce, by: max, name: peak}
    - {op: read, path: a.npy, name: data}
    - {op: expr, in: {x: data, peak: peak}, expr: x / peak}
    - {op: write, path: y.npy}
  want: a / b.max(0)

own_mean_takes_two_passes:
  given: noise(1009, 3)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: reduce, by: mean, keepdims: true, name: mean}
    - {op: expr, in: {x: data, m: mean}, expr: x - m}
    - {op: write, path: y.npy}
  want: f32(x - f64(x).mean(0))
  report: {passes: 2}

second_pass_over_a_pipe:
  stdin: rng.normal(3, 2, 5003)
  nodes:
    - {op: read, path: "-", dtype: float64, name: data}
    - {op: stats, name: whole}
    - {op: expr, in: {x: data, s: whole}, expr: (x - s.min) / (s.max - s.min) + s.count}
    - {op: write, path: "-"}
  want: {"-": (stdin - stdin.min()) / np.ptp(stdin) + 5003}

three_passes:
  given: rng.normal(size=(1009, 2))
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: reduce, by: min, name: low}
    - {op: expr, in: {x: data, low: low}, expr: x - low, name: lifted}
    - {op: reduce, by: max, name: high}
    - {op: expr, in: {x: lifted, high: high}, expr: x / high}
    - {op: write, path: y.npy}
  want: (x - x.min(0)) / np.ptp(x, axis=0)

second_pass_after_select:
  given: ints(i16, 5003)
  nodes:
    - {op: read, path: x.npy}
    - {op: select, where: x > 0, name: kept}
    - {op: reduce, by: sum, name: total}
    - {op: expr, in: {x: kept, total: total}, expr: total - x}
    - {op: write, path: y.npy}
  want: i64(x[x > 0]).sum() - x[x > 0]

results_without_a_stream_combine:
  given: ints(i16, 1009, 3)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: reduce, by: min, name: low}
    - {op: reduce, in: data, by: max, name: high}
    - {op: expr, in: {low: low, high: high}, expr: high - low}
    - {op: write, path: y.npy}
  want: np.ptp(i64(x), axis=0)

each_frame_by_its_own_sum:
  given: abs(noise(211, 9))
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: reduce, by: sum, axis: 1, name: total}
    - {op: expr, in: {x: data, total: total}, expr: x / total}
    - {op: write, path: y.npy}
  want: x / x.sum(1, keepdims=True)
  report: {passes: 1}

branches_with_different_halos:
  given: noise(2003)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: fir, taps: {lowpass: 0.1, n: 65}, name: slow}
    - {op: stencil, in: data, weights: [1, 2, 1], name: fast}
    - {op: expr, in: {a: slow, b: fast, x: data}, expr: a - b + x}
    - {op: write, path: y.npy}
  want: f32(signal.lfilter(signal.firwin(65, 0.1), 1, x) - ndimage.correlate(x, [1, 2, 1]) + x)

branches_with_different_rates:
  given: ints(i16, 6007)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: reduce, by: sum, every: 6, name: sums}
    - {op: slice, in: data, step: 2}
    - {op: reduce, by: max, every: 3, name: peaks}
    - {op: expr, in: {a: sums, b: peaks}, expr: a - b}
    - {op: write, path: y.npy}
  want: every(np.sum, i64(x), 6) - every(np.max, x[::2], 3)

pipe_rejoins_with_growing_lag:
  stdin: ints(i32, 20000)
  nodes:
    - {op: read, path: "-", dtype: int32, name: data}
    - {op: slice, stop: 5000, name: head}
    - {op: slice, in: data, step: 4, name: sparse}
    - {op: expr, in: {a: head, b: sparse}, expr: a - b}
    - {op: write, path: y.npy}
  want: i64(stdin[:5000]) - stdin[::4]

two_selections_of_equal_length:
  given: rng.permutation(np.arange(4000))
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: select, where: x < 2000, name: low}
    - {op: select, in: data, where: x >= 2000, name: high}
    - {op: expr, in: {a: low, b: high}, expr: b - a}
    - {op: write, path: y.npy}
  want: x[x >= 2000] - x[x < 2000]

pipe_joins_a_file:
  given: noise(3001)
  stdin: noise(3001)
  nodes:
    - {op: read, path: x.npy, name: file}
    - {op: read, path: "-", dtype: float32, name: pipe}
    - {op: expr, in: {a: file, b: pipe}, expr: a * b}
    - {op: write, path: y.npy}
  want: x * stdin

node_may_name_a_later_one:
  given: noise(700)
  nodes:
    - {op: write, in: doubled, path: y.npy}
    - {op: read, path: x.npy}
    - {op: expr, expr: 2 * x, name: doubled}
  want: 2 * x

pipe_shorter_than_its_partner:
  given: noise(3001)
  stdin: noise(3000)
  nodes:
    - {op: read, path: x.npy, name: file}
    - {op: read, path: "-", dtype: float32, name: pipe}
    - {op: expr, in: {a: file, b: pipe}, expr: a * b}
    - {op: write, path: y.npy}
  fails: 2

pipe_longer_than_its_partner:
  given: noise(3001)
  stdin: noise(3002)
  nodes:
    - {op: read, path: x.npy, name: file}
    - {op: read, path: "-", dtype: float32, name: pipe}
    - {op: expr, in: {a: file, b: pipe}, expr: a * b}
    - {op: write, path: y.npy}
  fails: 2
