"""Sorts and transposes. Budgets are shares of the input, which the targets put at 8 GiB."""

import bisect
import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from suite import disk, files
from suite.harness import Contenders, Harness
from suite.processes import Failure, Sample
from suite.search import timed
from suite.tables import Table, compare
from suite.units import MiB

PATTERNS = ["sorted", "reversed", "equal", "skewed"]


def in_memory(bench: Harness, pattern: str, *sorter: object) -> Sample:
    with bench.start("flowrun-sort-bench", bench.size, pattern, *sorter) as child:
        sample = dict(json.loads(child.finish()))
    return sample | {"streaming": sample["report"].get("streaming_seconds", math.nan)}


def sort(bench: Harness) -> Table:
    if not (bench.programs / "flowrun-sort-bench").exists():
        return Table("sort: skipped, since IPS4o was not found when flowrun was built", [])
    device = bench.devices[-1]
    ours = ["flowrun", "device_memory", bench.size // 8, "device", device]
    in_memory(bench, "random", *ours)  # fills the kernel cache
    contenders: Contenders = {
        "ips4o": partial(in_memory, bench, "random", "ips4o"),
        "cpu": partial(in_memory, bench, "random", "flowrun", "device", "cpu"),
        **{name: partial(in_memory, bench, name, *ours) for name in ["random", *PATTERNS]},
    }
    times = bench.alternate("sort", contenders)
    theirs, random = times["ips4o"]["seconds"], times["random"]
    rows = [
        compare(f"{device}, whole", random["seconds"], "IPS4o", theirs, "s", at_most=0.5),
        compare(f"{device}, streaming", random["streaming"], "IPS4o", theirs, "s"),
        compare("cpu, whole", times["cpu"]["seconds"], "IPS4o", theirs, "s"),
        *(
            compare(name, times[name]["streaming"], "random", random["streaming"], "s", at_most=1.5)
            for name in PATTERNS
        ),
    ]
    return Table("sort: uint64, memory to memory, an eighth of it as GPU memory", rows)


def check_sorted(source: Path, output: Path) -> None:
    """Reading it all would take as long as the job, so it checks some pieces and some keys."""
    x, y = (np.memmap(path, np.uint64, "r") for path in (source, output))
    starts = np.linspace(0, len(x) - MiB // 8, 32).astype(int)
    pieces = np.concatenate([y[start : start + MiB // 8] for start in np.unique(starts)])
    sample = np.array(x[: MiB // 8])
    if len(x) != len(y) or (pieces[1:] < pieces[:-1]).any():
        raise Failure("the output isn't sorted")
    with ThreadPoolExecutor(32) as pool:
        if not all(
            pool.map(lambda key: y[bisect.bisect_left(y, key)] == key, sample[:: MiB // 512])
        ):
            raise Failure("the output lacks some of the input")


def check_transposed(rows: int, columns: int, source: Path, output: Path) -> None:
    x = np.memmap(source, np.uint32, "r", shape=(rows, columns))
    y = np.memmap(output, np.uint32, "r", shape=(columns, rows))
    down, across = (np.linspace(0, n - 1, 12).astype(int) for n in (rows, columns))
    if not np.array_equal(x[down][:, across], y[across][:, down].T):
        raise Failure("the output isn't the transpose")


def file_to_file(
    bench: Harness, read: Sample, op: str, check: Callable[[Path, Path], None], *flags: object
) -> Sample:
    source, output, job = bench.input(), bench.scratch / "output.bin", bench.scratch / "job.yaml"
    nodes = [{"op": "read", "path": str(source), **read}, {"op": op}]
    job.write_text(json.dumps({"nodes": [*nodes, {"op": "write", "path": str(output)}]}))
    files.evict(source)
    try:
        sample = timed(bench, "flowrun", job, "--quiet", *flags)
        check(source, output)
    finally:
        files.remove(output)
    return sample


def spills(bench: Harness) -> Table:
    source, device = bench.input(), bench.devices[-1]
    columns = math.isqrt(bench.size // 4) | 1
    rows = bench.size // 4 // columns
    method = disk.fastest_copy_method(bench, source)
    sorting = partial(file_to_file, bench, {"dtype": "uint64"}, "sort", check_sorted)
    matrix = {"dtype": "float32", "frame": [columns], "count": rows}
    check = partial(check_transposed, rows, columns)
    budgets = ["--host-memory", bench.size // 4, "--device-memory", bench.size // 8]
    contenders: Contenders = {
        "copy": partial(disk.copy, bench, source, bench.size, method),
        "sort": partial(sorting, "--device", device, *budgets),
        "transpose": partial(
            file_to_file, bench, matrix, "transpose", check, "--host-memory", bench.size // 8
        ),
    }
    medians = bench.alternate("spills", contenders)
    copy, sorted_, transposed = (medians[name]["seconds"] for name in contenders)
    return Table(
        "spills: input evicted, output synced",
        [
            compare(f"sort, {device}", sorted_, "two copies", 2 * copy, "s", at_most=1.15),
            compare("transpose", transposed, "one copy", copy, "s", at_most=2.3),
        ],
    )
