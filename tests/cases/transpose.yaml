images:
  given: noise(7, 37, 65)
  steps: {op: transpose, axes: [0, 2, 1]}
  want: x.transpose(0, 2, 1)

three_axes:
  given: ints(u8, 50, 3, 4, 5)
  steps: {op: transpose, axes: [0, 3, 1, 2]}
  want: x.transpose(0, 3, 1, 2)

widest_elements_then_an_index:
  given: c128(cnoise(31, 2, 5))
  steps:
    - {op: transpose, axes: [0, 2, 1]}
    - {op: expr, expr: x + index(1)}
  want: x.transpose(0, 2, 1) + np.arange(5)[:, None]

unchanged_order:
  given: noise(300, 3)
  steps: {op: transpose, axes: [0, 1]}
  want: x

reversed_by_default:
  given: noise(300, 7, 41)
  steps: {op: transpose}
  want: x.T
  report: {passes: 1}

a_vector_is_its_own_transpose:
  given: noise(300)
  steps: {op: transpose}
  want: x

large_frames_from_a_pipe:
  stdin: ints(u16, 5, 131, 257)
  nodes:
    - {op: read, path: "-", dtype: uint16, frame: [131, 257]}
    - {op: transpose, axes: [0, 2, 1]}
    - {op: write, path: y.npy}
  want: stdin.transpose(0, 2, 1)

a_result_with_no_stream_axis:
  given: ints(i16, 4, 130, 170)
  steps: [{op: reduce, by: max}, {op: transpose}]
  want: x.max(axis=0).T

axis_0_of_what_select_kept:
  given: noise(30_000, 7)
  args: [--host-memory, 256KiB]
  steps: [{op: select, where: "x[0] > 0"}, {op: transpose}]
  want: x[x[:, 0] > 0].T

axis_0_of_a_pipe_with_a_header:
  stdin: npy_bytes(np.arange(6000).reshape(200, 30))
  nodes: [{op: read, path: "-", format: npy}, {op: transpose}, {op: write, path: y.npy}]
  want: np.arange(6000).reshape(200, 30).T

axis_0_of_a_pipe_of_unknown_length:
  stdin: noise(300_001, 2)
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [2]}
    - {op: transpose}
    - {op: write, path: y.npy}
  want: stdin.T

axis_0_of_nothing:
  given: noise(0, 2)
  steps: {op: transpose}
  refused: [empty]

a_pipe_that_is_counted_in_part_and_also_read_whole:
  stdin: ints(i32, 700_001, 2)
  nodes:
    - {op: read, path: "-", dtype: int32, frame: [2], name: x}
    - {op: slice, stop: 50}
    - {op: transpose}
    - {op: write, path: start.npy}
    - {op: write, in: x, path: whole.npy}
  want: {start: "stdin[:50].T", whole: stdin}
