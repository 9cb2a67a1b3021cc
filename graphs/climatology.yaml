# The mean and deviation over time of a variable in many NetCDF files, with its coordinates and units.
# flowrun graphs/climatology.yaml input='era5/*.nc' variable=t2m
params:
  input: null
  variable: null
  axis: time
  output: climatology.nc
nodes:
  - {op: read, path: $input, dataset: $variable, name: data}
  - {op: reduce, by: mean, axis: $axis, skip_nan: true}
  - {op: write, path: $output, dataset: mean}
  - {op: reduce, in: data, by: std, axis: $axis, skip_nan: true}
  - {op: write, path: $output, dataset: std}
