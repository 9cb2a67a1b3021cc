"""More functions like those of ops.py: filters, delays, windows and the other statistics."""

import math
import warnings
from dataclasses import replace

import numpy as np
from scipy import ndimage, signal

from harness import reference
from harness.reference import wide
from random_graphs import ops
from random_graphs.graph import MAX_ELEMENTS, require
from random_graphs.value import EPS64, integer, rounded, stored


def polyphase(g, x):
    up, decimate, n = g.pick([2, 3, 7]), g.pick([1, 2, 6, 11]), g.pick([1, 4, 9, 30])
    require(x.is_finite and x.data.size * up <= MAX_ELEMENTS)
    taps = np.round(g.arrays.uniform(-1, 1, n), 3)

    def apply(taps, a):
        return reference.fir(taps, reference.stuff(a, up))[::decimate]

    error, size = (apply(np.abs(taps), a) for a in (x.error, x.magnitude))
    value = rounded(apply(taps, x.data), error, x, scale=size, roundings=n + 4)
    return g.add("fir", x, value, taps=taps.tolist(), up=up, decimate=decimate)


def resample(g, x):
    up, down, axis = g.pick([1, 2, 3]), g.pick([1, 5, 7]), g.random.randrange(x.data.ndim)
    require(len(x) and x.is_finite and x.data.size * up <= MAX_ELEMENTS)
    gain = 3  # of the taps' magnitudes, in any phase
    data = signal.resample_poly(wide(x.data), up, down, axis)
    value = rounded(data, gain * x.error.max(), x, scale=gain * x.magnitude.max(), roundings=50)
    return g.add("resample", x, value, up=up, down=down, axis=axis)


def zero_phase(g, x):
    axis = g.pick([0, 0, g.random.randrange(x.data.ndim)])
    require(len(x) and x.is_finite and x.data.shape[axis] > 18)
    order, form, edge = g.pick([1, 2, 5]), g.pick(["lowpass", "highpass"]), g.pick([2, 30])
    sos = signal.butter(order, edge, form, fs=200, output="sos")
    gain = 3 * np.abs(signal.sosfilt(sos, signal.unit_impulse(5000))).sum() ** 2
    error = gain * (x.error.max() + (x.eps + 1e5 * EPS64) * x.magnitude.max())
    value = rounded(signal.sosfiltfilt(sos, wide(x.data), axis), error, x)
    design = {"butter": order, form: edge}
    return g.add("iir", x, value, sos=design, rate=200, axis=axis, zero_phase=True)


def running(g, x):
    by = g.pick(["mean", "median", "min", "max", "gaussian"])
    require(len(x) and x.is_finite and (x.is_ordered or by in ("mean", "gaussian")))
    axes = sorted(g.random.sample(range(x.data.ndim), g.random.randint(1, min(2, x.data.ndim))))
    sizes = [g.pick([2, 3, 5] + [30] * (x.data.size < 20_000)) for _ in axes]
    # SciPy's reflection is wrong for windows that are much longer than their axis.
    require(all(size <= 2 * x.data.shape[axis] for size, axis in zip(sizes, axes, strict=True)))
    mode = g.pick(["reflect", "constant", "nearest", "wrap"])
    name = {"mean": "uniform", "min": "minimum", "max": "maximum"}.get(by, by)
    keys = {"sigma": [size / 8 for size in sizes]} if by == "gaussian" else {"size": sizes}

    def apply(a, name=name):
        return getattr(ndimage, name + "_filter")(a, mode=mode, axes=axes, **keys)

    if by in ("mean", "gaussian"):
        error = apply(x.error) + 1e3 * EPS64 * (x.magnitude + x.error).max()
        value = rounded(apply(wide(x.data)), error, x, scale=abs(apply(x.magnitude)), roundings=40)
    else:
        data = apply(wide(x.data)).astype(x.data.dtype)
        value = replace(x, data=data, error=apply(x.error, "maximum"))
    return g.add("filter", x, value, by=by, axes=axes, boundary=mode, **keys)


def delay_sum(g, x):
    require(x.frame and x.data.size <= 20_000 and x.dtype not in (np.int64, np.uint64))
    channels = math.prod(x.frame)
    by = g.arrays.integers(0, g.pick([1, 5, 300]) + 1, (g.pick([1, 4]), channels))

    def apply(a):
        return reference.delay_sum(a.reshape(len(a), channels), by)

    if x.is_integer:
        value = integer(apply(x.data.astype(np.int64)))
    else:
        value = rounded(apply(x.data), apply(x.error), x, scale=apply(x.magnitude), roundings=34)
    return g.add("delay_sum", x, value, by=by.tolist())


