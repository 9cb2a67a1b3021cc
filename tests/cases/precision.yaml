a_phase_that_meets_data_stays_right:
  nodes:
    - {op: generate, frames: 20001000, expr: i % 7 / 7, dtype: float32}
    - {op: expr, expr: cos(2*pi*0.1234*i + x)}
    - {op: slice, start: 20000000}
    - {op: write, path: y.npy}
  want: f32(np.cos(2*pi*0.1234*(i := np.arange(20000000, 20001000)) + f32(i % 7 / 7)))
  tolerance: 1

a_phase_within_a_frame_stays_right:
  given: noise(2, 60000)
  formulas: {sin(0.77*index(1) + x): f32(np.sin(0.77*np.arange(60000) + x))}
  tolerance: 1

times_and_positions_are_float64:
  given: noise(900)
  formulas:
    (x > 0) * (59313.310086 + i*1e-9): (x > 0) * (59313.310086 + np.arange(900)*1e-9)
    x + i: x + np.arange(900)
    maximum(x, i + 2**30): np.maximum(x, np.arange(900) + 2**30)
    x + index(0) % 9 * 0.001 + 59313: x + np.arange(900) % 9 * 0.001 + 59313
  tolerance: 0

narrow_integers_beside_large_numbers_are_float64:
  given: {x: "ints(i16, 900)", y: "ints(u16, 900)"}
  formulas:
    x*0.1 + 1700000000: x*0.1 + 1700000000
    (y*65536 + x) / 1000: (i64(y)*65536 + x) / 1000
    (y*65536 + 12345) * 1.0: f64(y)*65536 + 12345
    x / (y + 1) + 5000: x / (f64(y) + 1) + 5000
    where(x > 0, y*65537, 0.5): np.where(x > 0, i64(y)*65537, 0.5)
    x * 1e-45: x * 1e-45
  tolerance: 0

the_rule_holds_across_nodes:
  given: ints(i16, 900)
  steps:
    - {op: expr, expr: x * 0.5}
    - {op: select, where: x != 1e6}
    - {op: reduce, by: mean, every: 2}
    - {op: expr, expr: x + 1700000000}
  want: (x * 0.5).reshape(-1, 2).mean(1) + 1700000000
  tolerance: 0

large_integers_count_as_float64_in_later_ops:
  given: {x: "ints(u16, 900)", y: "ints(u16, 900)"}
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: read, path: y.npy, name: y}
    - {op: expr, in: {x: x, y: y}, expr: x*65536 + y}
    - {op: reduce, by: mean, every: 2}
    - {op: write, path: z.npy}
  want: {z: "(i64(x)*65536 + y).reshape(-1, 2).mean(1)"}
  tolerance: 0

ordinary_work_stays_float32:
  given: {a: "ints(i16, 900, low=1)", b: "ints(i16, 900, low=1)", x: noise(900)}
  formulas:
    sqrt(a*a + b*b): f32(np.hypot(f64(a), b))
    a + 1j*b: c64(a + 1j*b)
    a*0.01 + 273.15: f32(a*0.01 + 273.15)
    1e-6*a*a + 0.5*a + 3: f32(1e-6*a*a + 0.5*a + 3)
    10*log10(a + 1e-9): f32(10*np.log10(f64(a)))
    clip(a / 3, 0, 1e30): f32(a / 3)
    x * exp(2j*pi*1e-9*i): c64(x * np.exp(2j*pi*1e-9*np.arange(900)))
    x * minimum(i / 100, 1) * exp(-i / 500): f32(x * np.minimum(np.arange(900) / 100, 1) * np.exp(-np.arange(900) / 500))
    x + 1700000000: x + 1700000000

dtype_float64_is_computed_in_float64:
  given: {a: "ints(i16, 900)", x: "put(noise(900), {7: -999.9})"}
  nodes:
    - {op: read, path: a.npy}
    - {op: expr, expr: x / 3 + 0.1, dtype: float64}
    - {op: write, path: a2.npy}
    - {op: read, path: x.npy}
    - {op: expr, expr: "where(x == -999.9, nan, x * 0.1)", dtype: float64}
    - {op: write, path: x2.npy}
  want: {a2: a / 3 + 0.1, x2: "np.where(x == -999.9, nan, f64(x) * 0.1)"}
  tolerance: 0

a_large_whole_result_has_every_digit:
  given: ints(i16, 900)
  steps: {op: expr, expr: x * 1000000.25, dtype: int64}
  want: i64(np.rint(x * 1000000.25))

choices_between_uint64_and_signed_are_numpys:
  given: {u: "u64([1, 2**63, 5])", s: "i64([-2, 3, 2**62])"}
  formulas:
    minimum(u, s): np.minimum(u, s)
    maximum(u, s): np.maximum(u, s)
    where(s < 0, s, u): np.where(s < 0, s, u)
    where(u > 1, u, -1): np.where(u > 1, f64(u), -1)
    clip(u, -5, 3): u64([1, 3, 3])
  tolerance: 0

