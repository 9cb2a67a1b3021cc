"""Planning and running the nodes of lazy arrays."""

import contextlib
import contextvars
import dataclasses
import glob
import json
import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from flowrun import _engine
from flowrun._jobs import _plain
from flowrun._lazy.graph import Job, Node, Unsupported, bound, in_order
from flowrun._lazy.layout import restreamed
from flowrun._native import InputError
from flowrun._plan import Plan

_defaults: contextvars.ContextVar[Mapping[str, Any]] = contextvars.ContextVar("flowrun.options")
_persisted: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def options(**runtime: Any) -> Iterator[None]:
    """Sets keys of `runtime`, such as `device` or `host_memory`, for arrays computed within."""
    token = _defaults.set(_with_defaults(runtime))
    try:
        yield
    finally:
        _defaults.reset(token)


def _with_defaults(runtime: Mapping[str, Any]) -> dict[str, Any]:
    return {**_defaults.get({}), **runtime}


@dataclasses.dataclass(frozen=True)
class PendingSave:
    """A file that `flowrun.compute` will write."""

    _write: Node = dataclasses.field(repr=False)
    path: str

    def compute(self, **runtime: Any) -> None:
        """Writes it."""
        results([self._write], **runtime)


def write(x: Node, path: Any, keys: Mapping[str, Any]) -> PendingSave:
    path = _absolute(path)
    return PendingSave(Node("write", {**keys, "path": path}, (x,), (), x.dtype, False), path)


def _absolute(path: Any) -> str:
    """The working directory may change before the job runs."""
    return "-" if path == "-" else os.path.join(os.getcwd(), os.fsdecode(path))


def size_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} PiB"


def _memory() -> int:
    """The host's, or its container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def _job(nodes: Sequence[Node]) -> tuple[Job, list[str]]:
    """With the name of each one's `write`."""
    writes = [x if x.op == "write" else Node("write", {}, (x,), (), x.dtype, False) for x in nodes]
    job = Job.of(writes)
    return job, [job.names[x] for x in writes]


def plan(x: Node, runtime: Mapping[str, Any]) -> Plan:
    job, names = _job([x])
    return _engine.plan(
        job.nodes, inputs=job.inputs, outputs=names, runtime=_with_defaults(runtime)
    )


def _require_unchanged(x: Node) -> None:
    """NumPy would have the old values, and the old shape has gone into the graph."""
    if _stamps(x.keys) != x.stamps:
        raise InputError(f"{x.keys['path']} has changed since it was opened; open it again")


def _stamps(keys: Mapping[str, Any]) -> list[object]:
    """Of a Zarr group, only the array counts, so that others may be added."""
    stamps: list[object] = []
    for path in keys["path"] if isinstance(keys["path"], list) else [keys["path"]]:
        for match in [path] if os.path.exists(path) else sorted(glob.glob(path)):
            array = Path(match, str(keys.get("dataset", "")).lstrip("/"))
            own = array if array.is_dir() else Path(match)
            for file in [own, *own.glob("zarr.json"), *own.glob(".zarray")]:
                status = file.stat()
                stamps.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


def results(
    nodes: Sequence[Node], out: Sequence[Any] | None = None, progress: Any = None, **runtime: Any
) -> list[Any]:
    """An array for each node, and None for each `write`, from one job."""
    given = [None] * len(nodes) if out is None else list(out)
    if len(given) != len(nodes):
        raise ValueError(f"out has {len(given)} entries for {len(nodes)} results")
    for x, to in zip(nodes, given):
        if to is not None and (x.op == "write" or tuple(to.shape) != x.shape):
            raise ValueError(f"out has the shape {tuple(to.shape)}, but the result {x.shape}")
    new = sum(x.nbytes for x, to in zip(nodes, given) if to is None and x.op != "write")
    if new > 2**26 and new > _memory():
        raise MemoryError(
            f"the result takes {size_text(new)}, but this host has {size_text(_memory())} of "
            "memory; reduce or slice it, or write it to a file with .save()"
        )
    places = [k for k, x in enumerate(nodes) if x.size]
    found = [
        np.empty(x.shape, x.dtype) if not x.size and to is None else to
        for x, to in zip(nodes, given)
    ]
    if not places:
        return found
    job, names = _job([nodes[k] for k in places])
    for x in job.names:
        if x.stamps is not None:
            _require_unchanged(x)
    outputs = {name: given[k] for name, k in zip(names, places) if nodes[k].op != "write"}
    arrays = _engine.run(
        job.nodes,
        inputs=job.inputs,
        outputs=outputs,
        runtime=_with_defaults(runtime),
        progress=progress,
    )
    for name, k in zip(names, places):
        x, array = nodes[k], arrays.get(name)
        if given[k] is None and array is not None:
            if (array.shape, array.dtype) != (x.shape, x.dtype):
                raise InputError(
                    f"the result is {array.dtype} {array.shape}, not {x.dtype} {x.shape}; "
                    "an input may have changed"
                )
            found[k] = array
    return found