def iir(g, x):
    require(len(x) and (x.is_finite or not x.is_complex))
    axis = g.pick([0, 0, g.random.randrange(x.data.ndim)])
    sos = signal.butter(g.pick([1, 2, 5]), g.pick([0.02, 0.3]), output="sos")
    gain = np.abs(signal.sosfilt(sos, signal.unit_impulse(5000))).sum()
    error = gain * (x.error.max() + 1e5 * EPS64 * x.magnitude.max())
    value = rounded(signal.sosfilt(sos, wide(x.data), axis), error, x, vague=True)
    return g.add("iir", x, value, sos=g.add_file(sos, ".npy"), axis=axis)


def shift(g, x):
    reach = g.pick([1, 5, 300])
    by = g.arrays.integers(-reach, reach + 1, g.pick([(), x.frame]))
    fill = g.pick([None, "drop"])
    first, lost = (max(by.max(), 0), max(-by.min(), 0)) if fill else (0, 0)
    kept = slice(first, max(len(x) - lost, 0))
    value = x.moved(lambda a: reference.shift(a, by)[kept])
    if by.ndim < 2 and g.chance(0.6):
        return g.add("shift", x, value, by=by.tolist(), fill=fill)
    delays = g.add("read", None, stored(by), stream=False, path=g.add_file(by, ".npy"))
    return g.add("shift", x, value, by=delays.name, fill=fill)


def overlap_add(g, x):
    require(x.frame and x.frame[0] <= 1100)
    hop = g.pick([1, 2, 3, 8])
    require(x.data.size * hop <= MAX_ELEMENTS * x.frame[0])
    if x.is_integer:
        value = integer(reference.overlap_add(x.data.astype(np.int64), hop), x)
    else:
        data, error, size = (reference.overlap_add(a, hop) for a in (x.data, x.error, x.magnitude))
        value = rounded(data, error, x, scale=size, roundings=20)
    return g.add("overlap_add", x, value, hop=hop)


def stack(g, x):
    require(len(x.frame) < 3)
    delayed = g.add("shift", x, x.moved(lambda a: reference.shift(a, 1)), by=1)
    value = x.moved(lambda a: np.stack([reference.shift(a, 1), a], axis=-1))
    return g.add("stack", {"a": delayed, "b": x}, value)


def statistic(g, x):
    require(x.is_exact and len(x) and not np.isinf(x.data).any())
    by = g.pick(["median", "median", "std", "var", "argmin", "argmax", "any", "all"])
    axis = g.pick([0, g.random.randrange(x.data.ndim)])
    every = g.pick([None, 1, 6, 300]) if axis == 0 and len(x) < 3000 else None
    skip_nan = by in ("median", "std", "var") and g.chance(0.5)
    function, data = getattr(np, "nan" * skip_nan + by), wide(x.data)
    with warnings.catch_warnings(action="ignore"):
        result = np.asarray(
            reference.every(function, data, every) if every else function(data, axis)
        )
    if result.dtype.kind == "f":
        error = 1e3 * EPS64 * x.magnitude.max() ** (2 if by == "var" else 1)
        value = rounded(result, error, x)
    else:
        value = stored(result)
    keys = {"by": by, "axis": axis, "every": every, "skip_nan": skip_nan}
    return g.add("reduce", x, value, stream=bool(axis or every), **keys)


def grouped(g, x):
    groups, by = g.pick([1, 3, 40]), g.pick(["sum", "mean"])
    require(len(x) >= groups)
    labels = np.arange(len(x)) * 7 % groups
    path = g.add_file(labels, ".npy")
    source = g.add("read", None, stored(labels), path=path)

    def apply(function, a):
        return np.stack([function(a[labels == k], axis=0) for k in range(groups)])

    value = ops.fold(x, by, apply)
    keys = {"by": by, "group": source.name, "groups": g.pick([groups, None])}
    return g.add("reduce", x, value, stream=False, **keys)


FILTERS = [polyphase, resample, iir, zero_phase, running, running, delay_sum]
SIGNALS = [*FILTERS, shift, overlap_add, stack, statistic, statistic, grouped]
