values_and_places_share_one_pass_over_a_pipe:
  stdin: "put(np.round(noise(20_011, 7) * 3), {(5, 0): nan, (9, 1): inf})"
  nodes:
    - {op: read, path: "-", dtype: float32, frame: [7], name: x}
    - {op: top, k: 10}
    - {op: write, path: values.npy}
    - {op: top, in: x, k: 10, indices: true}
    - {op: write, path: places.npy}
  want: {values: "top(stdin, 10)", places: "top_places(stdin, 10)"}
  tolerance: 0
  report: {passes: 1}

scalars_that_only_grow:
  given: np.arange(-2**62, -2**62 + 30_011) // 3
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: top, k: 100, indices: true}
    - {op: write, path: most.npy}
    - {op: top, in: x, k: 4, smallest: true}
    - {op: write, path: least.npy}
  want: {most: "top_places(x, 100)", least: "x[:4]"}

within_frames:
  given: "put(f16(noise(31, 500, 3)), {(2, 7, 1): nan, 3: nan, 4: 1})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: top, k: 5, axis: 1, indices: true}
    - {op: write, path: middle.npy}
    - {op: top, in: x, k: 9, axis: 2, smallest: true}
    - {op: write, path: all.npy}
    - {op: top, in: x, k: 300, axis: 1}
    - {op: write, path: most.npy}
    - {op: reshape, in: x, frame: [1500]}
    - {op: top, k: 12, axis: 1, indices: true}
    - {op: write, path: last.npy}
  want:
    middle: top_places(x, 5, 1)
    all: np.sort(x, 2)
    most: top(x, 300, 1)
    last: top_places(x.reshape(31, -1), 12, 1)
  tolerance: 0

lines_and_frames_larger_than_memory:
  given: ints(i16, 5, 100_003)
  args: [--host-memory, 512KiB, --device-memory, 512KiB]
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: top, k: 3, axis: 1, indices: true}
    - {op: write, path: long.npy}
    - {op: top, in: x, k: 2}
    - {op: write, path: wide.npy}
  want: {long: "top_places(x, 3, 1)", wide: "top(x, 2)"}

fewer_than_k:
  given: noise(40, 2)
  steps: [{op: select, where: "x[0] > 1"}, {op: top, k: 100}]
  want: -np.sort(-x[x[:, 0] > 1], 0)

complex_numbers:
  given: cnoise(9)
  steps: {op: top, k: 1}
  refused: [complex]