stacks_that_no_type_holds_are_numpys:
  given: {u: "u64([1, 2**63])", s: "i64([-2, 3])", t: "u16([40000, 7])", v: "f32([0.5, 1])"}
  nodes:
    - {op: read, path: u.npy, name: u}
    - {op: read, path: s.npy, name: s}
    - {op: stack, in: [u, s]}
    - {op: write, path: us.npy}
    - {op: read, path: t.npy}
    - {op: expr, expr: x * 65537, name: ticks}
    - {op: read, path: v.npy, name: v}
    - {op: stack, in: [ticks, v]}
    - {op: write, path: tv.npy}
  want: {us: "np.stack([u, s], -1)", tv: "np.stack([i64(t) * 65537, v], -1)"}
  tolerance: 0

uint64_with_signed_is_int64:
  given: {u: "u64([1, 2**62 + 1, 7])", s: "i8([-2, -3, 2])"}
  formulas:
    u + s: i64([-1, 2**62 - 2, 9])
    u // s: i64(u) // s
    u * -1: -i64(u)

uint64_beyond_int64_with_signed_overflows:
  given: {u: "u64([2**63 + 1])", s: "i8([-1])"}
  nodes:
    - {op: read, path: u.npy, name: u}
    - {op: read, path: s.npy, name: s}
    - {op: expr, in: {u: u, s: s}, expr: u * s}
    - {op: write, path: y.npy}
  fails: 1
  says: [overflow]

a_negative_power_of_an_integer_is_refused_as_in_numpy:
  given: i16([3, -2])
  steps: {op: expr, expr: 2**x}
  fails: 1
  says: [negative power, 2.0**x]

powers_that_are_whole_stay_integers:
  given: i16([3, -2, 0])
  formulas: {2**abs(x): "i64([8, 4, 1])", (-1)**x: "i64([-1, 1, 1])", 2.0**x: "f64([8, 0.25, 1])"}

functions_are_finite_up_to_the_types_limit:
  given:
    a: f32([2e38, 3.4e38, 1, inf])
    b: f32([89, -89.4, 88.6])
    c: f64([1e308, 1.79e308])
    d: f64([710, -710.4, 709.5])
  formulas:
    log1p(a): np.log1p(a)
    sinh(b): f32(np.sinh(f64(b)))
    cosh(b): f32(np.cosh(f64(b)))
    log1p(c): np.log1p(c)
    sinh(d): np.sinh(d)
    cosh(d): np.cosh(d)

a_param_named_like_the_position:
  job: |
    params: {i: 3}
    nodes: [{op: generate, frames: 2, expr: 2 * i}, {op: write, path: y.npy}]
  refused: ["'i' is the position, but also a param"]

powers_and_roots_that_float32_would_flatten:
  given: i16([1, 2, 3, 100, 128, 400, 1000])
  formulas:
    1420405751.768*exp(x*1e-9): 1420405751.768*np.exp(x*1e-9)
    (1 + 1e-9)**x: (1 + 1e-9)**x
    hypot(x, 1e7): np.hypot(f64(x), 1e7)
    10**(x/10): 10**(x/10)
    2.0**x: 2.0**x
    x * 1.989e40: x * 1.989e40
    x * 1e-50: x * 1e-50
    x / 1e50: x / 1e50
    1.0001**x: f32(1.0001**x)
    exp(-((x - 100) / 50)**2): f32(np.exp(-((x - 100) / 50)**2))
  tolerance: 4

thresholds_and_rounding_of_scaled_integers_are_numpys:
  given: np.arange(30000, dtype=i16)
  formulas:
    x*0.01 >= 0.05: x*0.01 >= 0.05
    floor(x*0.7): f32(np.floor(x*0.7))
    round(x*0.35): f32(np.round(x*0.35))
  tolerance: 0

complex_roots_and_logarithms_reach_the_types_limit:
  given: {a: "c64([3e38+3e38j, -3e38+3e38j])", b: "c128([1.79e308+1.79e308j])"}
  formulas: {sqrt(a): np.sqrt(a), log(a): np.log(a), sqrt(b): np.sqrt(b), log10(b): np.log10(b)}

a_large_uint64_meets_values_that_it_can:
  given: {u: "u64([2**64 - 1, 2**63, 7])", b: "u8([9, 0, 200])", s: "i32([10, -7, -7])"}
  formulas:
    u % (b + 1): u % (u64(b) + 1)
    u * where(u > 9, 1, 3): u * u64([1, 1, 3])
    u % s: i64([(2**64 - 1) % 10, 2**63 % -7, 0])

sums_that_float64_holds_stay_a_plain_record:
  given: ints(i16, 900)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum, every: 2, name: sums}
    - {op: scan, name: totals}
    - {op: reduce, in: x, by: mean, every: 2, name: means}
    - {op: stack, in: {s: sums, t: totals, m: means}}
    - {op: write, path: y.bin}
  want: {y.bin: "np.stack([s := i64(x).reshape(-1, 2).sum(1), s.cumsum(), s / 2], 1)"}
  tolerance: 0
