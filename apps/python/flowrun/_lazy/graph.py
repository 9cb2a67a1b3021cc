"""The nodes behind lazy arrays, and the job that they make."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flowrun._native import Error

Shape = tuple[int, ...]
DType = np.dtype[Any]


class Unsupported(Error, TypeError):
    """NumPy can do this, but a lazy array can't. Nothing was loaded."""


def unsupported(what: str) -> Unsupported:
    return Unsupported(
        f"flowrun.Array lacks {what}; call .compute() first if the array fits in memory, "
        "or apply it to batches with .map_batches()"
    )


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Node:
    """A node of a job, with the shape and dtype of its result. A key's value may be a node too.

    To the engine, an array is either a stream along its axis 0 or one whole frame, and the two
    broadcast differently. `is_stream` says which, and `layout` turns one into the other.
    """

    op: str
    keys: Mapping[str, Any]
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: DType
    is_stream: bool
    data: Any = None  # what a `read` is bound to
    value: Any = None  # of every element, if they are known to be the same
    stamps: Any = None  # of a `read`'s files, when they were opened

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def then(
        self,
        op: str,
        result_shape: Shape,
        result_dtype: Any = None,
        is_stream: bool | None = None,
        /,
        **keys: Any,
    ) -> "Node":
        """An op on this node. The result is like it, but for what is given."""
        dtype = self.dtype if result_dtype is None else np.dtype(result_dtype)
        if 0 in result_shape:
            return full(result_shape, 0, dtype)
        is_stream = self.is_stream if is_stream is None else is_stream
        return Node(op, keys, (self,), result_shape, dtype, is_stream)


def checked_dtype(dtype: Any) -> DType:
    """In native byte order, and one that the engine has."""
    own: DType = np.dtype(dtype)
    if own.kind not in "biufc" or own.char in "gG":
        raise unsupported(f"the dtype {own}")
    return np.dtype(own.name)


def literal(value: Any) -> str:
    """A NumPy scalar, as an expression."""
    number = value.item()
    if isinstance(number, complex):
        return f"({number.real!r} + {number.imag!r}j)"
    if number == -(2**63) and isinstance(number, int):
        return f"({number + 1} - 1)"  # without its sign, it would be unsigned
    return f"({number!r})"


def generated(shape: Shape, expr: str, dtype: DType, value: Any = None) -> Node:
    keys = {"frames": shape[0], "frame": shape[1:], "expr": expr, "dtype": dtype.name}
    return Node("generate", keys, (), shape, dtype, True, value=value)


def positions(count: int) -> Node:
    return generated((count,), "i", np.dtype(np.int64))


def full(shape: Shape, fill: Any, dtype: Any) -> Node:
    scalar = np.asarray(fill, checked_dtype(dtype))
    if scalar.dtype.kind == "c" and not (np.isfinite(scalar) and (scalar.real or scalar.imag)):
        # No literal spells these, or the signs of their zeros.
        return Node(
            "read", {}, (), shape, scalar.dtype, bool(shape), np.broadcast_to(scalar, shape)
        )
    if not shape:
        return Node("read", {}, (), (), scalar.dtype, False, scalar, scalar[()])
    return generated(shape, literal(scalar), scalar.dtype, scalar[()])


def bound(data: Any, dtype: Any = None) -> Node:
    """Anything with `shape`, `dtype` and slicing."""
    shape, dtype = (
        tuple(map(int, data.shape)),
        checked_dtype(data.dtype if dtype is None else dtype),
    )
    if 0 in shape:
        return full(shape, 0, dtype)
    return Node("read", {}, (), shape, dtype, bool(shape), data)


def in_order(results: Iterable[Node]) -> Iterator[Node]:
    """Each node that they need, after those that it reads. Graphs are too deep for recursion."""
    done: set[Node] = set()
    pending = list(results)[::-1]
    while pending:
        node = pending[-1]
        read = [*node.inputs, *(key for key in node.keys.values() if isinstance(key, Node))]
        if node not in done and (missing := [other for other in read if other not in done]):
            pending += missing[::-1]
        elif pending.pop() not in done:
            done.add(node)
            yield node


def _as_text(value: Any) -> Any:
    """A job would take a `$` for a param."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).replace("$", "$$")
    if type(value) is dict:
        return {key: _as_text(part) for key, part in value.items()}
    return type(value)(map(_as_text, value)) if type(value) in (list, tuple) else value


@dataclass
class Job:
    """What `flowrun.run` takes. Nodes that compute the same are listed once."""

    nodes: list[dict[str, Any]] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    names: dict[Node, str] = field(default_factory=dict)

    @classmethod
    def of(cls, results: Iterable[Node]) -> "Job":
        job = cls()
        known: dict[str, str] = {}
        for node in in_order(results):
            entry = job._entry(node)
            is_shared = node.op != "write" and _is_plain(entry)
            identity = f"{entry} {id(node.data)}" if is_shared else str(id(node))
            if identity not in known:
                known[identity] = name = f"n{len(known)}"
                job.nodes.append({"name": name, **entry})
                if node.op == "read" and "path" not in entry:
                    job.inputs[name] = node.data
            job.names[node] = known[identity]
        return job

    def _entry(self, node: Node) -> dict[str, Any]:
        entry: dict[str, Any] = {"op": node.op}
        names = [self.names[other] for other in node.inputs]
        if node.op in ("expr", "select") and len(names) > 1:
            entry["in"] = {f"x{k or ''}": name for k, name in enumerate(names)}
        elif names:
            entry["in"] = names if len(names) > 1 else names[0]
        for key, value in node.keys.items():
            entry[key] = self.names[value] if isinstance(value, Node) else _as_text(value)
        return entry


def _is_plain(value: Any) -> bool:
    """Whether equal text means an equal result."""
    if type(value) in (list, tuple, dict):
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return type(value) in (str, int, float, bool)
