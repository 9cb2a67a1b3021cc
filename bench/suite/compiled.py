"""Sums of formulas on the CPU, beside loops that Numba compiled."""

import json
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from suite.harness import Harness
from suite.processes import Sample
from suite.tables import Table, compare

# With the least ratio that is wanted.
FORMULAS = {
    "x": 1,
    "((((x * c + c) * x - c) * x + c) * x - c) * x + c": 1,
    "sin(x)": 2,
    "exp(x * c)": 2,
}
CONSTANT = 0.375
LOOP = """
def loop(values):
    total = 0.0
    for k in prange(len(values)):
        x = values[k]
        total += {}
    return total
"""


def compiled(formula: str) -> Callable[[np.ndarray], float]:
    numba = import_module("numba")
    names = {"prange": numba.prange, "sin": np.sin, "exp": np.exp, "c": np.float32(CONSTANT)}
    exec(LOOP.format(formula), names)
    loop: Callable[[np.ndarray], float] = numba.njit(parallel=True, fastmath=True)(names["loop"])
    return loop


def with_numba(loop: Callable[[np.ndarray], float], source: Path) -> Sample:
    start = time.perf_counter()
    total = loop(np.memmap(source, np.float32, "r"))
    return {"rate": source.stat().st_size / (time.perf_counter() - start), "total": total}


def with_flowrun(bench: Harness, formula: str, source: Path) -> Sample:
    nodes = [
        {"op": "read", "path": str(source), "dtype": "float32"},
        {"op": "expr", "expr": formula},
        {"op": "reduce", "by": "sum"},
        {"op": "write", "path": "-", "format": "json"},
    ]
    job = bench.scratch / "sum.yaml"
    job.write_text(json.dumps({"params": {"c": CONSTANT}, "nodes": nodes}))
    start = time.perf_counter()
    with bench.start("flowrun", job, "--quiet", "--device", "cpu") as child:
        total = float(child.finish())
        return {"rate": source.stat().st_size / (time.perf_counter() - start), "total": total}


def sums(bench: Harness) -> Table:
    source, rows = bench.cached_input(), []
    for formula, target in FORMULAS.items():
        peer = partial(with_numba, compiled(formula), source)
        peer()  # Compiles the loop.
        contenders = {"flowrun": partial(with_flowrun, bench, formula, source), "Numba": peer}
        results = bench.alternate(formula, dict(contenders))
        ours, theirs = results["flowrun"], results["Numba"]
        np.testing.assert_allclose(ours["total"], theirs["total"], 1e-5, 1e-8 * bench.size)
        rows.append(
            compare(formula, ours["rate"], "Numba", theirs["rate"], "GB/s", at_least=target)
        )
    return Table("numba: sums of a cached file, whole process against a warm loop", rows)
