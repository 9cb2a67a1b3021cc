"""Finds the function that a job names."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from flowrun._native import InputError
from flowrun._words import suggestion

_loading = RLock()
_loaded: dict[Path, tuple[bytes, ModuleType]] = {}


def _from_file(path: Path) -> ModuleType:
    """It may load a model, so it runs again only if its text has changed."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read '{path}': {error.strerror}") from None
    if path not in _loaded or _loaded[path][0] != source:
        module = ModuleType(f"flowrun_file_{len(sys.modules)}_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        _loaded[path] = source, module
    return _loaded[path][1]


def _from_package(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # it is the module's own import that failed
        raise InputError(f"there is no module '{name}'") from None


def _attribute(owner: object, name: str) -> Any:
    if not hasattr(owner, name):
        public = [known for known in dir(owner) if not known.startswith("_")]
        raise InputError(f"there is no function '{name}'{suggestion(name, public)}")
    return getattr(owner, name)


def _files_of(module: ModuleType, function: Any, folder: Path | None) -> list[str]:
    """With the modules beside a file, which it may have imported."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    files = {getattr(module, "__file__", None), getattr(code, "co_filename", None)}
    for name, other in list(sys.modules.items()) if folder else []:
        file = getattr(other, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(file, str) and os.path.dirname(file) == str(folder):
            files.add(file)
    return sorted(file for file in files if file and os.path.isfile(file))


def find(name: str, job_folder: str) -> tuple[Callable[..., Any], list[str]]:
    """The function, and the files of its source."""
    place, _, path = name.rpartition(":")
    if not place or not path or (place.startswith(".") and not place.endswith(".py")):
        raise InputError(f"expected file.py:name or package.module:name, not '{name[:80]}'")
    file = Path(job_folder, place).resolve() if place.endswith(".py") else None
    with _loading:
        # As for a script, what lies beside it can be imported, also later.
        if (folder := str(file.parent if file else Path(job_folder).resolve())) not in sys.path:
            sys.path.append(folder)
        module = _from_file(file) if file else _from_package(place)
    function: Any = reduce(_attribute, path.split("."), module)
    if not callable(function):
        raise InputError(f"'{path}' is of type {type(function).__name__}, which can't be called")
    return function, _files_of(module, function, file.parent if file else None)
