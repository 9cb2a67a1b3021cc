"""Nodes that a small budget splits into tiles and passes."""

import numpy as np

from harness.reference import wide
from random_graphs.graph import MAX_ELEMENTS, require
from random_graphs.value import rounded


def matmul(g, x):
    """`x` is either factor, and the other is a new source."""
    require(x.is_finite and len(x))
    other = g.pick([1, 3, 37, 211, 1013])
    if len(x.frame) < 2 and g.chance(0.4):
        require(x.frame or g.chance(0.5))
        require(other * len(x) <= MAX_ELEMENTS)
        a, b = g.add_source(g.pick([(other, len(x)), (len(x),)])), x
    else:
        inner = x.data.shape[-1]
        shapes = [(inner, other)] * 3 + [(inner,)]
        shapes += [(*x.data.shape[:-2], inner, 3)] if len(x.frame) > 1 else []
        shape = g.pick(shapes)
        require(max(np.prod(shape), x.data.size // inner * other) <= MAX_ELEMENTS)
        a, b = x, g.add_source(shape)
    return product(g, a, b)


def transposed_product(g, x):
    """Both factors run along one stream."""
    require(x.is_finite and len(x) and len(x.frame) == 1)
    b = x if g.chance(0.4) else g.add_source(g.pick([(len(x), 3), (len(x),)]))
    require(x.frame[0] * b.data.size // len(x) <= MAX_ELEMENTS)
    return product(g, g.add("transpose", x, x.moved(np.transpose)), b)


def product(g, a, b):
    require(a.is_finite and b.is_finite)
    require(a.dtype != b.dtype or a.dtype.itemsize != 2 or a.is_integer)  # which rounds to halves
    error = a.error @ (b.magnitude + b.error) + a.magnitude @ b.error
    roundings = min(a.data.shape[-1], 64) + 4
    data = wide(a.data) @ wide(b.data)
    value = rounded(data, error, a, b, scale=a.magnitude @ b.magnitude, roundings=roundings)
    g.rounds_by_budget = True
    return g.add("matmul", {"a": a, "b": b}, value, stream=bool(a.frame))


TILED = [matmul, matmul, matmul, transposed_product]
