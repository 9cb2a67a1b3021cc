"""The user's own code in a job, and jobs in the user's own program."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

from suite.harness import Contenders, Harness
from suite.processes import PEER_ENVIRONMENT, Child, Failure, Sample
from suite.tables import Table, compare

APIS = ("C++", "C", "Python")
JOBS = ("max", "x+1")
# x+1 sends as much back as it takes, which the feed limit leaves out.
LIMITS = {"pageable": {"max": "feed", "x+1": "feed"}, "pinned": {"max": "bus", "x+1": "duplex"}}
ROW = 1024
ROW_SUM = f"""__global__ void row_sum(const float* x, float* y, long n) {{
  const long row = (long(blockIdx.x) * blockDim.x + threadIdx.x) / 32;
  if (row >= n) return;
  float sum = 0;
  for (int k = threadIdx.x % 32; k < {ROW}; k += 32) sum += x[row * {ROW} + k];
  for (int half = 16; half > 0; half /= 2) sum += __shfl_down_sync(~0U, sum, half);
  if (threadIdx.x % 32 == 0) y[row] = sum;
}}"""


def with_library(bench: Harness, module: str, *words: object) -> Child:
    """Starts a module that can import the build's own Python package."""
    package = Path(__file__).resolve().parents[2] / "apps" / "python"
    environment = PEER_ENVIRONMENT | {
        "PYTHONPATH": f"{package}{os.pathsep}{PEER_ENVIRONMENT['PYTHONPATH']}",
        "FLOWRUN_LIBRARY": str(bench.programs.parent / "lib" / "libflowrun.so"),
    }
    return Child([sys.executable, "-m", module, *map(str, words)], bench.timeout, environment)


def arrays(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("arrays: skipped, since it needs a GPU", [])
    source, helper = bench.cached_input(), bench.programs.parent / "lib" / "libbench_arrays.so"
    rows = []
    with with_library(bench, "suite.arrays", source, helper, bench.scratch, "cuda") as child:

        def ask(*request: str) -> Sample:
            print(*request, file=child.process.stdin, flush=True)
            return dict(json.loads(child.read_line()))

        for job in JOBS:
            ask("Python", "pageable", job)  # Starts the GPU and compiles the kernels.
        for memory, limits in LIMITS.items():
            contenders: Contenders = {
                f"{job}, {api}": partial(ask, api, memory, job) for job in JOBS for api in APIS
            }
            for limit in limits.values():
                contenders[limit] = partial(
                    bench.limit, limit, *([source] if limit == "feed" else [])
                )
            results = bench.alternate(memory, contenders)
            for job, limit in limits.items():
                against = (f"{limit} limit", results[limit]["rate"], "GB/s")
                for api in APIS:
                    rate = results[f"{job}, {api}"]["streaming_rate"]
                    rows.append(compare(f"{memory}, {job}, {api}", rate, *against, at_least=0.9))
                whole = results[f"{job}, Python"]["rate"]
                rows.append(compare(f"{memory}, {job}, Python, whole call", whole, *against))
    return Table("arrays: streaming from memory, warm", rows)


def row_sums(bench: Harness, source: Path, node: Sample) -> Sample:
    job, output, report = (bench.scratch / name for name in ("rows.yaml", "rows.npy", "rows.json"))
    read = {"op": "read", "path": str(source), "dtype": "float32", "frame": [ROW]}
    job.write_text(json.dumps({"nodes": [read, node, {"op": "write", "path": str(output)}]}))
    with bench.start("flowrun", job, "--device", "cuda", "--quiet", "--report", report) as child:
        child.finish()
    some = slice(None, None, 101)
    expected = np.memmap(source, np.float32, "r").reshape(-1, ROW)[some].sum(1, np.float64)
    if not np.allclose(np.load(output)[some], expected, atol=1e-3):
        raise Failure(f"{node['op']} gave wrong sums")
    seconds = json.loads(report.read_text())["streaming_seconds"]
    return {"streaming_rate": source.stat().st_size / seconds}


def plugin(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("plugin: skipped, since it needs a GPU", [])
    library, kernel = bench.programs.parent / "lib" / "librow_sums.so", bench.scratch / "rows.cu"
    kernel.write_text(ROW_SUM)
    own_kernel = {"source": str(kernel), "entry": "row_sum", "frame": [], "threads_per_frame": 32}
    nodes: dict[str, Sample] = {
        "built-in": {"op": "reduce", "by": "sum", "axis": 1},
        "plugin around CUB": {"op": "plugin", "library": str(library), "entry": "row_sums"},
        "__global__ kernel": {"op": "kernel", **own_kernel},
    }
    source = bench.cached_input()
    contenders: Contenders = {name: partial(row_sums, bench, source, nodes[name]) for name in nodes}
    rates = {
        name: got["streaming_rate"] for name, got in bench.alternate("rows", contenders).items()
    }
    rows = [
        compare(
            name,
            rates.get(name, np.nan),
            "reduce",
            rates.get("built-in", np.nan),
            "GB/s",
            at_least=0.95,
        )
        for name in list(nodes)[1:]
    ]
    return Table(f"plugin: sums of rows of {ROW}, cached input, streaming", rows)
