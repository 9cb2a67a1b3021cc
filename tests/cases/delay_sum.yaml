bytes_at_their_greatest:
  given: {x: "np.full((700, 300), 255, u8)", by: "ints(i32, 3, 300, low=0, high=90)"}
  steps: {op: delay_sum, by: by.npy}
  want: delay_sum(i64(x), by)

signed_bytes:
  given: {x: "ints(i8, 1500, 70)", by: "ints(i64, 37, 70, low=0, high=600)"}
  steps: {op: delay_sum, by: by.npy}
  want: delay_sum(i64(x), by)

sums_past_int32:
  given: {x: "ints(u16, 9, 40000, low=60000)", by: "ints(u8, 2, 40000, high=3)"}
  steps: {op: delay_sum, by: by.npy}
  want: delay_sum(i64(x), by)

wide_integers_and_listed_delays:
  given: ints(i32, 301, 1, 3)
  steps: {op: delay_sum, by: [[0, 0, 0], [4, 0, 9]]}
  want: delay_sum(i64(x[:, 0]), [[0, 0, 0], [4, 0, 9]])

complex_on_a_pipe:
  stdin: cnoise(2001, 40)
  given: {by: "ints(i16, 5, 40, low=0, high=30)"}
  nodes:
    - {op: read, path: "-", dtype: complex64, frame: [40]}
    - {op: delay_sum, by: by.npy}
    - {op: write, path: y.npy}
  want: c64(delay_sum(wide(stdin), by))

computed_delays:
  given: rng.normal(size=(400, 8))
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: generate, frames: 6, frame: [8], expr: "round(index(0) * index(1) / 3)", name: delays}
    - {op: delay_sum, in: x, by: delays}
    - {op: write, path: y.npy}
  want: delay_sum(x, i64(np.rint(np.outer(range(6), range(8)) / 3)))

longer_than_the_stream:
  given: noise(5, 2)
  steps: {op: delay_sum, by: [[0, 5]]}
  want: np.zeros((0, 1), f32)

negative_delay:
  given: noise(9, 2)
  steps: {op: delay_sum, by: [[0, -1]]}
  refused: [negative]

channels_differ:
  given: noise(9, 3)
  steps: {op: delay_sum, by: [[0, 1], [0, 2], [0, 3]]}
  refused: ["[trials, 3]"]

integers_that_may_overflow:
  given: ints(i64, 9, 2)
  steps: {op: delay_sum, by: [[0, 1]]}
  refused: [overflow, float64]
