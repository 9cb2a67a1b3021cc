"""Nodes that a small budget splits into tiles and passes."""

import numpy as np

from harness import reference
from harness.reference import wide
from random_graphs.graph import MAX_ELEMENTS, require
from random_graphs.value import rounded, stored

SMOOTH = """__device__ double f(const double* x) {{
  return 0.25 * x[-{size}] + 0.5 * x[0] - 0.25 * x[2 * {size}];
}}"""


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
    require(a.is_finite and b.is_finite)
    require(a.dtype != b.dtype or a.dtype.itemsize != 2 or a.is_integer)  # which rounds to halves
    error = a.error @ (b.magnitude + b.error) + a.magnitude @ b.error
    roundings = min(a.data.shape[-1], 64) + 4
    data = wide(a.data) @ wide(b.data)
    value = rounded(data, error, a, b, scale=a.magnitude @ b.magnitude, roundings=roundings)
    g.rounds_by_budget = True
    return g.add("matmul", {"a": a, "b": b}, value, stream=bool(a.frame))


def kernel_steps(g, x):
    """Few kinds of frame, since each is compiled."""
    require(x.is_finite and not x.is_complex)
    entry = [0] * (len(x.frame) - (x.frame[-1:] == (3,)))
    part = x.moved(lambda a: a[(slice(None), *entry)])
    value = rounded(wide(part.data), part.error, stored(np.zeros(1)))
    x = g.add("expr", x, value, expr=f"x{entry or ''}", dtype="float64")
    steps = g.pick([2, 5, 41, 150])
    boundary = g.pick(["reflect", "constant", "nearest", "wrap"])
    weights = np.reshape([0, 0.25, 0.5, 0, -0.25], (5, *[1] * len(x.frame)))
    error, size = (
        reference.stencil(np.abs(weights), a, boundary, steps) for a in (x.error, x.magnitude)
    )
    data = reference.stencil(weights, x.data, boundary, steps)
    source = g.add_file(SMOOTH.format(size=int(np.prod(x.frame))), ".cu")
    keys = {"source": source, "entry": "f", "halo": [1, 2], "boundary": boundary, "steps": steps}
    return g.add("kernel", x, rounded(data, error, x, scale=size, roundings=4 * steps), **keys)


TILED = [matmul, matmul, matmul, kernel_steps, kernel_steps]
