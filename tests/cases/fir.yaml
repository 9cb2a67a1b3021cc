short_taps:
  given: noise(2003)
  steps: {op: fir, taps: [0.5, -0.25, 2, 1]}
  want: f32(signal.lfilter([0.5, -0.25, 2, 1], 1, x))

one_tap_on_wide_integers:
  given: ints(i32, 701)
  steps: {op: fir, taps: [0.1]}
  want: x * 0.1

channels_of_narrow_integers:
  given: ints(i16, 701, 3)
  steps: {op: fir, taps: [1, -1]}
  want: f32(signal.lfilter([1, -1], 1, f64(x), axis=0))

lowpass_and_decimate:
  given: cnoise(3001)
  steps: {op: fir, taps: {lowpass: 0.2, n: 33}, decimate: 5}
  want: c64(signal.lfilter(signal.firwin(33, 0.2), 1, x)[::5])

lowpass_of_even_length_in_double:
  given: rng.normal(size=1009)
  steps: {op: fir, taps: {lowpass: 0.37, n: 24}}
  want: signal.lfilter(signal.firwin(24, 0.37), 1, x)

decimation_longer_than_the_taps:
  given: noise(3001)
  steps: {op: fir, taps: [1, 2, 3], decimate: 400}
  want: f32(signal.lfilter([1, 2, 3], 1, x)[::400])

many_taps_from_a_file:
  given: {x: "noise(5003, 2)", taps: rng.normal(size=701)}
  steps: {op: fir, taps: taps.npy}
  want: f32(signal.lfilter(taps, 1, x, axis=0))
  tolerance: 64

many_taps_on_complex_with_decimation:
  given: c128(cnoise(5003))
  steps: {op: fir, taps: {lowpass: 0.1, n: 257}, decimate: 7}
  want: signal.lfilter(signal.firwin(257, 0.1), 1, x)[::7]
  tolerance: 64

stream_shorter_than_the_taps:
  given: {x: noise(5), taps: noise(300)}
  steps: {op: fir, taps: taps.npy}
  want: f32(signal.lfilter(f64(taps), 1, x))
  tolerance: 256

taps_for_each_channel:
  given: {x: "noise(701, 4)", taps: "noise(6, 4)"}
  steps: {op: fir, taps: taps.npy}
  want: f32([signal.lfilter(f64(taps[:, k]), 1, x[:, k]) for k in range(4)]).T

along_a_frame_axis:
  given: noise(31, 40, 2)
  steps: {op: fir, taps: [1, 2, -1], axis: 1}
  want: f32(signal.lfilter([1, 2, -1], 1, x, axis=1))

history_before_the_start_is_zero_after_an_expression:
  given: noise(701)
  steps:
    - {op: expr, expr: x + 10}
    - {op: fir, taps: [1, 1, 1]}
  want: f32(signal.lfilter([1, 1, 1], 1, x + 10))

up_stuffs_zeros:
  given: noise(701)
  steps: {op: fir, taps: [0.5, 1, 0.5], up: 2}
  want: f32(signal.lfilter([0.5, 1, 0.5], 1, stuff(x, 2)))

up_and_decimate_resample:
  given: noise(1009, 2)
  steps: {op: fir, taps: {lowpass: 0.25, n: 49}, up: 3, decimate: 4}
  want: f32(signal.lfilter(signal.firwin(49, 0.25) * 3, 1, stuff(x, 3), axis=0)[::4])

nan_spoils_only_what_depends_on_it:
  given: "put(noise(2003), {700: nan, 1500: inf})"
  steps: {op: fir, taps: [1, -2, 3]}
  want: f32(fir([1, -2, 3], x))

nan_spoils_no_more_with_many_taps:
  given:
    x: "put(noise(9001), {4000: nan})"
    taps: noise(300)
  steps: {op: fir, taps: taps.npy}
  want: f32(fir(taps, x))
  tolerance: 64

resampling_by_a_large_ratio:
  given: noise(3001, 2)
  steps: {op: fir, taps: {lowpass: 1/160, n: 1601}, up: 147, decimate: 160}
  want: f32(signal.upfirdn(signal.firwin(1601, 1 / 160) * 147, x, 147, 160, axis=0)[:2758])

resampling_with_a_common_factor_and_a_nan:
  given: put(noise(1009), {500:nan})
  steps: {op: fir, taps: [1, 2, 3, 4, 5, 6, 7], up: 6, decimate: 4}
  want: f32(np.where(np.isin(np.arange(1514), [750, 751]), nan, fir(np.arange(1, 8), stuff(np.nan_to_num(x), 6))[::4]))

fewer_taps_than_phases_on_wide_frames:
  given: noise(101, 40)
  steps: {op: fir, taps: [1, 2, 3], up: 5, decimate: 3}
  want: f32(fir([1, 2, 3], stuff(x, 5))[::3])

resampling_within_frames:
  given: noise(31, 50, 2)
  steps: {op: fir, taps: [1, 2, 3, 4, 5], up: 3, decimate: 4, axis: 1}
  want: f32(fir([1, 2, 3, 4, 5], stuff(x.swapaxes(0, 1), 3))[::4].swapaxes(0, 1))

resampling_with_taps_for_each_channel:
  given: {x: "noise(701, 3)", taps: "noise(8, 3)"}
  steps: {op: fir, taps: taps.npy, up: 3, decimate: 2}
  want: f32(fir(taps, stuff(x, 3))[::2])

upsampling_by_fft:
  given: {x: noise(3001), taps: rng.normal(size=401)}
  steps: {op: fir, taps: taps.npy, up: 2}
  want: f32(fir(taps, stuff(x, 2)))
  tolerance: 64

designs_in_hertz:
  given: rng.normal(size=503)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: fir, in: x, taps: {highpass: 100, n: 31}, rate: 1000}
    - {op: write, path: high.npy}
    - {op: fir, in: x, taps: {band: [0.1, 0.3], n: 40}}
    - {op: write, path: band.npy}
    - {op: fir, in: x, taps: {stop: [45, 155], n: 21}, rate: 1000}
    - {op: write, path: stop.npy}
    - {op: fir, in: x, taps: {lowpass: 500, n: 21}, rate: 1000, up: 2}
    - {op: write, path: up.npy}
  want:
    high: fir(signal.firwin(31, 100, fs=1000, pass_zero=False), x)
    band: fir(signal.firwin(40, [0.1, 0.3], pass_zero=False), x)
    stop: fir(signal.firwin(21, [45, 155], fs=1000), x)
    up: fir(2 * signal.firwin(21, 500, fs=2000), stuff(x, 2))

highpass_of_even_length:
  given: noise(9)
  steps: {op: fir, taps: {highpass: 0.2, n: 4}}
  refused: [odd]

rate_without_a_design:
  given: noise(9)
  steps: {op: fir, taps: [1, 2], rate: 10}
  refused: [designed]

centered:
  given: {x: noise(2003), taps: rng.normal(size=8)}
  steps: {op: fir, taps: taps.npy, centered: true}
  want: f32(np.convolve(x, taps, 'same'))

centered_by_fft_with_decimation:
  given: {x: noise(9001), taps: rng.normal(size=401)}
  steps: {op: fir, taps: taps.npy, centered: true, decimate: 3}
  want: f32(np.convolve(x, taps, 'same')[::3])
  tolerance: 64

centered_within_frames_with_other_rates:
  given: {x: "noise(5, 203)", taps: rng.normal(size=11)}
  steps: {op: fir, taps: taps.npy, centered: true, axis: 1, up: 4, decimate: 2}
  want: f32([np.convolve(stuff(row, 4), taps, 'same')[::2] for row in x])
