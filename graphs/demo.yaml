# A spectrometer on a generated signal: a chirp, a steady tone and a warbling one, in noise.
# flowrun graphs/demo.yaml
params:
  bins: 1024
  every: 16 # spectra in each row of the picture
  rows: 512
  output: /dev/null # name a .npy file to keep the spectra
  picture: demo.png
nodes:
  - op: generate
    frames: $rows*$every*$bins
    dtype: complex64
    expr: >-
      normal() + 1j * normal()
      + 0.5 * exp(2j * pi * i * (0.4 * i / (rows * every * bins) - 0.4))
      + 0.3 * exp(2j * pi * i * 0.25)
      + 0.5 * exp(1j * (0.01 * rows * every * bins * sin(8 * pi * i / (rows * every * bins))
                        - 2 * pi * i * 0.2))
  - {op: reshape, frame: [$bins]}
  - {op: fft, window: hann, shift: true}
  - {op: expr, expr: "abs(x)**2"}
  - {op: reduce, by: mean, every: $every, name: spectra}
  - {op: write, path: $output}
  - {op: expr, in: spectra, expr: "10 * log10(x)"}
  - {op: write, path: $picture}
