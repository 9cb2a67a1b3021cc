streams_of_several_types:
  given: {a: "ints(i16, 1009, 3)", b: "ints(u8, 0, 3)", c: "noise(777, 3)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: read, path: c.npy, name: c}
    - {op: concat, in: [a, b, c, a]}
    - {op: write, path: y.npy}
    - {op: concat, in: [b, a, b]}
    - {op: write, path: whole.npy}
  want: {y: "np.concatenate([a, b, c, a])", whole: a}
  tolerance: 0
  report: {passes: 1}

within_frames:
  given: {a: "cnoise(301, 2, 3, 5)", b: "noise(301, 2, 1, 5)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: concat, in: [b, a, b], axis: -2}
    - {op: write, path: y.npy}
  want: np.concatenate([b, a, b], -2)
  tolerance: 0

lengths_that_depend_on_the_data:
  stdin: noise(5003)
  nodes:
    - {op: read, path: "-", dtype: float32, name: x}
    - {op: select, where: x > 1, name: high}
    - {op: select, in: x, where: x < -1, name: low}
    - {op: concat, in: [high, x, low]}
    - {op: write, path: y.npy}
  want: np.r_[stdin[stdin > 1], stdin, stdin[stdin < -1]]

frames_larger_than_memory:
  given: ints(i32, 3, 100_003)
  args: [--host-memory, 300KiB, --device-memory, 300KiB]
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: concat, in: [x, x], axis: 1}
    - {op: write, path: y.npy}
  want: np.hstack([x, x])

results_with_no_stream_axis_still_apply_to_every_frame:
  given: ints(i32, 99, 2, low=-9, high=9)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: max, name: most}
    - {op: concat, in: [most, most], name: twice}
    - {op: concat, in: [x, x], axis: 1, name: wide}
    - {op: expr, in: [wide, twice], expr: wide - twice}
    - {op: write, path: y.npy}
  want: np.tile(i64(x) - x.max(0), 2)

records_keep_their_fields:
  given: ints(i64, 50)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: expr, expr: x / 2, name: half}
    - {op: stack, in: {whole: x, half: half}, name: rows}
    - {op: concat, in: [rows, rows]}
    - {op: expr, expr: x.whole}
    - {op: write, path: y.npy}
  want: np.r_[x, x]

other_axes_must_match:
  given: {a: "noise(9, 2)", b: "noise(9, 3)"}
  nodes:
    - {op: read, path: a.npy, name: a}
    - {op: read, path: b.npy, name: b}
    - {op: concat, in: [a, b]}
    - {op: write, path: y.npy}
  refused: [only along axis 0, "[2]", "[3]"]
