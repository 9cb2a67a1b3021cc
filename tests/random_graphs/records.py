"""Each function makes records, moves their frames, and returns one field."""

from dataclasses import replace

import numpy as np

from random_graphs import ops
from random_graphs.graph import require
from random_graphs.value import stored


def _opaque():
    """Stands for a node of records, which is checked only through its fields."""
    return replace(stored(np.zeros(1)), is_written=False)


def _moved_field(g, records, columns):
    guide = g.pick(list(columns))
    key = columns[guide]
    choices = [({"op": "slice", "step": step}, slice(None, None, step)) for step in (1, 3, -1)]
    if key.is_exact:
        order = key.data.astype(np.float64).argsort(kind="stable")
        choices.append(({"op": "select", "where": f"x.{guide} > 0"}, key.data > 0))
        if not any(column.is_complex for column in columns.values()):
            choices.append(({"op": "sort", "key": list(columns).index(guide)}, order))
    node, index = g.pick(choices)
    records = g.add(node.pop("op"), records, _opaque(), stream=False, **node)
    name = g.pick(list(columns))
    return g.add("expr", records, columns[name].moved(lambda a: a[index]), expr=f"x.{name}")


def stacked_records(g, x):
    require(not x.frame and x.dtype.name != "bfloat16")
    columns = {"a": x, "b": g.add_source((len(x),))}
    if columns["b"].dtype.name == "bfloat16":
        columns["b"] = ops.convert(g, columns["b"])
    records = g.add("stack", columns, _opaque(), stream=False)
    return _moved_field(g, records, columns)


def structured_source(g, x):
    types = [g.pick(["?", "i1", "u2", ">i4", "i8", "f2", ">f4", "f8", "c8"]) for _ in "abc"]
    array = np.zeros(len(x), np.dtype(list(zip("abc", types, strict=True)), align=g.chance(0.5)))
    for name in "abc":
        array[name] = g.arrays.integers(0, 100, len(x)) - (array[name].dtype.kind in "if") * 50
    path = g.add_file(array, ".npy")
    records = g.add("read", None, _opaque(), stream=False, path=path)
    columns = {name: stored(array[name], array[name].dtype.newbyteorder("=")) for name in "abc"}
    return _moved_field(g, records, columns)


RECORDS = [stacked_records, structured_source]
