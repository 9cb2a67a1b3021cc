npy_is_copied:
  given: noise(1009, 3)
  steps: []
  want: x
  tolerance: 0

npy_of_each_integer_type:
  given:
    a: ints(i8, 1301)
    b: ints(u16, 701, 2)
    c: ints(i32, 503)
    d: ints(u64, 307)
    e: noise(1201) > 0
  nodes:
    - {op: read, path: a.npy}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy}
    - {op: write, path: b2.npy}
    - {op: read, path: c.npy}
    - {op: write, path: c2.npy}
    - {op: read, path: d.npy}
    - {op: write, path: d2.npy}
    - {op: read, path: e.npy}
    - {op: write, path: e2.npy}
  want: {a2: a, b2: b, c2: c, d2: d, e2: e}

npy_of_each_float_type:
  given:
    a: f16(noise(701))
    b: f64(noise(307)) / 3
    c: cnoise(211, 2)
    d: c128(cnoise(101)) / 3
  nodes:
    - {op: read, path: a.npy}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy}
    - {op: write, path: b2.npy}
    - {op: read, path: c.npy}
    - {op: write, path: c2.npy}
    - {op: read, path: d.npy}
    - {op: write, path: d2.npy}
  want: {a2: a, b2: b, c2: c, d2: d}
  tolerance: 0

npy_big_endian_complex_swaps_each_part:
  given: cnoise(301, 2).astype('>c16')
  steps: []
  want: x.astype(c128)
  tolerance: 0

npy_header_versions_2_and_3:
  given:
    a: npy_bytes(np.arange(500, dtype=i16), (2, 0))
    b: npy_bytes(np.arange(500, 900, dtype=i16), (3, 0))
  nodes:
    - {op: read, path: [a.npy, b.npy]}
    - {op: write, path: y.npy}
  want: np.arange(900, dtype=i16)

npy_header_from_python_2:
  given: >-
    b'\x93NUMPY\1\0F\0' + b"{'descr': '<f8', 'fortran_order': False, 'shape': (2L,), }".ljust(69)
    + b'\n' + f64([1.5, -2]).tobytes()
  steps: []
  want: f64([1.5, -2])

npy_with_no_frames:
  given: noise(0, 4)
  steps: {op: expr, expr: x + 1}
  want: x

raw_frames_big_endian:
  given:
    x.bin: ints(i32, 301, 2, 3).astype('>i4')
  nodes:
    - {op: read, path: x.bin, dtype: int32, frame: [2, 3], endian: big}
    - {op: write, path: y.npy}
  want: x.astype(i32)

raw_offset_in_bytes_count_in_frames:
  given:
    x.raw: ints(u8, 9001)
  nodes:
    - {op: read, path: x.raw, dtype: int16, frame: [3], offset: 13, count: 1001}
    - {op: write, path: y.npy}
  want: x[13:6019].view(i16).reshape(-1, 3)

raw_frame_headers_are_skipped:
  given:
    x.dat: ints(u8, 400, 5 + 12)
  nodes:
    - {op: read, path: x.dat, dtype: uint32, frame: [3], frame_header: 5}
    - {op: write, path: y.npy}
  want: x[:, 5:].copy().view(u32)

raw_tail_dropped:
  given:
    x.bin: noise(1003)
  nodes:
    - {op: read, path: x.bin, dtype: float32, frame: [4], tail: drop}
    - {op: write, path: y.npy}
  want: x[:1000].reshape(-1, 4)

raw_whatever_the_extension:
  given:
    x.iq: ints(i16, 900)
  nodes:
    - {op: read, path: x.iq, dtype: int16}
    - {op: write, path: y.npy}
  want: x

raw_format_overrides_a_signature:
  given: noise(100)
  nodes:
    - {op: read, path: x.npy, dtype: uint8, format: raw}
    - {op: write, path: y.npy}
  want: np.frombuffer(npy_bytes(x), u8)

