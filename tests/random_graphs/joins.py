"""Each function adds a node with two inputs, and the branches that lead to it from `x`."""

import numpy as np

from harness.reference import wide
from random_graphs import ops
from random_graphs.graph import require
from random_graphs.value import Value, integer, rounded


def _combine(g, a, b, a_aligned=None, b_aligned=None):
    """Adds an expression of `a` and `b`. The aligned forms are shaped for NumPy's broadcasting."""
    p = a if a_aligned is None else a_aligned
    q = b if b_aligned is None else b_aligned
    text = g.pick(["a + b", "a - b", "a * b"])
    if p.is_integer and q.is_integer:
        value = integer(eval(text, {"a": p.data.astype(np.int64), "b": q.data}), p, q)
    else:
        data = eval(text, {"a": wide(p.data), "b": wide(q.data)})
        if text == "a * b":
            error = p.error * q.magnitude + q.error * p.magnitude + p.error * q.error
            value = rounded(data, error, p, q, vague=True)
        else:
            value = rounded(data, p.error + q.error, p, q, scale=p.magnitude + q.magnitude)
    return g.add("expr", {"a": a, "b": b}, value, expr=text)


def _equally_long(g, *values):
    length = min(map(len, values))
    trimmed = []
    for value in values:
        if len(value) > length:
            bounds = g.pick([{"stop": length}, {"start": len(value) - length}])
            value = ops.slice_(g, value, **bounds)
        trimmed.append(value)
    return trimmed


def _join(g, a, b):
    if a.frame and b.frame:
        require(len(a.frame) == len(b.frame))
        require(all(m == n or 1 in (m, n) for m, n in zip(a.frame, b.frame, strict=True)))
        require(min(len(a), len(b)) * np.maximum(a.frame, b.frame).prod() <= g.most_elements)
    a, b = _equally_long(g, a, b)
    rank = max(a.data.ndim, b.data.ndim)

    def align(array):
        return array.reshape(array.shape + (1,) * (rank - array.ndim))

    return _combine(g, a, b, a.moved(align), b.moved(align))


def any_stream(g, x):
    return _join(g, x, g.pick(g.streams))


def another_source(g, x):
    return _join(g, x, g.add_source((len(x), *g.pick([x.frame, ()]))))


def different_halos(g, x):
    def branch():
        return g.pick([lambda: ops.fir(g, x, axis=0), lambda: ops.stencil(g, x), lambda: x])()

    return _join(g, branch(), branch())


def different_rates(g, x):
    rate = g.pick([2, 3, 10])
    branches = [
        lambda: ops.fir(g, x, axis=0, decimate=rate),
        lambda: ops.reduce_every(g, x, rate),
        lambda: ops.slice_(g, x, step=rate),
    ]
    return _join(g, *(branch() for branch in g.random.sample(branches, 2)))


def own_frames(g, x):
    require(x.frame)
    axis = g.random.randrange(1, x.data.ndim)
    return _join(g, x, ops.reduce_axes(g, x, [axis], keepdims=True))


def own_reduction(g, x):
    return _combine(g, x, ops.reduce_axes(g, x, [0], keepdims=g.chance(0.5)))


def own_statistics(g, x):
    record = ops.stats(g, x)
    index, field = g.pick([(2, "min"), (3, "max"), (4, "mean"), (5, "std")])
    level = record.data[index]
    error = (
        x.error + record.error[index] + 4 * np.finfo(np.float32).eps * (x.magnitude + abs(level))
    )
    value = Value(wide(x.data) - level, np.float32, np.float32, error + 1e-35)
    return g.add("expr", {"x": x, "s": record}, value, expr=f"x - s.{field}", dtype="float32")


def select_by_another(g, x):
    guide = g.pick(g.streams)
    require(guide.is_exact and guide.dtype != bool and guide is not x)
    x, guide = _equally_long(g, x, guide)
    where, mask = ops.condition(g, guide)
    return g.add("select", {"kept": x, "x": guide}, x.moved(lambda a: a[mask]), where=where)


JOINS = [
    *(any_stream, any_stream, another_source, different_halos, different_rates),
    *(own_frames, own_reduction, own_statistics, select_by_another),
]
