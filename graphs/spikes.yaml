# Cleans a Neuropixels recording with a zero-phase band-pass and the common median, and lists its spikes.
# flowrun graphs/spikes.yaml input=probe.ap.bin channels=385 probes=384
params:
  input: null
  channels: 385 # in the file
  probes: 384 # the first of them; the last carries sync pulses
  rate: 30000
  threshold: 5 # in sigmas
  cleaned: cleaned.npy
  output: spikes.csv
nodes:
  - {op: read, path: $input, dtype: int16, frame: [$channels]}
  - {op: slice, stop: $probes, axis: 1}
  - {op: iir, sos: {butter: 3, band: [300, 6000]}, rate: $rate, zero_phase: true, name: band}
  - {op: reduce, by: median, axis: 1, name: common}
  - {op: expr, in: [band, common], expr: band - common, name: clean}
  - {op: write, path: $cleaned}

  - {op: slice, stop: $rate} # the first second shows each channel's noise
  - {op: reduce, by: mad, name: noise}
  - {op: filter, in: clean, by: min, size: [31, 9], axes: [0, 1], name: least}
  - op: expr # zero, but at a trough that is the deepest within 0.5 ms and 4 channels
    in: [clean, noise, least]
    expr: "where(clean == least and clean < -threshold * noise / 0.6745, clean, 0)"
  - {op: reshape, frame: [], flatten: true, name: depth}
  - {op: expr, expr: i // probes, name: sample}
  - {op: expr, expr: i % probes, name: channel}
  - {op: stack, in: {sample: sample, channel: channel, depth: depth}}
  - {op: select, where: x.depth < 0}
  - {op: write, path: $output}
