"""Nodes that call Python functions, which only `python -m flowrun` runs."""

import ml_dtypes
import numpy as np

from random_graphs.graph import require

SOURCE = """
def reversed_in_place(x):
    rows = x.reshape(len(x), -1)
    rows[...] = rows[:, ::-1].copy()
    return rows

def first_element(x):
    return x.reshape(len(x), -1)[:, 0]

def neighbours(x, before, after):
    xp = __import__(type(x).__module__)
    at = xp.arange(len(x))
    return xp.stack([x[xp.maximum(at - before, 0)], x[xp.minimum(at + after, len(x) - 1)]], 1)

last = {}

def delayed(x, key):
    joined = __import__(type(x).__module__).concatenate([last.get(key, x[:1]), x])
    last[key] = x[-1:]
    return joined[:-1]
"""


def _writing(g, x):
    return "reversed_in_place", lambda a: a.reshape(len(a), -1)[:, ::-1], {}


def _viewing(g, x):
    return "first_element", lambda a: a.reshape(len(a), -1)[:, 0], {}


def _with_halo(g, x):
    before, after, at = g.pick([0, 1, 9]), g.pick([0, 2, 70]), np.arange(len(x))
    places = np.stack([np.maximum(at - before, 0), np.minimum(at + after, len(x) - 1)], 1)
    keys = {"halo": [before, after], "params": {"before": before, "after": after}}
    return "neighbours", lambda a: a[places], keys


def _ordered(g, x):
    places = np.maximum(np.arange(len(x)) - 1, 0)
    return "delayed", lambda a: a[places], {"ordered": True, "params": {"key": len(g.nodes)}}


def functions(array_kinds):
    """Often enough that most graphs have some."""

    def add(g, x):
        require(len(x) > 0 and x.dtype != ml_dtypes.bfloat16)
        g.files["functions.py"] = SOURCE
        name, move, keys = g.pick([_writing, _viewing, _with_halo, _ordered])(g, x)
        value = x.moved(move)
        keys["batch"] = g.pick([None, None, 7, 64, 1000])
        keys["frame"] = g.pick([None, list(value.frame)])
        keys["arrays"] = g.pick(array_kinds)
        g.add("python", x, value, function=f"functions.py:{name}", **keys)
        if keys["arrays"] == "cupy":
            g.nodes[-1].pop("device", None)

    return [add] * 30
