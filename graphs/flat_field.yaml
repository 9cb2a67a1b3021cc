# Dark and flat correction of a stack of images, one to a file, keeping their mean brightness.
# flowrun graphs/flat_field.yaml 'images=lights/*.npy' 'darks=darks/*.npy' 'flats=flats/*.npy'
params:
  images: null
  darks: null
  flats: null
  output: corrected.npy
nodes:
  - {op: read, path: $darks, stack: true}
  - {op: reduce, by: mean, name: dark}

  - {op: read, path: $flats, stack: true, name: flats}
  - {op: expr, in: {flat: flats, dark: dark}, expr: "flat - dark"}
  - {op: reduce, by: mean, name: gain}
  - {op: stats, name: overall}

  - {op: read, path: $images, stack: true, name: images}
  - op: expr
    in: {raw: images, dark: dark, gain: gain, overall: overall}
    expr: "where(gain > 0, (raw - dark) / gain * overall.mean, 0)" # dead pixels give 0
    dtype: float32
  - {op: write, path: $output}
