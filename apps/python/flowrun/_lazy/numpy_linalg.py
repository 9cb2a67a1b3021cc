"""NumPy's products, norms and Fourier transforms."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from flowrun._lazy import products
from flowrun._lazy.array import Array, implements, node_of
from flowrun._lazy.graph import Node, unsupported


def _lazy(a: Any) -> Any:
    return Array(node_of(a))


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /) -> Node:
    return products.matmul(node_of(a), node_of(b))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    x, y = node_of(a), node_of(b)
    first, second = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    first, second = normalize_axis_tuple(first, x.ndim), normalize_axis_tuple(second, y.ndim)
    if [x.shape[k] for k in first] != [y.shape[k] for k in second]:
        raise ValueError(f"the axes {first} of {x.shape} and {second} of {y.shape} differ")
    left = range(x.ndim)
    right = [first[second.index(k)] if k in second else x.ndim + k for k in range(y.ndim)]
    return products.contract(
        [(x, left), (y, right)], [k for k in (*left, *right) if k not in first]
    )


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    a, b = _lazy(a), _lazy(b)
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.outer, np.linalg.outer)
def outer(a: Any, b: Any) -> Any:
    return _lazy(a).reshape(-1, 1) * _lazy(b).ravel()


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    a, b = np.moveaxis(_lazy(a), axis, -1), np.moveaxis(_lazy(b), axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vectors of {a.shape[-1]} and {b.shape[-1]} entries have no product")
    terms = (a.conj() if a.dtype.kind == "c" else a) * b
    return terms.sum(-1, terms.dtype)


@implements(np.einsum)
def einsum(subscripts: Any, *arrays: Any, optimize: Any = False) -> Array:
    if not isinstance(subscripts, str) or len(arrays) > 2:
        raise unsupported("einsum of more than two operands, or with lists for subscripts")
    nodes = [node_of(a) for a in arrays]
    np.einsum(subscripts, *(np.ones((1,) * x.ndim) for x in nodes))  # which checks them
    terms, arrow, result = subscripts.replace(" ", "").replace("...", ".").partition("->")

    def labels(term: str, hidden: int) -> list[Any]:
        """The axes of an ellipsis are numbered from its end."""
        return [k for letter in term for k in (range(-hidden, 0) if letter == "." else letter)]

    hidden = [x.ndim - len(term.replace(".", "")) for x, term in zip(nodes, terms.split(","))]
    if not arrow:
        result = "." + "".join(sorted(k for k in terms if k.isalpha() and terms.count(k) == 1))
    operands = list(zip(nodes, map(labels, terms.split(","), hidden)))
    product = products.contract(operands, labels(result, max(hidden)))
    only_moves_axes = len(nodes) == 1 and product.ndim == nodes[0].ndim
    return Array(product, arrays[0] if only_moves_axes else None)


@implements(np.trace)
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@implements(np.linalg.diagonal)
def diagonals(x: Array, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def traces(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements(np.linalg.cross)
def cross(a: Any, b: Any, /, *, axis: int = -1) -> Any:
    a, b = np.moveaxis(_lazy(a), axis, -1), np.moveaxis(_lazy(b), axis, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("a cross product takes vectors of 3 entries")
    after, before = [1, 2, 0], [2, 0, 1]
    return np.moveaxis(a[..., after] * b[..., before] - a[..., before] * b[..., after], -1, axis)


@implements(np.cov)
def cov(m: Any, *, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Any:
    if m.ndim > 2:
        raise ValueError("m has more than 2 dimensions")
    rows = m.reshape(-1, 1) if m.ndim < 2 else m.T if rowvar else m
    rows = rows.astype(np.result_type(m.dtype, np.float64))
    centred = rows - rows.mean(0)
    count = max(len(rows) - (int(not bias) if ddof is None else ddof), 0)
    return (centred.T @ (centred.conj() if m.dtype.kind == "c" else centred) / count).squeeze()


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    sizes = abs(x if x.dtype.kind in "fc" else x.astype(float))
    if ord in (math.inf, -math.inf):
        return (np.max if ord > 0 else np.min)(sizes, axis, keepdims=keepdims)
    if ord == 0:
        return (sizes != 0).sum(axis, sizes.dtype, keepdims=keepdims)
    return (sizes ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    if len(axes) not in (1, 2) and (axis is not None or ord is not None):
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or (ord == "fro" and len(axes) == 2):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if ord not in (1, -1, math.inf, -math.inf):
        raise unsupported(f"the matrix norm {ord!r}")
    sums = vector_norm(x, axis=axes[0 if abs(ord) == 1 else 1], keepdims=True, ord=1)
    return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


def _transforms(prefix: str) -> None:
    inverse, real = "i" in prefix, "r" in prefix

    @implements(getattr(np.fft, f"{prefix}fft"))
    def of_one_axis(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Node:
        return products.fft(a._node, n, normalize_axis_index(axis, a.ndim), norm, inverse, real)

    @implements(getattr(np.fft, f"{prefix}fft2"))
    def of_two_axes(a: Array, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Node:
        return of_axes(a, s, axes, norm)

    @implements(getattr(np.fft, f"{prefix}fftn"))
    def of_axes(a: Array, s: Any = None, axes: Any = None, norm: str | None = None) -> Node:
        x = a._node
        axes = range(-(x.ndim if s is None else len(s)), 0) if axes is None else axes
        sizes = [None] * len(axes) if s is None else map(operator.index, s)
        steps = [(normalize_axis_index(k, x.ndim), n) for k, n in zip(axes, sizes, strict=True)]
        # The real transform is of the last axis named. It comes first, or last if inverse.
        for k in range(len(steps))[:: 1 if inverse else -1]:
            axis, n = steps[k]
            n = a.shape[axis] if n == -1 else n
            x = products.fft(x, n, axis, norm, inverse, real and k == len(steps) - 1)
        return x


for _prefix in ("", "i", "r", "ir"):
    _transforms(_prefix)


_OPPOSITE_NORM: dict[Any, Any] = {None: "forward", "backward": "forward", "forward": "backward"}


@implements(np.fft.hfft)
def hfft(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
    return np.fft.irfft(a.conj(), n, axis, _OPPOSITE_NORM.get(norm, norm))


@implements(np.fft.ihfft)
def ihfft(a: Array, n: Any = None, axis: int = -1, norm: str | None = None) -> Any:
    return np.fft.rfft(a, n, axis, _OPPOSITE_NORM.get(norm, norm)).conj()


def _shifts(function: Any, sign: int) -> None:
    @implements(function)
    def shifted(x: Array, axes: Any = None) -> Any:
        axes = tuple(range(x.ndim)) if axes is None else normalize_axis_tuple(axes, x.ndim)
        return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


_shifts(np.fft.fftshift, 1)
_shifts(np.fft.ifftshift, -1)
