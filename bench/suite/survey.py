"""Seeded trials of every op through Python, C++ and the command, with the worst ratio first."""

import ctypes
import json
import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from suite.harness import NOWHERE, Contenders, Harness
from suite.library import Array, Library
from suite.processes import Failure, Sample
from suite.search import CORES
from suite.tables import Table, number, quantity
from suite.trials import OPS, Trial, draw
from suite.units import MiB

SMALL_BYTES = 10**6
PEER_BYTES = 512 * MiB  # The most that a peer is timed on; an eighth of it with one thread.
CHECKED_BYTES = 16 * MiB
SMALL_REPEATS = 9
COLUMNS = ["trial", "device", "through", "flowrun", "peer", "limit", "over peer", "over limit"]
CAPTION = """\
survey: a whole warm call goes from a host array to a new one. The command reads a cached file and
discards its result, as its peer then does, and both make a CUDA context. NumPy shares out large
inputs among threads where frames are independent; CuPy uploads, computes and downloads. They are
timed on the first 512 MiB, or on 64 MiB with one thread, and that time is scaled up.
The limit is the time to read the input and fill as much new memory
as the result takes, or to feed the larger of them to the GPU if that takes longer."""


def package(bench: Harness) -> Any:
    os.environ["FLOWRUN_LIBRARY"] = str(bench.programs.parent / "lib" / "libflowrun.so")
    sys.path.append(str(Path(__file__).resolve().parents[2] / "apps" / "python"))
    return import_module("flowrun")


