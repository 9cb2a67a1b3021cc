"""The Array API standard's namespace, over `flowrun.Array`. See docs/array.md.

NumPy 2 follows the standard, and lazy arrays answer NumPy's functions, so most names here are
NumPy's own. The rest make arrays, or have keywords that NumPy lacks.
"""

import builtins
import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from flowrun import _lazy
from flowrun._lazy import Array, graph
from flowrun._lazy.numpy_shapes import as_shape

__array_api_version__ = "2024.12"

_AS_IN_NUMPY = """
bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128
e inf nan newaxis pi __array_namespace_info__ astype can_cast isdtype result_type
abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift
bitwise_or bitwise_right_shift bitwise_xor ceil clip conj copysign cos cosh divide equal exp expm1
floor floor_divide greater greater_equal hypot imag isfinite isinf isnan less less_equal log log10
log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum multiply
negative not_equal positive pow real reciprocal remainder round sign signbit sin sinh sqrt square
subtract tan tanh trunc matmul matrix_transpose tensordot vecdot
broadcast_arrays broadcast_to concat flip moveaxis permute_dims repeat reshape roll squeeze stack
tile unstack take take_along_axis argmax argmin count_nonzero nonzero searchsorted where
max mean min prod std sum var all any diff tril triu empty_like full_like ones_like zeros_like
cumulative_prod cumulative_sum meshgrid unique_all unique_counts unique_inverse unique_values
"""
globals().update({name: getattr(np, name) for name in _AS_IN_NUMPY.split() if hasattr(np, name)})


def _made_by(function: Any) -> Callable[..., Array]:
    @functools.wraps(function)
    def made(*args: Any, **keywords: Any) -> Array:
        return _lazy.asarray(function(*args, **keywords))

    return made


arange, linspace, eye, from_dlpack = map(_made_by, (np.arange, np.linspace, np.eye, np.from_dlpack))

fft = SimpleNamespace(
    **{name: getattr(np.fft, name) for name in np.fft.__all__ if not name.endswith("freq")},
    fftfreq=lambda n, /, *, dtype=None, **keys: asarray(np.fft.fftfreq(n, **keys), dtype=dtype),
    rfftfreq=lambda n, /, *, dtype=None, **keys: asarray(np.fft.rfftfreq(n, **keys), dtype=dtype),
)
linalg = np.linalg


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


def expand_dims(x: Array, /, axis: Any = 0) -> Any:
    """With a new axis of size 1."""
    return np.expand_dims(x, axis)


def sort(
    x: Array, /, *, axis: int = -1, descending: builtins.bool = False, stable: builtins.bool = True
) -> Any:
    """Sorted along an axis. It is always stable."""
    return np.flip(np.sort(np.flip(x, axis), axis), axis) if descending else np.sort(x, axis)


def argsort(
    x: Array, /, *, axis: int = -1, descending: builtins.bool = False, stable: builtins.bool = True
) -> Any:
    """The places that `sort` takes its entries from."""
    if not descending:
        return np.argsort(x, axis)
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis), axis)
