missing:
  steps: []
  refused: [x.npy]
  line: 2

glob_matches_nothing:
  nodes:
    - {op: read, path: "part*.npy"}
    - {op: write, path: y.npy}
  refused: [part*.npy]

raw_without_a_dtype:
  given: {x.bin: noise(4)}
  nodes:
    - {op: read, path: x.bin}
    - {op: write, path: y.npy}
  refused: [dtype]

raw_ends_within_a_frame:
  given: {x.bin: noise(10)}
  nodes:
    - {op: read, path: x.bin, dtype: float32, frame: [4]}
    - {op: write, path: y.npy}
  refused: [tail]

raw_read_of_a_container:
  given: noise(32)
  nodes:
    - {op: read, path: x.npy, dtype: float32}
    - {op: write, path: y.npy}
  refused: ["format: raw"]

unknown_extension:
  given: noise(4)
  nodes:
    - {op: read, path: x.npy}
    - {op: write, path: y.xyz}
  refused: [format]
  line: 3

npy_truncated:
  given: npy_bytes(noise(1000))[:-5]
  steps: []
  refused: [x.npy]

npy_cut_within_its_header:
  given: npy_bytes(noise(1000))[:30]
  steps: []
  refused: [x.npy]

npy_that_is_not_one:
  given: b'just some text, and no array at all'
  steps: []
  refused: [x.npy]

npy_of_strings:
  given: np.array(['one', 'two'])
  steps: []
  refused: [x.npy]

npy_shape_overflows:
  given: npy_bytes(noise(4)).replace(b'(4,), }' + b' ' * 21, b'(4294967296, 4294967296), } ')
  steps: []
  refused: [x.npy]

list_of_unequal_dtypes:
  given: {a: noise(4), b: f64(noise(4))}
  nodes:
    - {op: read, path: [a.npy, b.npy]}
    - {op: write, path: y.npy}
  refused: [b.npy]

stack_of_unequal_shapes:
  given: {a: "noise(4, 2)", b: "noise(5, 2)"}
  nodes:
    - {op: read, path: [a.npy, b.npy], stack: true}
    - {op: write, path: y.npy}
  refused: [b.npy]

bfloat16_to_npy:
  given: noise(4)
  steps: {op: expr, expr: x, dtype: bfloat16}
  refused: [bfloat16]

two_writes_to_one_path:
  given: noise(4)
  nodes:
    - {op: read, path: x.npy, name: data}
    - {op: write, path: y.npy}
    - {op: write, in: data, path: ./y.npy}
  refused: [y.npy]
  line: 4

pipe_ends_within_a_value:
  stdin: bytes(4003)
  nodes:
    - {op: read, path: "-", dtype: float32}
    - {op: write, path: y.npy}
  fails: 2

piped_npy_truncated:
  stdin: npy_bytes(noise(1000))[:-400]
  nodes:
    - {op: read, path: "-", format: npy}
    - {op: write, path: y.npy}
  fails: 2
