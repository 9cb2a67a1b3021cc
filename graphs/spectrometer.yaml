# Averaged power spectra of a radio capture, with the centre frequency in the middle, and a picture.
# flowrun graphs/spectrometer.yaml input=capture.cu8 dtype=cuint8 bins=1024 every=64
params:
  input: null
  dtype: cint8
  bins: 4096
  every: 1024 # spectra in each average
  output: spectra.npy
  picture: spectra.png
nodes:
  - {op: read, path: $input, dtype: $dtype}
  - {op: reshape, frame: [$bins], tail: drop}
  - {op: fft, window: hann, shift: true}
  - {op: expr, expr: "abs(x)**2"}
  - {op: reduce, by: mean, every: $every, name: spectra}
  - {op: write, path: $output}
  - {op: expr, in: spectra, expr: "10 * log10(x)"}
  - {op: write, path: $picture}
