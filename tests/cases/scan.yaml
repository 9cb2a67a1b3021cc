integers_are_int64:
  given: ints(u8, 20011)
  steps: {op: scan}
  want: i64(x).cumsum()

each_channel_alone:
  given: ints(i32, 1009, 2, 3)
  steps: {op: scan}
  want: i64(x).cumsum(0)

floats_accumulate_in_float64:
  given: np.r_[f32(2**24), np.ones(5000, f32)]
  steps: {op: scan}
  want: f32(f64(x).cumsum())
  tolerance: 0

complex_from_a_pipe:
  stdin: cnoise(5003)
  nodes:
    - {op: read, path: "-", dtype: complex64}
    - {op: scan}
    - {op: write, path: y.npy}
  want: c64(c128(stdin).cumsum())

uint64_wraps:
  given: ints(u64, 1009)
  steps: {op: scan}
  want: x.cumsum()

nan_spoils_only_later_frames:
  given: "put(noise(2003, 2), {(1200, 0): nan, (300, 1): inf})"
  steps: {op: scan}
  want: f32(f64(x).cumsum(0))

twice_then_sliced:
  given: noise(5003) > 0
  steps:
    - {op: scan}
    - {op: scan}
    - {op: slice, start: 4000, step: 9}
  want: x.cumsum().cumsum()[4000::9]
