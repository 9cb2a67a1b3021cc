integer_arithmetic_is_int64:
  given:
    raw: ints(u16, 1009)
    dark: ints(u16, 1009)
  formulas:
    raw - dark: i64(raw) - dark
    raw * dark: i64(raw) * dark
    -raw: -i64(raw)
    raw << 20: i64(raw) << 20

abs_of_the_lowest_integer:
  given: i8([-128, -1, 0, 127])
  formulas: {abs(x): abs(i64(x)), x**3: i64(x)**3}

int64_keeps_every_digit:
  given: ints(i64, 503, low=2**61, high=2**62 - 1)
  formulas:
    x + x: x + x
    x // 3: x // 3
    x - 9007199254740993: x - 9007199254740993

arithmetic_may_reach_the_limits:
  given: i64([2**62])
  formulas:
    x - 1 + x: i64([2**63 - 1])
    x * -2: i64([-2**63])

uint64_wraps:
  given:
    a: ints(u64, 503)
    b: ints(u64, 503)
  formulas: {a + b: a + b, a - b: a - b, a * b: a * b, a // 7: a // 7}

bitwise_operators_keep_the_wider_width:
  given:
    a: ints(u8, 1009)
    b: ints(u16, 1009)
    c: ints(i32, 1009)
  formulas: {a & 15: a & 15, a ^ b: a ^ b, ~a: ~a, c >> 3: c >> 3, b | c: b | c}

floor_division_and_remainder_are_pythons:
  given:
    a: ints(i16, 1009)
    b: ints(i8, 1009, low=-3, high=3)
  formulas:
    a // b: np.where(b == 0, 0, i64(a) // b)
    a % b: np.where(b == 0, 0, i64(a) % b)

float_division_by_zero_is_ieee:
  given: {a: "f32([1, -1, 0])", b: "f32([0, 0, 0])"}
  formulas: {a / b: "f32([inf, -inf, nan])"}

booleans_count:
  given: {a: noise(1201) > 0, b: noise(1201) > 0}
  formulas: {a + b: i64(a) + b, a ^ b: a ^ b, a * 0.5: f32(a) / 2}

narrow_integers_count_as_float32:
  given:
    a: ints(u8, 1009, low=1)
    b: ints(i16, 1009)
  formulas:
    b / a: f32(b) / a
    sqrt(a): np.sqrt(f32(a))
    (b - a) * 0.1: (f32(b) - a) * 0.1
    a**-1: 1 / f32(a)

wide_integers_count_as_float64:
  given:
    a: ints(i32, 503)
    b: noise(503)
  formulas: {a / 3: a / 3, a + b: f64(a) + b, a * 1j: c128(a) * 1j}

wider_float_wins:
  given:
    a: noise(503)
    b: rng.normal(size=503)
    c: cnoise(503)
    d: ints(i16, 503)
  formulas: {a * b: a * b, b * c: b * c, a * d: a * d, c + d: c + d}

float32_class_survives_integer_arithmetic_across_nodes:
  given: ints(u16, 1009)
  steps:
    - {op: expr, expr: x - 1000}
    - {op: slice, step: 2}
    - {op: expr, expr: x / 3}
  want: (f32(x[::2]) - 1000) / 3

explicit_dtype_resets_the_float_class:
  given: ints(u16, 1009)
  steps:
    - {op: expr, expr: x - 1000, dtype: int64}
    - {op: expr, expr: x / 3}
  want: (f64(x) - 1000) / 3

integer_sums_count_as_float64:
  given: ints(u8, 1009)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum, every: 10}
    - {op: expr, expr: x / 3}
    - {op: write, path: a.npy}
    - {op: scan, in: x}
    - {op: expr, expr: x / 3}
    - {op: write, path: b.npy}
  want: {a: "every(np.sum, i64(x), 10) / 3", b: i64(x).cumsum() / 3}

float16_arithmetic_gives_float32:
  given: f16(noise(1009) * 1000)
  formulas: {x * x: f32(x) * f32(x), x + 0.1: f32(x) + f32(0.1)}
  tolerance: 0

