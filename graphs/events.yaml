# Lists the position and the value of every peak above a threshold.
# flowrun graphs/events.yaml input=samples.npy threshold=5
params:
  input: null
  threshold: null
  output: events.csv
nodes:
  - {op: read, path: $input, name: signal}
  - {op: shift, by: 1, name: before}
  - {op: shift, in: signal, by: -1, name: after}
  - {op: expr, in: signal, expr: i, name: index}
  - {op: stack, in: {position: index, value: signal}, name: rows}
  - op: select
    in: {rows: rows, x: signal, before: before, after: after}
    where: "x > maximum(before, threshold) and x >= after"
  - {op: write, path: $output}
