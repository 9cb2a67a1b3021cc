"""What the timings of files share: the ways to run a job, the limits, and the rows."""

import json
import math
import mmap
import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from suite import files, survey
from suite import format_peers as peers
from suite.cases import Node
from suite.harness import Harness
from suite.library import Array, Library
from suite.processes import Sample
from suite.survey import SMALL_BYTES, package
from suite.tables import number, quantity
from suite.units import GiB

LEAST_SMALL_REPEATS = 5
Calls = dict[str, Callable[[], float]]  # Each returns the seconds that count.


def timed(call: Callable[..., object], *arguments: object) -> float:
    return float(survey.timed(partial(call, *arguments))["seconds"])


def touch_memory(size: int) -> None:
    """A virtual machine is slow to give out a page that has long been free, to whoever is first."""
    if size > SMALL_BYTES:
        peers.in_threads(lambda part: part.fill(0), np.array_split(np.empty(size, np.uint8), 64))


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def write_directly(path: Path, size: int) -> None:
    """Random bytes past the page cache, from several threads."""
    piece = mmap.mmap(-1, min(peers.PIECE, -(-size // mmap.PAGESIZE) * mmap.PAGESIZE))
    piece.write(np.random.default_rng().bytes(len(piece)))
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    os.posix_fallocate(descriptor, 0, size)
    peers.in_threads(partial(os.pwrite, descriptor, piece), range(0, size, len(piece)), 16)
    os.close(descriptor)


class Rig:
    def __init__(self, bench: Harness) -> None:
        self.bench = bench
        self.engine = package(bench).Engine()
        self.rows: list[list[str]] = []
        self.gpu_start = 0.0
        if bench.gpu:
            self.cupy: Any = Library(on_gpu=True).xp
            self.cupy.cuda.runtime.free(0)
            self.gpu_start = bench.context_seconds()

    def seconds(self, label: str, calls: Calls, size: int) -> dict[str, float]:
        """The median of each, or NaN if it failed."""

        def sample(call: Callable[[], float]) -> Sample:
            touch_memory(size)
            return {"seconds": call()}

        repeats = max(self.bench.repeats, 1 if size > SMALL_BYTES else LEAST_SMALL_REPEATS)
        medians = self.bench.alternate(
            label, {k: partial(sample, c) for k, c in calls.items()}, repeats
        )
        return {name: medians[name]["seconds"] for name in calls}

    def add(self, case: tuple[str, str, str], ours: float, theirs: float, limit: float) -> None:
        """The case is the trial, the device, and what flowrun was run through."""
        times = [quantity(seconds, "ms") for seconds in (ours, theirs, limit)]
        self.rows.append([*case, *times, number(ours / theirs), number(ours / limit)])
        print(" | ".join(self.rows[-1]), flush=True)

    def read(self, nodes: list[Node], like: Array, device: str) -> Array:
        """Into a new array on the device."""
        job = [*nodes, {"op": "write", "name": "y", "dtype": like.dtype.name}]
        outputs = {"y": None if device == "cpu" else self.cupy.empty(like.shape, like.dtype)}
        return self.engine.run(job, outputs=outputs, runtime={"device": device})["y"]

    def write(self, x: Array, node: Node, device: str) -> None:
        job = [{"op": "read", "name": "x"}, node]
        self.engine.run(job, inputs={"x": x}, runtime={"device": device})

    def command(self, job: dict[str, object], device: str) -> list[str]:
        path = self.bench.scratch / "job.yaml"
        path.write_text(json.dumps(job))
        return [str(self.bench.programs / "flowrun"), str(path), "--quiet", "--device", device]

    def place(self, x: Array, device: str) -> Array:
        if device == "cpu":
            return x
        there = self.cupy.asarray(x)
        self.cupy.cuda.Device().synchronize()
        return there

    def fetch(self, x: Array) -> Array:
        return x if isinstance(x, np.ndarray) else self.cupy.asnumpy(x)

    def start_of(self, device: str) -> float:
        """What any new process pays to use the device."""
        return 0 if device == "cpu" else self.gpu_start

    def read_limit(self, size: int, device: str) -> float:
        return size / self._rates[size > 2 * SMALL_BYTES][device]

    def write_limit(self, size: int) -> float:
        return size / self._rates[size > 2 * SMALL_BYTES]["write"]

    @cached_property
    def _rates(self) -> list[dict[str, float]]:
        """For a small file and a large one."""
        path = self.bench.scratch / "limit.bin"

        def write(size: int) -> float:
            """The faster way, which for a small file is through the page cache."""
            fill = write_directly if size > SMALL_BYTES else lambda to, n: to.write_bytes(bytes(n))
            seconds = timed(fill, path, size) + timed(sync, path, path.parent)
            files.remove(path)
            return seconds

        def rates(size: int) -> dict[str, float]:
            found = {"write": size / min(write(size) for _ in range(3))}
            peers.save_raw(path, x := np.ones(size, np.uint8))
            sync(path)
            found["cpu"] = size / min(timed(peers.load_raw, path, x) for _ in range(5))
            files.remove(path)
            return found | {"cuda": feed}

        large = min(self.bench.size, GiB // 2)
        feed = math.nan
        if self.bench.gpu:
            feed = self.bench.limit("feed", self.bench.cached_input(large))["rate"]
        return [rates(SMALL_BYTES), rates(large)]
