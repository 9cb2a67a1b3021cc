"""The `python` op's side in Python: the engine's threads call the user's functions through this."""

import contextvars
import ctypes
import json
import os
import threading
import traceback
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from flowrun import _lookup, _native
from flowrun._frameworks import Framework, framework
from flowrun._native import InputError, library
from flowrun._words import brief

OP = b"python"
_FAILED, _BAD_INPUT, _DEVICE_FAILED = 1, 2, 4

_hold_state = ctypes.PYFUNCTYPE(ctypes.c_int)(("PyGILState_Ensure", ctypes.pythonapi))
_drop_state = ctypes.PYFUNCTYPE(None, ctypes.c_int)(("PyGILState_Release", ctypes.pythonapi))
_raise_in = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.py_object)(
    ("PyThreadState_SetAsyncExc", ctypes.pythonapi)
)
_thread = threading.local()


def _enter() -> None:
    """Python would forget a foreign thread after each call, and with it a framework's handles."""
    if not hasattr(_thread, "state"):
        _thread.state = _hold_state()


def _leave() -> None:
    if hasattr(_thread, "state"):
        _drop_state(_thread.state)


_LEAVE = _native.Leave(_leave)


@dataclass(frozen=True)
class _Found:
    function: Callable[..., Any]
    framework: Framework
    node: str


class _Raised(BaseException):
    """Its cause came from the user's code, whatever its type."""


def _users(function: Callable[..., Any], /, *inputs: Any) -> Any:
    try:
        return function(*inputs)
    except BaseException as error:
        raise _Raised from error


class Functions:
    """One job's functions. `errors` gets what they raise."""

    def __init__(self, errors: list[BaseException]) -> None:
        self._errors = errors
        self._given: dict[str, Callable[..., Any]] = {}
        self._objects: dict[str, dict[str, Any]] = {}
        self._found: dict[int, _Found] = {}
        self._kept: list[object] = []
        self._context = contextvars.copy_context()
        self._lock = threading.Lock()
        self._calling: set[int] = set()
        self._interrupted: set[int] = set()  # which may be cleaning up
        # Without a cycle, the functions and their models are let go as soon as this is.
        own = weakref.proxy(self)
        find, call = partial(Functions._find, own), partial(Functions._call, own)
        self.interpreter = _native.Interpreter(
            None, _native.Find(find), _native.Invoke(call), _LEAVE
        )

    def as_data(self, node: Mapping[str, Any]) -> Mapping[str, Any]:
        """The node, with a name for what only Python can hold. The engine fills in `$` params."""
        function, params = node.get("function"), node.get("params") or {}
        if function is None or not isinstance(params, Mapping):
            return node
        if isinstance(function, str | os.PathLike):
            function = os.fspath(function)
        elif not callable(function):
            raise InputError(f"function: {brief(function)} can't be called")
        texts = {key: to for key, to in params.items() if isinstance(to, str) and "$" in to}
        key = f"<{len(self._objects)}>"
        self._objects[key] = {key: to for key, to in params.items() if key not in texts}
        if callable(function):
            self._given[key], function = function, ""
        return {**node, "function": key + function, "params": texts}

    def interrupt(self) -> bool:
        """Raises KeyboardInterrupt in the calls in progress, and says whether there are any."""
        with self._lock:
            for thread in self._calling - self._interrupted:
                _raise_in(thread, KeyboardInterrupt)
                self._interrupted.add(thread)
            return bool(self._calling)

    def _find(self, _: object, pointer: Any) -> int:
        asked = pointer.contents
        try:
            name = os.fsdecode(asked.name)
            key = name[: name.find(">") + 1] if name.startswith("<") else ""
            arrays = framework(asked.arrays.decode())
            if key in self._given:
                function, files = self._given[key], list[str]()
            else:
                function, files = _lookup.find(name.removeprefix(key), os.fsdecode(asked.folder))
            params = json.loads(asked.params) | self._objects.get(key, {})
            found = _Found(
                partial(_users, partial(function, **params)), arrays, os.fsdecode(asked.node)
            )
            self._found[id(found)] = found
            self._kept.append(paths := (ctypes.c_char_p * len(files))(*map(os.fsencode, files)))
            asked.handle, asked.file_count, asked.files = id(found), len(files), paths
        except InputError as error:
            return _fail(_BAD_INPUT, error)
        except BaseException as error:
            return self._raised(error, f"while {os.fsdecode(asked.node)} loaded its function")
        return _native.OK

    def _call(self, _: object, handle: int, pointer: Any) -> int:
        call, found, thread = pointer.contents, self._found[handle], threading.get_ident()
        try:
            try:
                _enter()
                self._calling.add(thread)
                self._context.copy().run(found.framework.apply, found.function, call)
            finally:
                with self._lock:
                    self._calling.discard(thread)
        except _native.Error as error:
            is_device = isinstance(error, _native.DeviceError)
            return _fail(_DEVICE_FAILED if is_device else _BAD_INPUT, error)
        except BaseException as error:
            cause = error.__cause__ if isinstance(error, _Raised) else None
            frames = f"frames {call.first} to {call.first + call.frames - 1}"
            return self._raised(cause or error, f"in {found.node}, called with {frames}")
        return _native.OK

    def _raised(self, error: BaseException, where: str) -> int:
        status = _fail(_FAILED, traceback.format_exception_only(error)[0].strip()[:500])
        if not self._errors:
            error.add_note(f"Raised {where}.")
        self._errors.append(error)
        return status


def _fail(status: int, message: object) -> int:
    library.flowrun_fail(status, str(message).encode(errors="replace"))
    return status