constants_take_the_datas_precision:
  given: f32([0.1, 0.2, 3])
  formulas: {x == 0.1: "np.array([True, False, False])", x * 0.1: x * f32(0.1)}
  tolerance: 0

constants_are_computed_in_64_bits:
  given: noise(101)
  formulas:
    x * (1e10 + 1 - 1e10): x
    x + (2**40 + 3) % 2**40: x + 3
  tolerance: 0

choices_keep_numpys_type:
  given:
    a: ints(i8, 1009)
    b: ints(u8, 1009)
  formulas:
    minimum(a, b): np.minimum(a, b)
    clip(b, 10, 200): np.clip(b, 10, 200)
    where(a > 0, a, 0): np.where(a > 0, a, 0)

signed_and_unsigned_compare_by_value:
  given:
    a: ints(i32, 503)
    b: ints(u32, 503)
  formulas: {a < b: a < b, b > -1: b > -1}

conversion_rounds_half_to_even:
  given: f32([0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 2.4, 2.6, nan])
  steps: {op: expr, expr: x, dtype: int32}
  want: i32([0, 2, 2, 0, -2, -2, 2, 3, 0])

conversion_saturates_and_counts:
  given: "put(np.zeros(2000, f32), {1: 300, 700: -129, 1500: 1e30, 1998: 127, 1999: -128})"
  steps: {op: expr, expr: x, dtype: int8}
  want: saturate(x, i8)
  says: [3 values clipped]

clipped_values_in_a_halo_count_once:
  given: np.full(2000, 300, f32)
  steps:
    - {op: expr, expr: x, dtype: int8}
    - {op: fir, taps: [1, 1, 1, 1, 1]}
  want: f32(np.minimum(np.arange(1, 2001), 5) * 127)
  says: [2000 values clipped]

conversion_to_64_bits_saturates:
  given: f64([2.0**63, -2.0**63, 2.0**64, 2.0**63 - 1024, -1, inf, -inf, nan])
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: write, path: a.npy, dtype: int64}
    - {op: write, in: x, path: b.npy, dtype: uint64}
  want: {a: "saturate(x, i64)", b: "saturate(x, u64)"}

conversion_between_integers_saturates:
  given:
    a: ints(i16, 900, low=-300, high=300)
    b: ints(u64, 300)
  nodes:
    - {op: read, path: a.npy}
    - {op: write, path: a2.npy, dtype: uint8}
    - {op: read, path: b.npy}
    - {op: write, path: b2.npy, dtype: int64}
  want: {a2: "saturate(a, u8)", b2: "saturate(b, i64)"}

conversion_to_complex:
  given: ints(i16, 503)
  steps: {op: expr, expr: x, dtype: complex128}
  want: c128(x)

subnormals_survive:
  given: f32([1e-40, -3e-42, 1e-45])
  formulas: {x * 2: x * 2}
  tolerance: 0

addition_overflows:
  given: "put(np.zeros(1000, i64), {900: 2**62})"
  steps: {op: expr, expr: x + x}
  fails: 1
  says: [overflow]

multiplication_overflows:
  given: u32([1, 2**32 - 1])
  steps: {op: expr, expr: x * x}
  fails: 1
  says: [overflow]

shift_overflows:
  given: i32([1, 2**30])
  steps: {op: expr, expr: x << 40}
  fails: 1
  says: [overflow]

power_overflows:
  given: i8([2, 10])
  steps: {op: expr, expr: x**19}
  fails: 1
  says: [overflow]

lowest_integer_over_minus_one_overflows:
  given: i64([-2**63])
  steps: {op: expr, expr: x // -1}
  fails: 1
  says: [overflow]

sum_overflows:
  given: np.full(1100, 2**53)
  steps: {op: reduce, by: sum}
  fails: 1
  says: [overflow]

scan_overflows:
  given: np.full(1100, 2**53)
  steps: {op: scan}
  fails: 1
  says: [overflow]
