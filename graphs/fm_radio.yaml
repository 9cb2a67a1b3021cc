# A broadcast FM receiver: raw I/Q on a pipe, centred on the station, to sound in a growing .wav file.
# flowrun graphs/fm_radio.yaml output=radio.wav < <(rtl_sdr -f 98.5e6 -s 2.4e6 -)
params:
  input: "-"
  dtype: cuint8
  rate: 2400000 # a multiple of 240000
  deviation: 75000 # Hz at full scale
  tau: 75e-6 # of the de-emphasis; 50e-6 in Europe
  audio_rate: 44100 # a multiple of 300
  output: radio.wav
nodes:
  - {op: read, path: $input, dtype: $dtype}
  - op: fir
    taps: {lowpass: 200000/$rate, n: 8*$rate/240000 + 1}
    decimate: $rate/240000
    name: channel
  - {op: shift, by: 1, name: before}
  - op: expr
    in: {x: channel, before: before}
    expr: "angle(x * conj(before)) * (240000 / (2 * pi * deviation))"
  - {op: iir, sos: [1 - exp(-1/240000/$tau), 0, 0, 1, -exp(-1/240000/$tau), 0]}
  - op: fir # which also stops the pilot tone at 19 kHz
    taps: {lowpass: 16000/120000/($audio_rate/300), n: 160*$audio_rate/300 + 1}
    up: $audio_rate/300
    decimate: 800
  - {op: write, path: $output, dtype: int16, meta: {sample_rate: $audio_rate}, live: true}
