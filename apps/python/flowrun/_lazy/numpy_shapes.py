"""NumPy's functions that move, join and pick elements."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from flowrun._lazy import elementwise, indexing, layout
from flowrun._lazy.array import Array, implements, node_of
from flowrun._lazy.graph import Node, Shape, full, positions, unsupported


def hollow(a: Any) -> Any:
    """A NumPy array like it that takes no memory, for NumPy to check arguments against."""
    return np.broadcast_to(np.zeros((), a.dtype), a.shape)


def as_shape(shape: Any) -> Shape:
    return np.broadcast_shapes(shape)


def with_axis(a: Any, axis: int | None) -> tuple[Node, int]:
    """Flattened, if there is no axis."""
    x = node_of(a)
    x = layout.flat(x) if axis is None or not x.ndim else x
    return x, normalize_axis_index(axis or 0, x.ndim)


def _view(a: Any, node: Node) -> Array:
    return Array(node, a if isinstance(a, Array) else None)


def _describes(function: Any) -> None:
    def described(*args: Any, **keywords: Any) -> Any:
        return function(*(hollow(a) if isinstance(a, Array) else a for a in args), **keywords)

    implements(function)(described)


def _reshapes(function: Any) -> None:
    def reshaped(a: Any, *args: Any, **keywords: Any) -> Array:
        x = node_of(a)
        return _view(a, layout.reshape(x, function(hollow(x), *args, **keywords).shape))

    implements(function)(reshaped)


def _at_least(function: Any) -> None:
    def reshaped(*arrays: Any) -> Any:
        views = tuple(reshape(a, function(hollow(node_of(a))).shape) for a in arrays)
        return views if len(views) > 1 else views[0]

    implements(function)(reshaped)


def _transposes(function: Any) -> None:
    def transposed(a: Any, *args: Any, **keywords: Any) -> Array:
        x = node_of(a)
        # Each axis of this has its own number as its stride.
        marked = np.lib.stride_tricks.as_strided(np.zeros(1, bool), (0,) * x.ndim, range(x.ndim))
        return _view(a, layout.transpose(x, function(marked, *args, **keywords).strides))

    implements(function)(transposed)


for _name in ("shape", "ndim", "size", "result_type", "can_cast", "iscomplexobj", "isrealobj"):
    _describes(getattr(np, _name))
for _name in ("squeeze", "expand_dims"):
    _reshapes(getattr(np, _name))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    _at_least(getattr(np, _name))
for _name in ("transpose", "moveaxis", "swapaxes", "rollaxis", "matrix_transpose"):
    _transposes(getattr(np, _name))
_transposes(np.linalg.matrix_transpose)


@implements(np.reshape)
def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    if order != "C":
        raise unsupported(f"order={order!r}")
    x = node_of(a)
    return _view(None if copy else a, layout.reshape(x, hollow(x).reshape(shape).shape))


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> Array:
    return reshape(a, a.size, order)


@implements(np.copy)
def copy(a: Any) -> Node:
    return node_of(a)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Array:
    return _view(array, elementwise.broadcast_to(node_of(array), as_shape(shape)))


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(broadcast_to(a, shape) for a in arrays)


@implements(np.meshgrid)
def meshgrid(*xi: Any, indexing: Any = "xy") -> tuple[Node, ...]:
    lines = [hollow(node_of(x)) for x in xi]
    shapes = [x.shape for x in np.meshgrid(*lines, indexing=indexing, sparse=True, copy=False)]
    grids = broadcast_arrays(*(reshape(x, shape) for x, shape in zip(xi, shapes)))
    return tuple(map(node_of, grids))


@implements(np.full_like)
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Node:
    a.to_device(device or a.device)
    given = fill_value if type(fill_value) is int else node_of(fill_value)
    fill = elementwise.converted(given, a.dtype if dtype is None else dtype)
    return elementwise.broadcast_to(fill, a.shape if shape is None else as_shape(shape))


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Node:
    return full_like(a, False, dtype, shape=shape, device=device)


@implements(np.ones_like)
def ones_like(a: Any, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Node:
    return full_like(a, True, dtype, shape=shape, device=device)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Node:
    parts = [node_of(a) for a in arrays]
    if axis is None:
        parts, axis = [layout.flat(part) for part in parts], 0
    if not parts[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, parts[0].ndim)
    if len({(part.ndim, layout.resized(part.shape, axis)) for part in parts}) > 1:
        shapes = ", ".join(str(part.shape) for part in parts)
        raise ValueError(f"the arrays may differ only along axis {axis}, but are {shapes}")
    dtype = elementwise.result_type(*parts)
    return layout.concatenate([elementwise.astype(part, dtype) for part in parts], axis)


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Node:
    return concatenate([np.expand_dims(Array(node_of(a)), axis) for a in arrays], axis)


@implements(np.vstack)
def vstack(tup: Sequence[Any]) -> Node:
    return concatenate([np.atleast_2d(a) for a in tup])


@implements(np.hstack)
def hstack(tup: Sequence[Any]) -> Node:
    arrays = [np.atleast_1d(a) for a in tup]
    return concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> Node:
    return concatenate([np.reshape(a, (-1, 1)) if np.ndim(a) < 2 else a for a in tup], 1)


def along(axis: int, entry: Any) -> tuple[Any, ...]:
    """The key that indexes just that axis."""
    return (*[slice(None)] * axis, entry)


if hasattr(np, "unstack"):  # since NumPy 2.1

    @implements(np.unstack)
    def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
        axis = normalize_axis_index(axis, x.ndim)
        return tuple(x[along(axis, k)] for k in range(x.shape[axis]))


@implements(np.flip)
def flip(m: Array, axis: Any = None) -> Array:
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if k in axes else 1) for k in range(m.ndim))]


@implements(np.roll)
def roll(a: Array, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return roll(a.flatten(), shift, 0).reshape(a.shape).copy()
    for by, own in np.broadcast(shift, normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)):
        cut = -int(by) % max(a.shape[own], 1)
        parts = [a[along(own, slice(cut, None))], a[along(own, slice(cut))]]
        a = Array(concatenate(parts, int(own)))
    return a.copy()


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None) -> Node:
    x, axis = with_axis(a, axis)
    return layout.take(x, indexing.checked_indices(node_of(indices), x.shape[axis]), axis)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Node:
    x, axis = with_axis(arr, axis)
    if np.ndim(indices) != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    key = [indexing.on_axis(positions(size), k, x.ndim) for k, size in enumerate(x.shape)]
    key[axis] = node_of(indices)
    return indexing.getitem(x, tuple(key))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Node:
    x, axis = with_axis(a, axis)
    size, counts = x.shape[axis], np.asarray(repeats)
    if counts.size != 1:
        return layout.take(x, node_of(np.repeat(np.arange(size), counts)), axis)
    count = operator.index(counts.item())
    x = layout.reshape(x, layout.resized(x.shape, axis, size, 1))
    x = elementwise.broadcast_to(x, layout.resized(x.shape, axis + 1, count))
    return layout.reshape(x, (*x.shape[:axis], size * count, *x.shape[axis + 2 :]))


@implements(np.tile)
def tile(A: Any, reps: Any) -> Node:
    counts = as_shape(reps)
    x = layout.with_rank(node_of(A), len(counts))
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = layout.concatenate([x] * count or [layout.sliced(x, axis, range(0))], axis)
    return x


@implements(np.pad)
def pad(array: Array, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Node:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise unsupported(f"numpy.pad with mode={mode!r}")
    x = node_of(array)
    widths, fills = (np.broadcast_to(pairs, (x.ndim, 2)) for pairs in (pad_width, constant_values))
    for axis, size in enumerate(x.shape):
        before, after = as_shape(widths[axis].tolist())
        if mode == "constant":
            ends = [
                full(layout.resized(x.shape, axis, n), fill.astype(x.dtype), x.dtype)
                for n, fill in zip((before, after), fills[axis])
            ]
        else:
            # Only the entries near the ends matter.
            near = max(before, after) + 1
            entries = np.r_[:near, size - near : size] if size > 2 * near else np.arange(size)
            padded = np.pad(entries, (before, after), mode)  # type: ignore[call-overload]
            sources = padded[:before], padded[len(padded) - after :]
            ends = [layout.take(x, node_of(indices), axis) for indices in sources]
        x = layout.concatenate([ends[0], x, ends[1]], axis)
    return x


@implements(sliding_window_view)
def windows(x: Array, window_shape: Any, axis: Any = None) -> Array:
    sliding_window_view(hollow(x), window_shape, axis)
    axes = (
        range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    )
    result: Any = x
    for own, size in zip(axes, as_shape(window_shape)):
        rows = layout.as_stream(node_of(np.moveaxis(result, own, 0)))
        shape = (rows.shape[0] - size + 1, size, *rows.shape[1:])
        cut: Any = Array(rows.then("reshape", shape, frame=shape[1:], hop=1))
        result = np.moveaxis(cut, (0, 1), (own, -1))
    return _view(x, node_of(result))


def _triangle(m: Array, test: str) -> Node:
    x = layout.with_rank(node_of(m), 2)
    rows, columns = m.shape[-2:] if m.ndim > 1 else m.shape * 2
    row = layout.reshape(positions(rows), (rows, 1))
    is_kept = elementwise.formula(test, bool, row, positions(columns))
    return elementwise.where(is_kept, x, full((), 0, x.dtype))


@implements(np.tril)
def tril(m: Array, k: int = 0) -> Node:
    return _triangle(m, f"{{1}} - {{0}} <= {operator.index(k)}")


@implements(np.triu)
def triu(m: Array, k: int = 0) -> Node:
    return _triangle(m, f"{{1}} - {{0}} >= {operator.index(k)}")


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    count = np.diagonal(hollow(a), offset, axis1, axis2).shape[-1]
    x: Any = np.moveaxis(a, (axis1, axis2), (-2, -1))
    width = x.shape[-1]
    first = offset if offset >= 0 else -offset * width
    entries: Array = x.reshape(*x.shape[:-2], math.prod(x.shape[-2:]))[..., first :: width + 1]
    return entries[..., :count]
