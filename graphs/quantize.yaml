# Weights as 4-bit integers, two to a byte, with a float16 scale for each block.
# flowrun graphs/quantize.yaml input=weights.npy block=32
params:
  input: null
  block: 32
  output: weights.int4
  scales: scales.npy
nodes:
  - {op: read, path: $input}
  - {op: reshape, frame: [$block], flatten: true, tail: pad, name: blocks}
  - {op: expr, expr: abs(x)}
  - {op: reduce, by: max, axis: 1}
  - {op: expr, expr: x / 7, dtype: float16, name: scales}
  - {op: write, path: $scales}
  - {op: expr, in: {x: blocks, scale: scales}, expr: "where(scale > 0, x / scale, 0)"}
  - {op: write, path: $output, format: raw, dtype: int4}
