"""`x[key]` and `x[key] = value`. A key's arrays are nodes."""

import math
import operator
from typing import Any

import numpy as np

from flowrun._lazy import layout
from flowrun._lazy.elementwise import astype, broadcast_to, formula, where
from flowrun._lazy.graph import Node, Shape, bound, full, positions, unsupported
from flowrun._lazy.layout import as_stream, flat, reshape, resized
from flowrun._lazy.reductions import reduce, scan
from flowrun._lazy.running import results

_INT64 = np.dtype(np.int64)


def _in_memory(x: Node) -> Any:
    return x.data if x.op == "read" and isinstance(x.data, np.ndarray) else None


def _is_mask(entry: Any) -> bool:
    return isinstance(entry, Node) and entry.dtype.kind == "b"


def _axes_taken(entry: Any) -> int:
    return 0 if entry is None or entry is ... else entry.ndim if _is_mask(entry) else 1


def _placed(x: Node, key: tuple[Any, ...]) -> list[tuple[int, Any]]:
    """Each entry with its first axis. Slices become ranges, and integers count from the front."""
    if sum(entry is ... for entry in key) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if (spare := x.ndim - sum(map(_axes_taken, key))) < 0:
        raise IndexError(f"too many indices for an array with {x.ndim} axes")
    placed: list[tuple[int, Any]] = []
    axis = 0
    for entry in key if any(entry is ... for entry in key) else (*key, ...):
        if entry is ...:
            placed += [(k, range(x.shape[k])) for k in range(axis, axis + spare)] or [(axis, ...)]
            axis += spare
            continue
        if isinstance(entry, slice):
            placed.append((axis, range(*entry.indices(x.shape[axis]))))
        elif entry is None or _is_mask(entry):
            sizes = () if entry is None else zip(entry.shape, x.shape[axis:])
            if any(own not in (size, 0) for own, size in sizes):
                raise IndexError(f"a mask of {entry.shape} doesn't fit {x.shape} at axis {axis}")
            placed.append((axis, entry))
        elif isinstance(entry, Node):
            placed.append((axis, checked_indices(entry, x.shape[axis])))
        else:
            if not -x.shape[axis] <= (index := operator.index(entry)) < x.shape[axis]:
                size = x.shape[axis]
                raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")
            placed.append((axis, index % x.shape[axis]))
        axis += _axes_taken(entry)
    return placed


def checked_indices(indices: Node, size: int) -> Node:
    """Those in memory are checked now, and the others when the job runs."""
    if indices.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    known = indices.value if indices.size and indices.value is not None else _in_memory(indices)
    for index in () if known is None else (int(known.min()), int(known.max())):
        if not -size <= index < size:
            raise IndexError(f"index {index} is out of bounds for an axis with size {size}")
    return indices


def selected(x: Node, mask: Node, count: int | None = None) -> Node:
    """`x[mask]`, for a mask over its first axes. Counting the result takes a pass now."""
    if count is None:
        count = int(results([reduce(mask, "sum", None, _INT64)])[0])
    rows = reshape(x, (mask.size, *x.shape[mask.ndim :]))
    if count == 0 or x.size == 0:
        return full((count, *rows.shape[1:]), 0, x.dtype)
    inputs = (as_stream(rows), as_stream(flat(mask)))
    return Node("select", {"where": "x1"}, inputs, (count, *rows.shape[1:]), x.dtype, True)


def flatnonzero(mask: Node) -> Node:
    if (known := _in_memory(mask)) is not None:
        return bound(np.flatnonzero(known))
    return selected(positions(mask.size), flat(mask))


def _flat_index(indices: list[Node], sizes: Shape) -> Node:
    """Into axes of those sizes, run together. It is out of range if any of them is."""
    total, outside = indices[0], math.prod(sizes)
    if len(indices) == 1:
        return total
    total = full((), 0, _INT64)
    for index, size in zip(indices, sizes):
        is_inside = f"({{0}} < {outside}) & ({{1}} >= {-size}) & ({{1}} < {size})"
        text = f"where({is_inside}, {{0}} * {size} + {{1}} % {size}, {outside})"
        total = formula(text, _INT64, total, astype(index, _INT64))
    return total


