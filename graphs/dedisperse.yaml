# Undoes the dispersion of a radio burst in a filterbank, and gives the sum of its channels in sigmas.
# flowrun graphs/dedisperse.yaml input=frb.fil dm=475 output=burst.png
params:
  input: null
  dm: null # in pc/cm³
  output: dedispersed.npy
nodes:
  - {op: read, path: $input, name: spectra}
  - {op: slice, stop: 1}
  - op: expr # each channel's delay behind the first, in samples and negated
    expr: "round(4148.808 * dm * (x.fch1**-2 - (x.fch1 + index(1) * x.foff)**-2) / x.tsamp)"
    name: advances

  - {op: shift, in: spectra, by: advances, fill: drop}
  - {op: reduce, by: mean, axis: 1, name: series}
  - {op: stats, name: noise}
  - {op: expr, in: {x: series, noise: noise}, expr: "(x - noise.mean) / noise.std", dtype: float32}
  - {op: write, path: $output}
