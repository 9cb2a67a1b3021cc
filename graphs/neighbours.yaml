# The ten embeddings that are most like each of many queries, by their cosines, in one pass.
# flowrun graphs/neighbours.yaml input=embeddings.npy queries=queries.npy count=10
params:
  input: null
  queries: null
  count: 10
  rows: rows.npy
  cosines: cosines.npy
nodes:
  - {op: read, path: $queries, name: queries}
  - {op: expr, expr: x * x}
  - {op: reduce, by: sum, axis: 1, name: query_norms}
  - {op: expr, in: {x: queries, norm: query_norms}, expr: x / sqrt(norm)}
  - {op: transpose, name: directions}

  - {op: read, path: $input, name: embeddings}
  - {op: expr, expr: x * x}
  - {op: reduce, by: sum, axis: 1}
  - {op: expr, expr: 1 / sqrt(x), name: scales}
  - {op: matmul, in: [embeddings, directions], name: products}
  - {op: expr, in: [products, scales], expr: products * scales, name: likeness}

  - {op: top, k: $count}
  - {op: transpose}
  - {op: write, path: $cosines}
  - {op: top, in: likeness, k: $count, indices: true}
  - {op: transpose}
  - {op: write, path: $rows}
