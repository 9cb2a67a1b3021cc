# One step of k-means: each centre moves to the mean of the points that lie nearest to it.
# flowrun graphs/kmeans.yaml input=points.npy centres=centres.npy k=64 output=next.npy
params:
  input: null
  centres: null
  k: null
  output: next.npy
nodes:
  - {op: read, path: $centres, name: centres}
  - {op: transpose, name: columns}
  - {op: expr, expr: "x * x / 2"}
  - {op: reduce, by: sum, name: halves}

  # The least |x - c|² is the greatest x·c - |c|²/2.
  - {op: read, path: $input, name: points}
  - {op: matmul, in: [points, columns], name: products}
  - {op: expr, in: {x: products, half: halves}, expr: "x - half"}
  - {op: reduce, by: argmax, axis: 1, name: labels}
  - {op: reduce, in: points, by: mean, group: labels, groups: $k, name: means}

  - {op: read, path: $centres, stack: true, name: old} # for centres that no point chose
  - {op: reduce, by: sum, name: kept}
  - {op: expr, in: {x: means, old: kept}, expr: "where(isnan(x), old, x)"}
  - {op: write, path: $output}
