# The spectrogram of one channel of sound, in decibels, from overlapping windows.
# flowrun graphs/spectrogram.yaml input=speech.wav output=speech.png
params:
  input: null
  window: 1024
  hop: $window/4
  every: 1 # spectra in each average; raise it for long recordings
  floor: -60 # dB
  output: spectrogram.png
nodes:
  - {op: read, path: $input}
  - {op: reshape, frame: [$window], hop: $hop, tail: drop}
  - {op: fft, axis: 1, real: true, window: hann}
  - {op: expr, expr: "abs(x)**2"}
  - {op: reduce, by: mean, every: $every}
  - {op: expr, expr: "maximum(10 * log10(x), floor)"}
  - {op: write, path: $output}
