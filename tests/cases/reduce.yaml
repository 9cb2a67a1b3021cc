over_the_stream:
  given: noise(1009, 3) + 1
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum}
    - {op: write, path: sum.npy}
    - {op: reduce, in: x, by: mean}
    - {op: write, path: mean.npy}
    - {op: reduce, in: x, by: min}
    - {op: write, path: min.npy}
    - {op: reduce, in: x, by: max}
    - {op: write, path: max.npy}
  want: {sum: f32(f64(x).sum(0)), mean: f32(f64(x).mean(0)), min: x.min(0), max: x.max(0)}
  tolerance: 1

scalars_give_no_axes:
  given: ints(u8, 5003)
  steps: {op: reduce, by: sum}
  want: i64(x).sum()

float_sums_accumulate_in_float64:
  given: np.r_[f32(2**24), np.ones(5000, f32), f32(-2**24)]
  steps: {op: reduce, by: sum}
  want: f32(5000)
  tolerance: 0

float_sums_within_frames_accumulate_in_float64:
  given: np.tile(np.r_[f32(2**24), np.ones(99, f32), f32(-2**24)], (9, 1))
  steps: {op: reduce, by: sum, axis: 1}
  want: np.full(9, 99, f32)
  tolerance: 0

float16_gives_float32:
  given: f16(abs(noise(3001)) * 1000)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum}
    - {op: write, path: sum.npy}
    - {op: reduce, in: x, by: max}
    - {op: write, path: max.npy}
  want: {sum: f32(f64(x).sum()), max: f32(x.max())}

complex_mean:
  given: cnoise(1009, 2) + 1j
  steps: {op: reduce, by: mean}
  want: c64(c128(x).mean(0))

booleans_are_counted:
  given: noise(5003) > 1
  steps: {op: reduce, by: sum}
  want: x.sum()

uint64_sum_wraps:
  given: ints(u64, 1009)
  steps: {op: reduce, by: sum}
  want: x.sum()

mean_cannot_overflow:
  given: ints(i64, 1009, low=2**62)
  steps: {op: reduce, by: mean}
  want: f64(sum(x.tolist()) / 1009)

mean_of_narrow_integers_is_float32:
  given: ints(u16, 1009, 2)
  steps: {op: reduce, by: mean}
  want: f32(x.mean(0))

extremes_keep_their_type_and_digits:
  given:
    a: ints(i8, 2003, high=-3)
    b: ints(u64, 503, low=2**64 - 900)
  nodes:
    - {op: read, path: a.npy}
    - {op: reduce, by: max}
    - {op: write, path: a2.npy}
    - {op: read, path: b.npy}
    - {op: reduce, by: min}
    - {op: write, path: b2.npy}
  want: {a2: a.max(), b2: b.min()}

nan_and_infinities_propagate:
  given: "put(noise(1009, 4), {(500, 0): nan, (3, 1): inf, (9, 2): inf, (900, 2): -inf})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum}
    - {op: write, path: sum.npy}
    - {op: reduce, in: x, by: min}
    - {op: write, path: min.npy}
    - {op: reduce, in: x, by: max}
    - {op: write, path: max.npy}
  want: {sum: f32(f64(x).sum(0)), min: x.min(0), max: x.max(0)}

of_nothing:
  given: noise(0, 2)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum}
    - {op: write, path: sum.npy}
    - {op: reduce, in: x, by: mean}
    - {op: write, path: mean.npy}
    - {op: reduce, in: x, by: max, every: 3}
    - {op: write, path: groups.npy}
  want: {sum: "f32([0, 0])", mean: "f32([nan, nan])", groups: x}

minimum_of_nothing:
  given: noise(500)
  steps:
    - {op: select, where: x > 100}
    - {op: reduce, by: min}
  fails: 2

every_ends_with_those_left:
  given: noise(1009, 3)
  steps: {op: reduce, by: mean, every: 10}
  want: f32(every(np.mean, f64(x), 10))

every_longer_than_a_chunk:
  given: ints(i16, 20011)
  steps: {op: reduce, by: sum, every: 7001}
  want: every(np.sum, i64(x), 7001)

every_longer_than_the_stream:
  given: noise(700, 2)
  steps: {op: reduce, by: mean, every: 1000000}
  want: f32(f64(x).mean(0, keepdims=True))

every_one:
  given: ints(i8, 1500)
  steps: {op: reduce, by: sum, every: 1}
  want: i64(x)