complex_integers_widen:
  given:
    a.bin: ints(i8, 2002)
    b.bin: ints(u8, 2002)
    c.bin: ints(i16, 2002)
    d.bin: ints(i16, 2002).astype('>i2')
  nodes:
    - {op: read, path: a.bin, dtype: cint8}
    - {op: write, path: a.npy}
    - {op: read, path: b.bin, dtype: cuint8}
    - {op: write, path: b.npy}
    - {op: read, path: c.bin, dtype: cint16}
    - {op: write, path: c.npy}
    - {op: read, path: d.bin, dtype: cint16, endian: big}
    - {op: write, path: d.npy}
  want: {a: from_iq(a), b: "from_iq(b, 127.5)", c: from_iq(c), d: from_iq(d)}
  tolerance: 0

packed_bits_come_lowest_first:
  given:
    x.bin: bytes([0x29, 0xea])
  nodes:
    - {op: read, path: x.bin, dtype: uint1}
    - {op: write, path: a.npy}
    - {op: read, path: x.bin, dtype: uint2}
    - {op: write, path: b.npy}
    - {op: read, path: x.bin, dtype: uint4}
    - {op: write, path: c.npy}
    - {op: read, path: x.bin, dtype: int4}
    - {op: write, path: d.npy}
  want:
    a: u8([1, 0, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1, 1, 1])
    b: u8([1, 2, 2, 0, 2, 2, 2, 3])
    c: u8([9, 2, 10, 14])
    d: i8([-7, 2, -6, -2])

packed_bits_sliced_within_a_byte:
  given:
    x.bin: ints(u8, 3001)
  nodes:
    - {op: read, path: x.bin, dtype: uint1}
    - {op: slice, start: 13, stop: 23999}
    - {op: write, path: y.npy}
  want: np.unpackbits(x, bitorder='little')[13:23999]

bfloat16_widens:
  given:
    x.bin: noise(1001).astype(bf16)
  nodes:
    - {op: read, path: x.bin, dtype: bfloat16}
    - {op: expr, expr: x * 3}
    - {op: write, path: y.npy}
  want: x.astype(f32) * 3
  tolerance: 0

normalize_centres_and_scales:
  given:
    a: ints(i16, 800)
    b: ints(u8, 1500)
  nodes:
    - {op: read, path: a.npy, normalize: true}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy, normalize: true}
    - {op: write, path: b2.npy}
  want: {a2: f32(a) / 32768, b2: (f32(b) - 128) / 128}

list_is_joined_in_its_own_order:
  given:
    a: noise(301, 2)
    b: noise(0, 2)
    c: noise(1, 2)
    d: noise(170, 2)
  nodes:
    - {op: read, path: [d.npy, b.npy, a.npy, c.npy, d.npy]}
    - {op: write, path: y.npy}
  want: np.concatenate([d, a, c, d])

glob_sorts_2_before_10:
  given:
    parts/p10.bin: ints(i16, 700)
    parts/p2.bin: ints(i16, 301)
    parts/p1.bin: ints(i16, 5)
  nodes:
    - {op: read, path: "parts/p*.bin", dtype: int16}
    - {op: write, path: y.npy}
  want: np.concatenate([p1, p2, p10])

path_that_exists_is_not_a_glob:
  given: {"a[1].npy": "np.arange(5)", a1.npy: "np.arange(9)"}
  nodes:
    - {op: read, path: "a[1].npy"}
    - {op: write, path: y.npy}
  want: np.arange(5)

stack_makes_each_file_a_frame:
  given:
    m1: noise(20, 30)
    m2: noise(20, 30)
    m10: noise(20, 30)
  nodes:
    - {op: read, path: "m*.npy", stack: true}
    - {op: write, path: y.npy}
  want: np.stack([m1, m2, m10])

pipe_of_raw_frames:
  stdin: ints(i16, 5003, 3)
  nodes:
    - {op: read, path: "-", dtype: int16, frame: [3]}
    - {op: write, path: y.npy}
  want: stdin

pipe_with_offset_and_count:
  stdin: ints(i16, 5003)
  nodes:
    - {op: read, path: "-", dtype: int16, offset: 6, count: 3001}
    - {op: write, path: y.npy}
  want: stdin[3:3004]

pipe_of_npy:
  stdin: npy_bytes(np.arange(3000.0).reshape(-1, 3))
  nodes:
    - {op: read, path: "-", format: npy}
    - {op: write, path: y.npy}
  want: np.arange(3000.0).reshape(-1, 3)
