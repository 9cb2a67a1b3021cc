one_pole:
  given: noise(20011)
  steps: {op: iir, sos: [0.1, 0, 0, 1, -0.9, 0]}
  want: f32(signal.lfilter([0.1], [1, -0.9], f64(x)))
  tolerance: 2

narrow_band_keeps_double_precision:
  given: {x: "rng.normal(5, 1, 50021)", sos: "signal.butter(4, [0.002, 0.003], 'band', output='sos')"}
  steps: {op: iir, sos: sos.npy}
  want: signal.sosfilt(sos, x)
  tolerance: 1000000

few_channels_of_integers:
  given: {x: "ints(i16, 3001, 3)", sos: "signal.cheby1(6, 1, 0.2, output='sos')"}
  steps: {op: iir, sos: sos.npy}
  want: f32(signal.sosfilt(sos, x, axis=0))
  tolerance: 2

many_channels_of_complex:
  given: {x: "cnoise(1100, 2, 70)", sos: "signal.butter(3, 0.05, output='sos')"}
  steps: {op: iir, sos: sos.npy}
  want: c64(signal.sosfilt(sos, wide(x), axis=0))
  tolerance: 2

within_frames:
  given: {x: "noise(41, 150, 3)", sos: "signal.butter(4, 0.1, output='sos')"}
  steps: {op: iir, sos: sos.npy, axis: 1}
  want: f32(signal.sosfilt(sos, f64(x), axis=1))
  tolerance: 2

after_other_steps_on_a_pipe:
  stdin: noise(9001)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: fir, taps: [1, 2], decimate: 3}
    - {op: iir, sos: [[2, 0, 0, 2, -2, 0]]}
    - {op: iir, sos: [[1, -1, 0, 1, -0.5, 0]]}
    - {op: write, path: y.npy}
  want: f32(signal.lfilter([1], [1, -0.5], fir([1, 2], stdin)[::3]))
  tolerance: 200

nan_spoils_only_what_follows_in_its_channel:
  given: put(noise(3001, 2), {(1500, 1):nan})
  steps: {op: iir, sos: [0.1, 0, 0, 1, -0.9, 0]}
  want: f32(signal.sosfilt([[0.1, 0, 0, 1, -0.9, 0]], f64(x), axis=0))

unstable_filter_rests_on_silence:
  given: put(np.zeros(3000), {2990:1})
  steps: {op: iir, sos: [1, 0, 0, 1, -10, 0]}
  want: signal.lfilter([1], [1, -10], x)

empty:
  given: noise(0, 2)
  steps: {op: iir, sos: [1, 0, 0, 1, -0.5, 0]}
  want: x

wrong_shape:
  given: noise(9)
  steps: {op: iir, sos: [[1, 0, 0], [1, 0.5, 0]]}
  refused: [rows of six]

zero_denominator:
  given: noise(9)
  steps: {op: iir, sos: [1, 0, 0, 0, 1, 0]}
  refused: [a0, zero]
