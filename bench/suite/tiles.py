"""Deep stencils and matrix products, between arrays that are several times the GPU's budget."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from suite.harness import SMALL, Contenders, Harness
from suite.own_code import with_library
from suite.processes import Failure, Sample
from suite.tables import Table, compare
from suite.units import GiB

STEPS = 1000


@contextmanager
def warm(bench: Harness, *words: object) -> Iterator[Callable[..., Sample]]:
    with with_library(bench, "suite.tile_runs", *words) as child:

        def ask(*request: object) -> Sample:
            print(json.dumps(request), file=child.process.stdin, flush=True)
            return dict(json.loads(child.read_line()))

        yield ask


def stencil(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("stencil: skipped, since it needs a GPU", [])
    size = min(bench.size, 8 * GiB)
    side = math.isqrt(size // 4) // 4 * 4
    with warm(bench, "stencil", side, size // 8) as ask:
        contenders: Contenders = {name: partial(ask, name, STEPS) for name in ("cupy", "ours")}
        ask("ours", STEPS)  # Compiles the kernel.
        results = bench.alternate("stencil", contenders)
    ours, theirs = results["ours"]["seconds"], results["cupy"]["seconds"]
    return Table(
        f"stencil: {STEPS} five-point steps on {side} x {side} in an eighth of that memory, warm",
        [compare("pinned to pinned", ours, "CuPy, all on the GPU", theirs, "s", at_most=0.5)],
    )


def matmul(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("matmul: skipped, since it needs a GPU", [])
    n = math.isqrt(min(bench.size, 8 * GiB) // 8) // 1024 * 1024
    source = bench.cached_input(min(bench.size, 2 * GiB))
    with warm(bench, "matmul", n, 2 * n * n) as ask:
        ask("in_core")
        settings = [(n // 4, False), (n // 4, True), (n // 8, True)]
        block, pin = min(settings, key=lambda setting: float(ask("xt", *setting)["seconds"]))
        contenders: Contenders = {"in core": partial(ask, "in_core")}
        for precision in ("full", "tf32"):
            contenders[precision] = partial(ask, "ours", precision)
            contenders[precision]()
        contenders["xt"] = partial(ask, "xt", block, pin)
        contenders["feed"] = partial(bench.limit, "feed", source)
        results = bench.alternate("matmul", contenders)
    full, tf32, in_core, xt = (results[key]["seconds"] for key in ("full", "tf32", "in core", "xt"))
    moved = results["tf32"]["bus_bytes"]
    staging = (f"{moved / GiB:.1f} GiB at the feed limit", moved / results["feed"]["rate"])
    best_xt = f"cuBLASXt, block {block}{', pinning' if pin else ''}"
    return Table(
        f"matmul: n = {n} in half the memory of one matrix, pageable to pageable, warm",
        [
            compare("float32", full, "cuBLAS, all on the GPU", in_core, "s", at_most=1.11),
            compare("tf32", tf32, *staging, "s", at_most=1.25),
            compare("tf32", tf32, best_xt, xt, "s", at_most=0.5),
        ],
    )


def gram(bench: Harness) -> Table:
    device = bench.devices[-1]
    source = bench.cached_input(min(bench.size, 8 * GiB))
    job, output, report = (bench.scratch / name for name in ("gram.yaml", "y.npy", "report.json"))

    def ours(path: Path) -> Sample:
        nodes = [
            {"op": "read", "path": str(path), "dtype": "float32", "frame": [512], "name": "x"},
            {"op": "transpose", "name": "t"},
            {"op": "matmul", "in": ["t", "x"]},
            {"op": "write", "path": str(output)},
        ]
        job.write_text(json.dumps({"nodes": nodes}))
        with bench.start("flowrun", job, "-q", "--device", device, "--report", report) as child:
            child.finish()
        return {"rate": path.stat().st_size / json.loads(report.read_text())["streaming_seconds"]}

    def check() -> None:
        ours(small := bench.input(8 * SMALL))
        x = np.fromfile(small, np.float32).reshape(-1, 512).astype(np.float64)
        if not np.abs(np.load(output) - (want := x.T @ x)).max() <= 1e-5 * want.max():
            raise Failure("the product is wrong")

    bench.attempt("gram", check)
    limit = "feed" if bench.gpu else "read"
    contenders: Contenders = {
        "ours": partial(ours, source),
        "limit": partial(bench.limit, limit, source),
    }
    results = bench.alternate("gram", contenders)
    ours_rate, limit_rate = results["ours"]["rate"], results["limit"]["rate"]
    return Table(
        f"gram: transpose(x) @ x of [n, 512] from a file, on {device}",
        [compare("streaming", ours_rate, f"{limit} limit", limit_rate, "GB/s", at_least=0.9)],
    )
