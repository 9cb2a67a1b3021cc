# The rows of a table of embeddings that lie nearest to a query vector, with their distances.
# flowrun graphs/nearest.yaml input=embeddings.npy query=query.npy count=100
params:
  input: null
  query: null
  count: 100
  output: nearest.csv
nodes:
  - {op: read, path: $query, stack: true, name: query}
  - {op: read, path: $input, name: embeddings}
  - {op: expr, in: {x: embeddings, query: query}, expr: "(x - query)**2"}
  - {op: reduce, by: sum, axis: 1}
  - {op: expr, expr: sqrt(x), name: distances}
  - {op: expr, expr: i, name: rows}
  - {op: stack, in: {row: rows, distance: distances}}
  - {op: sort, key: 1, limit: $count}
  - {op: write, path: $output}
