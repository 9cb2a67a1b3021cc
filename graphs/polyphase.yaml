# A polyphase filter bank: power spectra whose channels leak far less than a plain FFT's.
# flowrun graphs/polyphase.yaml input=capture.cu8 dtype=cuint8 bins=1024 taps=8
params:
  input: null
  dtype: cint8
  bins: 1024 # even
  taps: 8 # per channel
  every: 256 # spectra in each average
  output: channels.npy
nodes:
  # The prototype filter is a sinc one channel wide under a Hann window. Summing its one frame
  # removes the stream axis, so that it applies to every window of the signal.
  - {op: generate, frames: 1, frame: [$taps*$bins], expr: "pi * ((i + 0.5) / bins - taps / 2)"}
  - {op: expr, expr: "sin(x) / x * cos(x / taps)**2", dtype: float32}
  - {op: reduce, by: sum, name: prototype}

  - {op: read, path: $input, dtype: $dtype}
  - {op: reshape, frame: [$taps*$bins], hop: $bins, tail: drop, name: windows}
  - {op: expr, in: {x: windows, h: prototype}, expr: "x * h"}
  - {op: reshape, frame: [$taps, $bins]}
  - {op: reduce, by: sum, axis: 1}
  - {op: fft, shift: true}
  - {op: expr, expr: "abs(x)**2"}
  - {op: reduce, by: mean, every: $every}
  - {op: write, path: $output}
