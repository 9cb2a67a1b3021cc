# The heat equation on a 2-D plate with insulated edges, by explicit steps, and a picture.
# flowrun graphs/heat.yaml input=plate.npy steps=100
params:
  input: null
  steps: 50
  rate: 0.2 # diffusivity * dt / dx**2, stable up to 0.25
  output: heat.npy
  picture: heat.png
nodes:
  - {op: read, path: $input}
  - op: stencil
    name: plate
    weights:
      - [0, $rate, 0]
      - [$rate, 1-4*$rate, $rate]
      - [0, $rate, 0]
    steps: $steps
    boundary: nearest
  - {op: write, path: $output}
  - {op: write, in: plate, path: $picture}
