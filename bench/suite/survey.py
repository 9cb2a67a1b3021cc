"""Seeded trials of every op, from array to array through Python, with the worst ratio first."""

import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from suite.harness import Harness
from suite.library import Array, Library
from suite.processes import Failure, Sample
from suite.search import CORES
from suite.tables import Table, number, quantity
from suite.trials import OPS, Trial, draw

SMALL_BYTES = 10**6
CAPTION = """\
survey: a whole warm call, from a host array to a new one. NumPy shares out large inputs among
threads where frames are independent; CuPy uploads, computes and downloads. The limit is the time to
move the input and the result through memory, or the larger of them across the bus."""


def package(bench: Harness) -> Any:
    os.environ["FLOWRUN_LIBRARY"] = str(bench.programs.parent / "lib" / "libflowrun.so")
    sys.path.append(str(Path(__file__).resolve().parents[2] / "apps" / "python"))
    return import_module("flowrun")


def with_numpy(trial: Trial, x: Array) -> Array:
    op, lib = OPS[trial.name], Library(on_gpu=False)
    if not op.splits or x.nbytes <= SMALL_BYTES:
        return np.array(op.formula(lib, x), order="C")
    with ThreadPoolExecutor(CORES) as pool:
        parts = list(pool.map(partial(op.formula, lib), np.array_split(x, min(len(x), 4 * CORES))))
        y = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        list(pool.map(np.copyto, np.split(y, np.cumsum([len(p) for p in parts[:-1]])), parts))
    return y


def with_cupy(trial: Trial, x: Array) -> Array:
    lib = Library(on_gpu=True)
    return lib.xp.asnumpy(OPS[trial.name].formula(lib, lib.xp.asarray(x)), order="C")


def require_same(ours: Array, theirs: Array) -> None:
    got, want = (y.reshape(-1)[-y.size :: 1 + y.size // 100_000] for y in (ours, theirs))
    scale = np.abs(want.astype(np.complex128)).max(initial=0)
    if ours.size != theirs.size or not np.allclose(got, want, rtol=1e-3, atol=1e-4 * scale):
        raise Failure("the results differ")


def compete(bench: Harness, engine: Any, trial: Trial, device: str, bandwidth: float) -> list[str]:
    x = trial.sample()
    nodes = OPS[trial.name].nodes(trial.shape[1:])
    job = [{"op": "read", "name": "x"}, *nodes, {"op": "write", "name": "y"}]
    run = partial(engine.run, job, inputs={"x": x}, outputs="y", runtime={"device": device})
    calls: dict[str, Callable[[], Array]] = {
        "flowrun": lambda: run()["y"],
        "peer": partial(with_numpy if device == "cpu" else with_cupy, trial, x),
    }
    y = calls["flowrun"]()
    y = np.array(y.tolist()) if y.dtype.names else y
    require_same(y, calls["peer"]())
    limit = (x.nbytes + y.nbytes if device == "cpu" else max(x.nbytes, y.nbytes)) / bandwidth

    def timed(call: Callable[[], Array]) -> Sample:
        start = time.perf_counter()
        call()
        return {"seconds": time.perf_counter() - start}

    medians = bench.alternate(
        f"{trial}, {device}", {name: partial(timed, call) for name, call in calls.items()}
    )
    ours, theirs = (medians[name]["seconds"] for name in calls)
    times = [quantity(seconds, "ms") for seconds in (ours, theirs, limit)]
    return [str(trial), device, *times, number(ours / theirs), number(ours / limit)]


def survey(bench: Harness) -> Table:
    engine = package(bench).Engine()
    rows: list[list[str]] = []

    def add(trial: Trial, device: str, bandwidth: float) -> None:
        rows.append(compete(bench, engine, trial, device, bandwidth))

    for device in bench.devices:
        bandwidth = bench.limit("host-memory" if device == "cpu" else "bus")["rate"]
        for size in (SMALL_BYTES, bench.size):
            for trial in draw(bench.seed, size):
                bench.attempt(f"{trial}, {device}", partial(add, trial, device, bandwidth))
    rows.sort(key=lambda row: -math.inf if row[-2] == "failed" else -float(row[-2]))
    columns = ["trial", "device", "flowrun", "peer", "limit", "over peer", "over limit"]
    return Table(CAPTION, rows, columns)
