"""The Array API standard's namespace, over `flowrun.Array`. See docs/array.md.

NumPy 2 follows the standard, and lazy arrays answer NumPy's functions, so most names here are
NumPy's own. The rest make arrays, or have keywords that NumPy lacks.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from flowrun import _lazy
from flowrun._lazy import Array, graph
from flowrun._lazy.numpy_shapes import as_shape

__array_api_version__ = "2024.12"

__array_namespace_info__ = getattr(np, "__array_namespace_info__", None)  # since NumPy 2.1


def _made_by(function: Any) -> Callable[..., Array]:
    @functools.wraps(function)
    def made(*args: Any, **keywords: Any) -> Array:
        return _lazy.asarray(function(*args, **keywords))

    return made


arange, linspace, eye, from_dlpack = map(_made_by, (np.arange, np.linspace, np.eye, np.from_dlpack))


def _frequencies(function: Any) -> Callable[..., Array]:
    def made(n: int, /, *, d: float = 1.0, dtype: Any = None, device: Any = None) -> Array:
        return _lazy.asarray(function(n, d, device=device), dtype)

    return made


fft = SimpleNamespace(**{name: getattr(np.fft, name) for name in np.fft.__all__})
fft.fftfreq, fft.rfftfreq = _frequencies(np.fft.fftfreq), _frequencies(np.fft.rfftfreq)


def asarray(obj: Any, /, *, dtype: Any = None, device: Any = None, copy: Any = None) -> Array:
    """`flowrun.asarray`."""
    if not isinstance(obj, Array) and copy is not None:
        obj = np.asarray(obj, dtype, copy=copy)
    array = _lazy.asarray(obj, dtype).to_device(device or "cpu")
    if copy is False and isinstance(obj, Array) and array is not obj:
        raise ValueError(f"converting {obj.dtype} to {array.dtype} needs a copy")
    return array.copy() if copy else array


def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Array:
    """An array of one value, which takes no memory."""
    fill = np.full((), fill_value, dtype, device=device)
    return Array(graph.full(as_shape(shape), fill, fill.dtype))


def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    """`full` of 0."""
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Array:
    """`full` of 1."""
    return full(shape, 1.0, dtype=dtype, device=device)


empty = zeros


def finfo(type: Any, /) -> SimpleNamespace:
    """The limits of a float type, or of an array's."""
    own = np.finfo(type.dtype if isinstance(type, Array) else type)
    limits = {name: float(getattr(own, name)) for name in ("eps", "max", "min", "smallest_normal")}
    return SimpleNamespace(bits=own.bits, dtype=own.dtype, **limits)


def iinfo(type: Any, /) -> Any:
    """The limits of an integer type, or of an array's."""
    return np.iinfo(type.dtype if isinstance(type, Array) else type)


def clip(x: Array, /, min: Any = None, max: Any = None) -> Any:
    """Limited to the range, in its own dtype."""
    return np.clip(x, min, max).astype(x.dtype)


def broadcast_arrays(*arrays: Array) -> list[Any]:
    """Each, stretched to their common shape."""
    return list(np.broadcast_arrays(*arrays))


def meshgrid(*arrays: Array, indexing: Any = "xy") -> list[Any]:
    """The coordinates of each point of a grid."""
    return list(np.meshgrid(*arrays, indexing=indexing))


def expand_dims(x: Array, /, axis: Any = 0) -> Any:
    """With a new axis of size 1."""
    return np.expand_dims(x, axis)


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    """Sorted along an axis. It is always stable."""
    return np.flip(np.sort(np.flip(x, axis), axis), axis) if descending else np.sort(x, axis)


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    """The places that `sort` takes its entries from."""
    if not descending:
        return np.argsort(x, axis)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis), axis)


def __getattr__(name: str) -> Any:
    """The other names are NumPy's, with those beyond the standard that xarray expects."""
    if name.startswith("_") or not hasattr(np, name):
        raise AttributeError(f"module 'flowrun.array_api' has no attribute '{name}'")
    return getattr(np, name)
