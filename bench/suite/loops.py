"""The peers: chunk loops over a file, on every core with NumPy or on the GPU with CuPy."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from suite import cases
from suite.cases import Case
from suite.library import Array, Library
from suite.scripts import SCRIPTS
from suite.units import MiB

CASES = cases.CASES | SCRIPTS


def shares(size: int, piece: int, workers: int) -> list[range]:
    """The offsets of the pieces, in one run for each worker that has any."""
    starts = range(0, size, piece)
    cuts = [len(starts) * k // workers for k in range(workers + 1)]
    return [starts[first:last] for first, last in zip(cuts, cuts[1:]) if first < last]


def pieces(case: Case, path: str, size: int, share: range, buffer: Array) -> Iterator[Array]:
    with open(path, "rb", buffering=0) as file:
        for start in share:
            first = max(0, start - case.overlap)
            data = buffer[: min(size, start + share.step) - first]
            if not case.generated and os.preadv(file.fileno(), [data], first) != len(data):
                raise EOFError(path)
            yield case.view(data)


def merged(case: Case, parts: list[Array]) -> Array:
    return case.merge(parts) if case.merge else None


def numpy_share(name: str, path: str, size: int, share: range) -> Array:
    case = CASES[name]
    lib = Library(on_gpu=False)
    parts = []
    for x in pieces(case, path, size, share, np.empty(share.step + case.overlap, np.uint8)):
        result = np.ascontiguousarray(case.formula(lib, x))
        if case.merge:
            parts.append(result)
    return merged(case, parts)


class NumpyLoop:
    """Uses a process for each core: threads on cache-sized pieces would queue for the GIL."""

    def __init__(self) -> None:
        for module in ("scipy.fft", "scipy.ndimage", "scipy.signal"):
            import_module(module)
        self.workers = len(os.sched_getaffinity(0))
        self.pool = multiprocessing.get_context("fork").Pool(self.workers)

    def run(self, name: str, path: str, size: int) -> Array:
        case = CASES[name]
        tasks = [(name, path, size, s) for s in shares(size, case.cpu_piece, 2 * self.workers)]
        return merged(case, self.pool.starmap(numpy_share, tasks, chunksize=1))


class CupyWorker:
    """Keeps to one thread, since CuPy's current stream and FFT plans belong to a thread."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)
        self.lib = Library(on_gpu=True)
        self.empty_pinned = import_module("cupyx").empty_pinned
        self.stream: Any = None
        self.buffer = np.empty(0, np.uint8)

    def compute(self, case: Case, x: Array) -> Array:
        result = (case.gpu_formula or case.formula)(self.lib, x)
        return result if case.merge else self.lib.xp.ascontiguousarray(result)

    def run(self, case: Case, path: str, size: int, share: range) -> Array:
        cupy = self.lib.xp
        if self.stream is None:
            cupy.cuda.Device().use()
            self.stream = cupy.cuda.Stream(non_blocking=True)
        if len(self.buffer) < share.step + case.overlap:
            self.buffer = self.empty_pinned((share.step + case.overlap,), np.uint8)
        parts = []
        with self.stream:
            for host in pieces(case, path, size, share, self.buffer):
                x = cupy.empty(host.shape, host.dtype)
                if not case.generated:
                    x.set(host, stream=self.stream)
                result = self.compute(case, x)
                # Both downloads wait for the stream, so the buffer is then free again.
                if case.merge:
                    parts.append(cupy.asnumpy(result))
                else:
                    result.get(out=self.empty_pinned(result.shape, result.dtype))
        return merged(case, parts)


@cache
def resident_sample(path: str) -> Array:
    return np.fromfile(path, np.uint8, count=min(256 * MiB, os.path.getsize(path)))


class CupyLoop:
    """Threads with a stream and a pinned buffer each. Nothing touches the GPU before a run."""

    def __init__(self) -> None:
        # Loads the library now, off the clock. Importing the module by name wouldn't find it.
        self.cufft = import_module("cupy").cuda.cufft
        self.workers = [CupyWorker() for _ in range(16)]

    def run(self, name: str, path: str, size: int, threads: int, piece: int) -> Array:
        case = CASES[name]
        running = [
            worker.thread.submit(worker.run, case, path, size, share)
            for worker, share in zip(self.workers[:threads], shares(size, piece, threads))
        ]
        return merged(case, [one.result() for one in running])

    def start(self, name: str, path: str) -> None:
        """Makes the context."""
        self.workers[0].lib.xp.cuda.runtime.free(0)

    def resident_rate(self, name: str, path: str) -> float:
        """Bytes per second, on a sample that is already on the GPU and stays there."""
        case, worker = CASES[name], self.workers[0]
        cupy = worker.lib.xp
        x = cupy.asarray(case.view(resident_sample(path)))
        seconds = []
        for _ in range(3):
            cupy.cuda.Device().synchronize()
            start = time.perf_counter()
            worker.compute(case, x)
            cupy.cuda.Device().synchronize()
            seconds.append(time.perf_counter() - start)
        return int(x.nbytes) / min(seconds)
