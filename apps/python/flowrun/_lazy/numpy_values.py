"""NumPy's reductions, and its elementwise functions that aren't ufuncs."""

import math
import operator
import warnings
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from flowrun._lazy import elementwise, layout, reductions
from flowrun._lazy.array import Array, implements, node_of, operand
from flowrun._lazy.elementwise import astype, formula
from flowrun._lazy.graph import DType, Node, checked_dtype, full, unsupported
from flowrun._lazy.numpy_shapes import along, with_axis


def _dtype_of(function: Any, a: Any, *args: Any, **keywords: Any) -> DType:
    """What NumPy gives for such an array. It also checks the arguments."""
    with warnings.catch_warnings(action="ignore"):
        return checked_dtype(function(np.ones((1,) * a.ndim, a.dtype), *args, **keywords).dtype)


def _reduction(function: Any) -> None:
    name = function.__name__
    by = {"amin": "min", "amax": "max"}.get(name, name.removeprefix("nan"))
    keys = {"skip_nan": True} if name.startswith("nan") else {}

    def plain(a: Array, axis: Any = None, *, keepdims: bool = False) -> Node:
        dtype = _dtype_of(function, a, axis)
        return reductions.reduce(a._node, by, axis, dtype, keepdims, **keys)

    def typed(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
        dtype = _dtype_of(function, a, axis, dtype)
        return reductions.reduce(a._node, by, axis, dtype, keepdims, **keys)

    def spread(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        keepdims: bool = False,
        correction: Any = 0,
    ) -> Any:
        dtype, ddof = _dtype_of(function, a, axis, dtype), ddof or correction
        count = math.prod(a.shape[k] for k in reductions.axes_of(a._node, axis))
        if ddof == int(ddof) and 0 <= ddof < count:
            return reductions.reduce(a._node, by, axis, dtype, keepdims, ddof=int(ddof), **keys)
        variance = Array(reductions.reduce(a._node, "var", axis, dtype, keepdims))
        if keys and a.dtype.kind in "fc":
            if ddof < count:
                raise unsupported(f"{name} with ddof={ddof}")
            return full(variance.shape, math.nan, dtype)
        variance = variance * count / max(count - float(ddof), 0.0)
        return np.sqrt(variance) if by == "std" else variance

    implements(function)(
        spread if by in ("std", "var") else typed if by in ("sum", "prod", "mean") else plain
    )


for _name in ("sum", "prod", "mean", "std", "var", "min", "max", "median"):
    _reduction(getattr(np, _name))
    _reduction(getattr(np, f"nan{_name}"))
for _name in ("amin", "amax", "argmin", "argmax", "any", "all"):
    _reduction(getattr(np, _name))


def _quantiles(function: Any, whole: int, **keys: Any) -> None:
    @implements(function)
    def quantiles(
        a: Array, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Node:
        if method != "linear":
            raise unsupported(f"quantiles with method={method!r}")
        q = np.asarray(q) if isinstance(q, Array) else q
        dtype, fractions = _dtype_of(function, a, q, axis), np.asarray(q, float) / whole
        own = dtype if dtype.kind == "f" else np.dtype(float)  # integers stay so for q = 0 or 1
        each = [
            reductions.reduce(a._node, "quantile", axis, own, keepdims, q=fraction, **keys)
            for fraction in fractions.ravel().tolist()
        ]
        if not each:
            raise unsupported("an empty list of quantiles")
        joined = layout.concatenate([layout.reshape(x, (1, *x.shape)) for x in each], 0)
        return astype(layout.reshape(joined, fractions.shape + each[0].shape), dtype)


_quantiles(np.quantile, 1)
_quantiles(np.percentile, 100)
_quantiles(np.nanquantile, 1, skip_nan=True)
_quantiles(np.nanpercentile, 100, skip_nan=True)


def _running(function: Any, by: str, for_nan: int | None = None) -> None:
    @implements(function)
    def running(a: Any, axis: int | None = None, dtype: Any = None) -> Node:
        dtype = _dtype_of(function, a, axis, dtype)
        if for_nan is not None and a.dtype.kind in "fc":
            a = np.where(np.isnan(a), for_nan, a)
        x, axis = with_axis(a, axis)
        return reductions.scan(x, by, axis, dtype)


_running(np.cumsum, "sum")
_running(np.cumprod, "prod")
_running(np.nancumsum, "sum", 0)
_running(np.nancumprod, "prod", 1)


def _cumulative(function: Any, running: Any, initial: int) -> None:
    @implements(function)
    def cumulative(
        x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError("an array with more than one axis needs `axis`")
        totals = running(x, axis, dtype)
        axis = normalize_axis_index(axis or 0, totals.ndim)
        first = full(
            layout.resized(totals.shape, axis, int(include_initial)), initial, totals.dtype
        )
        return layout.concatenate([first, totals._node], axis)


if hasattr(np, "cumulative_sum"):  # since NumPy 2.1
    _cumulative(np.cumulative_sum, np.cumsum, 0)
    _cumulative(np.cumulative_prod, np.cumprod, 1)


def _place_among_numbers(function: Any, plain: Any, worst: float) -> None:
    @implements(function)
    def place(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        if a.dtype.kind == "f":
            if np.isnan(a).all(axis).any():  # which takes a pass
                raise ValueError("All-NaN slice encountered")
            a = np.where(np.isnan(a), worst, a)
        return plain(a, axis, keepdims=keepdims)


_place_among_numbers(np.nanargmin, np.argmin, math.inf)
_place_among_numbers(np.nanargmax, np.argmax, -math.inf)


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = Array(node_of(a))
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    weights = Array(node_of(weights))
    if weights.shape != a.shape:
        if type(axis) is not int or weights.shape != (a.shape[axis],):
            raise unsupported("weights that have neither the array's shape nor its one axis's")
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    dtype = np.result_type(a, weights, *[float] * (a.dtype.kind in "biu"))
    total = weights.sum(axis, dtype) if weights.shape == a.shape else weights.sum(None, dtype)
    if (total == 0).any():
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    sums = (a.astype(dtype) * weights).sum(axis, keepdims=keepdims)
    return sums / (total.reshape(sums.shape) if total.ndim else total)


@implements(np.count_nonzero)
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.astype(bool).sum(axis, keepdims=keepdims)


@implements(np.ptp)
def ptp(a: Array, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n == 0:
        return a
    a = Array(node_of(a))
    if n < 0 or not a.ndim:
        raise ValueError("diff needs an array with an axis, and an order that isn't negative")
    axis = normalize_axis_index(axis, a.ndim)
    edge = layout.resized(a.shape, axis, 1)
    parts = [part for part in (prepend, a, append) if part is not None]
    a = np.concatenate([x if np.ndim(x) else np.broadcast_to(x, edge) for x in parts], axis)
    for _ in range(n):
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    dtype = elementwise.result_type(*map(operand, choices))
    # Unlike a ufunc, this wraps a Python integer that doesn't fit.
    return elementwise.where(node_of(condition), *(astype(node_of(x), dtype) for x in choices))


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
    x = node_of(a)
    low, high = (a_min if min is None else min), (a_max if max is None else max)
    if x.dtype.kind in "iu":
        low = None if type(low) is int and low <= np.iinfo(x.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(x.dtype).max else high
    limits = [
        (f, operand(to)) for f, to in ((np.maximum, low), (np.minimum, high)) if to is not None
    ]
    x = astype(x, elementwise.result_type(x, *(limit for _, limit in limits)))
    for ufunc, limit in limits:
        x = elementwise.apply(ufunc, x, limit)
    return x


@implements(np.round, np.around)
def round(a: Array, decimals: int = 0) -> Any:
    if a.dtype.kind in "iu" and decimals >= 0:
        return a.copy()
    if decimals == 0:
        return np.rint(a)
    if a.dtype.kind not in "fiu":
        raise unsupported(f"rounding {a.dtype} to decimals")
    scale = 10.0 ** abs(operator.index(decimals))
    rounded = np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    if a.dtype.kind in "iu" and a.itemsize < 8:  # past its type's limit, it wraps
        rounded = rounded.astype(np.int64)
    return rounded.astype(a.dtype)


def _part(a: Array, name: str) -> Array:
    return Array(formula(f"{name}({{0}})", np.finfo(a.dtype).dtype, a._node), a)


@implements(np.real)
def real(val: Array) -> Array:
    return _part(val, "real") if val.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Array) -> Any:
    return _part(val, "imag") if val.dtype.kind == "c" else full(val.shape, 0, val.dtype)


@implements(np.angle)
def angle(z: Array, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / math.pi) if deg else radians


@implements(np.astype)
def converted(x: Array, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    return x.astype(dtype, copy=copy).to_device(device or x.device)


@implements(np.nan_to_num)
def nan_to_num(x: Array, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Node:
    if x.dtype.kind == "c":
        raise unsupported("nan_to_num of complex numbers")
    if x.dtype.kind != "f":
        return x._node
    limits = np.finfo(x.dtype)
    fills = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    text = "where(isnan({0}), {1}, where({0} == inf, {2}, where({0} == -inf, {3}, {0})))"
    return formula(text, x.dtype, x._node, *(full((), fill, x.dtype) for fill in fills))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    if type(b) not in (int, float, complex):
        b = Array(node_of(b)).astype(elementwise.result_type(node_of(b), 1.0))
    b = float(b) if type(b) is int else b
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = Array(node_of(a1)), Array(node_of(a2))
    if a.shape != b.shape:
        return False
    return bool(np.all((a == b) | (a != a) & (b != b) if equal_nan else a == b))
