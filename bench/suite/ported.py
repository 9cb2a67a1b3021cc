"""The scripts of apps/examples/python/ported, on the lazy array and on Dask's.

As a program, it times one: `python -m suite.ported CONTENDER SCRIPT INPUT OUTPUT`. The clock leaves
out Python's start and its imports.
"""

import math
import sys
import time
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from suite.harness import Harness
from suite.processes import Child, Sample
from suite.tables import Table, compare

ROOT = Path(__file__).resolve().parents[2]
# Each one's frame, and the number that its frames must be a multiple of.
SCRIPTS = {
    "zscore": ((64,), 1),
    "pca": ((64,), 1),
    "spectrogram": ((), 1),
    "kmeans": ((64,), 1),
    "climatology": ((180, 360), 12),
}
DASKS = ("dask 8MiB", "dask 32MiB")


def run(contender: str, name: str, source: str, output: str) -> float:
    text = (ROOT / "apps/examples/python/ported" / f"{name}.py").read_text()
    frame, multiple = SCRIPTS[name]
    frames = Path(source).stat().st_size // (4 * math.prod(frame)) // multiple * multiple
    flowrun = import_module("flowrun")

    def opened(path: str) -> Any:
        if contender not in DASKS:
            return flowrun.open(path, dtype="float32", frame=frame, count=frames, tail="drop")
        mapped = np.memmap(path, np.float32, "r", shape=(frames, *frame))
        return dask.from_array(mapped, chunks=("auto", *frame), name=False)

    if contender in DASKS:
        dask = import_module("dask.array")
        import_module("dask").config.set({"array.chunk-size": contender.split()[1]})
    # Dask's own np.save warns, and the results are small.
    save = lambda path, result: np.save(path, np.asarray(result))
    text = text.replace("fr.open(", "opened(").replace("np.save(", "save(")
    sys.argv = [name, source, output]
    with flowrun.options(device="cpu" if contender in DASKS else contender):
        start = time.perf_counter()
        exec(text, {"opened": opened, "save": save})
        return time.perf_counter() - start


def _timed(bench: Harness, contender: str, name: str, source: Path) -> Sample:
    output = bench.scratch / f"{contender}.npy"
    command = [sys.executable, "-m", "suite.ported", contender, name, str(source), str(output)]
    environment = {
        "PYTHONPATH": f"{ROOT / 'bench'}:{ROOT / 'apps' / 'python'}",
        "FLOWRUN_LIBRARY": str(bench.programs.parent / "lib" / "libflowrun.so"),
        **({"OPENBLAS_NUM_THREADS": "1"} if contender in DASKS else {}),  # it has its own threads
    }
    with Child(command, 2 * bench.timeout, environment) as child:
        return {"rate": bench.size / float(child.finish())}


def _check(bench: Harness, name: str, device: str) -> None:
    """In noise, main components are nearly tied, so only their spread is compared."""
    ours, theirs = (np.load(bench.scratch / f"{who}.npy") for who in (device, DASKS[0]))
    if name == "pca":
        ours, theirs = ours.std(0, float), theirs.std(0, float)
    np.testing.assert_allclose(ours, theirs, 1e-3, 5e-3)


def scripts(bench: Harness) -> Table:
    if not find_spec("dask"):
        return Table("The ported scripts are timed beside Dask, which isn't installed.", [])
    source, rows = bench.cached_input(), []
    for name in SCRIPTS:
        contenders = [*bench.devices, *DASKS]
        medians = bench.alternate(
            name, {who: partial(_timed, bench, who, name, source) for who in contenders}
        )
        best = max(DASKS, key=lambda who: medians[who]["rate"])
        for device in bench.devices:
            bench.attempt(f"{name}, {device}", partial(_check, bench, name, device))
            rates = medians[device]["rate"], medians[best]["rate"]
            rows.append(compare(f"{name}, {device}", rates[0], best, rates[1], "GB/s", at_least=5))
    return Table("NumPy scripts on a cached file, by the bytes of that file.", rows)


if __name__ == "__main__":
    print(run(*sys.argv[1:]))
