"""The cost of one more small call from Python."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from suite.harness import Contenders, Harness
from suite.library import Array
from suite.processes import Failure, Sample
from suite.survey import package
from suite.tables import Table, compare
from suite.units import KiB

TARGETS = {"cpu": 60e-6, "cuda": 150e-6}
CALLS = 500
JOB = {
    "params": {"gain": 2},
    "nodes": [
        {"op": "read", "name": "x"},
        {"op": "expr", "expr": "sqrt(abs(x))*gain + sin(x)"},
        {"op": "write", "name": "y"},
    ],
}

Transform = Callable[[Array, float], Array]


def with_numpy(x: Array, gain: float) -> Array:
    return np.sqrt(np.abs(x)) * gain + np.sin(x)


def repeated(transform: Transform, x: Array, gains: Iterator[float]) -> Sample:
    """The median of many calls, each of which frees the result before it."""
    seconds = []
    for gain in itertools.islice(gains, CALLS):
        start = time.perf_counter()
        y = transform(x, gain)
        seconds.append(time.perf_counter() - start)
    if not np.allclose(y, with_numpy(x, gain), rtol=1e-5, atol=1e-5):
        raise Failure("wrong output")
    return {"seconds": statistics.median(seconds)}


def calls(bench: Harness) -> Table:
    flowrun = package(bench)

    def with_flowrun(job: object, x: Array, gain: float) -> Array:
        return flowrun.run(job, inputs={"x": x}, outputs="y", gain=gain)["y"]

    jobs = {"cpu": JOB, "cuda": JOB | {"runtime": {"device": "cuda"}}}  # `auto` takes the CPU.
    scalars = {"the same scalar": itertools.repeat(2.5), "a new scalar": itertools.count(2.5, 0.25)}
    rows = []
    for size, label in ((KiB, "1 KiB"), (10**6, "1 MB")):
        x = np.random.default_rng(0).standard_normal(size // 4, np.float32)
        contenders: Contenders = {
            f"{device}, {kind}": partial(repeated, partial(with_flowrun, jobs[device]), x, gains)
            for device in bench.devices
            for kind, gains in scalars.items()
        }
        names = list(contenders)
        contenders["NumPy"] = partial(repeated, with_numpy, x, scalars["a new scalar"])
        medians = bench.alternate(label, contenders)
        for name in names:
            allowance = "allowance", TARGETS[name.split(",")[0]]
            against = allowance if size == KiB else ("NumPy", medians["NumPy"]["seconds"])
            rows.append(
                compare(f"{label}, {name}", medians[name]["seconds"], *against, "us", at_most=1)
            )
    return Table(
        "calls: `flowrun.run` of sqrt(abs(x))*gain + sin(x), from an array to a new one", rows
    )
