params: {library: librow_sums.so, input: x.npy, output: y.npy}
nodes:
  - {op: read, path: $input}
  - {op: plugin, library: $library, entry: row_sums}
  - {op: write, path: $output}
