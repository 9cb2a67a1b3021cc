# The mean intensity in rings around the beam, for each frame of a detector, without masked pixels.
# flowrun graphs/azimuthal.yaml input=frames.h5 mask=mask.npy row=1023.5 column=1040.2 rings=1000
params:
  input: null
  mask: null # nonzero where a pixel is bad
  row: null
  column: null
  rings: null
  width: 1 # of a ring, in pixels
  output: rings.npy
nodes:
  - {op: read, path: $mask, name: mask}
  - {op: expr, expr: "floor(hypot(index(0) - row, index(1) - column) / width)", name: ring}
  - op: expr
    in: [mask, ring]
    expr: "where((mask != 0) | (ring >= rings), -1, ring)"
    dtype: int32
    name: labels

  - {op: read, path: $input}
  - {op: reduce, by: mean, axis: [1, 2], group: labels, groups: $rings}
  - {op: write, path: $output}
