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

designed_band:
  given: ints(i16, 3001, 3)
  steps: {op: iir, sos: {butter: 3, band: [300, 6000]}, rate: 30000}
  want: f32(signal.sosfilt(signal.butter(3, [300, 6000], 'band', fs=30000, output='sos'), x, axis=0))
  tolerance: 2

every_design_takes_the_streams_rate:
  given: rng.normal(size=2003)
  nodes:
    - {op: read, path: x.npy, meta: {sample_rate: 500}, name: x}
    - {op: iir, in: x, sos: {butter: 5, lowpass: 40}}
    - {op: write, path: low.npy}
    - {op: iir, in: x, sos: {butter: 1, highpass: 0.5}}
    - {op: write, path: high.npy}
    - {op: iir, in: x, sos: {butter: 5, stop: [10, 200]}}
    - {op: write, path: stop.npy}
    - {op: iir, in: x, sos: {butter: 4, band: [49, 51]}}
    - {op: write, path: band.npy}
    - {op: iir, in: x, sos: {notch: 50, q: 30}}
    - {op: write, path: notch.npy}
  want:
    low: signal.sosfilt(signal.butter(5, 40, fs=500, output='sos'), x)
    high: signal.sosfilt(signal.butter(1, 0.5, 'high', fs=500, output='sos'), x)
    stop: signal.sosfilt(signal.butter(5, [10, 200], 'stop', fs=500, output='sos'), x)
    band: signal.sosfilt(signal.butter(4, [49, 51], 'band', fs=500, output='sos'), x)
    notch: signal.lfilter(*signal.iirnotch(50, 30, fs=500), x)
  tolerance: 20000

design_without_a_rate:
  given: noise(9)
  steps: {op: iir, sos: {butter: 2, lowpass: 0.1}}
  refused: [sample rate, "`rate`"]

design_past_nyquist:
  given: noise(9)
  steps: {op: iir, sos: {butter: 2, band: [300, 6000]}, rate: 10000}
  refused: ["5000", Nyquist]

design_of_two_forms:
  given: noise(9)
  steps: {op: iir, sos: {butter: 2, lowpass: 4, highpass: 1}, rate: 10}
  refused: [one of lowpass]

zero_phase_with_an_offset:
  given: ints(i16, 9001, 5, low=900, high=1100)
  steps: {op: iir, sos: {butter: 3, lowpass: 300}, rate: 30000, zero_phase: true}
  want: f32(signal.sosfiltfilt(signal.butter(3, 300, fs=30000, output='sos'), f64(x), axis=0))
  tolerance: 4

zero_phase_that_remembers_the_whole_stream:
  given: {x: "rng.normal(3, 1, (4078, 33))", sos: "signal.butter(1, 0.0002, output='sos')"}
  steps: {op: iir, sos: sos.npy, zero_phase: true}
  want: signal.sosfiltfilt(sos, x, axis=0)
  tolerance: 100000

zero_phase_on_a_pipe:
  stdin: rng.normal(size=30011)
  given: {sos: "signal.ellip(4, 1, 60, [0.02, 0.4], 'band', output='sos')"}
  nodes:
    - {op: read, path: "-", dtype: float64}
    - {op: iir, sos: sos.npy, zero_phase: true}
    - {op: write, path: y.npy}
  want: signal.sosfiltfilt(sos, stdin)
  tolerance: 10000

zero_phase_within_frames:
  given: {x: "cnoise(41, 150, 3)", sos: "signal.butter(4, 0.1, 'high', output='sos')"}
  steps: {op: iir, sos: sos.npy, axis: 1, zero_phase: true}
  want: c64(signal.sosfiltfilt(sos, wide(x), axis=1))
  tolerance: 4

zero_phase_of_too_few:
  given: noise(9)
  steps: {op: iir, sos: {butter: 2, lowpass: 1}, rate: 10, zero_phase: true}
  refused: [more than 9 entries]

zero_phase_of_an_unstable_filter:
  given: noise(99)
  steps: {op: iir, sos: [1, 0, 0, 1, -1, 0], zero_phase: true}
  refused: [stable]
