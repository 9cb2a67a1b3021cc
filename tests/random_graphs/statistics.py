"""Reductions that rank, multiply or count their values, also by labels within frames."""

import warnings
from functools import partial

import numpy as np

from harness import reference
from harness.reference import wide
from random_graphs import ops
from random_graphs.graph import require
from random_graphs.value import EPS64, integer, rounded, stored


def _quietly(function):
    def call(*args, **keys):
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **keys)

    return call


def _ranking(g, x):
    """The keys of a statistic, and its function. Interpolating to an infinity is ill defined."""
    require(x.is_exact and x.data.size and not np.isinf(x.data).any())
    skip_nan, q = g.chance(0.5), g.pick([None, 0, 0.1, 0.75, 1])
    if q is None:
        function = partial(reference.mad, median=np.nanmedian if skip_nan else np.median)
    else:
        function = partial(np.nanquantile if skip_nan else np.quantile, q=q)
    keys = {"by": "mad" if q is None else "quantile", "q": q, "skip_nan": skip_nan}
    return keys, _quietly(function)


def quantile(g, x):
    keys, function = _ranking(g, x)
    axis, every = g.random.randrange(x.data.ndim), g.pick([None, None, 7, 300])
    # NumPy takes a call for each line that may have NaN, and we take one for each run.
    require(x.data.size // min(x.data.shape[axis], every or 10**9) < 3000)
    if every:
        lines = np.moveaxis(wide(x.data), axis, 0)
        data = np.moveaxis(reference.every(function, lines, every), 0, axis)
    else:
        data = function(wide(x.data), axis=axis)
    value = rounded(data, 0, x, scale=x.magnitude.max())
    return g.add("reduce", x, value, stream=bool(axis or every), axis=axis, every=every, **keys)


def count(g, x):
    require(not x.vague)
    axis = g.random.randrange(x.data.ndim)
    value = integer((x.data == x.data).sum(axis))
    return g.add("reduce", x, value, stream=axis > 0, by="count", axis=axis)


def product(g, x):
    require(x.is_exact and x.is_finite and not x.is_integer)
    near_one = stored((1 + np.sign(x.data) / 1024).astype(x.precision))
    x = g.add("expr", x, near_one, expr="1 + sign(x) / 1024", dtype=near_one.dtype.name)
    axis = g.random.randrange(x.data.ndim)
    op, function = g.pick([("scan", np.cumprod), ("reduce", np.prod)])
    data = function(x.data, axis)
    value = rounded(data, data * x.data.shape[axis] * EPS64, x)
    return g.add(op, x, value, stream=op == "scan" or axis > 0, by="prod", axis=axis)


def labels_within_frames(g, x):
    require(x.frame and 0 < len(x) < 400)
    groups = g.pick([1, 3, 7])
    labels = g.arrays.integers(-1, groups, g.pick([x.frame, x.data.shape]), np.int16)

    def apply(function, a):
        return reference.by_label(function, a, labels, groups)

    if g.chance(0.5):
        keys, value = {"by": "sum"}, ops.fold(x, "sum", apply)
    else:
        keys, function = _ranking(g, x)
        data = apply(lambda a: function(a) if a.size else np.nan, wide(x.data))
        value = rounded(data, 0, x, scale=x.magnitude.max())
    node = g.add("read", None, stored(labels), path=g.add_file(labels, ".npy"))
    axes = list(range(1, x.data.ndim))
    return g.add("reduce", x, value, axis=axes, group=node.name, groups=groups, **keys)


STATISTICS = [quantile, count, product, labels_within_frames]
