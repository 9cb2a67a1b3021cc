"""What each choice in the handling of uneven work is worth."""

import json
from collections.abc import Callable
from functools import partial

from suite.harness import Contenders, Harness
from suite.processes import Sample
from suite.search import CORES, FLAGS, Collection, Input, timed
from suite.tables import Table, number

# A thread for each record, whose cost grows with the square of its length.
REPEATS = """
__device__ int repeats(const uint8_t* letters, long n) {
  int found = 0;
  for (int a = 0; a < n; a += 16)
    for (int b = a + 1; b < n; ++b) found += letters[a] == letters[b];
  return found;
}
"""
INTERVALS = [
    ("none", 1),
    ("uniform", 16),
    ("quantile", 16),
    ("geometric", 4),
    ("geometric", 16),
    ("geometric", 64),
]


def uneven(bench: Harness) -> Table:
    data = Collection(bench)
    device = ["--device", bench.devices[-1]]
    heavy = data.all_models(), data.targets_for_cells(1e12)
    light = data.usual_model(), data.targets_of_bytes(1e9)
    records = data.targets_of_bytes(3e8)
    (bench.scratch / "repeats.cu").write_text(REPEATS)

    def search(inputs: tuple[Input, Input], *flags: object) -> Callable[[], Sample]:
        paths = [each.path for each in inputs]
        return partial(timed, bench, "flowrun-hmmsearch", *FLAGS, *device, *flags, *paths)

    def kernel(design: str, count: int) -> Callable[[], Sample]:
        node = {"op": "kernel", "source": "repeats.cu", "entry": "repeats", "dtype": "int32"}
        nodes = [
            {"op": "read", "path": str(records.path)},
            node | {"cost": "n**2", "intervals": design, "interval_count": count},
            {"op": "write", "path": "/dev/null"},
        ]
        job = bench.scratch / f"{design}{count}.yaml"
        job.write_text(json.dumps({"nodes": nodes}))
        return partial(timed, bench, "flowrun", job, "--quiet", *device)

    def by_threads(inputs: tuple[Input, Input]) -> Contenders:
        counts = sorted({min(count, CORES) for count in (2, 4, CORES)})
        return {f"{count} threads": search(inputs, "--threads", count) for count in counts}

    studies: dict[str, Contenders] = {
        "pattern, many models": {p: search(heavy, "--pattern", p) for p in ("sync", "async")},
        "intervals, many models": {
            f"{design} {count}": search(heavy, "--intervals", design, "--interval-count", count)
            for design, count in INTERVALS
        },
        "intervals, a thread for each record": {f"{d} {n}": kernel(d, n) for d, n in INTERVALS},
        "producers, many models": by_threads(heavy),
        "producers, one model": by_threads(light),
        "transfer, one model": {
            way: search(light, "--transfer", way) for way in ("pageable", "pinned", "mapped")
        },
    }
    rows = []
    for study, contenders in studies.items():
        medians = bench.alternate(study, contenders)
        for name in contenders:
            busy = [f"{100 * medians[name][key]:.0f}%" for key in ("cpu_busy", "compute_busy")]
            rows.append([study, name, number(medians[name]["streaming"]), *busy])
    caption = f"Uneven work on {device[1]}: seconds from the first read to the last result."
    return Table(caption, rows, ["study", "setting", "seconds", "CPU busy", "device busy"])


def handover(bench: Harness) -> Table:
    def rate(*arguments: object) -> Sample:
        with bench.start("flowrun-handover", *arguments) as child:
            return {"rate": float(child.finish())}

    queues = {"tbb": "TBB queue", "mutex": "mutex and condition variable"}
    rows = []
    for producers, work in [(1, 0), (max(CORES - 1, 2), 0), (max(CORES - 1, 2), 100)]:
        study = f"handover, {producers} producing, {work} us for each item"
        medians = bench.alternate(study, {q: partial(rate, q, producers, work) for q in queues})
        rows += [[study, name, number(1e6 / medians[q]["rate"])] for q, name in queues.items()]
    return Table("Handing items to one consumer.", rows, ["study", "setting", "us between items"])
