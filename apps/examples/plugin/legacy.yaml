params: {library: liblegacy.so, input: x.npy, output: y.npy}
nodes:
  - {op: read, path: $input}
  - {op: plugin, library: $library, entry: scale, params: {gain: 2}, memory: host}
  - {op: write, path: $output}
