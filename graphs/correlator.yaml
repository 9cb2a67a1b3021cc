# An FX correlator: the mean product of each pair of antennas in each channel, for each integration.
# flowrun graphs/correlator.yaml input=voltages.bin antennas=64 channels=256 spectra=512
params:
  input: null
  dtype: cint8
  antennas: 64
  channels: 256
  spectra: 512 # in one integration
  output: visibilities.npy
nodes:
  - {op: read, path: $input, dtype: $dtype, frame: [$antennas]}
  - {op: reshape, frame: [$channels, $antennas], tail: drop}
  - {op: transpose, axes: [0, 2, 1]}
  - {op: fft, shift: true}
  - {op: reshape, frame: [$spectra, $antennas, $channels], tail: drop}

  # For each channel, [antennas, spectra] @ [spectra, antennas].
  - {op: transpose, axes: [0, 3, 1, 2], name: series}
  - {op: expr, expr: conj(x) / spectra, name: right}
  - {op: transpose, in: series, axes: [0, 1, 3, 2], name: left}
  - {op: matmul, in: [left, right]}
  - {op: write, path: $output}
