"""Every op on its own, beside NumPy, CuPy and the bandwidth of memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from suite.cases import OPS
from suite.harness import NOWHERE, SMALL, Contenders, Harness
from suite.processes import Peer, Sample
from suite.tables import Table, number
from suite.units import MiB

NUMPY_SECONDS = 0.15
CUPY_LOOP = {"threads": 12, "piece": 16 * MiB}

CAPTION = """\
ops: GB/s of input (for generate, of output), cached, with large results sent to /dev/null.
Streaming rates, with everything warm. "kernel" counts only the time that flowrun's compute stage
was busy, "resident" is CuPy on 256 MiB that stay on the GPU, and "limit" is the bandwidth of that
device's memory over the op's least traffic. *: timed on the first part of the input.
Each op's output is checked in full on 8 MiB."""


def warm_cupy(cupy: Peer, name: str, source: Path) -> None:
    """One thread compiles the kernels; then all make their buffers and plans."""
    size = source.stat().st_size
    cupy.run(name, source, min(size, CUPY_LOOP["piece"]), **CUPY_LOOP)
    cupy.run(name, source, min(size, 2 * CUPY_LOOP["threads"] * CUPY_LOOP["piece"]), **CUPY_LOOP)


def prepare(bench: Harness, cupy: Peer, source: Path) -> set[tuple[str, str]]:
    """Checks and warms in parallel, as none of it is timed. Returns the contenders that work."""
    bench.input(SMALL)
    with ThreadPoolExecutor(4) as pool:
        rehearsals = {
            (name, device): pool.submit(
                bench.attempt, f"{name}, {device}", partial(bench.rehearse, name, device)
            )
            for name in OPS
            for device in bench.devices
        }
        working = {
            (name, "CuPy")
            for name in OPS
            if bench.gpu and bench.attempt(f"{name}, CuPy", partial(warm_cupy, cupy, name, source))
        }
    return working | {key for key, passed in rehearsals.items() if passed.result()}


def numpy_on_a_slice(bench: Harness, name: str, source: Path) -> Sample:
    rate = bench.numpy.run(name, source, min(bench.size, 4 * SMALL))["rate"]
    size = min(bench.size, max(4, int(rate * NUMPY_SECONDS / SMALL)) * SMALL)
    return bench.numpy.run(name, source, size) | {"bytes": size}


def ops(bench: Harness) -> Table:
    source = bench.cached_input()
    limits = ["host-memory", "device-memory", "bus"] if bench.gpu else ["host-memory"]
    bandwidth = bench.alternate("limits", {one: partial(bench.limit, one) for one in limits}, 1)
    columns = ["op", "cpu", "NumPy", "cpu/NumPy", "cpu kernel", "cpu limit"]
    if bench.gpu:
        columns += ["cuda", "CuPy", "cuda/CuPy", "cuda kernel", "CuPy resident", "cuda limit"]

    def giga(rate: float) -> str:
        return number(rate / 1e9)

    rows = []
    with bench.cupy() as cupy:
        working = prepare(bench, cupy, source)
        for name, case in OPS.items():
            # A record has no raw form.
            output = NOWHERE if case.suffix == ".npy" else bench.scratch / f"output{case.suffix}"
            contenders: Contenders = {
                device: partial(bench.flowrun, name, source, output, device)
                for device in bench.devices
                if (name, device) in working
            }
            contenders["NumPy"] = partial(numpy_on_a_slice, bench, name, source)
            if (name, "CuPy") in working:
                contenders["CuPy"] = partial(cupy.run, name, source, **CUPY_LOOP)
                contenders["resident"] = partial(cupy.ask, "resident_rate", name, source)
            results = bench.alternate(f"op {name}", contenders)

            ours, theirs = results["cpu"]["streaming_rate"], results["NumPy"]["rate"]
            mark = "*" if results["NumPy"]["bytes"] < bench.size else ""
            row = [name, giga(ours), giga(theirs) + mark, number(ours / theirs)]
            row += [giga(results["cpu"]["kernel_rate"])]
            row += [giga(bandwidth["host-memory"]["rate"] / case.traffic)]
            if bench.gpu:
                ours, theirs = results["cuda"]["streaming_rate"], results["CuPy"]["rate"]
                row += [giga(ours), giga(theirs), number(ours / theirs)]
                row += [giga(results["cuda"]["kernel_rate"]), giga(results["resident"]["rate"])]
                row += [giga(bandwidth["device-memory"]["rate"] / case.traffic)]
            rows.append(row)

    measured = ", ".join(f"{one} {giga(bandwidth[one]['rate'])} GB/s" for one in limits)
    return Table(f"{CAPTION} Limits: {measured}.", rows, columns)
