"""The modules beside a function's file, which are part of its code."""

import ast
import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

Sources = dict[str, tuple[Path, bytes]]

_imported: Sources = {}  # for functions, as opposed to by the program
_folders: list[str] = []  # that were added to sys.path, the latest first


def _named_in(source: bytes, package: str) -> Iterator[str]:
    """Also within functions, whose imports come only once the job runs."""
    with contextlib.suppress(SyntaxError, ValueError, ImportError):  # importing it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _add(name: str, folder: Path, found: Sources) -> None:
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):
        module, stem = ".".join(parts[:depth]), folder.joinpath(*parts[:depth])
        for file, package in (stem / "__init__.py", depth), (stem.with_suffix(".py"), depth - 1):
            if module not in found and file.is_file():
                found[module] = file, file.read_bytes()
                for other in _named_in(found[module][1], ".".join(parts[:package])):
                    _add(other, folder, found)


def reached_from(source: bytes, folder: Path) -> Sources:
    """The modules in a folder that this code imports, itself or through each other."""
    found: Sources = {}
    for name in _named_in(source, ""):
        _add(name, folder, found)
    return found


def make_importable(sources: Sources, folder: Path) -> None:
    """Forgets what earlier functions imported under these names, if any of it was other code."""
    if str(folder) not in sys.path or str(folder) in _folders:
        others = [entry for entry in _folders if entry != str(folder)]
        sys.path[:] = [entry for entry in sys.path if entry not in _folders]
        _folders[:] = str(folder), *others
        sys.path.extend(_folders)
    if any(_imported.get(name, source) != source for name, source in sources.items()):
        for name in sources.keys() & _imported.keys():
            sys.modules.pop(name, None)
            # Python would take it for current if the edit kept the size and the second.
            with contextlib.suppress(OSError):
                os.remove(importlib.util.cache_from_source(str(sources[name][0])))
        importlib.invalidate_caches()
    _imported.update({name: one for name, one in sources.items() if name not in sys.modules})
