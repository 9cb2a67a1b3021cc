"""NumPy's functions that sort, search and count."""

import math
import operator
from typing import Any

import numpy as np

from flowrun._lazy import elementwise, indexing, layout, reductions
from flowrun._lazy.array import Array, compute, implements, node_of
from flowrun._lazy.elementwise import astype, formula
from flowrun._lazy.graph import Node, full, positions, unsupported
from flowrun._lazy.numpy_shapes import with_axis


def _sorting(function: Any, indices: bool) -> None:
    @implements(function)
    def sort(a: Array, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Node:
        return reductions.sort(*with_axis(a, axis), indices)


_sorting(np.sort, False)
_sorting(np.argsort, True)


@implements(np.flatnonzero)
def flatnonzero(a: Array) -> Node:
    return indexing.flatnonzero(astype(a._node, bool))


@implements(np.nonzero)
def nonzero(a: Array) -> tuple[Node, ...]:
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    places = flatnonzero(a)
    return tuple(
        formula(f"{{0}} // {math.prod(a.shape[axis + 1 :])} % {size}", np.int64, places)
        for axis, size in enumerate(a.shape)
    )


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Node:
    table, values = node_of(a if sorter is None else np.take(a, sorter)), node_of(v)
    if table.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted takes an array with one axis, and 'left' or 'right'")
    dtype = elementwise.result_type(table, values)
    table, wanted = astype(table, dtype), astype(layout.flat(values), dtype)
    reductions.require_order(table, "searchsorted")
    # A binary search, for all the values at once. NaN comes last.
    precedes = (
        "{1} < {2} or isnan({2}) > isnan({1})" if side == "left" else "{1} <= {2} or isnan({2})"
    )
    place = full(wanted.shape, 0, np.int64)
    for bit in reversed(range(table.size.bit_length())):
        further = f"{{0}} + {2**bit}"
        entry = layout.take(
            table, formula(f"minimum({further}, {table.size}) - 1", np.int64, place), 0
        )
        text = f"where({further} <= {table.size} and ({precedes}), {further}, {{0}})"
        place = formula(text, np.int64, place, entry, wanted)
    return layout.reshape(place, values.shape)


@implements(np.isin)
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    values = Array(node_of(element))
    table: Any = np.sort(Array(node_of(test_elements)), axis=None)
    if not table.size:
        return full(values.shape, invert, bool)
    if np.result_type(values, table).kind == "f" and "f" not in (
        values.dtype.kind,
        table.dtype.kind,
    ):
        raise unsupported("isin of uint64 and signed integers")  # whose search would round
    nearest = table[np.minimum(np.searchsorted(table, values), table.size - 1)]
    return nearest != values if invert else nearest == values


@implements(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    ordered = Array(reductions.sort(layout.flat(ar._node), 0, False))
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and ar.dtype.kind == "f":
        differs &= ~np.isnan(ordered[:-1])
    is_first: Any = np.concatenate([np.ones(min(ar.size, 1), bool), differs])
    count = int(is_first.sum())

    def firsts(x: Node) -> Array:
        return Array(indexing.selected(x, is_first._node, count))

    order: Any = np.argsort(ar, axis=None)
    found: list[Any] = [firsts(ordered._node)]
    if return_index:
        found.append(firsts(order._node))
    if return_inverse:
        found.append((np.cumsum(is_first) - 1)[np.argsort(order)].reshape(ar.shape))
    if return_counts:
        found.append(np.diff(firsts(positions(ar.size)), append=ar.size))
    return tuple(found) if len(found) > 1 else found[0]


def _unique_with(function: Any, *wanted: bool) -> None:
    @implements(function)
    def named(x: Array, /) -> Any:
        found = unique(x, *wanted, equal_nan=False)
        return type(function(np.zeros(1)))(*found) if any(wanted) else found


_unique_with(np.unique_values)
_unique_with(np.unique_all, True, True, True)
_unique_with(np.unique_inverse, False, True)
_unique_with(np.unique_counts, False, False, True)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Node:
    labels = Array(node_of(x)).astype(np.int64, casting="safe")
    if labels.ndim != 1 or (weights is not None and np.shape(weights) != labels.shape):
        raise ValueError("bincount takes labels with one axis, and as many weights")
    least, most = compute(labels.min(), labels.max()) if labels.size else (0, -1)
    if least < 0 or minlength < 0:
        raise ValueError("bincount takes no negative labels or minlength")
    terms = None if weights is None else node_of(weights)
    return reductions.sums_by_label(labels._node, terms, max(int(most) + 1, int(minlength)))


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: bool | None = None) -> Any:
    a = Array(node_of(a)).flatten()
    a = a.astype(np.uint8) if a.dtype == bool else a
    reductions.require_order(a._node, "histogram")
    if isinstance(bins, str):
        raise unsupported(f"numpy.histogram with bins={bins!r}")
    is_even = np.ndim(bins) == 0
    bins = operator.index(bins) if is_even else np.asarray(bins)
    ends = compute(a.min(), a.max()) if is_even and range is None and a.size else ()
    if range is not None:
        range = [end.compute() if isinstance(end, Array) else end for end in range]
    edges = np.histogram_bin_edges(np.array(ends, a.dtype), bins, range)
    is_plain = range is None or all(type(end) in (int, float) for end in range)
    if is_even and is_plain and a.size and a.dtype in (np.float32, np.float64) and bins <= 2**20:
        keys = {"bins": bins} if range is None else {"bins": bins, "range": range}
        counts: Any = Array(a._node.then("histogram", (bins,), np.int64, False, **keys))
    else:
        # The last bin holds its right edge too. The first and last labels are for what is outside.
        labels = np.searchsorted(edges, a, "right")
        labels = np.where(a == edges[-1:], len(edges) - 1, labels)
        counts = Array(reductions.sums_by_label(node_of(labels), None, len(edges) + 1))[1:-1].copy()
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges
