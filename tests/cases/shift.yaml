delay:
  given: ints(i16, 1009, 2)
  steps: {op: shift, by: 300}
  want: shift(x, 300)

advance_on_a_pipe_with_a_fill:
  stdin: ints(u8, 3001)
  nodes: [{op: read, path: "-", dtype: uint8}, {op: shift, by: -7, fill: 9}, {op: write, path: y.npy}]
  want: shift(stdin, -7, 9)

fill_that_needs_floats:
  given: ints(i16, 50, 2)
  steps: {op: shift, by: [1, -2], fill: nan}
  want: shift(f32(x), [1, -2], nan)

beyond_the_stream:
  given: cnoise(9, 3)
  steps: {op: shift, by: [1000000000000, -1000000000000, 1]}
  want: shift(x, [9, -9, 1])

drop:
  given: c128(cnoise(701, 3))
  steps: {op: shift, by: [5, -90, 0], fill: drop}
  want: shift(x, [5, -90, 0])[5:-90]

many_delays_repeat_along_a_frame:
  given: noise(61, 3, 40)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: generate, frames: 40, expr: i % 11 - 3, name: delays}
    - {op: shift, in: x, by: delays}
    - {op: write, path: y.npy}
  want: shift(x, np.arange(40) % 11 - 3)

drop_leaves_nothing:
  given: noise(7, 2)
  steps: {op: shift, by: [5, -5], fill: drop}
  want: x[:0]

delays_from_a_file_meet_a_pipe:
  given: {delays: "ints(i32, 300, low=-40, high=25)"}
  stdin: ints(u8, 211, 300)
  nodes:
    - {op: read, path: delays.npy, name: delays}
    - {op: read, path: "-", dtype: uint8, frame: [300]}
    - {op: shift, by: delays}
    - {op: write, path: y.npy}
  want: shift(stdin, delays)

delays_from_the_data_itself_broadcast:
  given: noise(211, 2, 5)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: copy.npy}
    - {op: reduce, by: sum, axis: 1}
    - {op: reduce, by: argmax}
    - {op: expr, expr: -x, name: peaks}
    - {op: shift, in: x, by: peaks}
    - {op: write, path: y.npy}
  want: {y: "shift(x, -x.sum(1).argmax(0))", copy: x}

fractional_delays:
  given: {x: "noise(9, 2)", delays: "np.array([1, 2.5])"}
  nodes:
    - {op: read, path: delays.npy, name: delays}
    - {op: read, path: x.npy}
    - {op: shift, by: delays}
    - {op: write, path: y.npy}
  refused: ["2.5 is not a whole number"]

wrong_number_of_delays:
  given: noise(9, 2)
  steps: {op: shift, by: [1, 2, 3]}
  refused: [one for each channel, "[2]", "[3]"]

delays_from_a_pipe:
  given: noise(9, 2)
  stdin: i32([1, 2])
  nodes:
    - {op: read, path: "-", dtype: int32, name: delays}
    - {op: read, path: x.npy}
    - {op: shift, by: delays}
    - {op: write, path: y.npy}
  want: shift(x, stdin)
