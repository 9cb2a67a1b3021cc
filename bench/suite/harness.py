"""Runs contenders in turn and keeps their samples."""

import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from suite import checks, files
from suite.cases import CASES
from suite.machine import Gpu
from suite.processes import Child, Peer, Sample
from suite.units import MiB

NOWHERE = Path(os.devnull)
SMALL = 8 * MiB  # One mean of the spectrometer. Every input is a multiple of it.

Contenders = dict[str, Callable[[], Sample]]
Medians = dict[str, dict[str, float]]  # By contender, then figure. NaN if it failed or never ran.


@dataclass
class Harness:
    programs: Path
    inputs: Path
    scratch: Path
    size: int
    repeats: int
    seed: int
    timeout: float
    gpu: Gpu | None
    numpy: Peer
    profiles: Path
    proteins: Path
    only: str
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def devices(self) -> list[str]:
        return ["cpu", "cuda"] if self.gpu else ["cpu"]

    def input(self, size: int | None = None) -> Path:
        return files.noise_file(self.inputs, size or self.size)

    def cached_input(self, size: int | None = None) -> Path:
        path = self.input(size)
        self.limit("read", path)
        return path

    def cupy(self) -> Peer:
        return Peer("cupy", 2 * self.timeout)

    def context_seconds(self) -> float:
        """What a CUDA context takes to make while another process keeps the driver up."""
        with self.cupy() as second, self.cupy() as third:
            return float(min(peer.ask("start", "", NOWHERE)["seconds"] for peer in (second, third)))

    def start(self, program: str, *arguments: object) -> Child:
        return Child([str(self.programs / program), *map(str, arguments)], self.timeout)

    def limit(self, *arguments: object) -> Sample:
        with self.start("flowrun-limits", *arguments) as child:
            return {"rate": float(child.finish())}

    def flowrun(self, name: str, source: Path, output: Path, device: str, *flags: str) -> Sample:
        """`seconds` and `rate` are for the whole process, from its start to its exit."""
        size = source.stat().st_size
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            job, report_file = Path(folder, f"{name}.yaml"), Path(folder, "report.json")
            job.write_text(json.dumps(CASES[name].job(str(source), size, str(output))))
            options = ["--report", report_file, "--quiet", "--device", device, *flags]
            start = time.perf_counter()
            with self.start("flowrun", job, *options) as child:
                child.finish()
                seconds = time.perf_counter() - start
            report = json.loads(report_file.read_text())
        computing = report["stages"].get("compute", {}).get("busy_seconds")
        return {
            "seconds": seconds,
            "rate": size / seconds,
            "job_rate": size / report["seconds"],
            "streaming_rate": size / report["streaming_seconds"],
            "kernel_rate": size / computing if computing else math.inf,
            "chunk_seconds": report["streaming_seconds"] / report["chunks"],
            "report": report,
        }

    def rehearse(self, name: str, device: str) -> None:
        """Checks all of a small run in several chunks, which also fills the kernel cache."""
        source = self.input(SMALL)
        output = self.scratch / f"rehearsal {name} {device}{CASES[name].suffix}"
        self.flowrun(name, source, output, device, "--chunk", "1MiB")
        checks.check_whole(name, source, output)
        output.unlink()

    def attempt(self, label: str, action: Callable[[], object]) -> bool:
        """Records a failure instead of raising it, so that the other measurements go on."""
        try:
            action()
        except Exception as error:
            self.failures.append(f"{label}: {type(error).__name__}: {error}")
            print(f"FAILED {self.failures[-1]}", file=sys.stderr, flush=True)
            return False
        return True

    def alternate(self, label: str, contenders: Contenders, repeats: int | None = None) -> Medians:
        """A contender that fails once is dropped, with the samples that it gave."""
        taken: dict[str, list[Sample]] = {name: [] for name in contenders}

        def take(name: str) -> bool:
            return self.attempt(f"{label}, {name}", lambda: taken[name].append(contenders[name]()))

        running = list(contenders)
        for _ in range(repeats or self.repeats):
            running = [name for name in running if take(name)]

        medians: Medians = defaultdict(lambda: defaultdict(lambda: math.nan))
        for name in running:
            self.samples[f"{label}, {name}"] = taken[name]
            for key in taken[name][0].keys() - {"report"}:
                medians[name][key] = statistics.median(sample[key] for sample in taken[name])
        return medians

    def chosen_device(self, label: str) -> str:
        samples = self.samples.get(f"{label}, auto")
        return str(samples[-1]["report"]["device"]) if samples else "nothing"
