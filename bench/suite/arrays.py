"""A warm process that holds arrays, and answers each line "API MEMORY JOB" with a sample."""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import flowrun
from suite.processes import Failure, Sample
from suite.units import MiB


class Arrays:
    def __init__(self, source: Path, helper: Path, scratch: Path, device: str) -> None:
        self.x = np.empty(source.stat().st_size // 4, np.float32)
        self.y = np.empty_like(self.x)
        with open(source, "rb") as file:
            self.each(lambda part: os.preadv(file.fileno(), [self.x[part].data], 4 * part.start))
        self.greatest = max(self.each(lambda part: self.x[part].max()))
        self.helper = ctypes.CDLL(str(helper))
        self.small = scratch / "greatest.npy"
        self.device = device
        self.pinned = False

    def each(self, work: Callable[[slice], Any]) -> list[Any]:
        parts = [slice(at, at + MiB) for at in range(0, self.x.size, MiB)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(work, parts))

    def pin(self) -> None:
        for array in (self.x, self.y):
            import_module("cupy").cuda.runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
        self.pinned = True

    def call(self, api: str, nodes: list[Sample], both_ways: bool) -> Sample:
        job = {"nodes": [{"op": "read", "name": "x"}, *nodes], "runtime": {"device": self.device}}
        if api == "Python":
            outputs = {"y": self.y} if both_ways else {}
            return flowrun.run(job, inputs={"x": self.x}, outputs=outputs).report
        function = self.helper.through_c if api == "C" else self.helper.through_cpp
        function.restype = ctypes.c_char_p
        function.argtypes = (ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
        y = self.y.ctypes.data if both_ways else None
        answer = function(json.dumps(job).encode(), self.x.ctypes.data, y, self.x.size)
        if not answer.startswith(b"{"):
            raise Failure(answer.decode())
        return dict(json.loads(answer))

    def sample(self, api: str, memory: str, job: str) -> Sample:
        both_ways = job == "x+1"
        if both_ways:
            self.each(lambda part: self.y[part].fill(0))
            nodes: list[Sample] = [{"op": "expr", "expr": "x + 1"}, {"op": "write", "name": "y"}]
        else:
            self.small.unlink(missing_ok=True)
            nodes = [{"op": "reduce", "by": "max"}, {"op": "write", "path": str(self.small)}]
        if memory == "pinned" and not self.pinned:
            self.pin()
        start = time.perf_counter()
        report = self.call(api, nodes, both_ways)
        seconds = time.perf_counter() - start
        if both_ways:
            right = all(self.each(lambda part: np.array_equal(self.y[part], self.x[part] + 1)))
        else:
            right = np.load(self.small) == self.greatest
        if not right:
            raise Failure(f"{job} through {api} gave a wrong result")
        streaming = self.x.nbytes / report["streaming_seconds"]
        return {"rate": self.x.nbytes / seconds, "streaming_rate": streaming, "report": report}


if __name__ == "__main__":
    arrays = Arrays(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
    for line in sys.stdin:
        print(json.dumps(arrays.sample(*line.split())), flush=True)
