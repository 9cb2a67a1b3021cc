params: {input: x.npy, output: y.npy}
nodes:
  - {op: read, path: $input}
  - {op: kernel, source: soften.cu, entry: soften, params: {limit: 3.0}}
  - {op: write, path: $output}