def planned(op: str, keys: Mapping[str, Any], inputs: tuple[Node, ...] = ()) -> Node:
    """A node whose shape and dtype only the planner knows. Its inputs are streams."""
    stamps = _stamps(keys) if op == "read" else None
    own = plan(Node(op, keys, inputs, (), np.dtype(bool), True), {}).nodes[-2]
    if own.dtype == "record":
        raise Unsupported(f"a flowrun.Array can't hold the records of this {op}; use flowrun.run")
    is_bfloat = own.dtype == "bfloat16"  # which NumPy lacks
    dtype = np.dtype("float32" if is_bfloat else own.dtype)
    shape = tuple(size or 0 for size in own.shape)
    if op == "python":  # so that the function isn't tried again
        keys = {**keys, "dtype": own.dtype, "frame": shape[1:]}
    x = Node(op, keys, inputs, shape, dtype, bool(shape), stamps=stamps)
    if own.shape[:1] == (None,):  # it shows only at the end, so it is counted
        ones = x.then("expr", (), expr="where(x == x, 1, 1)")
        total = results([ones.then("reduce", (), np.int64, by="sum", axis="all")])[0]
        shape = (int(total) // math.prod(shape[1:]), *shape[1:])
        x = dataclasses.replace(x, shape=shape)
    if is_bfloat:
        x = x.then("expr", shape, expr="x", dtype="float32")
    return restreamed(x) if shape and _may_be_a_frame(x) else x


def _may_be_a_frame(x: Node) -> bool:
    """A plan doesn't say whether a result is a stream."""
    if x.op == "reduce":
        axis = x.keys.get("axis")
        is_within_frames = type(axis) is int and axis > 0
        return not (x.inputs[0].is_stream and (is_within_frames or "every" in x.keys))
    is_lone_file = "stack" in x.keys and x.shape[0] == 1
    is_of_scalars = any(not own.is_stream for own in x.inputs)
    return x.op in ("histogram", "top", "take", "matmul") or is_lone_file or is_of_scalars


def opened(path: Any, keys: Mapping[str, Any]) -> Node:
    is_list = isinstance(path, list | tuple)
    paths = [_absolute(one) for one in (path if is_list else [path])]
    for one in paths:
        if one == "-" or Path(one).is_fifo() or Path(one).is_char_device():
            raise InputError(f"{one} can be read only once; use flowrun.run or flowrun.stream")
    return planned("read", {**keys, "path": paths if is_list else paths[0]})


def persisted(x: Node, runtime: Mapping[str, Any]) -> Node:
    """In memory while all that are kept take half of the cap, and beyond that in scratch."""
    settings = _with_defaults(runtime)
    cap = _engine._bytes(settings.get("host_memory")) or _memory() // 2
    if x.size == 0 or x.nbytes + sum(kept.nbytes for kept in _persisted.values()) <= cap // 2:
        array = results([x], **runtime)[0]
        _persisted[id(array)] = array
        return bound(array)
    # Without a name, it vanishes with its last array, or however the process ends.
    with tempfile.TemporaryFile(dir=settings.get("scratch")) as file:
        write(x, f"/dev/fd/{file.fileno()}", {"format": "raw"}).compute(**runtime)
        return bound(np.memmap(file, x.dtype, "r", shape=x.shape))


def as_yaml(save: PendingSave) -> str:
    for x in in_order([save._write]):
        if x.data is not None or callable(x.keys.get("function")):
            raise Unsupported(
                "a job file can't hold an array or a function that is in memory; save the array "
                "and open that file, or name the function as 'file.py:name'"
            )
    nodes = Job.of([save._write]).nodes
    lines = (json.dumps(node, ensure_ascii=False, default=_plain) for node in nodes)
    return "nodes:\n" + "".join(f"  - {line}\n" for line in lines)
