"""The same elements in other places."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flowrun._lazy.graph import Node, Shape, full, positions

_MOST_JOINED = 64  # by one `concat`


def as_stream(x: Node) -> Node:
    """It must have an axis."""
    return x if x.is_stream else restreamed(x)


def restreamed(x: Node) -> Node:
    """A stream, whatever it was."""
    return x.then("take", x.shape, None, True, indices=positions(x.shape[0]))


def as_frame(x: Node, shape: Shape) -> Node:
    """Reshaped into what applies to every frame of a stream."""
    if not x.is_stream:
        return reshape(x, shape)
    return reshape(x, (1, *shape)).then("take", shape, None, False, indices=0)


def reshape(x: Node, shape: Shape) -> Node:
    if shape == x.shape:
        return x
    if x.value is not None:
        return full(shape, x.value, x.dtype)
    if not shape:
        return reshape(x, (1,)).then("take", (), None, False, indices=0)
    if x.op == "reshape" and "hop" not in x.keys and "tail" not in x.keys:
        return reshape(x.inputs[0], shape)
    return x.then("reshape", shape, frame=shape[1:], flatten=True)


def flat(x: Node) -> Node:
    return reshape(x, (x.size,))


def with_rank(x: Node, rank: int) -> Node:
    return reshape(x, (1,) * (rank - x.ndim) + x.shape)


def resized(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def transpose(x: Node, axes: Sequence[int]) -> Node:
    shape = tuple(x.shape[axis] for axis in axes)
    moved = [axis for axis in axes if x.shape[axis] != 1]
    if moved == sorted(moved) or x.value is not None:
        return reshape(x, shape)
    if x.op == "transpose" and "axes" in x.keys and all(type(k) is int for k in x.keys["axes"]):
        return transpose(x.inputs[0], [x.keys["axes"][axis] % x.ndim for axis in axes])
    return x.then("transpose", shape, axes=list(axes))


def sliced(x: Node, axis: int, entries: range) -> Node:
    if entries == range(x.shape[axis]):
        return x
    keys = {"start": entries.start, "step": entries.step if len(entries) > 1 else 1}
    if entries and (stop := entries[-1] + (1 if keys["step"] > 0 else -1)) >= 0:
        keys["stop"] = stop
    return x.then("slice", resized(x.shape, axis, len(entries)), axis=axis, **keys)


def take(x: Node, indices: Node, axis: int) -> Node:
    """One out of range is an error when the job runs."""
    shape = resized(x.shape, axis, *indices.shape)
    if 0 in shape:
        return full(shape, 0, x.dtype)
    if x.shape[axis] == 0:
        raise IndexError("cannot do a non-empty take from an empty axis")
    flat_shape = resized(x.shape, axis, indices.size)
    if isinstance(indices.data, np.ndarray) and indices.op == "read" and indices.size <= 1024:
        # A list keeps the coordinates, and can be written as YAML.
        taken = x.then("take", flat_shape, axis=axis, indices=indices.data.ravel().tolist())
    elif axis == 0:
        taken = x.then("take", flat_shape, None, True, indices=as_stream(flat(indices)))
    else:
        taken = x.then("take", flat_shape, axis=axis, indices=flat(indices))
    return reshape(taken, shape)


def _reduced_run(x: Node) -> tuple[Node, dict[str, Any], range] | None:
    """The stream, the op's keys and the frames, if this is one result of a run of frames."""
    if x.op != "reshape" or x.shape != (1, *x.inputs[0].shape):
        return None
    reduced = x.inputs[0]
    if reduced.op != "reduce" or reduced.keys.get("axis") != (0,):
        return None
    run = reduced.inputs[0]
    if run.op != "slice" or (run.keys.get("axis"), run.keys.get("step")) != (0, 1):
        return None
    start = run.keys.get("start", -1)
    is_plain = run.is_stream and type(start) is int and start >= 0
    if not is_plain or reduced.keys.keys() - {"by", "axis", "skip_nan", "ddof"}:
        return None
    return run.inputs[0], dict(reduced.keys), range(start, start + run.shape[0])


def _with_runs_merged(parts: Sequence[Node]) -> Iterator[Node]:
    """A loop over equal runs of frames, as in xarray's `resample`, becomes one `reduce`.

    Each node would otherwise take buffers of its own.
    """

    def pattern(numbered: tuple[int, Node]) -> object:
        k, part = numbered
        if (run := _reduced_run(part)) is None:
            return k
        x, keys, frames = run
        return x, keys, len(frames), frames.start - k * len(frames)

    for _, numbered in itertools.groupby(enumerate(parts), pattern):
        first, *others = (part for _, part in numbered)
        if not others or (run := _reduced_run(first)) is None:
            yield first
            continue
        x, keys, frames = run
        count = 1 + len(others)
        x = sliced(x, 0, range(frames.start, frames.start + count * len(frames)))
        yield x.then("reduce", (count, *first.shape[1:]), first.dtype, every=len(frames), **keys)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    """They have one dtype, and differ only along the axis."""
    first = parts[0]
    shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
    parts = [part for part in parts if part.size]
    parts = list(_with_runs_merged(parts)) if axis == 0 else parts
    if len(parts) < 2:
        return parts[0] if parts else full(shape, 0, first.dtype)
    if len(parts) > _MOST_JOINED:
        starts = range(0, len(parts), _MOST_JOINED)
        return concatenate([concatenate(parts[k : k + _MOST_JOINED], axis) for k in starts], axis)
    is_stream = any(part.is_stream for part in parts)
    return Node("concat", {"axis": axis}, tuple(parts), shape, first.dtype, is_stream)
