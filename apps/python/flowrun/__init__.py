"""Streams data larger than GPU memory through a graph of kernels. See docs/python.md."""

from pathlib import Path

from flowrun._call import Result
from flowrun._engine import Engine, plan, run, stream
from flowrun._native import Cancelled, DeviceError, Error, InputError, IoError, library
from flowrun._plan import NodeType, Plan
from flowrun._progress import Progress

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
