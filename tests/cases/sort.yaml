scalars_that_fit_take_one_pass:
  given: ints(i64, 100_003)
  steps: {op: sort}
  want: np.sort(x)
  report: {passes: 1}

nan_is_last_both_ways:
  given: "put(noise(999), {3: nan, 500: -nan, 7: inf, 8: -inf})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: sort}
    - {op: write, path: up.npy}
    - {op: sort, in: x, descending: true}
    - {op: write, path: down.npy}
  want: {up: np.sort(x), down: -np.sort(-x)}

frames_by_their_last_column:
  given: ints(i16, 5000, 3, low=-9, high=9)
  steps: {op: sort, key: -1}
  want: x[np.argsort(x[:, 2], kind="stable")]

images_by_one_pixel:
  given: noise(70, 4, 5)
  steps: {op: sort, key: [2, 3], descending: true}
  want: x[np.argsort(-x[:, 2, 3], kind="stable")]

what_select_kept:
  given: noise(50_000)
  steps: [{op: select, where: x > 1}, {op: sort}]
  want: np.sort(x[x > 1])

select_kept_nothing:
  given: noise(500)
  steps: [{op: select, where: x > 100}, {op: sort}]
  want: x[:0]

a_limit_takes_one_pass_over_a_pipe:
  stdin: ints(u8, 300_001, 2)
  args: [--chunk, 16KiB]
  nodes:
    - {op: read, path: "-", dtype: uint8, frame: [2]}
    - {op: sort, key: 0, limit: 2000}
    - {op: write, path: y.npy}
  want: stdin[np.argsort(stdin[:, 0], kind="stable")[:2000]]
  report: {passes: 1}

a_limit_past_the_end:
  given: noise(40)
  steps: [{op: select, where: x > 0}, {op: sort, limit: 100}]
  want: np.sort(x[x > 0])

a_limit_of_nothing:
  given: noise(40)
  steps: {op: sort, limit: 0}
  want: x[:0]

a_result_with_no_stream_axis:
  given: ints(i32, 9, 50)
  steps: [{op: reduce, by: min}, {op: sort, limit: 5}]
  want: np.sort(x.min(axis=0))[:5]

then_read_twice:
  given: ints(i32, 40_001, low=-1000, high=1000)
  args: [--host-memory, 256KiB, --device-memory, 256KiB]
  nodes:
    - {op: read, path: x.npy}
    - {op: sort, name: x}
    - {op: reduce, by: max, name: top}
    - {op: expr, in: [x, top], expr: top - x}
    - {op: write, path: y.npy}
  want: i64(x.max() - np.sort(x))

frames_need_a_key:
  given: noise(9, 2)
  steps: {op: sort}
  refused: ["'key'"]

key_outside_the_frame:
  given: noise(9, 2)
  steps: {op: sort, key: 2}
  refused: [outside]

complex_numbers:
  given: cnoise(9)
  steps: {op: sort}
  refused: [complex]

each_line_along_an_axis:
  given: "put(np.round(noise(37, 300, 5) * 9), {(1, 2, 3): nan, (1, 9, 3): -inf})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: sort, axis: 0}
    - {op: write, path: columns.npy}
    - {op: sort, in: x, axis: 1, indices: true, descending: true}
    - {op: write, path: places.npy}
    - {op: sort, in: x, axis: 1, limit: 7}
    - {op: write, path: first.npy}
    - {op: expr, in: x, expr: x / 7, dtype: float64}
    - {op: sort, axis: -1, indices: true}
    - {op: write, path: short.npy}
  want:
    columns: np.sort(x, 0)
    places: order(x, 1, descending=True)
    first: np.sort(x, 1)[:, :7]
    short: order(x, 2)
  tolerance: 0

lines_larger_than_memory:
  given: ints(i16, 2, 20_011, low=-999, high=999)
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: sort, axis: 1}
    - {op: write, path: values.npy}
    - {op: sort, in: x, axis: 1, indices: true}
    - {op: write, path: places.npy}
  want: {values: "np.sort(x, 1)", places: "order(x, 1)"}

records_by_a_fields_name:
  given: ints(i64, 500)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: expr, expr: x % 9 / 2, name: score}
    - {op: stack, in: {id: x, score: score}, name: rows}
    - {op: sort, key: score}
    - {op: expr, expr: x.id}
    - {op: write, path: ids.npy}
    - {op: sort, in: rows, key: score, indices: true, limit: 20}
    - {op: write, path: places.npy}
  want: {ids: "x[order(x % 9)]", places: "order(x % 9)[:20]"}

a_field_that_is_not_there:
  given: noise(9)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: stack, in: {mean: x, other: x}}
    - {op: sort, key: meen}
    - {op: write, path: y.npy}
  refused: ["no field", mean]
