"""Times flowrun beside its peers and the hardware's limits, and checks its outputs.

The programs come from $FLOWRUN_BIN, or else build/bin. The targets are set for --size 10GiB.
The exit status is 1 if a run failed or gave a wrong result; a missed target is only marked.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from suite import (
    analysis,
    batch,
    cached,
    calls,
    choice,
    chunked,
    compiled,
    decoding,
    disk,
    formats,
    functions,
    jobs,
    machine,
    ops,
    overhead,
    own_code,
    ported,
    rearranging,
    scale,
    search,
    signals,
    stand_ins,
    survey,
    tiles,
    uneven,
    zarr_writing,
)
from suite.harness import SMALL, Harness
from suite.processes import Peer
from suite.tables import Table
from suite.units import GiB, parse_size

BUILD = Path(__file__).resolve().parents[2] / "build"
SAMPLES = BUILD.parent / "tests" / "data"

# They run in this order, with those that evict the input last.
WORKLOADS: dict[str, Callable[[Harness], Table]] = {
    "overhead": overhead.overhead,
    "auto": choice.auto,
    "spectrometer": cached.spectrometer,
    "stats": cached.stats,
    "histogram": cached.histogram,
    "cpu": cached.cpu,
    "numba": compiled.sums,
    "ops": ops.ops,
    "axes": analysis.ops,
    "filters": signals.filters,
    "dedisperse": signals.dedisperse,
    "everyday": jobs.everyday,
    "analyses": analysis.jobs,
    "plugin": own_code.plugin,
    "arrays": own_code.arrays,
    "calls": calls.calls,
    "function": functions.light,
    "model": functions.model,
    "blocks": functions.blocks,
    "ported": ported.scripts,
    "survey": survey.survey,
    "formats": formats.formats,
    "chunked": chunked.chunked,
    "decode": decoding.decode,
    "decoders": decoding.decoders,
    "zarr_write": zarr_writing.write,
    "rechunk": zarr_writing.rechunk,
    "stencil": tiles.stencil,
    "matmul": tiles.matmul,
    "gram": tiles.gram,
    "search": search.search,
    "stand-ins": stand_ins.stand_ins,
    "uneven": uneven.uneven,
    "handover": uneven.handover,
    "sort": rearranging.sort,
    "spills": rearranging.spills,
    "lanes": scale.lanes,
    "unequal": scale.unequal,
    "together": scale.together,
    "ranks": scale.ranks,
    "tune": scale.tune,
    "transform": disk.transform,
    "batch": batch.batch,
    "cap": disk.cap,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(WORKLOADS)} [all]")
    add("--size", type=parse_size, default=2 * GiB, help="of the input; cap's is fixed [2GiB]")
    add("--repeats", type=int, default=3, help="runs to take the median of [3]")
    add("--seed", type=int, default=0, help="for the shapes and types of survey and formats [0]")
    add("--only", default="", metavar="PATTERN", help="of the names of the formats to try [all]")
    add("--dir", type=Path, default=BUILD / "bench-data", help="on the disk to test; keeps inputs")
    add("--json", type=Path, metavar="FILE", help="gets the tables, every sample and every report")
    add(
        "--profiles", type=Path, default=SAMPLES / "profiles.hmm.gz", help="to search with, gzipped"
    )
    add(
        "--proteins",
        type=Path,
        default=SAMPLES / "proteins.fa.gz",
        help="to search, gzipped",
    )
    add("--timeout", type=float, default=90, help="seconds for one run; twice that for a peer [90]")
    arguments = parser.parse_intermixed_args()
    arguments.programs = Path(os.environ.get("FLOWRUN_BIN", BUILD / "bin")).resolve()
    for name in set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no workload is called {name}; choose from {', '.join(WORKLOADS)}")
    if arguments.size < SMALL or arguments.repeats < 1:
        parser.error("--size must be at least 8MiB, and --repeats at least 1")
    for program in ("flowrun", "flowrun-limits"):
        if not (arguments.programs / program).exists():
            parser.error(f"{arguments.programs / program} is missing; run scripts/build")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    size = arguments.size // SMALL * SMALL
    folder = arguments.dir.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    gpu = machine.find_gpu()
    hardware = machine.describe(gpu)
    print(f"{hardware}\n{size / GiB:g} GiB; medians of {arguments.repeats} alternating runs")
    tables = {}

    def run(bench: Harness, name: str) -> None:
        start = time.monotonic()
        table = WORKLOADS[name](bench)
        tables[name] = asdict(table)
        shown = table if table.rows else table.caption
        print(f"\n{shown}\n\n({name} took {time.monotonic() - start:.0f} s)", flush=True)

    with (
        tempfile.TemporaryDirectory(prefix="scratch-", dir=folder) as scratch,
        Peer("numpy", 2 * arguments.timeout) as numpy,
    ):
        bench = Harness(
            programs=arguments.programs,
            inputs=folder,
            scratch=Path(scratch),
            size=size,
            repeats=arguments.repeats,
            seed=arguments.seed,
            timeout=arguments.timeout,
            gpu=gpu,
            numpy=numpy,
            profiles=arguments.profiles,
            proteins=arguments.proteins,
            only=arguments.only,
        )
        for name in WORKLOADS:
            if arguments.workloads and name not in arguments.workloads:
                continue
            bench.attempt(name, partial(run, bench, name))
            # After each workload, so that an interrupted run leaves what it has.
            if arguments.json:
                results = {"hardware": hardware, "size": size, "tables": tables}
                results |= {"samples": bench.samples, "failures": bench.failures}
                arguments.json.write_text(json.dumps(results, indent=1))

    if bench.failures:
        print("\nFailures:", *bench.failures, sep="\n  ")
    return 1 if bench.failures else 0
