"""<flowrun/flowrun.h> for ctypes."""

import ctypes
import os
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_void_p,
)
from pathlib import Path
from typing import Any


class Error(Exception):
    """A failure while running. Every exception that flowrun raises is one of these."""


class InputError(Error, ValueError):
    """Bad usage, a bad job or bad input."""


class IoError(Error):
    """A read or a write failed."""


class DeviceError(Error):
    """The GPU failed."""


class Cancelled(Error):
    """The job was stopped."""


ERRORS = {1: Error, 2: InputError, 3: IoError, 4: DeviceError, 5: Cancelled}
OK, ENDED, TIMEOUT, NOT_SMALL = 0, 6, 7, 8


class Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_char_p),
        ("rank", c_int),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("on_device", c_int),
        ("read_only", c_int),
        ("fields", c_char_p),
        ("owner", c_void_p),
    )


class Setting(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("text", c_char_p),
        ("brackets", ctypes.c_char),
        ("count", c_size_t),
        ("entries", c_void_p),
    )


class NodeType(ctypes.Structure):
    _fields_ = (
        ("op", c_char_p),
        ("name", c_char_p),
        ("dtype", c_char_p),
        ("rank", c_int),
        ("shape", POINTER(c_int64)),
    )


class JobPlan(ctypes.Structure):
    _fields_ = (
        ("node_count", c_size_t),
        ("nodes", POINTER(NodeType)),
        ("passes", c_int),
        ("device_bytes", c_int64),
        ("host_bytes", c_int64),
        ("text", c_char_p),
    )


class Function(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "folder", "arrays", "params", "node")),
        ("handle", c_void_p),
        ("file_count", c_size_t),
        ("files", POINTER(c_char_p)),
    )


class FunctionCall(ctypes.Structure):
    _fields_ = (
        ("inputs", c_size_t),
        ("arrays", POINTER(Array)),
        ("first", c_int64),
        ("frames", c_int64),
        ("gpu", c_int),
        ("stream", c_void_p),
        ("own", c_void_p),
    )


Find = CFUNCTYPE(c_int, c_void_p, POINTER(Function))
Invoke = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(FunctionCall))
Leave = CFUNCTYPE(None)


class Interpreter(ctypes.Structure):
    _fields_ = (("context", c_void_p), ("find", Find), ("call", Invoke), ("leave", Leave))


Load = CFUNCTYPE(c_int, c_void_p, POINTER(c_int64), POINTER(Array))
Take = CFUNCTYPE(c_int, c_void_p, POINTER(Array))
Log = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
ShowProgress = CFUNCTYPE(None, c_void_p, c_double, c_int64, c_double)

library = ctypes.CDLL(
    os.environ.get("FLOWRUN_LIBRARY") or str(Path(__file__).parent / "libflowrun.so")
)


# Calls that never wait keep the GIL, since getting it back from a busy thread takes milliseconds.
_holding_gil = ctypes.PyDLL(library._name, handle=library._handle)
_MAY_WAIT = {"engine_free", "job_load", "run", "run_if_small", "plan", "push", "pull"}
_MAY_WAIT |= {"main", "give", "await"}


class _Statuses(dict[int, int]):
    """Looking a status up checks it, and runs no Python unless it is a failure."""

    def __missing__(self, status: int) -> int:
        raise ERRORS[status](library.flowrun_error().decode(errors="replace"))


_checked = _Statuses({status: status for status in (OK, ENDED, TIMEOUT, NOT_SMALL)}).__getitem__


def _declare(names: str, result: Any, *arguments: Any) -> None:
    for name in names.split():
        function = getattr(library if name in _MAY_WAIT else _holding_gil, f"flowrun_{name}")
        setattr(library, f"flowrun_{name}", function)
        function.restype, function.argtypes = _checked if result is c_int else result, arguments


_declare("version error", c_char_p)
_declare("engine_new", c_int, c_int64, c_int64, c_void_p, c_void_p, POINTER(c_void_p))
_declare("job_load", c_int, c_char_p, POINTER(c_void_p))
_declare("job_parse", c_int, c_char_p, c_char_p, POINTER(c_void_p))
_declare("job_build", c_int, POINTER(Setting), POINTER(c_void_p))
_declare("job_copy", c_int, c_void_p, POINTER(c_void_p))
_declare("engine_free job_free cancel", None, c_void_p)
_declare("set_param set_runtime", c_int, c_void_p, c_char_p, c_char_p)
_declare("read_from write_to inlet_like push result", c_int, c_void_p, c_char_p, POINTER(Array))
_declare("collect inlet outlet close", c_int, c_void_p, c_char_p)
_declare("on_progress", c_int, c_void_p, ShowProgress, c_void_p)
_declare("on_log", c_int, c_void_p, c_int, Log, c_void_p)
_declare("run run_if_small", c_int, c_void_p, c_void_p)
_declare("plan", c_int, c_void_p, c_void_p, POINTER(JobPlan))
_declare("pull", c_int, c_void_p, c_char_p, c_double, POINTER(Array))
_declare("report", c_char_p, c_void_p)
_declare("field_name field_dtype", c_char_p, POINTER(Array), c_size_t)
_declare("parse_size", c_int, c_char_p, POINTER(c_int64))
_declare("read_slices", c_int, c_void_p, c_char_p, POINTER(Array), c_void_p, Load, c_void_p)
_declare("write_slices", c_int, c_void_p, c_char_p, POINTER(Array), Take, c_void_p)
_declare("define", c_int, c_void_p, c_char_p, POINTER(Interpreter))
_declare("has_op", c_int, c_void_p, c_char_p, POINTER(c_int))
_declare("main", c_uint, c_int, POINTER(c_char_p), c_char_p, POINTER(Interpreter))
_declare("give", c_int, POINTER(FunctionCall), POINTER(Array))
_declare("await", c_int, POINTER(FunctionCall))
_declare("keep", c_int, POINTER(Array), POINTER(Array))
_declare("fail", None, c_int, c_char_p)
_declare("array_free", None, POINTER(Array))


class JobHandle(c_void_p):
    """Owns a job. A forked child has a copy, but not the threads that may hold its locks."""

    current_process = os.getpid()

    def __init__(self) -> None:
        self.process = self.current_process

    def __del__(self, free: Any = library.flowrun_job_free) -> None:
        if self.process == self.current_process:
            free(self)


os.register_at_fork(after_in_child=lambda: setattr(JobHandle, "current_process", os.getpid()))


class GivenArray(Array):
    """Owns an array that flowrun gave."""

    def __del__(self, free: Any = library.flowrun_array_free) -> None:
        free(self)
