"""Python's values as a job."""

import contextlib
import functools
import json
import marshal
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import addressof
from typing import Any

import numpy as np

from flowrun._native import InputError, JobHandle, Setting, library
from flowrun._words import brief

Job = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]

_AsData = Callable[[Mapping[str, Any]], Mapping[str, Any]]

_MOST_NESTED = 32
_LONGEST_REMEMBERED = 2**16
_SCALARS = (np.generic, int, float, complex)
_FLOATS = (float, np.floating)


def _plain(other: Any) -> object:
    if isinstance(other, np.dtype) or (isinstance(other, type) and issubclass(other, _SCALARS)):
        if not (dtype := np.dtype(other)).isnative:
            raise InputError(f"a job can't hold {brief(other)}; give its byte order as `endian`")
        return dtype.name
    if isinstance(other, os.PathLike):
        return os.fspath(other)
    if isinstance(other, range):
        return list(other)
    is_listable = hasattr(other, "tolist") and not isinstance(other, type)
    if is_listable and type(listed := other.tolist()) is not type(other):
        return listed
    advice = "; give arrays of such values as .npy files" if isinstance(other, complex) else ""
    raise InputError(f"a job can't hold {brief(other)}{advice}")


def _text(value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, int | float):
        return repr(int(value) if isinstance(value, int) else float(value)).encode()
    if not isinstance(value, str):
        return _text(_plain(value))
    if "\0" in value:
        raise InputError(f"a job can't hold {brief(value)}, which has a NUL")
    return os.fsencode(value)


def _place(path: tuple[object, ...]) -> str:
    """As the engine's own errors begin."""
    if len(path) > 1 and path[0] == "nodes":
        return ": ".join([f"nodes[{path[1]}]", *map(str, path[2:3])])
    return ": ".join(map(str, path[:2]))


def _fill(setting: Setting, value: object, kept: list[object], path: tuple[object, ...]) -> None:
    """`kept` gets what the setting points to."""
    try:
        if len(path) > _MOST_NESTED:
            raise InputError("this is nested too deeply, or holds itself")
        if not isinstance(value, str | int | float | Mapping | list | tuple | None):
            value = _plain(value)
        if not isinstance(value, Mapping | list | tuple):
            setting.text = None if value is None else _text(value)
            return
        keys = [_text(key) for key in value] if isinstance(value, Mapping) else None
    except InputError as error:
        raise InputError(f"{_place(path)}: {error}") from None
    kept.append(entries := (Setting * len(value))())
    setting.count, setting.entries = len(value), addressof(entries)
    setting.brackets = b"[" if keys is None else b"{"
    for k, (key, part) in enumerate(
        value.items() if isinstance(value, Mapping) else enumerate(value)
    ):
        entries[k].key = None if keys is None else keys[k]
        _fill(entries[k], part, kept, (*path, key))


def word(value: object) -> bytes:
    """As it would be typed on the command line."""
    if type(value) is int:
        return b"%d" % value
    if isinstance(value, _FLOATS):
        return b"%r" % float(value)  # JSON spells infinity and NaN otherwise
    if isinstance(value, str):
        return os.fsencode(value)
    if isinstance(value, np.dtype | type):
        value = _plain(value)
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    return os.fsencode(_entry(value))


def _entry(value: object) -> str:
    if isinstance(value, _FLOATS):
        return repr(float(value))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_entry, value))}]"
    if isinstance(value, str | int | None):
        return json.dumps(value, ensure_ascii=False)
    return _entry(_plain(value))


def _typed(table: Any) -> Any:
    """A plain list would become floats."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "biu":
        return {"dtype": table.dtype.name, "values": table}
    return table


def _node(node: Any, position: int, as_data: _AsData) -> Any:
    if isinstance(node, Mapping) and node.get("op") == "python":
        try:
            return as_data(node)
        except InputError as error:
            raise InputError(f"nodes[{position}]: {error}") from None
    if not isinstance(node, Mapping) or not isinstance(node.get("tables"), Mapping):
        return node
    return {**node, "tables": {name: _typed(table) for name, table in node["tables"].items()}}


def _new(job: Job, as_data: _AsData = dict) -> JobHandle:
    handle = JobHandle()
    if isinstance(job, os.PathLike) or (isinstance(job, str) and "\n" not in job):
        library.flowrun_job_load(os.fsencode(job), handle)
    elif isinstance(job, str):
        library.flowrun_job_parse(job.encode(), None, handle)
    else:
        whole = dict(job) if isinstance(job, Mapping) else {"nodes": job}
        if isinstance(whole.get("nodes"), list | tuple):
            whole["nodes"] = [_node(node, k, as_data) for k, node in enumerate(whole["nodes"])]
        kept: list[object] = []
        _fill(setting := Setting(), whole, kept, ())
        library.flowrun_job_build(setting, handle)
    return handle


def _copy(original: JobHandle) -> JobHandle:
    library.flowrun_job_copy(original, handle := JobHandle())
    return handle


@functools.lru_cache(maxsize=64)
def _remembered(spelling: bytes) -> JobHandle | None:
    """None if the job is faulty, or has arrays, which are spelt as bare bytes."""
    with contextlib.suppress(InputError):
        return _copy(_new(marshal.loads(spelling)))
    return None


def load(job: Job, as_data: _AsData) -> JobHandle:
    """Handing over a job takes longer than running a small one, so recent ones are remembered.

    `as_data` gives what the engine gets for a `python` node.
    """
    if type(job) is str and "\n" not in job:
        return _new(job)
    try:
        # Later versions spell one value in several ways.
        spelling = marshal.dumps(job, 2)  # type: ignore[arg-type]
    except ValueError:  # it holds more than text, numbers, lists and dicts
        return _new(job, as_data)
    is_plain = len(spelling) <= _LONGEST_REMEMBERED and b"python" not in spelling
    original = _remembered(spelling) if is_plain else None
    return _new(job, as_data) if original is None else _copy(original)
