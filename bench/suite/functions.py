"""Python functions as nodes, beside the feed limit, PyTorch's DataLoader and Dask."""

import json
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec

from suite.harness import Contenders, Harness, Medians
from suite.own_code import with_library
from suite.processes import Sample
from suite.tables import Table, compare

LOADERS = ("loader 4", "loader 8", "loader 14")
DASKS = ("dask 8", "dask 32", "dask 128")  # by MiB in a chunk


def warm(bench: Harness, kind: str, cases: dict[str, Iterable[str]]) -> dict[str, Medians]:
    """Each case's contenders, in one process, after a run of each that isn't counted."""
    source = bench.cached_input()
    results = {}
    with with_library(bench, "suite.function_runs", kind, source) as child:

        def ask(*request: str) -> Sample:
            print(*request, file=child.process.stdin, flush=True)
            return dict(json.loads(child.read_line()))

        for case, names in cases.items():
            contenders: Contenders = {name: partial(ask, case, name) for name in names}
            if "feed" in contenders:
                contenders["feed"] = partial(bench.limit, "feed", source)
            for contender in contenders.values():
                contender()
            results[case] = bench.alternate(case, contenders)
    return results


def light(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("function: skipped, since it needs a GPU", [])
    kinds = [kind for kind in ("cupy", "torch", "jax") if find_spec(kind)]
    rows = [
        compare(
            f"{case}, {kind}",
            got[kind]["streaming_rate"],
            "feed limit",
            got["feed"]["rate"],
            "GB/s",
            at_least=None if kind == "jax" else 0.9,
        )
        for case, got in warm(
            bench, "light", dict.fromkeys(("ends", "plus"), [*kinds, "feed"])
        ).items()
        for kind in kinds
    ]
    return Table("function: one that does little, cached input, warm, streaming", rows)


def model(bench: Harness) -> Table:
    if not bench.gpu or not find_spec("torch"):
        return Table("model: skipped, since it needs a GPU and PyTorch", [])
    got = warm(bench, "model", {"embed": ["flowrun", "resident", *LOADERS]})["embed"]
    best = max(LOADERS, key=lambda name: got[name]["rate"])
    ours = got["flowrun"]["rate"]
    rows = [
        compare("whole call", ours, f"DataLoader, {best}", got[best]["rate"], "GB/s", at_least=2),
        compare(
            "whole call", ours, "resident data", got["resident"]["rate"], "GB/s", at_least=0.95
        ),
    ]
    return Table("model: three convolutions over uint8 images, warm; either target will do", rows)


def blocks(bench: Harness) -> Table:
    if not find_spec("dask"):
        return Table("blocks: skipped, since it needs Dask", [])
    cases = dict.fromkeys(("scale", "tanh", "sort", "norm"), ["flowrun", *DASKS])
    rows = []
    for case, got in warm(bench, "blocks", dict(cases)).items():
        rate, best = max((got[name]["rate"], name) for name in DASKS)
        rows.append(compare(case, got["flowrun"]["rate"], f"{best} MiB", rate, "GB/s", at_least=1))
    return Table("blocks: a NumPy function from array to array, beside map_blocks, warm", rows)
