"""Finds the function that a job names."""

import importlib
import inspect
import itertools
import os
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from flowrun import _neighbours
from flowrun._native import InputError
from flowrun._words import suggestion

_loading = RLock()
_numbers = itertools.count()
_loaded: dict[Path, tuple[object, ModuleType]] = {}


def _source_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"can't read '{path}': {error.strerror}") from None


def _from_file(path: Path, source: bytes, neighbours: _neighbours.Sources) -> ModuleType:
    """It may load a model, so it runs again only if its code has changed."""
    if path not in _loaded or _loaded[path][0] != (source, neighbours):
        module = ModuleType(f"flowrun_file_{next(_numbers)}_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        _loaded[path] = (source, neighbours), module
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


def _files_of(module: ModuleType, function: Any, folder: Path | None) -> set[str]:
    """With the loaded modules beside it, which it may have imported by a name that it computed."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    files = {getattr(module, "__file__", None), getattr(code, "co_filename", None)}
    for name, other in list(sys.modules.items()) if folder else []:
        file = getattr(other, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(file, str) and os.path.dirname(file) == str(folder):
            files.add(file)
    return {file for file in files if file and os.path.isfile(file)}


def find(name: str, job_folder: str) -> tuple[Callable[..., Any], list[str]]:
    """The function, and the files of its source."""
    place, _, path = name.rpartition(":")
    if not place or not path or (place.startswith(".") and not place.endswith(".py")):
        raise InputError(f"expected file.py:name or package.module:name, not '{name[:80]}'")
    file = Path(job_folder, place).resolve() if place.endswith(".py") else None
    folder = file.parent if file else Path(job_folder).resolve()
    source = _source_of(file) if file else f"import {place}".encode()
    with _loading:
        # As for a script, what lies beside it can be imported, also later.
        neighbours = _neighbours.reached_from(source, folder)
        _neighbours.make_importable(neighbours, folder)
        module = _from_file(file, source, neighbours) if file else _from_package(place)
    function: Any = reduce(_attribute, path.split("."), module)
    if not callable(function):
        raise InputError(f"'{path}' is of type {type(function).__name__}, which can't be called")
    files = _files_of(module, function, folder if file or neighbours else None)
    return function, sorted(files | {str(own) for own, _ in neighbours.values()})
