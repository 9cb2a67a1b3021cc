"""Profile search beside HMMER. Inputs are copies of real models and proteins, all searched anew."""

import gzip
import itertools
import json
import os
import re
import resource
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suite.harness import Contenders, Harness
from suite.processes import Child, Failure, Sample
from suite.tables import Table, compare
from suite.units import GiB

CORES = len(os.sched_getaffinity(0))
PEER_SHARE = 10  # On a large search, HMMER is timed on one part in so many.
# Every run reports the same hits, however its input was split.
FLAGS = ["-o", os.devnull, "--noali", "-Z", "20000"]


@dataclass
class Input:
    """The file `path`, which holds `copies` of some records."""

    path: Path
    records: Sequence[bytes]
    copies: int = 1

    def __post_init__(self) -> None:
        text = b"".join(self.records)
        with self.path.open("wb") as file:
            file.writelines(itertools.repeat(text, self.copies))

    def share(self) -> "Input":
        return Input(self.path.with_suffix(".share"), self.records, -(-self.copies // PEER_SHARE))

    def split(self) -> list[Path]:
        records = list(self.records) * self.copies
        parts = [records[k::CORES] for k in range(min(CORES, len(records)))]
        return [Input(Path(f"{self.path}.{k}"), part).path for k, part in enumerate(parts)]


class Collection:
    def __init__(self, bench: Harness) -> None:
        self.folder = bench.scratch
        self.scale = bench.size / (10 * GiB)
        models = gzip.decompress(bench.profiles.read_bytes()).split(b"\n//")[:-1]
        self.models = [model.lstrip() + b"\n//\n" for model in models]
        self.nodes = [int(re.findall(rb"LENG +(\d+)", model)[0]) for model in self.models]
        text = b"\n" + gzip.decompress(bench.proteins.read_bytes()).rstrip()
        self.proteins = [b">" + record + b"\n" for record in text.split(b"\n>")[1:]]
        self.residues = sum(len(b"".join(p.split(b"\n")[1:])) for p in self.proteins)

    def all_models(self, copies: int = 1) -> Input:
        return Input(self.folder / f"models{copies}.hmm", self.models, copies)

    def usual_model(self) -> Input:
        mean = sum(self.nodes) / len(self.nodes)
        model = min(zip(self.nodes, self.models), key=lambda pair: abs(pair[0] - mean))[1]
        return Input(self.folder / "model.hmm", [model])

    def targets(self, copies: float) -> Input:
        count = max(1, round(copies * self.scale))
        return Input(self.folder / f"targets{count}.fa", self.proteins, count)

    def targets_for_cells(self, cells: float) -> Input:
        return self.targets(cells / sum(self.nodes) / self.residues)

    def targets_of_bytes(self, size: float) -> Input:
        return self.targets(size / sum(map(len, self.proteins)))

    def first_targets(self, count: int) -> Input:
        proteins = list(itertools.islice(itertools.cycle(self.proteins), count))
        return Input(self.folder / f"first{count}.fa", proteins)


def timed(bench: Harness, program: str, *arguments: object) -> Sample:
    """Runs one of flowrun's programs. `cpu_busy` is of all cores, over the whole process."""

    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    path = bench.scratch / "report.json"
    start, used = time.perf_counter(), cpu_seconds()
    with bench.start(program, *arguments, "--report", path) as child:
        child.finish()
        seconds = time.perf_counter() - start
    report = json.loads(path.read_text())
    return {
        "seconds": seconds,
        "streaming": report["streaming_seconds"],
        "cpu_busy": (cpu_seconds() - used) / seconds / CORES,
        "compute_busy": report["stages"]["compute"]["busy_seconds"] / report["streaming_seconds"],
        "report": report,
    }


def strong_hits(tables: Sequence[Path]) -> int:
    rows = (line.split(None, 5) for table in tables for line in table.read_bytes().splitlines())
    return sum(float(row[4]) < 1e-8 for row in rows if not row[0].startswith(b"#"))


def run_flowrun(bench: Harness, models: Input, targets: Input, *flags: object) -> Sample:
    """A report is one more synced file, which a small search would feel."""
    table = bench.scratch / "flowrun.tbl"
    outputs = ["--tblout", table, "--domtblout", table.with_suffix(".domtbl")]
    words = [*FLAGS, *outputs, *flags, models.path, targets.path]
    start = time.perf_counter()
    with bench.start("flowrun-hmmsearch", *words) as child:
        child.finish()
    return {"seconds": time.perf_counter() - start, "hits": strong_hits([table])}


def run_hmmer(bench: Harness, pairs: Sequence[tuple[Path, Path]], workers: int) -> Sample:
    tables = [bench.scratch / f"hmmer{k}.tbl" for k in range(len(pairs))]
    start = time.perf_counter()
    with ExitStack() as stack:
        children = []
        for table, pair in zip(tables, pairs):
            words = ["--cpu", workers, "--tblout", table, "--domtblout", f"{table}.dom", *pair]
            command = ["hmmsearch", *FLAGS, *map(str, words)]
            children.append(stack.enter_context(Child(command, 2 * bench.timeout)))
        for child in children:
            child.finish()
    return {"seconds": time.perf_counter() - start, "hits": strong_hits(tables)}


def contest(
    bench: Harness, label: str, models: Input, targets: Input, target: float, *flags: object
) -> list[str]:
    """HMMER gets a share of the copies, and runs in whichever way is faster."""
    if models.copies > 1:
        their_models, their_targets = models.share(), targets
    else:
        their_models, their_targets = models, targets.share()
    factor = models.copies * targets.copies / (their_models.copies * their_targets.copies)
    whole = their_models.path, their_targets.path
    if whole[0].stat().st_size > whole[1].stat().st_size:
        pairs = [(part, whole[1]) for part in their_models.split()]
    else:
        pairs = [(whole[0], part) for part in their_targets.split()]
    ours = partial(run_flowrun, bench, models, targets, *flags)
    processes = partial(run_hmmer, bench, pairs, 0)
    medians = bench.alternate(label, {"flowrun": ours, "processes": processes})
    # With many models, HMMER's threads lose to its processes by far, so one run shows enough.
    threads: Contenders = {"threads": partial(run_hmmer, bench, [whole], CORES)}
    medians |= bench.alternate(label, threads, 1 if len(models.records) > 1 else None)
    way = min(["processes", "threads"], key=lambda name: medians[name]["seconds"])
    found, expected = medians["flowrun"]["hits"], medians[way]["hits"] * factor
    if not abs(found - expected) <= 0.01 * expected:
        raise Failure(f"{label}: {found:.0f} strong hits, but HMMER has {expected:.0f}")
    ours_seconds, theirs = medians["flowrun"]["seconds"], medians[way]["seconds"] * factor
    against = f"hmmsearch, {CORES} {way}"
    return compare(label, ours_seconds, against, theirs, "s", at_most=1 / target)


def search(bench: Harness) -> Table:
    if not shutil.which("hmmsearch"):
        return Table("Profile search is skipped, since HMMER is not installed.", [])
    data = Collection(bench)
    gpu = ["--device", "cuda"]
    rows = []
    if bench.gpu:
        run_flowrun(bench, data.usual_model(), data.first_targets(100), *gpu)  # fills the cache
        many = data.all_models(10), data.targets_for_cells(1e12)
        genome = data.all_models(max(1, round(100 * data.scale))), data.first_targets(4400)
        rows += [
            contest(bench, "many models, many targets", *many, 20, *gpu),
            contest(bench, "many models, one proteome", *genome, 1, *gpu),
            contest(
                bench, "one model, 4 GB", data.usual_model(), data.targets_of_bytes(4e9), 10, *gpu
            ),
        ]
    rows += [
        contest(bench, "one model, 100 targets", data.usual_model(), data.first_targets(100), 1),
        contest(
            bench, "on the CPU", data.all_models(), data.first_targets(20_000), 2, "--device", "cpu"
        ),
    ]
    return Table("Profile search, whole processes. Many against many is 1e13 cells at 10GiB.", rows)
