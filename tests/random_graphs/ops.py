"""Each function adds a random node of one kind that reads `x`, and returns the node's value."""

from dataclasses import replace

import numpy as np
from scipy import signal

from harness import reference
from harness.reference import wide
from random_graphs.graph import INTEGERS, MAX_ELEMENTS, require
from random_graphs.value import EPS64, UNDERFLOW, Value, integer, rounded, stored

# Well below the count from which fir uses an FFT.
MAX_DIRECT_TAPS = 64


def integer_expr(g, x):
    require(x.is_integer and x.dtype != bool)
    text = g.pick(["x * 3 - 7", "x // 3", "x % 11 - 5", "abs(x)", "-x", "x * x", "x << 2"])
    return g.add("expr", x, integer(eval(text, {"x": x.data.astype(np.int64)}), x), expr=text)


def index_expr(g, x):
    text, position = g.pick(
        [
            ("x + i % 13", np.arange(x.data.size).reshape(x.data.shape) % 13),
            ("x + index(0) % 5", np.indices(x.data.shape)[0] % 5),
        ]
    )
    if x.is_integer:
        return g.add("expr", x, integer(x.data + position, x), expr=text)
    return g.add("expr", x, rounded(x.data + position, x.error, x), expr=text)


def float_expr(g, x):
    data, size = wide(x.data), x.magnitude
    error = x.error + (x.eps * size if x.is_integer else 0)
    choices = {
        "x * 0.3 + 1": lambda: rounded(data * 0.3 + 1, error, x, scale=size + 1),
        "x / 4": lambda: rounded(data / 4, error / 4, x),
        "x * (0.6 + 0.8j)": lambda: rounded(data * (0.6 + 0.8j), error, x),
        "abs(x * 0.5)**2": lambda: rounded(
            np.abs(data * 0.5) ** 2, error * (2 * size + error), x, roundings=8
        ),
    }
    if x.is_complex and x.is_finite:
        choices["real(x) - imag(x)"] = lambda: rounded(
            data.real - data.imag, 2 * error, x, scale=size
        )
    if not x.is_complex:
        choices["sin(x)"] = lambda: rounded(np.sin(data), error, x, scale=1)
    if x.is_ordered:
        choices["tanh(x)"] = lambda: rounded(np.tanh(data), error, x, scale=1)
        choices["clip(x / 2, -1, 2)"] = lambda: rounded(np.clip(data / 2, -1, 2), error, x)
    text = g.pick(list(choices))
    return g.add("expr", x, choices[text](), expr=text)


def convert(g, x):
    if x.is_exact and g.chance(0.2):
        return g.add("expr", x, stored(x.data > 0), expr="x > 0", dtype="bool")
    if x.is_exact and g.chance(0.6):
        dtype = g.pick(INTEGERS)
        return g.add("expr", x, stored(reference.saturate(x.data, dtype)), expr="x", dtype=dtype)
    dtype = g.pick(["complex64", "complex128"] if x.is_complex else ["float32", "float64"])
    value = stored(x.data.astype(dtype))
    if not x.is_exact:
        error = x.error + 2 * value.eps * (x.magnitude + x.error) + UNDERFLOW
        value = replace(value, error=error, vague=x.vague)
    return g.add("expr", x, value, expr="x", dtype=dtype)


