"""Nodes that join, lengthen, pick from or rank a stream along any axis."""

import numpy as np

from harness import reference
from random_graphs import ops
from random_graphs.graph import require
from random_graphs.value import integer, stored

PAD_MODES = {"constant": "constant", "reflect": "symmetric", "nearest": "edge", "wrap": "wrap"}


def concat(g, x):
    axis = g.random.randrange(x.data.ndim)
    other = ops.slice_(g, x, axis, step=g.pick([-1, 2, 7]))
    if axis == 0 and x.is_exact and x.dtype != bool and g.chance(0.5):
        other = ops.select(g, x)
    parts = [g.pick([x, other]) for _ in range(g.pick([2, 2, 3]))]
    joined = x.moved(lambda a: a)
    joined.data = np.concatenate([part.data for part in parts], axis)
    joined.error = np.concatenate([part.error for part in parts], axis)
    inputs = {f"x{k}": part for k, part in enumerate(parts)}
    return g.add("concat", inputs, joined, axis=axis)


def pad(g, x):
    axis = g.random.randrange(x.data.ndim)
    boundary = g.pick(list(PAD_MODES)) if len(x) else "constant"
    width = [g.pick([0, 1, 5, 300]) for _ in range(2)]
    require(x.data.size // max(1, x.data.shape[axis]) * sum(width) <= g.most_elements)
    widths = [width if k == axis else [0, 0] for k in range(x.data.ndim)]
    value = x.moved(lambda a: np.pad(a, widths, PAD_MODES[boundary]))
    return g.add("pad", x, value, width=width, axis=axis, boundary=boundary)


def _indices(g, size, shape):
    indices = g.arrays.integers(-size, size, shape, np.int32)
    return indices, g.add("read", None, stored(indices), path=g.add_file(indices, ".npy"))


def take(g, x):
    axis = g.random.randrange(x.data.ndim)
    size, count = x.data.shape[axis], g.pick([1, 3, 100, 5000])
    require(size > 0 and x.data.size // size * count <= g.most_elements)
    if count < 10:
        key = indices = g.arrays.integers(-size, size, count).tolist()
    else:
        indices, node = _indices(g, size, count)
        key = node.name
    return g.add("take", x, x.moved(lambda a: a.take(indices, axis)), indices=key, axis=axis)


def lookup(g, x):
    require(len(x.frame) <= 1 and len(x) and x.dtype.itemsize != 2)
    if x.frame:
        indices, node = _indices(g, x.frame[0], (len(x), g.pick([1, 3])))
        value = x.moved(lambda a: np.take_along_axis(a, indices, 1))
    else:
        # A table's length must be known at the start.
        x = g.add_source(x.data.shape)
        require(g.nodes[-1].get("path") != "-")
        indices, node = _indices(g, len(x), (g.pick([7, 1009]), 2))
        value = x.moved(lambda a: a[indices])
    return g.add("expr", {"x": x, "k": node}, value, expr="x[k]")


def _ranked(x, places, axis, indices):
    return integer(places) if indices else x.moved(lambda a: np.take_along_axis(a, places, axis))


def top(g, x):
    require(x.is_exact)
    axis, k = g.random.randrange(x.data.ndim), g.pick([1, 2, 10, 100, 5000])
    smallest = g.chance(0.5)
    places = reference.top_places(x.data, k, axis, smallest)
    for indices in g.pick([[False], [True], [True, False]]):
        value = _ranked(x, places, axis, indices)
        g.add("top", x, value, k=k, axis=axis, smallest=smallest, indices=indices)
    return value


def sort_lines(g, x):
    require(x.is_exact)
    axis, descending, indices = g.random.randrange(x.data.ndim), g.chance(0.3), g.chance(0.5)
    value = _ranked(x, reference.order(x.data, axis, descending), axis, indices)
    return g.add("sort", x, value, axis=axis, descending=descending, indices=indices)


INDEXING = [concat, pad, take, lookup, top, sort_lines]
