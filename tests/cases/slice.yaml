start_stop_step:
  given: noise(3001, 2)
  steps: {op: slice, start: 17, stop: 2900, step: 7}
  want: x[17:2900:7]

step_longer_than_a_chunk:
  given: noise(5003)
  steps: {op: slice, step: 1000}
  want: x[::1000]

bounds_past_the_ends:
  given: noise(700)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: slice, start: -5000, stop: 5000}
    - {op: write, path: all.npy}
    - {op: slice, in: x, start: 800}
    - {op: write, path: none.npy}
    - {op: slice, in: x, start: 50, stop: 20}
    - {op: write, path: crossed.npy}
  want: {all: x, none: "x[:0]", crossed: "x[:0]"}

from_the_end:
  given: noise(2003)
  steps: {op: slice, start: -1500, stop: -7}
  want: x[-1500:-7]

from_the_end_of_a_pipe:
  stdin: noise(2003)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: slice, start: -700, stop: -7}
    - {op: write, path: y.npy}
  want: stdin[-700:-7]

backwards:
  given: noise(2003)
  steps: {op: slice, step: -3}
  want: x[::-3]

within_frames:
  given: ints(i16, 101, 6, 7)
  steps:
    - {op: slice, axis: 1, start: 1, step: 2}
    - {op: slice, axis: -1, start: -2, stop: 0, step: -2}
  want: x[:, 1::2, -2:0:-2]

index_restarts_after_a_slice:
  given: np.zeros(1000, i32)
  steps:
    - {op: expr, expr: x + 1000 * i}
    - {op: slice, start: 100, step: 3}
    - {op: expr, expr: x + i}
  want: 1000 * np.arange(100, 1000, 3) + np.arange(300)

bytes_backwards:
  given: (noise(5003) * 30).astype(np.int8)
  steps: {op: slice, step: -1}
  want: x[::-1]

long_rows_of_bytes_backwards_by_two:
  given: (noise(7, 2501) * 30).astype(np.int8)
  steps: {op: slice, axis: 1, step: -2}
  want: x[:, ::-2]
