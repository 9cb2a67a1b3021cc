two_streams_of_frames:
  given: {a: "noise(701, 3)", b: "ints(i16, 701, 3)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: stack, in: [a, b, a]}
    - {op: write, path: y.npy}
  want: np.stack([a, b, a], axis=-1)
  tolerance: 0

keeps_a_common_type:
  given: {a: f16(noise(301)), b: "ints(u8, 301)", c: "ints(i8, 301)", d: cnoise(301)}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: read, path: c.npy, name: c}
    - {op: read, path: d.npy, name: d}
    - {op: stack, in: [a, a]}
    - {op: write, path: aa.npy}
    - {op: stack, in: [b, c]}
    - {op: write, path: bc.npy}
    - {op: stack, in: [a, d]}
    - {op: write, path: ad.npy}
  want: {aa: "np.stack([a, a], -1)", bc: "np.stack([b, c], -1)", ad: "np.stack([a, d], -1)"}

names_head_the_columns_and_outlast_select:
  stdin: i16([3, -1, 7, -4])
  nodes:
    - {op: read, path: "-", dtype: int16, name: samples}
    - {op: expr, expr: i, name: index}
    - {op: stack, in: {at: index, value: samples}}
    - {op: select, where: x.value > 0}
    - {op: write, path: y.csv}
    - {op: write, path: y.json}
  want: {y.csv: 'b"at,value\n0,3\n2,7\n"', y.json: "np.array([[0, 3], [2, 7]])"}

results_without_a_stream_axis:
  given: noise(701, 3)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: min, name: low}
    - {op: reduce, in: x, by: max, name: high}
    - {op: stack, in: [low, high]}
    - {op: write, path: y.npy}
  want: np.stack([x.min(0), x.max(0)], -1)

different_frames:
  given: {a: "noise(5, 3)", b: "noise(5, 1)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: stack, in: [a, b]}
    - {op: write, path: y.npy}
  refused: ["'a'", "[3]", "'b'", "[1]"]

different_lengths:
  given: {a: noise(5), b: noise(6)}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: stack, in: [a, b]}
    - {op: write, path: y.npy}
  refused: [differ in length]

a_reduction_beside_a_stream:
  given: noise(50, 50)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: max, name: down}
    - {op: reduce, in: x, by: max, axis: 1, name: across}
    - {op: stack, in: [down, across]}
    - {op: write, path: y.npy}
  want: np.stack([x.max(0), x.max(1)], -1)
