every_boundary_on_either_axis:
  given: ints(i16, 331, 5, 2)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: pad, width: [3, 700]}
    - {op: pad, width: [0, 2], axis: 1}
    - {op: write, path: constant.npy}
    - {op: pad, in: x, width: [700, 3], boundary: reflect}
    - {op: pad, width: [12, 1], axis: 1, boundary: reflect}
    - {op: write, path: reflect.npy}
    - {op: pad, in: x, width: 4, boundary: nearest}
    - {op: pad, width: 4, axis: 2, boundary: nearest}
    - {op: write, path: nearest.npy}
    - {op: pad, in: x, width: [400, 9], boundary: wrap}
    - {op: pad, width: [7, 0], axis: 1, boundary: wrap}
    - {op: write, path: wrap.npy}
  want:
    constant: np.pad(x, [(3, 700), (0, 2), (0, 0)])
    reflect: np.pad(x, [(700, 3), (12, 1), (0, 0)], "symmetric")
    nearest: np.pad(x, [(4, 4), (0, 0), (4, 4)], "edge")
    wrap: np.pad(x, [(400, 9), (7, 0), (0, 0)], "wrap")

a_fill_widens_only_a_type_that_cannot_hold_it:
  stdin: ints(u8, 2003, 3)
  nodes:
    - {op: read, path: "-", dtype: uint8, frame: [3], name: x}
    - {op: pad, width: [2, 5], fill: 255}
    - {op: pad, width: 1, axis: 1, fill: 7}
    - {op: write, path: bytes.npy}
    - {op: pad, in: x, width: [0, 2], axis: 1, fill: nan}
    - {op: write, path: floats.npy}
  want:
    bytes: np.pad(np.pad(stdin, [(2, 5), (0, 0)], constant_values=255), [(0, 0), (1, 1)], constant_values=7)
    floats: np.pad(f32(stdin), [(0, 0), (0, 2)], constant_values=nan)
  report: {passes: 1}

edges_and_frames_larger_than_memory:
  given: f16(noise(3, 100_003))
  args: [--host-memory, 300KiB, --device-memory, 300KiB]
  steps:
    - {op: pad, width: [5000, 2], axis: 1, boundary: reflect}
    - {op: pad, width: [0, 1], fill: 0.5}
  want: np.pad(np.pad(x, [(0, 0), (5000, 2)], "symmetric"), [(0, 1), (0, 0)], constant_values=0.5)
  tolerance: 0

nothing_between_constants:
  given: noise(0, 2)
  steps: {op: pad, width: [1, 2], fill: 4}
  want: np.full((3, 2), 4, f32)

nothing_to_reflect:
  given: noise(0, 2)
  steps: {op: pad, width: 1, boundary: reflect}
  refused: [empty]

a_fill_that_would_be_ignored:
  given: noise(5)
  steps: {op: pad, width: 1, boundary: wrap, fill: 3}
  refused: ["boundary: constant"]

a_fill_neither_overflows_nor_becomes_another_whole_number:
  given: {half: "f16([1, 2])", single: "f32([1, 2])"}
  nodes:
    - {op: read, path: half.npy}
    - {op: pad, width: [1, 0], fill: -9999}
    - {op: write, path: mark.npy}
    - {op: read, path: single.npy, name: single}
    - {op: pad, width: [0, 1], fill: 1e40}
    - {op: write, path: huge.npy}
    - {op: pad, in: single, width: [0, 1], fill: 1e30}
    - {op: write, path: large.npy}
  want:
    mark: f32([-9999, 1, 2])
    huge: f64([1, 2, 1e40])
    large: f32([1, 2, 1e30])
  tolerance: 0
