"""Keeps an output from destroying an input. The engine compares only the memory that it gets."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowrun._native import InputError


class _Stored(NamedTuple):
    """Bytes of a file, or a whole array within one."""

    container: str
    name: str = ""
    begin: int = 0
    end: int = 1


def _named(container: object, name: object) -> _Stored:
    return _Stored(os.path.realpath(os.path.join(str(container), str(name).lstrip("/"))))


def _mapped(array: NDArray[Any]) -> Iterator[_Stored]:
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if isinstance(whole, np.memmap) and whole.filename and array.size:
        first = whole.offset + array.ctypes.data - whole.ctypes.data
        spans = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
        begin = first + sum(span for span in spans if span < 0)
        end = first + sum(span for span in spans if span > 0) + array.itemsize
        yield _Stored(os.path.realpath(whole.filename), begin=begin, end=end)


def _behind(array: Any) -> Iterator[Any]:
    """What holds its values. Two handles on the same data are seldom one object."""
    yield array
    package = type(array).__module__.partition(".")[0]
    if isinstance(array, np.ndarray):
        yield from _mapped(array)
    elif package == "h5py" and hasattr(array, "file"):
        yield _named(array.file.filename, array.name)
    elif package == "netCDF4":
        yield _named(array.group().filepath(), f"{array.group().path}/{array.name}")
    elif package == "zarr":
        folder = getattr(array.store, "root", None) or getattr(array.store, "path", None)
        yield _named(folder, array.path) if folder else _Stored(str(id(array.store)), array.path)
    elif package == "dask":
        parts = array.dask.layers.items()
        for layer in (layer for name, layer in parts if name.startswith(("original-", "array-"))):
            for source in layer.values():
                yield from _behind(getattr(source, "value", source))
    elif package == "xarray":
        # `data` would load it. One that is still in its file has several wrappers.
        inner = getattr(getattr(array, "variable", array), "_data", getattr(array, "array", None))
        if inner is not None:
            yield from _behind(inner)
        elif hasattr(array, "get_array"):
            yield from _behind(array.get_array())
    elif package == "pandas" and array.ndim == 1 and isinstance(array.dtype, np.dtype):
        yield array.to_numpy()


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, _Stored) and isinstance(b, _Stored):
        return a[:2] == b[:2] and a.begin < b.end and b.begin < a.end
    return a is b or (
        isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.shares_memory(a, b)
    )


def keep_apart(name: str, output: Any, others: Iterable[tuple[str, Any]]) -> None:
    written = list(_behind(output))
    for other, array in others:
        if other != name and any(_overlap(a, b) for b in _behind(array) for a in written):
            raise InputError(f"the array for '{name}' overlaps the one for '{other}'")
