scalars_to_frames:
  given: noise(1200)
  steps: {op: reshape, frame: [4, 5]}
  want: x.reshape(-1, 4, 5)

frame_larger_than_a_chunk:
  given: noise(5000)
  steps: {op: reshape, frame: [1201], tail: drop}
  want: x[:4804].reshape(4, 1201)

tail_padded:
  given: ints(i16, 1009)
  steps: {op: reshape, frame: [100], tail: pad}
  want: np.pad(x, (0, 91)).reshape(-1, 100)

padding_comes_after_the_expression_before_it:
  given: noise(1009)
  steps:
    - {op: expr, expr: x + 5}
    - {op: reshape, frame: [100], tail: pad}
    - {op: expr, expr: x + 1}
  want: np.pad(x + 5, (0, 91)).reshape(-1, 100) + 1

shorter_than_one_frame:
  given: noise(5)
  steps: {op: reshape, frame: [8], tail: drop}
  want: np.zeros((0, 8), f32)

same_count_and_suffix_need_no_flatten:
  given: noise(300, 6)
  steps:
    - {op: reshape, frame: [2, 3]}
    - {op: reshape, frame: [10, 2, 3]}
  want: x.reshape(-1, 10, 2, 3)

flatten_mixes_channels_with_time:
  given: noise(701, 3)
  steps: {op: reshape, frame: [7], flatten: true, tail: drop}
  want: x.ravel()[:2100].reshape(-1, 7)

flatten_to_scalars:
  given: ints(u8, 701, 3)
  steps: {op: reshape, frame: [], flatten: true}
  want: x.ravel()

hop_overlaps:
  given: noise(1024)
  steps: {op: reshape, frame: [64], hop: 16}
  want: np.lib.stride_tricks.sliding_window_view(x, 64)[::16]

hop_keeps_the_old_frame:
  given: ints(i16, 1009, 2)
  steps: {op: reshape, frame: [10], hop: 7, tail: drop}
  want: windows(x, 10, 7)

hop_longer_than_the_window:
  given: noise(1009)
  steps: {op: reshape, frame: [5], hop: 300, tail: drop}
  want: windows(x, 5, 300)

hop_pads_the_last_window_of_a_pipe:
  stdin: noise(1009)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: reshape, frame: [400], hop: 100, tail: pad}
    - {op: write, path: y.npy}
  want: windows(stdin, 400, 100, 'pad')

pipe_ends_within_a_frame:
  stdin: noise(1009)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: reshape, frame: [100]}
    - {op: write, path: y.npy}
  fails: 2
  says: [tail]
