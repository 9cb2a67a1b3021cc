# Scales an array to zero mean and unit deviation in two passes, and saves the statistics it used.
# flowrun graphs/zscore.yaml input=samples.npy
params:
  input: null
  output: zscore.npy
  summary: stats.json
nodes:
  - {op: read, path: $input, name: data}
  - {op: stats, name: whole}
  - {op: write, path: $summary}
  - {op: expr, in: {x: data, s: whole}, expr: "(x - s.mean) / s.std", dtype: float32}
  - {op: write, path: $output}
