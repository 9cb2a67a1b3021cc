# Lists the onsets in a seismogram, where its short-term power rises far above the long-term (STA/LTA).
# flowrun graphs/trigger.yaml input=trace.npy short=100 long=3000 threshold=4
params:
  input: null
  short: 100 # samples
  long: 3000
  threshold: 4
  output: onsets.csv
nodes:
  - {op: read, path: $input}
  - {op: expr, expr: 1.0 * x * x, name: power}
  - {op: filter, by: mean, size: $short}
  - {op: shift, by: ($short-1)//2, name: sta} # so that each window ends at its sample
  - {op: filter, in: power, by: mean, size: $long}
  - {op: shift, by: ($long-1)//2, name: lta}
  - {op: expr, in: [sta, lta], expr: "where(i >= long - 1 and lta > 0, sta / lta, 0)", name: ratio}
  - {op: shift, by: 1, name: before}
  - {op: expr, expr: i, name: sample}
  - {op: stack, in: {sample: sample, ratio: ratio}, name: rows}
  - {op: select, in: [rows, ratio, before], where: before <= threshold < ratio}
  - {op: write, path: $output}
