"""Streams data larger than GPU memory through a graph of kernels. See docs/python.md."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from flowrun._call import Result
from flowrun._engine import Engine, plan, run, stream
from flowrun._native import Cancelled, DeviceError, Error, InputError, IoError, library
from flowrun._plan import NodeType, Plan
from flowrun._progress import Progress

# The lazy array needs NumPy 2 and takes a while to load, so it is loaded when first used.
if TYPE_CHECKING:
    from flowrun._lazy import Array as Array
    from flowrun._lazy import PendingSave as PendingSave
    from flowrun._lazy import Unsupported as Unsupported
    from flowrun._lazy import asarray as asarray
    from flowrun._lazy import compute as compute
    from flowrun._lazy import open as open
    from flowrun._lazy import options as options
else:
    _LAZY = ("Array", "PendingSave", "Unsupported", "asarray", "compute", "open", "options")

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'flowrun' has no attribute '{name}'")
        return getattr(importlib.import_module("flowrun._lazy"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LAZY]


__version__: str = library.flowrun_version().decode()
__all__ = [
    "Cancelled",
    "DeviceError",
    "Engine",
    "Error",
    "InputError",
    "IoError",
    "NodeType",
    "Plan",
    "Progress",
    "Result",
    "include_dir",
    "plan",
    "run",
    "stream",
]


def include_dir() -> Path:
    """The folder that holds <flowrun/plugin.h>."""
    return Path(__file__).parent / "include"