def getitem(x: Node, key: tuple[Any, ...]) -> Node:
    placed = _placed(x, key)
    arrays = [entry for _, entry in placed if isinstance(entry, Node)]
    shape: list[int] = []  # with an axis for each array, and without those of integers
    array_axes: list[int] = []
    for axis, entry in placed:
        if isinstance(entry, int | range):
            x = layout.sliced(x, axis, range(entry, entry + 1) if isinstance(entry, int) else entry)
        for own, size in enumerate(entry.shape if _is_mask(entry) else (), axis):
            x = layout.sliced(x, own, range(size))  # an empty mask fits an axis of any size
        if isinstance(entry, Node):
            array_axes.append(len(shape))
            shape.append(entry.size if _is_mask(entry) else x.shape[axis])
        elif entry is None or isinstance(entry, range):
            shape.append(1 if entry is None else len(entry))
    x = reshape(x, tuple(shape))
    if not arrays:
        return x
    if array_axes == [0] and _is_mask(arrays[0]) and _in_memory(arrays[0]) is None:
        return selected(x, flat(arrays[0]))

    indices = [flatnonzero(entry) if _is_mask(entry) else entry for entry in arrays]
    try:
        np.broadcast_shapes(*(index.shape for index in indices))
    except ValueError as error:
        raise IndexError(f"the index arrays don't fit together: {error}") from None
    first, sizes = array_axes[0], tuple(shape[axis] for axis in array_axes)
    after = [axis for axis in range(first, x.ndim) if axis not in array_axes]
    x = layout.transpose(x, [*range(first), *array_axes, *after])
    x = reshape(x, (*shape[:first], math.prod(sizes), *(shape[axis] for axis in after)))
    index = _flat_index(indices, sizes)
    x = layout.take(x, index, first)
    # The new axes come first if anything stands between the arrays, or integers beside them.
    spots = [k for k, (_, entry) in enumerate(placed) if isinstance(entry, int | Node)]
    if spots[-1] - spots[0] < len(spots):
        return x
    end = first + index.ndim
    return layout.transpose(x, [*range(first, end), *range(first), *range(end, x.ndim)])


def _fitted(value: Node, shape: Shape) -> Node:
    """With the rank of `shape`, to which it must broadcast."""
    spare = max(value.ndim - len(shape), 0)
    own = ((1,) * len(shape) + value.shape)[value.ndim :]
    if set(value.shape[:spare]) - {1} or any(a not in (1, b) for a, b in zip(own, shape)):
        raise ValueError(f"could not broadcast input array from shape {value.shape} into {shape}")
    return reshape(value, own)


def on_axis(x: Node, axis: int, rank: int) -> Node:
    return reshape(x, resized((1,) * rank, axis, x.size))


def _spread(value: Node, axis: int, entries: range, size: int) -> Node:
    """Lengthened to `size`, with its entries in those places."""
    if entries.step == 1:
        ends = (entries.start, size - entries.stop)
        before, after = (full(resized(value.shape, axis, n), 0, value.dtype) for n in ends)
        return layout.concatenate([before, value, after], axis)
    text = f"clip(({{0}} - {entries.start}) // {entries.step}, 0, {len(entries) - 1})"
    return layout.take(value, formula(text, _INT64, positions(size)), axis)


def _with_masked(x: Node, mask: Node, value: Node) -> Node:
    frame = x.shape[mask.ndim :]
    if mask.size == 0:
        _fitted(value, (0, *frame))
        return x
    test = reshape(mask, mask.shape + (1,) * len(frame))
    if value.ndim <= len(frame) or value.size == 1:
        return where(test, reshape(value := _fitted(value, (1, *frame)), value.shape[1:]), x)
    value = _fitted(value, (int(results([reduce(mask, "sum", None, _INT64)])[0]), *frame))
    if value.size == 0:
        return x
    last = value.shape[0] - 1
    ranks = formula(f"clip({{0}} - 1, 0, {last})", _INT64, scan(flat(mask), "sum", 0, _INT64))
    return where(test, layout.take(value, reshape(ranks, mask.shape), 0), x)


def setitem(x: Node, key: tuple[Any, ...], value: Node) -> Node:
    """The array after the assignment. The value has its dtype."""
    placed = _placed(x, key)
    if len(key) == 1 and _is_mask(key[0]):
        return _with_masked(x, key[0], value)
    if any(isinstance(entry, Node) for entry in key):
        raise unsupported("assignment by index arrays, or by a mask beside other indices")
    kept = [(axis, entry) for axis, entry in placed if entry is None or isinstance(entry, range)]
    value = _fitted(value, tuple(1 if entry is None else len(entry) for _, entry in kept))
    sizes = {axis: size for (axis, entry), size in zip(kept, value.shape) if entry is not None}
    value = reshape(value, tuple(sizes.get(axis, 1) for axis in range(x.ndim)))
    test = None
    for axis, entry in placed:
        entries = range(entry, entry + 1) if isinstance(entry, int) else entry
        if not isinstance(entries, range) or entries == range(x.shape[axis]):
            continue
        if not entries or x.size == 0:
            return x
        if value.shape[axis] > 1:
            value = _spread(value, axis, entries, x.shape[axis])
        low, high = sorted((entries[0], entries[-1]))
        text = f"({low} <= {{0}} <= {high}) & (({{0}} - {low}) % {abs(entries.step)} == 0)"
        inside = on_axis(formula(text, bool, positions(x.shape[axis])), axis, x.ndim)
        test = inside if test is None else formula("{0} & {1}", bool, test, inside)
    return broadcast_to(value, x.shape) if test is None else where(test, value, x)
