# Each month's departure from that calendar month's mean, and its 90th percentile at each place.
# flowrun graphs/anomalies.yaml input='monthly/*.nc' variable=t2m first_month=1
params:
  input: null
  variable: null
  first_month: 1 # January
  q: 0.9
  output: anomalies.nc
nodes:
  - {op: read, path: $input, dataset: $variable, name: data}
  - {op: take, indices: 0, axis: 1}
  - {op: take, indices: 0, axis: 1}
  - {op: expr, expr: "(i + first_month - 1) % 12", name: month}
  - {op: reduce, in: data, by: mean, group: month, groups: 12, skip_nan: true}
  - {op: write, path: $output, dataset: normal}
  - {op: take, indices: month, name: normal}

  - {op: expr, in: [data, normal], expr: data - normal}
  - {op: write, path: $output, dataset: anomaly}
  - {op: reduce, by: quantile, q: $q, skip_nan: true}
  - {op: write, path: $output, dataset: percentile}
