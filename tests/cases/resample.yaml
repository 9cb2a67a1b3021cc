audio_rates:
  given: ints(i16, 4411, 2)
  steps: {op: resample, up: 16000, down: 44100}
  want: f32(signal.resample_poly(f64(x), 160, 441))

up_in_double:
  given: rng.normal(size=1009)
  steps: {op: resample, up: 3}
  want: signal.resample_poly(x, 3, 1)

down_of_complex_on_a_pipe:
  stdin: cnoise(5003)
  nodes:
    - {op: read, path: "-", dtype: complex64}
    - {op: resample, down: 7}
    - {op: write, path: y.npy}
  want: c64(signal.resample_poly(wide(stdin), 1, 7))

within_frames_shorter_than_the_filter:
  given: noise(7, 5, 3)
  steps: {op: resample, up: 2, down: 3, axis: 1}
  want: f32(signal.resample_poly(f64(x), 2, 3, axis=1))

same_rate:
  given: ints(u8, 9)
  steps: {op: resample, up: 5, down: 5}
  want: f32(x)

empty:
  given: noise(0, 2)
  steps: {op: resample, up: 3, down: 2}
  want: x

ratio_too_fine:
  given: noise(9)
  steps: {op: resample, up: 1000003, down: 1000000}
  refused: [lowest terms, "524288"]
