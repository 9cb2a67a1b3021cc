"""The methods of NumPy's arrays that follow from its functions."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from flowrun._lazy.graph import unsupported


def _method(function: Any) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **keywords: Any) -> Any:
        return function(self, *args, **keywords)

    method.__name__ = function.__name__
    method.__doc__ = f"`numpy.{function.__name__}` of this array."
    return method


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        # NumPy's results without axes are scalars, which are replaced and never changed.
        own = f"__i{name}__" if self.ndim or self._is_view else f"__{name}__"
        return getattr(NDArrayOperatorsMixin, own)(self, other)

    return method


class NumpyMethods(NDArrayOperatorsMixin):
    """For a class that answers NumPy's protocols, and has `compute`."""

    T = property(np.transpose, doc="With its axes reversed.")
    mT = property(np.matrix_transpose, doc="With its last two axes swapped.")
    real = property(np.real, doc="The real part.")
    imag = property(np.imag, doc="The imaginary part.")

    def reshape(self: Any, *shape: Any, **keywords: Any) -> Any:
        """`numpy.reshape` of this array."""
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **keywords)

    def transpose(self: Any, *axes: Any) -> Any:
        """`numpy.transpose` of this array."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def conj(self: Any) -> Any:
        """Its complex conjugate. As in NumPy, that of a real array is the array itself."""
        return np.conj(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def item(self: Any) -> Any:
        """Computes its one element, as a Python number."""
        if self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return self.compute().item()

    all, any, sum, prod = map(_method, (np.all, np.any, np.sum, np.prod))
    min, max, argmin, argmax = map(_method, (np.min, np.max, np.argmin, np.argmax))
    mean, std, var, dot = map(_method, (np.mean, np.std, np.var, np.dot))
    cumsum, cumprod, clip, round = map(_method, (np.cumsum, np.cumprod, np.clip, np.round))
    ravel, squeeze = map(_method, (np.ravel, np.squeeze))
    swapaxes, take, repeat, nonzero = map(_method, (np.swapaxes, np.take, np.repeat, np.nonzero))
    argsort, searchsorted = map(_method, (np.argsort, np.searchsorted))

    __iadd__, __isub__, __imul__, __ipow__ = map(_in_place, ("add", "sub", "mul", "pow"))
    __itruediv__, __ifloordiv__, __imod__ = map(_in_place, ("truediv", "floordiv", "mod"))
    __iand__, __ior__, __ixor__ = map(_in_place, ("and", "or", "xor"))
    __ilshift__, __irshift__ = map(_in_place, ("lshift", "rshift"))

    def __getattr__(self: Any, name: str) -> Any:
        is_numpys = not name.startswith("_") and hasattr(np.ndarray, name)
        raise AttributeError(
            str(unsupported(f".{name}")) if is_numpys else f"flowrun.Array has no '{name}'"
        )

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        return bool(np.any(self == value))

    def _scalar(self: Any) -> Any:
        if self.ndim:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        return self.item()

    def __bool__(self: Any) -> bool:
        if self.size != 1:
            raise ValueError(f"the truth of {self.size} elements is ambiguous; use any() or all()")
        return bool(self.item())

    def __int__(self: Any) -> int:
        return int(self._scalar())

    def __float__(self: Any) -> float:
        return float(self._scalar())

    def __complex__(self: Any) -> complex:
        return complex(self._scalar())

    def __round__(self: Any, digits: int | None = None) -> Any:
        return round(self._scalar()) if digits is None else np.round(self, digits)

    def __index__(self: Any) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(self._scalar())

    def __pow__(self: Any, exponent: Any) -> Any:
        # NumPy's own shortcut, which gives truth values another type.
        is_square = type(exponent) is int and exponent == 2
        return np.square(self) if is_square else NDArrayOperatorsMixin.__pow__(self, exponent)