def require_same(ours: Array, theirs: Array) -> None:
    got, want = (y.reshape(-1)[-y.size :: 1 + y.size // 100_000] for y in (ours, theirs))
    scale = np.abs(want.astype(np.complex128)).max(initial=0)
    if ours.size != theirs.size or not np.allclose(got, want, rtol=1e-3, atol=1e-4 * scale):
        raise Failure("the results differ")


def timed(call: Callable[[], object], factor: float = 1) -> Sample:
    start = time.perf_counter()
    _result = call()  # It is freed once the clock has stopped.
    return {"seconds": (time.perf_counter() - start) * factor}


def worst_first(caption: str, rows: list[list[str]]) -> Table:
    ranked = sorted(rows, key=lambda row: -math.inf if row[-2] == "failed" else -float(row[-2]))
    return Table(caption, ranked, COLUMNS)


class Survey:
    def __init__(self, bench: Harness, pool: ThreadPoolExecutor) -> None:
        self.bench, self.pool = bench, pool
        self.engine = package(bench).Engine()
        helper = ctypes.CDLL(str(bench.programs.parent / "lib" / "libbench_arrays.so"))
        self.in_cpp = helper.seconds_in_cpp
        self.in_cpp.restype = ctypes.c_double
        self.read_rate = self.rate(np.max, np.ones(bench.size, np.uint8))
        self.fill_rate = self.rate(lambda part: part.fill(1))
        self.feed_rate = self.context_seconds = math.nan
        if bench.gpu:
            self.feed_rate = bench.limit("feed", bench.cached_input())["rate"]
            import_module("cupy").cuda.runtime.free(0)
            self.context_seconds = bench.context_seconds()
        self.rows: list[list[str]] = []

    def rate(self, work: Callable[[Array], object], x: Array = None) -> float:
        """Of all cores on `x`, or on new memory."""

        def once() -> list[object]:
            whole = np.empty(self.bench.size, np.uint8) if x is None else x
            return [whole, *self.pool.map(work, np.array_split(whole, CORES))]

        return float(self.bench.size / min(timed(once)["seconds"] for _ in range(3)))

    def python(self, trial: Trial, x: Array, device: str) -> Array:
        inputs = {"x": x} if OPS[trial.name].reads else {}
        return self.engine.run(trial.job(device, {}, {}), inputs=inputs, outputs="y")["y"]

    def cpp(self, trial: Trial, x: Array, device: str) -> Sample:
        text = json.dumps(trial.job(device, {}, {})).encode()
        data = ctypes.c_void_p(x.ctypes.data if OPS[trial.name].reads else None)
        seconds = self.in_cpp(text, data, trial.dtype.encode(), x.ctypes.shape, x.ndim)
        if seconds < 0:
            raise Failure("the job failed")
        return {"seconds": seconds}

    def command(self, trial: Trial, file: Path, device: str) -> Sample:
        read = {"path": str(file), "dtype": trial.dtype, "frame": trial.shape[1:]}
        job, report = self.bench.scratch / "trial.yaml", self.bench.scratch / "report.json"
        nodes = trial.job(device, read | {"count": trial.shape[0]}, {"path": str(NOWHERE)})
        job.write_text(json.dumps(nodes))
        with self.bench.start("flowrun", job, "--quiet", "--report", report) as child:
            whole = timed(child.finish)
        return whole | {"streaming": json.loads(report.read_text())["streaming_seconds"]}

    def peer(self, trial: Trial, x: Array, device: str, keeps: bool = True) -> Array:
        op, lib = OPS[trial.name], Library(on_gpu=device == "cuda")
        if device == "cuda":
            y = op.formula(lib, lib.xp.asarray(x) if op.reads else x)
            return lib.xp.asnumpy(y, order="C")
        if not op.splits or x.nbytes <= SMALL_BYTES:
            y = op.formula(lib, x)
            return y.copy() if np.may_share_memory(x, y) else np.ascontiguousarray(y)
        pieces = np.array_split(x, min(len(x), max(CORES, x.nbytes // (4 * MiB))))
        if not keeps:
            return list(
                self.pool.map(lambda p: len(np.ascontiguousarray(op.formula(lib, p))), pieces)
            )
        parts = list(self.pool.map(partial(op.formula, lib), pieces))
        y = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        list(self.pool.map(np.copyto, np.split(y, np.cumsum([len(p) for p in parts[:-1]])), parts))
        return y

    def check(self, trial: Trial, x: Array, device: str) -> None:
        """Also fills both caches of kernels."""
        y = self.python(trial, x, device)
        require_same(np.array(y.tolist()) if y.dtype.names else y, self.peer(trial, x, device))

    def limit(self, read: int, written: int, device: str, keeps: bool) -> float:
        on_host = read / self.read_rate + (written / self.fill_rate if keeps else 0)
        if device == "cuda":
            return max(on_host, max(read, written) / self.feed_rate)
        return on_host or written / self.read_rate

    def compete(self, trial: Trial, x: Array, file: Path | None, device: str) -> None:
        op = OPS[trial.name]
        frames = trial.first(
            PEER_BYTES if op.splits or device == "cuda" else PEER_BYTES // 8
        ).shape[0]
        theirs = x[: max(frames, CORES if op.splits else 0)]
        factor = len(x) / len(theirs)
        peer = partial(self.peer, trial, theirs, device)
        contenders: Contenders = {
            "Python": partial(timed, partial(self.python, trial, x, device)),
            "peer": partial(timed, peer, factor),
        }
        if not file:
            contenders["C++"] = partial(self.cpp, trial, x, device)
        else:
            contenders["command"] = partial(self.command, trial, file, device)
            if op.splits and device == "cpu":
                contenders["discarding peer"] = partial(timed, partial(peer, False), factor)
        if device == "cuda":
            peer()  # Fills CuPy's pool.
            if file:
                contenders["command"]()  # A file may call for other kernels than an array.
        written = self.python(trial, x, device).nbytes
        label = f"{trial}, {device}"
        medians = self.bench.alternate(label, contenders, None if file else SMALL_REPEATS)
        for way in ("Python", "command" if file else "C++"):
            ours, against = medians[way]["seconds"], medians["peer"]["seconds"]
            if way == "command":
                against = medians.get("discarding peer", medians["peer"])["seconds"]
                against += self.context_seconds if device == "cuda" else 0
            limit = self.limit(x.nbytes * op.reads, written, device, way != "command")
            times = [quantity(seconds, "ms") for seconds in (ours, against, limit)]
            ratios = [ours / against, medians[way].get("streaming", ours) / limit]
            self.rows.append([str(trial), device, way, *times, *map(number, ratios)])
            print(*self.rows[-1], sep=" | ", file=sys.stderr, flush=True)

    def run(self, trials: list[Trial], file: Path | None) -> None:
        """The trials have one dtype, so they share their data."""
        count = max(math.prod(trial.shape) for trial in trials)
        data = Trial("", trials[0].dtype, (count,)).sample()
        if file:
            data.tofile(file)

        def attempt(trial: Trial, device: str, action: Callable[..., None], *more: object) -> bool:
            x = data[: math.prod(trial.shape)].reshape(trial.shape)
            return self.bench.attempt(f"{trial}, {device}", lambda: action(trial, x, *more, device))

        cases = [(trial, device) for trial in trials for device in self.bench.devices]
        with ThreadPoolExecutor(CORES) as checkers:
            checks = [
                checkers.submit(attempt, t.first(CHECKED_BYTES), d, self.check) for t, d in cases
            ]
        for case, checked in zip(cases, checks):
            if checked.result():
                attempt(*case, self.compete, file)


def survey(bench: Harness) -> Table:
    with ThreadPoolExecutor(CORES) as pool:
        runs = Survey(bench, pool)
        for size, file in ((SMALL_BYTES, None), (bench.size, bench.scratch / "x.bin")):
            trials = sorted(draw(bench.seed, size), key=lambda trial: trial.dtype)
            for _, alike in groupby(trials, key=lambda trial: trial.dtype):
                runs.run(list(alike), file)
    return worst_first(CAPTION, runs.rows)
