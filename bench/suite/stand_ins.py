"""hmmscan and phmmer beside HMMER's, and the wait of a first search on a GPU."""

import os
import re
import shutil
import tempfile
from functools import partial
from unittest import mock

from suite.harness import Harness
from suite.processes import Child, Sample
from suite.search import CORES, PEER_SHARE, Collection, Input, check_hits, run_flowrun, run_hmmer
from suite.tables import Table, compare


def pressed(bench: Harness, data: Collection, copies: int) -> Input:
    """hmmpress wants every name and accession to be different."""
    named = re.compile(rb"^(?:NAME|ACC) +\S+", re.MULTILINE)
    models = [named.sub(rb"\g<0>_%d" % k, model) for k in range(copies) for model in data.models]
    library = Input(data.folder / f"pressed{copies}.hmm", models)
    with Child(["hmmpress", "-f", str(library.path)], bench.timeout) as child:
        child.finish()
    return library


def queries(data: Collection, count: int, copies: int) -> Input:
    """They are of like length, so that HMMER's processes have like shares."""
    by_length = sorted(data.proteins, key=lambda text: abs(len(text.split(b"\n", 1)[1]) - 300))
    return Input(data.folder / f"queries{count}x{copies}.fa", by_length[:count], copies)


def contest(
    bench: Harness, program: str, first: Input, second: Input, device: str, target: float
) -> list[str]:
    """HMMER has a process for each core, among which a part of the queries is dealt."""
    own = second if program == "hmmscan" else first
    part = own.part(PEER_SHARE)
    pairs = [(first.path, hand) if own is second else (hand, second.path) for hand in part.split()]
    label = f"{program} on {device}"
    ours = partial(run_flowrun, bench, first, second, "--device", device, program=program)
    theirs = partial(run_hmmer, bench, pairs, 0, own.copies / part.copies, program)
    medians = bench.alternate(label, {"flowrun": ours, "processes": theirs})
    check_hits(label, medians["flowrun"], medians["processes"])
    seconds = [medians[name]["seconds"] for name in ("flowrun", "processes")]
    against = f"{program}, {CORES} processes"
    return compare(label, seconds[0], against, seconds[1], "s", at_most=1 / target)


def first_search(bench: Harness, data: Collection) -> list[str]:
    """With an empty cache, it may take 2 s longer than with a full one."""
    files = data.all_models(), data.first_targets(100)
    later = partial(run_flowrun, bench, *files, "--device", "cuda")

    def first() -> Sample:
        with (
            tempfile.TemporaryDirectory(dir=bench.scratch) as empty,
            mock.patch.dict(os.environ, FLOWRUN_CACHE=empty),
        ):
            return later()

    later()
    medians = bench.alternate("first search", {"first": first, "later": later})
    wait = medians["first"]["seconds"] - medians["later"]["seconds"]
    return compare("first search on cuda, less a later one", wait, "allowed", 2, "s", at_most=1)


def stand_ins(bench: Harness) -> Table:
    if not shutil.which("hmmscan"):
        return Table("hmmscan and phmmer are skipped, since HMMER is not installed.", [])
    data = Collection(bench)
    few = data.first_targets(2000 * CORES)
    rows = [
        contest(bench, "hmmscan", pressed(bench, data, 1), few, "cpu", 2),
        contest(bench, "phmmer", queries(data, 8 * CORES, 1), data.first_targets(20_000), "cpu", 2),
    ]
    if bench.gpu:
        rows.append(first_search(bench, data))
        many = data.targets_for_cells(1e12)
        rows.append(contest(bench, "hmmscan", pressed(bench, data, 10), many, "cuda", 20))
        chosen = queries(data, 3 * CORES, PEER_SHARE)
        residues = sum(len(text.split(b"\n", 1)[1]) for text in chosen.records) * chosen.copies
        many = data.targets(1e13 / residues / data.residues)
        rows.append(contest(bench, "phmmer", chosen, many, "cuda", 20))
    return Table("HMMER's other searches, whole processes. A GPU has 1e13 cells at 10GiB.", rows)