every_with_frame_axes:
  given: ints(i16, 503, 3, 4)
  steps: {op: reduce, by: max, axis: [0, 2], every: 8}
  want: every(np.max, x, 8, (0, 2))

every_twice:
  given: ints(u8, 9001)
  steps:
    - {op: reduce, by: max, every: 7}
    - {op: reduce, by: sum, every: 11}
  want: every(np.sum, i64(every(np.max, x, 7)), 11)

within_frames:
  given: noise(53, 3, 4, 5)
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum, axis: -1}
    - {op: write, path: last.npy}
    - {op: reduce, in: x, by: min, axis: 2, keepdims: true}
    - {op: write, path: middle.npy}
    - {op: reduce, in: x, by: mean, axis: [1, 3]}
    - {op: write, path: apart.npy}
  want:
    last: f32(f64(x).sum(-1))
    middle: x.min(2, keepdims=True)
    apart: f32(f64(x).mean((1, 3)))

long_frames:
  given: ints(i8, 3, 70001)
  steps: {op: reduce, by: sum, axis: 1}
  want: i64(x).sum(1)

all_axes:
  given: noise(211, 3, 4) + 1
  steps: {op: reduce, by: mean, axis: [0, 1, 2]}
  want: f32(f64(x).mean())

keepdims_over_the_stream:
  given: ints(i32, 211, 3, 4)
  steps: {op: reduce, by: sum, axis: [0, 2], keepdims: true}
  want: i64(x).sum((0, 2), keepdims=True)

a_null_axis_means_all_as_in_numpy:
  given: ints(i16, 301, 3, 2)
  steps: {op: reduce, by: sum, axis: null}
  want: i64(x).sum(axis=None)

products_counts_and_degrees_of_freedom:
  given: "put(1 + noise(3001, 3) / 99, {(7, 1): nan})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: prod, axis: all, skip_nan: true}
    - {op: write, path: all.npy}
    - {op: reduce, in: x, by: prod, axis: 1}
    - {op: write, path: frames.npy}
    - {op: reduce, in: x, by: count}
    - {op: write, path: count.npy}
    - {op: reduce, in: x, by: std, ddof: 2, axis: 1, skip_nan: true}
    - {op: write, path: std.npy}
  want:
    all: f32(np.nanprod(f64(x)))
    frames: f32(f64(x).prod(1))
    count: (x == x).sum(0)
    std: "f32(np.where(np.isnan(x).any(1), nan, f64(x).std(1, ddof=2)))"

a_product_with_a_zero_is_zero_however_large_the_rest:
  given: "put(ints(i32, 5000, 2, low=2), {(4000, 0): 0, (0, 1): 0})"
  nodes:
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: prod}
    - {op: write, path: integers.npy}
    - {op: expr, in: x, expr: 1.0 * x}
    - {op: reduce, by: prod}
    - {op: write, path: floats.npy}
  want: {integers: "np.zeros(2, i64)", floats: np.zeros(2)}

a_product_that_overflows:
  given: np.full((3, 64), 2, u8)
  steps: {op: reduce, by: prod, axis: 1}
  fails: 1
  says: [overflow]

labels_within_frames:
  given:
    x: ints(u16, 5, 211, 199)
    k: ints(i16, 211, 199, low=-2, high=29)
    own: ints(u8, 5, 211, high=3)
  nodes:
    - {op: read, path: k.npy, name: k}
    - {op: read, path: own.npy, name: own}
    - {op: read, path: x.npy, name: x}
    - {op: reduce, by: sum, axis: [1, 2], group: k}
    - {op: write, path: sums.npy}
    - {op: reduce, in: x, by: argmax, axis: [1, 2], group: k, groups: 31}
    - {op: write, path: places.npy}
    - {op: reduce, in: x, by: mean, axis: 1, group: own}
    - {op: write, path: means.npy}
  want:
    sums: i64([np.bincount(k[k >= 0], frame[k >= 0]) for frame in x])
    places: "np.array([[np.where(k == j, i64(a), -1).argmax() for j in range(30)] + [-1] for a in x])"
    means: f32([[a[mine == j].mean(0) for j in range(4)] for a, mine in zip(x, own)])

labels_within_frames_above_the_last_group:
  given: {x: "noise(3, 4)", k: "np.array([0, -1, 2, 1])"}
  nodes:
    - {op: read, path: k.npy, name: k}
    - {op: read, path: x.npy}
    - {op: reduce, by: sum, axis: 1, group: k, groups: 2}
    - {op: write, path: y.npy}
  refused: [1 label lies outside 0 to 1]
