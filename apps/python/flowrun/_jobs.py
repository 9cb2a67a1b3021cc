"""Python's values as a job."""

import json
import os
from collections.abc import Mapping, Sequence
from ctypes import addressof, c_void_p
from typing import Any

import numpy as np

from flowrun._native import InputError, Setting, library

Job = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]


_MOST_NESTED = 32


def _plain(other: Any) -> object:
    if hasattr(other, "tolist") and type(listed := other.tolist()) is not type(other):
        return listed
    if isinstance(other, os.PathLike):
        return os.fspath(other)
    raise InputError(f"a job can't hold {other!r}; give arrays of such values as .npy files")


def _text(value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, int | float):
        return repr(int(value) if isinstance(value, int) else float(value)).encode()
    if not isinstance(value, str):
        return _text(_plain(value))
    if "\0" in value:
        raise InputError(f"a job can't hold {value!r}, which has a NUL")
    return os.fsencode(value)


def _fill(setting: Setting, value: object, kept: list[object], depth: int = 0) -> None:
    """`kept` gets what the setting points to."""
    if depth > _MOST_NESTED:
        raise InputError("the job is nested too deeply, or holds itself")
    if isinstance(value, str | int | float):
        setting.text = _text(value)
    elif isinstance(value, Mapping | list | tuple):
        kept.append(entries := (Setting * len(value))())
        setting.count, setting.entries = len(value), addressof(entries)
        setting.brackets = b"{" if isinstance(value, Mapping) else b"["
        for entry, part in zip(entries, value):
            if isinstance(value, Mapping):
                entry.key = _text(part)
            _fill(entry, value[part] if isinstance(value, Mapping) else part, kept, depth + 1)
    elif value is not None:
        _fill(setting, _plain(value), kept, depth)


def word(value: object) -> bytes:
    """As it would be typed on the command line."""
    if isinstance(value, float | np.floating):
        value = repr(float(value))  # JSON spells infinity and NaN otherwise
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    return os.fsencode(json.dumps(value, default=_plain, ensure_ascii=False))


def _typed(table: Any) -> Any:
    """A plain list would become floats."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "biu":
        return {"dtype": table.dtype.name, "values": table}
    return table


def _with_typed_tables(node: Any) -> Any:
    if not isinstance(node, Mapping) or not isinstance(node.get("tables"), Mapping):
        return node
    return {**node, "tables": {name: _typed(table) for name, table in node["tables"].items()}}


def load(job: Job) -> c_void_p:
    handle = c_void_p()
    if isinstance(job, os.PathLike) or (isinstance(job, str) and "\n" not in job):
        library.flowrun_job_load(os.fsencode(job), handle)
    elif isinstance(job, str):
        library.flowrun_job_parse(job.encode(), None, handle)
    else:
        whole = dict(job) if isinstance(job, Mapping) else {"nodes": job}
        if isinstance(whole.get("nodes"), list | tuple):
            whole["nodes"] = [_with_typed_tables(node) for node in whole["nodes"]]
        kept: list[object] = []
        _fill(setting := Setting(), whole, kept)
        library.flowrun_job_build(setting, handle)
    return handle
