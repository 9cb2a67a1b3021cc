"""Workloads on a file in the page cache."""

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from suite import checks
from suite.cases import CASES
from suite.harness import NOWHERE, SMALL, Contenders, Harness, Medians
from suite.processes import Sample
from suite.tables import Table, compare
from suite.units import MiB

CUPY_SETTINGS = [
    {"threads": 12, "piece": 32 * MiB},
    {"threads": 8, "piece": 16 * MiB},
    {"threads": 14, "piece": 8 * MiB},
]


class CachedJob:
    """Contenders for one case, each of which checks its own output."""

    def __init__(self, bench: Harness, name: str) -> None:
        self.bench, self.name, self.case = bench, name, CASES[name]
        self.source = bench.cached_input()
        self.reference = bench.scratch / f"{name} reference.npy"

    def check(self, output: Path) -> None:
        if self.name == "spectrometer":
            checks.check_spectra(self.source, output)
        else:
            if not self.reference.exists():
                self.bench.numpy.run(self.name, self.source, output=self.reference)
            expected = checks.load(self.reference)
            checks.require_equal_results(self.name, checks.load(output), expected)

    def checked(self, run: Callable[..., Sample], suffix: str = ".npy") -> Sample:
        output = self.bench.scratch / f"output{suffix}"
        output.unlink(missing_ok=True)
        sample = run(output=output)
        self.check(output)
        return sample

    def flowrun(self, devices: list[str]) -> Contenders:
        """Leaves out a device on which the rehearsal fails."""
        contenders: Contenders = {}
        for device in devices:
            rehearse = partial(self.bench.rehearse, self.name, device)
            if not self.bench.attempt(f"{self.name}, {device}", rehearse):
                continue
            run = partial(self.bench.flowrun, self.name, self.source, device=device)
            if self.case.merge:
                contenders[device] = partial(self.checked, run, self.case.suffix)
            else:
                contenders[device] = partial(run, output=NOWHERE)
        return contenders

    def numpy(self, name: str) -> Sample:
        peer = self.bench.numpy
        peer.run(name, self.source, min(self.bench.size, 4 * SMALL))  # Warms the workers.
        run = partial(peer.run, name, self.source)
        return self.checked(run) if self.case.merge else run()

    def cupy(self) -> Callable[[], Sample]:
        """Tunes the loop on first use, then starts a process, and so a context, for each run."""
        best: dict[str, int] = {}

        def run() -> Sample:
            if not best:
                with self.bench.cupy() as peer:
                    loop = partial(peer.run, self.name, self.source)
                    loop(SMALL, threads=1, piece=SMALL)  # Compiles the kernels.
                    best.update(min(CUPY_SETTINGS, key=lambda one: loop(**one)["seconds"]))
            with self.bench.cupy() as peer:
                return self.checked(partial(peer.run, self.name, self.source, **best)) | best

        return run

    def on_every_device(self, with_peers: bool) -> Medians:
        bench = self.bench
        contenders = self.flowrun([*bench.devices, "auto"])
        if bench.gpu and with_peers:
            contenders["CuPy"] = self.cupy()
            contenders["feed"] = partial(bench.limit, "feed", self.source)
        return bench.alternate(self.name, contenders)


def auto_row(bench: Harness, name: str, results: Medians) -> list[str]:
    rates = {device: results[device]["rate"] for device in bench.devices}
    better = max(rates, key=lambda device: math.inf if math.isnan(rates[device]) else rates[device])
    label = f"auto (chose {bench.chosen_device(name)}), time"
    auto, best = results["auto"]["seconds"], results[better]["seconds"]
    return compare(label, auto, f"the better device, {better}", best, "s", at_most=1.1)


def against_cupy(bench: Harness, name: str, judged: str, factor: float) -> Table:
    results = CachedJob(bench, name).on_every_device(with_peers=True)
    rows = [auto_row(bench, name, results)]
    if bench.gpu:
        streaming, feed = results["cuda"]["streaming_rate"], results["feed"]["rate"]
        rows.append(compare("cuda, streaming", streaming, "feed limit", feed, "GB/s", at_least=0.9))
        # The peer's clock stops at its result too, before the driver takes its context down.
        rates = results["cuda"]["job_rate"], "best CuPy loop", results["CuPy"]["rate"]
        rows.append(compare("cuda, until the output is in place", *rates, "GB/s"))
        for device in ("cuda", "cpu", "auto"):
            ours, theirs = results[device]["rate"], results["CuPy"]["rate"]
            target = factor if device == judged else None
            label = f"{device}, whole process"
            rows.append(compare(label, ours, "best CuPy loop", theirs, "GB/s", at_least=target))
    return Table(f"{name}: cached input", rows)


def spectrometer(bench: Harness) -> Table:
    return against_cupy(bench, "spectrometer", "cuda", 2)


def stats(bench: Harness) -> Table:
    return against_cupy(bench, "stats", "auto", 3)


def histogram(bench: Harness) -> Table:
    return against_cupy(bench, "histogram", "auto", 3)


def cpu(bench: Harness) -> Table:
    rows = []
    for name in ("transform", "spectrometer", "stats", "histogram"):
        job = CachedJob(bench, name)
        peers = {"NumPy": name}
        if name == "transform" and find_spec("numexpr"):
            peers["numexpr"] = "transform numexpr"
        contenders = job.flowrun(["cpu"])
        contenders.update({peer: partial(job.numpy, case) for peer, case in peers.items()})
        if name == "stats":
            contenders["read"] = partial(bench.limit, "read", job.source)
        results = bench.alternate(f"{name} on the CPU", contenders)
        ours = results["cpu"]
        for peer in peers:
            theirs = results[peer]["rate"]
            label = f"{name}, whole process"
            rows.append(compare(label, ours["rate"], peer, theirs, "GB/s", at_least=2))
        if name == "stats":
            rates = ours["streaming_rate"], "cached read", results["read"]["rate"]
            rows.append(compare("stats, streaming", *rates, "GB/s", at_least=0.7))
    return Table("cpu: cached input, the transform's output to /dev/null, peers on all cores", rows)
