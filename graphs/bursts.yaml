# Searches a filterbank for radio bursts at many dispersions and three widths, and lists the candidates.
# flowrun graphs/bursts.yaml input=frb.fil most_dm=1000 threshold=7
params:
  input: null
  most_dm: 1000 # in pc/cm³
  trials: 2048
  noisy: 2 # a channel with so many times the usual variance is masked
  threshold: 7 # in sigmas
  apart: 100 # samples; of candidates that are closer, the best is kept
  output: candidates.csv
nodes:
  - {op: read, path: $input, name: spectra}
  - {op: slice, stop: 1}
  - {op: pad, width: [0, $trials-1]}
  - op: expr # each channel's delay behind the highest, in samples
    expr: >-
      round(4148.808 * most_dm * index(0) / (trials - 1) / x.tsamp
      * ((x.fch1 + index(1) * x.foff)**-2 - maximum(x.fch1, x.fch1 + (shape(1) - 1) * x.foff)**-2))
    name: delays

  - {op: reduce, in: spectra, by: var, name: spread}
  - {op: reduce, by: median, name: usual}
  - {op: expr, in: [spectra, spread, usual], expr: "where(spread < noisy * usual, spectra, 0)", name: clean}
  - {op: reduce, by: sum, axis: 1}
  - {op: stats, name: noise}

  - {op: delay_sum, in: clean, by: delays, name: series}
  - {op: expr, in: [series, noise], expr: (series - noise.mean) / noise.std, dtype: float32, name: one}
  - {op: filter, by: mean, size: 4, boundary: constant, name: four}
  - {op: filter, in: one, by: mean, size: 16, boundary: constant, name: sixteen}
  - {op: expr, in: [one, four, sixteen], expr: "maximum(one, maximum(2 * four, 4 * sixteen))", name: all}

  - {op: reduce, by: argmax, axis: 1}
  - {op: expr, expr: x * most_dm / (trials - 1), name: dm}
  - {op: expr, expr: i, name: sample}
  - {op: reduce, in: all, by: max, axis: 1, name: sigmas}
  - {op: filter, by: max, size: 2*$apart+1, name: nearby}
  - {op: stack, in: {sample: sample, dm: dm, sigmas: sigmas}, name: rows}
  - {op: select, in: [rows, sigmas, nearby], where: sigmas > threshold and sigmas == nearby}
  - {op: write, path: $output}
