# Flattens a recording's noise spectrum and keeps one band, which brings out a faint signal.
# flowrun graphs/whiten.yaml input=strain.hdf5 dataset=/strain/Strain start=16.2 stop=16.5 output=chirp.png
params:
  input: null
  dataset: null
  rate: 4096 # samples a second
  window: 4*$rate
  low: 35 # Hz
  high: 350
  start: 0 # the seconds to keep
  stop: 1e9
  output: whitened.npy
nodes:
  - {op: read, path: $input, dataset: $dataset}
  - {op: reshape, frame: [$window], hop: $window/2, tail: drop}
  - {op: fft, real: true, window: hann, name: spectra}
  - {op: expr, expr: "abs(x)**2"}
  - {op: reduce, by: mean}
  - op: expr # a band-pass with smooth edges, over the noise's amplitude
    expr: >-
      sqrt(window * 3 / 8 / x / (1 + (low * window / rate / (i + 1e-9))**16)
      / (1 + (i * rate / window / high)**16))
    name: gain

  - {op: expr, in: {x: spectra, gain: gain}, expr: "x * gain"}
  - {op: fft, real: true, inverse: true}
  - {op: overlap_add, hop: $window/2}
  - {op: slice, start: round($start*$rate), stop: round($stop*$rate)}
  - {op: write, path: $output}
