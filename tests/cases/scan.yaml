integers_are_int64:
  given: ints(u8, 20011)
  steps: {op: scan}
  want: i64(x).cumsum()

each_channel_alone:
  given: ints(i32, 1009, 2, 3)
  steps: {op: scan}
  want: i64(x).cumsum(0)

floats_accumulate_in_float64:
  given: np.r_[f32(2**24), np.ones(5000, f32)]
  steps: {op: scan}
  want: f32(f64(x).cumsum())
  tolerance: 0

complex_from_a_pipe:
  stdin: cnoise(5003)
  nodes:
    - {op: read, path: "-", dtype: complex64}
    - {op: scan}
    - {op: write, path: y.npy}
  want: c64(c128(stdin).cumsum())

uint64_wraps:
  given: ints(u64, 1009)
  steps: {op: scan}
  want: x.cumsum()

nan_spoils_only_later_frames:
  given: "put(noise(2003, 2), {(1200, 0): nan, (300, 1): inf})"
  steps: {op: scan}
  want: f32(f64(x).cumsum(0))

twice_then_sliced:
  given: noise(5003) > 0
  steps:
    - {op: scan}
    - {op: scan}
    - {op: slice, start: 4000, step: 9}
  want: x.cumsum().cumsum()[4000::9]

extremes_keep_the_type:
  given: {a: "ints(i16, 3001, 3)", b: "put(f16(noise(3001, 3)), {(2000, 1): nan})"}
  nodes:
    - {op: read, path: a.npy}
    - {op: scan, by: max}
    - {op: write, path: most.npy}
    - {op: read, path: b.npy}
    - {op: scan, by: min}
    - {op: scan, by: max, axis: 1}
    - {op: write, path: least.npy}
  want: {most: np.maximum.accumulate(a), least: "np.maximum.accumulate(np.minimum.accumulate(b), 1)"}
  tolerance: 0

a_product_stays_zero_before_a_block_that_would_overflow:
  given: "put(np.full(5000, 200.0), {3: 0})"
  steps: {op: scan, by: prod}
  want: x.cumprod()

products:
  given: {a: "1 + noise(3001, 2) / 99", b: "ints(i8, 70, 9)[:, :8]", c: 1 + cnoise(2001) / 99}
  nodes:
    - {op: read, path: a.npy}
    - {op: scan, by: prod}
    - {op: write, path: floats.npy}
    - {op: read, path: b.npy}
    - {op: scan, by: prod, axis: 1}
    - {op: write, path: integers.npy}
    - {op: read, path: c.npy}
    - {op: scan, by: prod}
    - {op: write, path: complex.npy}
  want: {floats: f32(f64(a).cumprod(0)), integers: i64(b).cumprod(1), complex: c64(c128(c).cumprod())}

a_product_that_overflows:
  given: np.full(3000, 2, u8)
  steps: {op: scan, by: prod}
  fails: 1
  says: [overflow]

lines_larger_than_memory_start_afresh:
  given: ints(i32, 3, 50_003, 2)
  args: [--host-memory, 300KiB, --device-memory, 300KiB]
  steps: {op: scan, axis: 1}
  want: i64(x).cumsum(1)
