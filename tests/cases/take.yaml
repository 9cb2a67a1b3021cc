lists_files_and_scalars:
  given: {x: "cnoise(301, 7, 3)", k: "ints(i16, 4, 5, low=-7, high=6)"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: take, indices: [300, 0, -2, 0]}
    - {op: write, path: frames.npy}
    - {op: take, in: x, indices: k.npy, axis: 1}
    - {op: write, path: rows.npy}
    - {op: take, in: x, indices: -1, axis: 2}
    - {op: write, path: column.npy}
    - {op: take, in: x, indices: 5}
    - {op: write, path: frame.npy}
  want: {frames: "x[[300, 0, -2, 0]]", rows: "x[:, k]", column: "x[..., -1]", frame: "x[5]"}
  tolerance: 0

a_pipe_of_indices_into_a_reduction:
  given: ints(i32, 9, 12, 5)
  stdin: ints(u8, 4001, 2, high=11)
  nodes:
    - {op: read, path: "-", dtype: uint8, frame: [2], name: k}
    - {op: read, path: x.npy}
    - {op: reduce, by: max}
    - {op: take, indices: k}
    - {op: write, path: y.npy}
  want: x.max(0)[stdin]

lengths_that_depend_on_the_data:
  given: {x: "noise(900, 40)", k: "ints(i64, 50, low=-30, high=30)"}
  nodes:
    - {op: read, path: k.npy}
    - {op: select, where: x != 3, name: k}
    - {op: read, path: x.npy}
    - {op: select, where: "x[0] > 0"}
    - {op: take, indices: k}
    - {op: take, indices: k, axis: 1}
    - {op: write, path: y.npy}
  want: x[x[:, 0] > 0][k[k != 3]][:, k[k != 3]]

short_frames_of_a_stream_larger_than_memory:
  given: {x: "ints(i16, 100_003, 3)", k: "ints(i32, 20_011, low=-100_003, high=100_002)"}
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  nodes: &by_a_node
    - {op: read, path: k.npy, name: k}
    - {op: read, path: x.npy}
    - {op: take, indices: k}
    - {op: write, path: y.npy}
  want: x[k]

long_frames_of_a_stream_larger_than_memory:
  given: {x: "noise(300, 1001)", k: rng.permutation(300)}
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  nodes: *by_a_node
  want: x[k]

within_frames_larger_than_memory:
  given: ints(i32, 2, 100_003, 2)
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  steps: {op: take, indices: [100_002, 5, 70_000], axis: 1}
  want: x[:, [100_002, 5, 70_000]]

nothing_from_nothing:
  given: {x: "noise(0, 3)", k: "ints(i32, 0)"}
  nodes: *by_a_node
  want: x

a_computed_index_out_of_range:
  given: {x: noise(10), k: "put(ints(i32, 3000, low=-10, high=9), {2500: 10})"}
  nodes: *by_a_node
  fails: 1
  says: [an index is out of range in, take]

a_listed_index_out_of_range:
  given: noise(10)
  steps: {op: take, indices: [3, -11]}
  refused: [index -11 is out of range for 10]

a_mask:
  given: {x: noise(10), k: x > 0}
  nodes: *by_a_node
  refused: [select]

lookups_in_expressions:
  given:
    x: noise(1009, 6)
    m: ints(i8, 1009, low=-6, high=5)
    b: ints(u8, 1009, 6)
    t: cnoise(256)
    p: ints(i16, 256, 3)
  formulas:
    x[m]: x[np.arange(1009), m]
    x[index(1)//2]: x[:, np.arange(6) // 2]
    x[(index(1) + m) % 6]: np.take_along_axis(x, (np.arange(6) + m[:, None]) % 6, 1)
    t[b] * x: t[b] * x
    t[-1 - m]: t[-1 - m]
    p[b, index(1) % 3]: p[b, np.arange(6) % 3]
    p[b[m], -1]: p[b[np.arange(1009), m], -1]

what_is_looked_up_may_be_sliced_and_folded:
  given: {x: "ints(i32, 501, 8)", k: "ints(u8, 501, 3, high=7)"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: read, path: k.npy, name: k}
    - {op: expr, in: [x, k], expr: "x[k]", name: picked}
    - {op: slice, start: 400, step: -3}
    - {op: write, path: y.npy}
    - {op: reduce, in: picked, by: sum, every: 7}
    - {op: write, path: sums.npy}
  want:
    y: np.take_along_axis(x, k, 1)[400::-3]
    sums: every(np.sum, np.take_along_axis(x, k, 1), 7)

a_lookup_out_of_range_within_a_fold:
  given: "put(ints(u8, 3000, 4, high=3), {(2999, 0): 4})"
  steps: [{op: expr, expr: "x[x[0]]"}, {op: reduce, by: sum}]
  fails: 1
  says: [an index is out of range]

a_mask_as_an_index:
  given: noise(9, 2)
  steps: {op: expr, expr: "x[x > 0]"}
  refused: [not a mask, select]

a_float_as_an_index:
  given: noise(9, 2)
  steps: {op: expr, expr: "x[index(1) / 2]"}
  refused: [must be an integer]

too_few_computed_indices:
  given: noise(9, 2, 3)
  steps: {op: expr, expr: "x[index(1)]"}
  refused: [2 computed indices, take]

frames_are_not_looked_up:
  given: {x: "noise(20, 3)", k: np.arange(7)}
  formulas:
    x[k]: x[k]
  refused: [differ in length, take picks whole frames]

a_name_that_is_neither_node_nor_file:
  given: noise(9)
  steps: {op: take, indices: order}
  refused: [no node or file is named 'order']
