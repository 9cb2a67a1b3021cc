"""Python's values as the text of a job."""

import json
import os
from collections.abc import Mapping, Sequence
from ctypes import c_void_p
from typing import Any

import numpy as np

from flowrun._native import InputError, library

Job = str | os.PathLike[str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def _json(value: object) -> str:
    def plain(other: Any) -> object:
        if hasattr(other, "tolist"):
            return other.tolist()
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        raise InputError(f"a job can't hold {other!r}; give arrays of such values as .npy files")

    return json.dumps(value, default=plain, ensure_ascii=False)


def word(value: object) -> bytes:
    """As it would be typed on the command line."""
    if isinstance(value, float | np.floating):
        value = repr(float(value))  # JSON spells infinity and NaN otherwise
    return os.fsencode(value if isinstance(value, str | os.PathLike) else _json(value))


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
        library.flowrun_job_parse(_json(whole).encode(), None, handle)
    return handle
