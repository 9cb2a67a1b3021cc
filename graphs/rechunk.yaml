# Copies an array to Zarr with other chunks: by default, each holds all of time for a small patch.
# flowrun graphs/rechunk.yaml input=slabs.zarr "chunks=[-1, 16, 16]" --host-memory 2GiB
params:
  input: null
  dataset: ""
  output: rechunked.zarr
  chunks: [-1, 16, 16]
  codec: blosc-zstd
nodes:
  - {op: read, path: $input, dataset: $dataset}
  - {op: write, path: $output, chunks: $chunks, codec: $codec}
