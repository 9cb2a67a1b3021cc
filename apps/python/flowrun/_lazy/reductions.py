"""Statistics along axes, running totals and sorting, in NumPy's result types."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from flowrun._lazy.elementwise import apply, astype, formula
from flowrun._lazy.graph import DType, Node, full, unsupported
from flowrun._lazy.layout import as_stream, flat, reshape

_NEED_AN_ORDER = {"min", "max", "argmin", "argmax", "median", "quantile"}
_OF_NOTHING = {"sum": 0, "prod": 1, "any": False, "all": True}


def axes_of(x: Node, axis: Any) -> tuple[int, ...]:
    is_all = axis is None or (not x.ndim and axis in (0, -1))
    return tuple(range(x.ndim)) if is_all else normalize_axis_tuple(axis, x.ndim)


def require_order(x: Node, what: str) -> None:
    if x.dtype.kind == "c":
        raise unsupported(f"{what} of complex numbers")


def _accumulated(x: Node, by: str, dtype: DType) -> tuple[Node, DType]:
    """The terms of a sum or a product, and the type that the engine gives it."""
    if dtype.kind in "fc":
        return astype(x, dtype), np.promote_types(dtype, np.float32)
    x = x if np.can_cast(x.dtype, dtype) else astype(x, dtype)
    if by == "sum" and x.size * 256**x.dtype.itemsize < 2**63:
        return x, np.dtype(np.int64)
    return astype(x, np.uint64), np.dtype(np.uint64)  # which wraps, where int64 would fail


def reduce(x: Node, by: str, axis: Any, dtype: DType, keepdims: bool = False, **keys: Any) -> Node:
    """`dtype` is the result's, and `keys` are the op's."""
    axes = axes_of(x, axis)
    kept = tuple(1 if k in axes else size for k, size in enumerate(x.shape))
    shape = tuple(size for k, size in enumerate(x.shape) if k not in axes)
    count = math.prod(x.shape[k] for k in axes)
    if by in _NEED_AN_ORDER:
        require_order(x, by)
    if count == 0 and by in ("min", "max", "argmin", "argmax"):
        raise ValueError(f"zero-size array to reduction operation {by}, which has no identity")
    if x.size == 0:
        fill = _OF_NOTHING.get(by, math.nan) if count == 0 else 0
        return full(kept if keepdims else shape, fill, dtype)
    if not axes:
        return reduce(reshape(x, (*x.shape, 1)), by, -1, dtype, **keys)
    if x.dtype.kind not in "fc":
        keys.pop("skip_nan", None)

    own = np.promote_types(dtype, np.float32) if dtype.kind == "f" else dtype
    if by in ("sum", "prod"):
        x, own = _accumulated(x, by, dtype)
    elif by in ("any", "all"):
        x = astype(x, bool)
    elif by not in ("min", "max", "argmin", "argmax"):
        if dtype.kind not in "fc":
            raise unsupported(f"{by} in {dtype}")
        if by == "mean" and x.dtype.kind in "biu" and x.dtype.itemsize <= 2:
            total = reduce(x, "sum", axes, np.dtype(np.int64), keepdims)
            return astype(apply(np.divide, total, count), dtype)
        # A median of short integers is exact in float32, and takes fewer passes over those.
        is_short = by == "median" and x.dtype.kind in "iu" and x.dtype.itemsize <= 2
        x = x if is_short else astype(x, np.promote_types(x.dtype, dtype))
        own = np.promote_types(x.dtype, np.float32)
        own = np.finfo(own).dtype if by in ("std", "var") else own
    out = x.then("reduce", shape, own, x.is_stream and 0 not in axes, by=by, axis=axes, **keys)
    return reshape(astype(out, dtype), kept if keepdims else shape)


def scan(x: Node, by: str, axis: int, dtype: DType) -> Node:
    """A running sum or product."""
    x, own = _accumulated(x, by, dtype)
    return astype(as_stream(x).then("scan", x.shape, own, by=by, axis=axis), dtype)


def sort(x: Node, axis: int, indices: bool) -> Node:
    require_order(x, "sorting")
    dtype = np.int64 if indices else x.dtype
    return as_stream(x).then("sort", x.shape, dtype, axis=axis, indices=indices)


def sums_by_label(labels: Node, weights: Node | None, groups: int) -> Node:
    """Both are flat."""
    dtype = np.dtype(np.int64 if weights is None else np.float64)
    if labels.size == 0:
        return full((groups,), 0, dtype)
    labels = as_stream(labels)
    terms = formula("{0} >= 0", bool, labels) if weights is None else astype(flat(weights), dtype)
    keys = {"by": "sum", "group": labels, "groups": groups}
    return as_stream(terms).then("reduce", (groups,), dtype, False, **keys)