def slice_(g, x, axis=None, **bounds):
    if not bounds:
        axis = g.pick([0, g.random.randrange(x.data.ndim)])
        n = x.data.shape[axis]
        bounds = {
            "start": g.pick([None, None, 1, n // 3, -n // 2]),
            "stop": g.pick([None, None, n - n // 4, n + 5, -1]),
            "step": g.pick([None, None, 2, 3, 50]),
        }
    cut = slice(bounds.get("start"), bounds.get("stop"), bounds.get("step"))
    index = (slice(None),) * (axis or 0) + (cut,)
    return g.add("slice", x, x.moved(lambda a: a[index]), axis=axis, **bounds)


def transpose(g, x):
    axes = g.random.sample(range(x.data.ndim), x.data.ndim)
    if g.chance(0.3):
        axes.sort(key=bool)
    require(axes != sorted(axes))
    return g.add("transpose", x, x.moved(lambda a: a.transpose(axes)), axes=axes)


def sort(g, x):
    require(x.is_exact)
    entry = [g.random.randrange(n) for n in x.frame]
    descending, limit = g.chance(0.3), g.pick([None, None, None, 1, 50, 5000])
    keys = x.data[(slice(None), *entry)].astype(np.float64)
    order = np.argsort(-keys if descending else keys, kind="stable")[:limit]
    value = x.moved(lambda a: a[order])
    return g.add("sort", x, value, key=entry or None, descending=descending, limit=limit)


def reshape(g, x):
    tail = g.pick(["drop", "pad"])
    if len(x.frame) < 3 and g.chance(0.5):
        keys = {"frame": [g.pick([1, 2, 5, 16, 100]), *x.frame]}
    else:
        keys = {"frame": g.pick([[], [4], [7], [32], [3, 5], [2, 8]]), "flatten": True}
    value = x.moved(lambda a: reference.reframe(a, keys["frame"], tail))
    return g.add("reshape", x, value, tail=tail, **keys)


def windows(g, x):
    n, hop = g.pick([2, 5, 16, 100]), g.pick([1, 3, 8, 50])
    require(len(x.frame) < 3 and x.data.size * n // hop <= MAX_ELEMENTS)
    tail = g.pick(["drop", "pad"]) if hop <= n else "drop"
    value = x.moved(lambda a: reference.windows(a, n, hop, tail))
    return g.add("reshape", x, value, frame=[n], hop=hop, tail=tail)


def fft(g, x):
    axis = g.pick([x.data.ndim - 1, g.random.randrange(x.data.ndim)])
    n = x.data.shape[axis]
    require(n > 0)
    kind = g.pick(["fft", "ifft"] if x.is_complex else ["fft", "ifft", "rfft", "rfft"])
    window = g.pick([None, "hann", "hamming"]) if kind != "ifft" and n > 1 else None
    shift = kind == "fft" and g.chance(0.3)
    data = wide(x.data)
    if window:
        data = data * signal.get_window(window, n).reshape(-1, *[1] * (x.data.ndim - 1 - axis))
    data = getattr(np.fft, kind)(data, axis=axis)
    if shift:
        data = np.fft.fftshift(data, axis)
    gain = 1 / n if kind == "ifft" else 1
    error, size = (gain * a.sum(axis, keepdims=True) for a in (x.error, x.magnitude))
    # A library may pack two real transforms into one, so that rounding crosses between them.
    scale = size + x.magnitude.max(initial=0)
    value = rounded(data, error, x, scale=scale, roundings=8 + 4 * np.log2(n))
    g.rounds_by_budget = True
    keys = {"inverse": kind == "ifft", "real": kind == "rfft", "shift": shift, "window": window}
    return g.add("fft", x, value, axis=axis, **{key: on for key, on in keys.items() if on})


def fir(g, x, axis=None, decimate=None):
    if axis is None:
        axis = g.pick([0, 0, g.random.randrange(x.data.ndim)])
        decimate = g.pick([None, None, 2, 5]) if axis == 0 else None
    n = g.pick([1, 2, 3, 9] + [33, 33, 150, 400] * (not g.is_huge))
    if n > 2 and x.is_finite and g.chance(0.3):
        taps, key = signal.firwin(n, 0.3), {"lowpass": 0.3, "n": n}
    else:
        taps = np.round(g.arrays.uniform(0.2, 1, n) * g.arrays.choice([-1, 1], n) / n**0.5, 4)
        key = taps.tolist() if n < 10 else g.add_file(taps, ".npy")
    error, size = (reference.fir(np.abs(taps), a, axis) for a in (x.error, x.magnitude))
    # Taps that flowrun designs, and blocks that it transforms, err by a share of the largest value.
    spread = x.magnitude.max(initial=0) * np.abs(taps).sum()
    by_fft = n > MAX_DIRECT_TAPS
    scale = size + (spread if by_fft or isinstance(key, dict) else 0)
    data = reference.fir(taps, x.data, axis)
    value = rounded(data, error, x, scale=scale, roundings=min(n, 64) + 4, vague=by_fft)
    g.rounds_by_budget |= by_fft
    value = value.moved(lambda a: a[::decimate])
    return g.add("fir", x, value, taps=key, axis=axis, decimate=decimate)


def stencil(g, x):
    require(not x.is_complex)
    rank = g.random.randint(1, min(3, x.data.ndim))
    shape = [g.pick([1, 2, 3, 3, 5] + ([41] if rank == 1 else [])) for _ in range(rank)]
    weights = g.arrays.integers(-1, 4, shape).astype(float)
    require(weights.any())
    weights = np.round(weights / np.abs(weights).sum(), 4)
    steps = g.pick(
        [1, 1, 2] + [7] * (not g.is_huge) + [29, 83] * (x.data.size * weights.size < 200_000)
    )
    boundary = g.pick(["reflect", "constant", "nearest", "wrap"])
    error, size = (
        reference.stencil(np.abs(weights), a, boundary, steps) for a in (x.error, x.magnitude)
    )
    data = reference.stencil(weights, x.data, boundary, steps)
    value = rounded(data, error, x, scale=size, roundings=steps * (weights.size + 4))
    return g.add("stencil", x, value, weights=weights.tolist(), steps=steps, boundary=boundary)


def fold(x, by, apply):
    """The value of a reduction, where `apply(function, array)` runs it on any array."""
    if by in ("min", "max"):
        require(x.is_ordered)
        dtype = x.dtype if x.is_integer else x.precision
        return Value(apply(getattr(np, by), x.data), dtype, x.precision, apply(np.max, x.error))
    function = getattr(np, by)
    if x.is_integer and by != "mean":
        return integer(apply(function, x.data.astype(np.int64)))
    error = apply(function, x.error + x.data.size * EPS64 * x.magnitude)
    return rounded(apply(function, wide(x.data)), error, x)


def _pick_reduction(g):
    return g.pick(["sum", "mean", "min", "max"])


def reduce_every(g, x, every=None):
    by, every = _pick_reduction(g), every or g.pick([1, 2, 7, 64, 1000])
    require(len(x) // every < 3000)
    value = fold(x, by, lambda function, a: reference.every(function, a, every))
    return g.add("reduce", x, value, by=by, every=every)


def reduce_axes(g, x, axes=None, keepdims=None):
    if axes is None:
        axes = sorted({g.random.randrange(x.data.ndim) for _ in range(g.pick([1, 1, 2]))})
        keepdims = g.chance(0.3)
    by = _pick_reduction(g) if len(x) or 0 not in axes else "sum"
    value = fold(x, by, lambda function, a: function(a, axis=tuple(axes), keepdims=keepdims))
    return g.add("reduce", x, value, stream=0 not in axes, by=by, axis=axes, keepdims=keepdims)


def scan(g, x):
    axis, by = g.pick([0, g.random.randrange(x.data.ndim)]), g.pick(["sum", "sum", "min", "max"])
    running = {np.sum: np.add, np.min: np.minimum, np.max: np.maximum}
    value = fold(x, by, lambda function, a: running[function].accumulate(a, axis))
    if by != "sum":
        value = replace(value, dtype=x.dtype)
    return g.add("scan", x, value, by=by, axis=axis)


def stats(g, x):
    require(x.is_ordered and not np.isinf(x.data).any())
    error = x.error.max(initial=0) + 4 * (x.data.size + 8) * EPS64 * x.magnitude.max(initial=0)
    fields = np.array(list(reference.stats(x.data).values()))
    value = Value(fields, np.float64, np.float64, np.array([0, 0, 1, 1, 1, 1]) * error)
    return g.add("stats", x, value, stream=False)


def histogram(g, x):
    require(x.is_exact and x.dtype != bool)
    # Edges that are binary fractions fall in the same place in any precision.
    bins, limits = g.pick([1, 8, 64]), g.pick([[-4, 4], [0, 256], [-1, 1]])
    if x.precision == np.float64 and x.is_finite and len(x) and g.chance(0.5):
        limits = None
    counts = np.histogram(wide(x.data)[np.isfinite(x.data)], bins, limits)[0]
    return g.add("histogram", x, integer(counts), stream=False, bins=bins, range=limits)


def condition(g, x):
    """A random test of one entry of each frame of `x`, and the frames that pass it."""
    require(x.is_exact and x.dtype != bool)
    entry = [g.random.randrange(n) for n in x.frame]
    term, data = f"x{entry}" if entry else "x", x.data[(slice(None), *entry)]
    bursts = np.arange(len(x)) // 97 % 4 == 1
    return g.pick(
        [
            (f"{term} > 0", data > 0),
            (f"{term} != 1", data != 1),
            (f"{term} <= 2", data <= 2),
            (f"({term} > 1) & ({term} < 1)", np.zeros(len(x), bool)),
            (f"({term} >= 0) & (index(0) // 97 % 4 == 1)", (data >= 0) & bursts),
        ]
    )


def select(g, x):
    where, mask = condition(g, x)
    return g.add("select", x, x.moved(lambda a: a[mask]), where=where)


OPS = [
    *(integer_expr, index_expr, float_expr, convert, slice_, reshape, windows),
    *(fir, reduce_every, reduce_axes, stats, histogram),
    *(scan, fft, stencil, select, sort, transpose) * 2,
]
