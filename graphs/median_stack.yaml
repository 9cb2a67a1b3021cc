# The exact median of each pixel over a stack of images, one to a file, however large it is.
# flowrun graphs/median_stack.yaml 'images=lights/*.npy'
params:
  images: null
  output: median.npy
nodes:
  - {op: read, path: $images, stack: true}
  - {op: reduce, by: median, skip_nan: true}
  - {op: write, path: $output}
