# Takes the specks out of a microscope's volume with a 3-D median, and writes it at three resolutions.
# flowrun graphs/pyramid.yaml input=volume.zarr size=3 output=clean.zarr
params:
  input: null
  size: 3
  dtype: uint16 # of the smaller levels
  output: pyramid.zarr
nodes:
  - {op: read, path: $input}
  - {op: filter, by: median, size: $size, axes: [0, 1, 2]}
  - {op: write, path: $output, dataset: "0"}

  - {op: reduce, by: mean, every: 2, axis: 2}
  - {op: reduce, by: mean, every: 2, axis: 1}
  - {op: reduce, by: mean, every: 2, axis: 0, name: half}
  - {op: write, path: $output, dataset: "1", dtype: $dtype}

  - {op: reduce, in: half, by: mean, every: 2, axis: 2}
  - {op: reduce, by: mean, every: 2, axis: 1}
  - {op: reduce, by: mean, every: 2, axis: 0}
  - {op: write, path: $output, dataset: "2", dtype: $dtype}
