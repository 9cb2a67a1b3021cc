held_counted_and_in_runs:
  given: "put(f64(noise(2003, 3)), {(7, 1): nan})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: quantile, q: [0, 0.37, 0.9, 1], skip_nan: true}
    - {op: write, path: columns.npy}
    - {op: reduce, in: x, by: quantile, q: 0.9, axis: 1}
    - {op: write, path: frames.npy}
    - {op: reduce, in: x, by: quantile, q: 0.25, every: 300}
    - {op: write, path: runs.npy}
    - {op: select, in: x, where: "x[1] > -1"}
    - {op: reduce, by: quantile, q: 0.999, axis: all}
    - {op: write, path: counted.npy}
  want:
    columns: np.nanquantile(x, [0, 0.37, 0.9, 1], 0)
    frames: np.quantile(x, 0.9, 1)
    runs: "every(lambda a, axis: np.quantile(a, 0.25, axis), x, 300)"
    counted: np.quantile(x[x[:, 1] > -1], 0.999)
  tolerance: 0

of_a_long_line_near_its_ends:
  given: ints(i32, 2, 70_001)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: quantile, q: 0.001, axis: 1}
    - {op: write, path: low.npy}
    - {op: reduce, in: x, by: quantile, q: 0.99999, axis: 1}
    - {op: write, path: high.npy}
  want: {low: "np.quantile(f64(x), 0.001, 1)", high: "np.quantile(f64(x), 0.99999, 1)"}
  tolerance: 0

of_lines_larger_than_memory:
  given: ints(i16, 2, 200_003, 2)
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  steps: {op: reduce, by: quantile, q: 0.3, axis: 1}
  want: f32(np.quantile(f64(x), 0.3, 1))

deviations_from_the_median:
  given: {x: "ints(i16, 1009, 10)", k: "ints(u8, 1009, high=2)"}
  nodes:
    - {op: read, path: k.npy, name: k}
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: mad}
    - {op: write, path: columns.npy}
    - {op: reduce, in: x, by: mad, axis: 1, every: 4}
    - {op: write, path: runs.npy}
    - {op: reduce, in: x, by: mad, every: 100}
    - {op: write, path: frames.npy}
    - {op: reduce, in: x, by: mad, group: k}
    - {op: write, path: labels.npy}
  want:
    columns: f32(median_abs_deviation(f64(x)))
    runs: f32(every(mad, f64(x).T, 4).T)
    frames: f32(every(mad, f64(x), 100))
    labels: f32([mad(f64(x[k == label]), 0) for label in range(3)])
  tolerance: 0

for_each_label_of_each_frame:
  given: {x: "put(f64(noise(9, 30, 21)), {(2, 3, 4): nan})", k: "put(ints(i8, 30, 21, low=-1, high=4), {(3, 4): 1})"}
  nodes:
    - {op: read, path: k.npy, name: k}
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: median, axis: [1, 2], group: k, groups: 6}
    - {op: write, path: median.npy}
    - {op: reduce, in: x, by: quantile, q: 0.8, axis: [1, 2], group: k, skip_nan: true}
    - {op: write, path: high.npy}
    - {op: reduce, in: x, by: mad, axis: [1, 2], group: k}
    - {op: write, path: mad.npy}
  want:
    median: "by_label(lambda a: np.median(a) if a.size else nan, x, k, 6)"
    high: "by_label(lambda a: np.nanquantile(a, 0.8), x, k, 5)"
    mad: by_label(mad, x, k, 5)
  tolerance: 0

without_q:
  given: noise(9)
  steps: {op: reduce, by: quantile}
  refused: ["'q'"]

a_percentage:
  given: noise(9)
  steps: {op: reduce, by: quantile, q: 90}
  refused: [from 0 to 1]
