"""Matrix products and Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowrun._lazy.elementwise import apply, astype, broadcast_to
from flowrun._lazy.graph import DType, Node, full, unsupported
from flowrun._lazy.layout import as_stream, reshape, resized, transpose
from flowrun._lazy.reductions import reduce


def _factor(x: Node, dtype: DType) -> Node:
    """The engine multiplies by a transpose without making it, if nothing comes between."""
    if x.op == "transpose" and x.ndim == 2 and x.keys.get("axes") == [1, 0]:
        return transpose(astype(x.inputs[0], dtype), [1, 0])
    return astype(x, dtype)


def matmul(a: Node, b: Node) -> Node:
    if not a.ndim or not b.ndim:
        raise ValueError("matmul takes no scalars; use * instead")
    left = a.shape if a.ndim > 1 else (1, *a.shape)
    right = b.shape if b.ndim > 1 else (*b.shape, 1)
    if left[-1] != right[-2]:
        raise ValueError(f"matmul: the inner sizes of {a.shape} and {b.shape} differ")
    stack = np.broadcast_shapes(left[:-2], right[:-2])
    shape = (*stack, *a.shape[-2:-1], *(right[-1:] if b.ndim > 1 else ()))
    dtype = np.promote_types(a.dtype, b.dtype)
    if a.size == 0 or b.size == 0:
        return full(shape, 0, dtype)
    if dtype.kind not in "fc":  # which BLAS would round
        rows, columns = reshape(a, (*left, 1)), reshape(b, (*right[:-2], 1, *right[-2:]))
        return reshape(reduce(apply(np.multiply, rows, columns), "sum", -2, dtype), shape)
    own = np.promote_types(dtype, np.float32)
    a, b = _factor(a, own), _factor(b, own)
    if b.ndim > 2:
        a = as_stream(broadcast_to(reshape(a, left), (*stack, *left[-2:])))
        b = as_stream(broadcast_to(b, (*stack, *right[-2:])))
    own_shape = (*stack, left[-2], right[-1]) if b.ndim > 2 else shape
    product = Node("matmul", {}, (a, b), own_shape, own, a.is_stream and a.ndim > 1)
    return reshape(astype(product, dtype), shape)


def contract(operands: Sequence[tuple[Node, Sequence[Any]]], result: Sequence[Any]) -> Node:
    """`einsum` of one or two arrays, each with a label for each axis."""
    sizes: dict[Any, int] = {}
    for x, labels in operands:
        if len(set(labels)) != len(labels):
            raise unsupported("einsum with a label repeated in one operand")
        for label, size in zip(labels, x.shape):
            sizes[label] = np.broadcast_shapes((sizes.get(label, 1),), (size,))[0]
    dtype = np.result_type(*(x.dtype for x, _ in operands))

    def grouped(x: Node, labels: Sequence[Any], *groups: Sequence[Any]) -> Node:
        """With an axis for each group of labels, and summed over the rest."""
        x = broadcast_to(x, tuple(sizes[label] for label in labels))
        order = [label for group in groups for label in group]
        if summed := tuple(k for k, label in enumerate(labels) if label not in order):
            x = reduce(x, "sum", summed, dtype)
        remaining = [label for label in labels if label in order]
        x = transpose(x, [remaining.index(label) for label in order])
        return reshape(x, tuple(math.prod(sizes[label] for label in group) for group in groups))

    if len(operands) == 1:
        return grouped(*operands[0], *([label] for label in result))
    (a, left), (b, right) = operands
    stack = [label for label in left if label in right and label in result]
    inner = [label for label in left if label in right and label not in result]
    rows = [label for label in left if label not in right and label in result]
    columns = [label for label in right if label not in left and label in result]
    outer = [stack] if stack else []
    a, b = grouped(a, left, *outer, rows, inner), grouped(b, right, *outer, inner, columns)
    if inner and (rows or columns):
        product = matmul(a, b)
    elif inner:
        product = reduce(apply(np.multiply, a, reshape(b, a.shape)), "sum", -1, dtype)
    else:
        product = apply(np.multiply, a, b)
    order = stack + rows + columns
    product = reshape(product, tuple(sizes[label] for label in order))
    return transpose(product, [order.index(label) for label in result])


def fft(x: Node, n: int | None, axis: int, norm: str | None, inverse: bool, real: bool) -> Node:
    if n is None:
        n = 2 * (x.shape[axis] - 1) if real and inverse else x.shape[axis]
    if n < 1:
        raise ValueError(f"Invalid number of FFT data points ({n}) specified.")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"norm is {norm!r}, not 'backward', 'ortho' or 'forward'")
    if real and not inverse and x.dtype.kind == "c":
        raise TypeError("a real transform takes no complex input")
    complex_type = np.result_type(x.dtype, 1j)
    is_half = x.dtype == np.float16
    real_type = np.finfo(complex_type).dtype
    shape = resized(x.shape, axis, n // 2 + 1 if real and not inverse else n)
    dtype = real_type if real and inverse else complex_type
    if x.size == 0:
        return full(shape, 0, dtype)
    x = as_stream(astype(x, real_type if real and not inverse else complex_type))
    out = x.then("fft", shape, dtype, axis=axis, n=n, inverse=inverse, real=real)
    power = {"ortho": 0.5, "forward": 1.0}.get(norm or "", 0) * (1 if inverse else -1)
    out = apply(np.multiply, out, float(n) ** power) if power else out
    return astype(out, np.float16) if real and inverse and is_half else out
