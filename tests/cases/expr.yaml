float_arithmetic_is_correctly_rounded:
  given: {a: noise(1009), b: noise(1009)}
  formulas:
    a + b: a + b
    a * b - a: a * b - a
    a / b: a / b
    sqrt(abs(-a)): np.sqrt(abs(a))
  tolerance: 0

precedence_is_pythons:
  given: ints(i32, 503, low=-50, high=50)
  formulas:
    -x**2 + 2**3**2: -i64(x)**2 + 512
    x - 3 - 2 * x // 3 % 5: i64(x - 3 - 2 * x // 3 % 5)
    x + 1 << 2 | 1 ^ x & 6: i64(x + 1 << 2 | 1 ^ x & 6)
    not x > 3 or x > 10 and x < 20: ~(x > 3) | (x > 10) & (x < 20)

comparisons:
  given:
    a: "put(np.round(noise(701)), {5: nan})"
    b: np.round(noise(701))
  formulas:
    (a < b) + 2 * (a <= b) + 4 * (a == b): (a < b) + 2 * (a <= b) + 4 * (a == b)
    (a > b) + 2 * (a >= b) + 4 * (a != b): (a > b) + 2 * (a >= b) + 4 * (a != b)
    ~(a > 0) & (b > 0) | isnan(a): ~(a > 0) & (b > 0) | np.isnan(a)

exponentials_and_logarithms:
  given: abs(noise(1009)) + f32(0.01)
  formulas:
    exp(x): np.exp(x)
    log(x): np.log(x)
    log2(x) + 2 * log10(x): np.log2(x) + 2 * np.log10(x)
    x**1.7: x**1.7

trigonometry:
  given: {a: noise(1009) * 100, b: noise(1009)}
  formulas:
    sin(a) + 2 * cos(a): np.sin(a) + 2 * np.cos(a)
    tan(tanh(b)): np.tan(np.tanh(b))
    arctan2(a, b): np.arctan2(a, b)

functions_in_float64:
  given: rng.uniform(0.1, 9, 503)
  formulas:
    sin(x) + cos(3 * x) + tanh(x): np.sin(x) + np.cos(3 * x) + np.tanh(x)
    exp(-x) + log(x) + sqrt(x) + x**0.3: np.exp(-x) + np.log(x) + np.sqrt(x) + x**0.3

functions_at_their_edges:
  given: f32([0, -1, 1, inf, -inf, nan])
  formulas:
    log(x): np.log(x)
    sqrt(x): np.sqrt(x)
    exp(x): np.exp(x)
    sin(x): np.sin(x)

rounding:
  given: np.r_[np.arange(-20, 20, dtype=f32) / 4, noise(500) * 9, f32([2**23 + 1, 0.49999997])]
  formulas:
    floor(x): np.floor(x)
    ceil(x): np.ceil(x)
    round(x): np.round(x)
  tolerance: 0

minimum_and_maximum_propagate_nan:
  given:
    a: "put(noise(503), {3: nan, 9: inf})"
    b: "put(noise(503), {4: nan, 8: -inf})"
  formulas:
    minimum(a, b): np.minimum(a, b)
    maximum(a, b): np.maximum(a, b)
    clip(a, -0.5, 1): np.clip(a, -0.5, 1)
    where(isnan(a), b, a): np.where(np.isnan(a), b, a)
  tolerance: 0

float_floor_division_and_remainder:
  given:
    a: f32(ints(i8, 503)) / 4
    b: rng.choice(f32([-3, -0.5, 0.75, 2]), 503)
  formulas:
    a // b: a // b
    a % b: a % b
  tolerance: 0

complex_arithmetic:
  given: {a: cnoise(503), b: cnoise(503) + 6}
  formulas:
    a * conj(b) - 2j: a * b.conj() - 2j
    a / b: a / b
    a**2: a**2

complex_to_real:
  given: cnoise(503)
  formulas:
    abs(x): abs(x)
    real(x) - 2 * imag(x): x.real - 2 * x.imag
    angle(x): np.angle(x)

complex_functions:
  given: c128(cnoise(503))
  formulas:
    exp(x): np.exp(x)
    sqrt(x): np.sqrt(x)
    log(x): np.log(x)

complex_magnitude_does_not_overflow:
  given: c64([3e30 + 4e30j, -4e30j])
  formulas: {abs(x): "f32([5e30, 4e30])"}

position_in_the_stream:
  given: np.zeros((211, 2, 3), i8)
  formulas:
    x + i: np.arange(x.size).reshape(x.shape)
    x + index(0) * 100 + index(1) * 10 + index(2): np.inner(np.indices(x.shape).T, [100, 10, 1]).T
    x + shape(0) * 10 + shape(2): np.full(x.shape, 2113)

entries_of_a_frame:
  given: noise(211, 2, 3)
  formulas:
    x[0, 1] * x[1, 2]: x[:, 0, 1] * x[:, 1, 2]
    x - x[1, 0]: x - x[:, 1:, :1]

inputs_are_named_by_a_map:
  given: {a: noise(700), b: noise(700)}
  nodes:
    - {op: read, path: a.npy, name: left}
    - {op: read, path: b.npy, name: right}
    - {op: expr, in: {p: right, q: left}, expr: p - 2 * q}
    - {op: write, path: y.npy}
  want: b - 2 * a

chain_keeps_each_conversion:
  given: noise(1009) * 100
  steps:
    - {op: expr, expr: x * 2, dtype: int8}
    - {op: expr, expr: x / 7, dtype: float16}
    - {op: expr, expr: x + 1}
  want: f32(f16(f32(saturate(x * 2, i8)) / 7)) + 1
  tolerance: 0

params_by_bare_name_and_by_dollar:
  given: noise(600)
  job: |
    params: {gain: 2.5, bins: 8, tile: [2, 2], stem: y}
    nodes:
      - {op: read, path: x.npy}
      - {op: reshape, frame: [$bins/2]}
      - {op: reshape, frame: $tile}
      - {op: expr, expr: x * gain + $bins}
      - {op: write, path: "${stem}$$.npy"}
  want: {y$.npy: "(x * 2.5 + 8).reshape(-1, 2, 2)"}

nested_chains_of_comparisons:
  given: noise(60)
  steps: {op: expr, expr: "0 < (-1 < x < 1) <= (x > 0) < 2"}
  want: (x > 0) & (x < 1)

nested_chains_that_would_double_without_end:
  given: noise(60)
  steps: {op: expr, expr: "0<(0<(0<(0<(0<(0<(0<(0<(0<(0<(0<x<2)<2)<2)<2)<2)<2)<2)<2)<2)<2)<2"}
  refused: [at most 4000 tokens, count twice]
