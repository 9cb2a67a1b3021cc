"""Profile search beside HMMER. Inputs are copies of real models and proteins, all searched anew."""

import gzip
import itertools
import json
import os
import re
import resource
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suite.harness import Contenders, Harness
from suite.processes import Child, Failure, Sample
from suite.tables import Table, compare
from suite.units import GiB, MiB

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
            file.flush()
            os.fsync(file.fileno())  # or a run's own sync would wait for it

    def part(self, share: int) -> "Input":
        """One in so many of the copies."""
        copies = -(-self.copies // share)
        if copies == self.copies:
            return self
        return Input(self.path.with_suffix(f".part{copies}"), self.records, copies)

    def split(self) -> list[Path]:
        """Each copy is dealt from another core on, so that none gets the same costly records."""
        count = min(CORES, len(self.records))
        hands = [b"".join(self.records[k::count]) for k in range(count)]
        dealt = ([hands[(k + c) % count] for c in range(self.copies)] for k in range(count))
        return [Input(Path(f"{self.path}.{k}"), texts).path for k, texts in enumerate(dealt)]


class Collection:
    def __init__(self, bench: Harness) -> None:
        self.folder = bench.scratch
        self.scale = bench.size / (10 * GiB)
        models = gzip.decompress(bench.profiles.read_bytes()).split(b"\n//")[:-1]
        models = [model.lstrip() + b"\n//\n" for model in models]
        version = statistics.mode(model[:8] for model in models)  # HMMER refuses a mixture
        self.models = [model for model in models if model.startswith(version)]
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


def run_flowrun(
    bench: Harness, models: Input, targets: Input, *flags: object, program: str = "hmmsearch"
) -> Sample:
    """A report is one more synced file, which a small search would feel."""
    table = bench.scratch / "flowrun.tbl"
    outputs = ["--tblout", table, "--domtblout", table.with_suffix(".domtbl")]
    words = [*FLAGS, *outputs, *flags, models.path, targets.path]
    start = time.perf_counter()
    with bench.start(f"flowrun-{program}", *words) as child:
        child.finish()
    return {"seconds": time.perf_counter() - start, "hits": strong_hits([table])}


def run_hmmer(
    bench: Harness,
    pairs: Sequence[tuple[Path, Path]],
    workers: int,
    factor: float,
    program: str = "hmmsearch",
) -> Sample:
    """Its figures are multiplied by `factor`."""
    tables = [bench.scratch / f"hmmer{k}.tbl" for k in range(len(pairs))]
    start = time.perf_counter()
    with ExitStack() as stack:
        children = []
        for table, pair in zip(tables, pairs):
            words = ["--cpu", workers, "--tblout", table, "--domtblout", f"{table}.dom", *pair]
            command = [program, *FLAGS, *map(str, words)]
            children.append(stack.enter_context(Child(command, 2 * bench.timeout)))
        for child in children:
            child.finish()
    return {"seconds": (time.perf_counter() - start) * factor, "hits": strong_hits(tables) * factor}


def peer(
    bench: Harness, models: Input, targets: Input, share: int, threaded: bool
) -> Callable[[], Sample]:
    """HMMER on one in `share` of the copies, as one process with threads or as many without."""
    their_models = models.part(share)
    their_targets = targets.part(-(-share * their_models.copies // models.copies))
    factor = models.copies * targets.copies / (their_models.copies * their_targets.copies)
    pairs = [(their_models.path, their_targets.path)]
    if threaded:
        return partial(run_hmmer, bench, pairs, CORES, factor)
    if (
        their_models.path.stat().st_size > their_targets.path.stat().st_size
        and len(models.records) > 1
    ):
        pairs = [(part, their_targets.path) for part in their_models.split()]
    else:
        pairs = [(their_models.path, part) for part in their_targets.split()]
    return partial(run_hmmer, bench, pairs, 0, factor)


def check_hits(label: str, ours: Sample, theirs: Sample) -> None:
    found, expected = ours["hits"], theirs["hits"]
    if not abs(found - expected) <= 0.01 * expected:
        raise Failure(f"{label}: {found:.0f} strong hits, but HMMER has {expected:.0f}")


def contest(
    bench: Harness, label: str, models: Input, targets: Input, target: float, *flags: object
) -> list[str]:
    """HMMER runs in whichever way is faster."""
    contenders: Contenders = {
        "flowrun": partial(run_flowrun, bench, models, targets, *flags),
        "processes": peer(bench, models, targets, PEER_SHARE, threaded=False),
    }
    if len(models.records) == 1:
        contenders["threads"] = peer(bench, models, targets, PEER_SHARE, threaded=True)
    is_brief = targets.path.stat().st_size < MiB and len(models.records) == 1
    medians = bench.alternate(label, contenders, 15 * bench.repeats if is_brief else None)
    if len(models.records) > 1:
        # With many models, its threads lose to its processes by far, so a short run shows enough.
        threads = peer(bench, models, targets, PEER_SHARE**2, threaded=True)
        medians |= bench.alternate(label, {"threads": threads}, 1)
    times = (f"{name} {figures['seconds']:.3g} s" for name, figures in medians.items())
    print(f"{label}: {', '.join(times)}", file=sys.stderr, flush=True)
    way = min(["processes", "threads"], key=lambda name: medians[name]["seconds"])
    check_hits(label, medians["flowrun"], medians[way])
    ours, theirs = medians["flowrun"]["seconds"], medians[way]["seconds"]
    return compare(label, ours, f"hmmsearch, {CORES} {way}", theirs, "s", at_most=1 / target)


def search(bench: Harness) -> Table:
    if not shutil.which("hmmsearch"):
        return Table("Profile search is skipped, since HMMER is not installed.", [])
    data = Collection(bench)
    model, few = data.usual_model(), data.first_targets(100)
    rows = [contest(bench, "one model, 100 targets", model, few, 1)]
    if bench.gpu:
        gpu = ["--device", "cuda"]
        run_flowrun(bench, model, few, *gpu)  # fills the cache
        rows.append(contest(bench, "one model, 4 GB", model, data.targets_of_bytes(4e9), 10, *gpu))
        many = data.all_models(10), data.targets_for_cells(1e12)
        rows.append(contest(bench, "many models, many targets", *many, 20, *gpu))
        genome = data.all_models(max(1, round(100 * data.scale))), data.first_targets(4400)
        rows.append(contest(bench, "many models, one proteome", *genome, 1, *gpu))
    usual = data.all_models(), data.first_targets(20_000)
    rows.append(contest(bench, "on the CPU", *usual, 2, "--device", "cpu"))
    return Table("Profile search, whole processes. Many against many is 1e13 cells at 10GiB.", rows)
