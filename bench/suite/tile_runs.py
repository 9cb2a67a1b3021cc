"""A warm process for suite.tiles. It answers each line [METHOD, ARGUMENT...] with a sample."""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

import flowrun
from suite.library import Array
from suite.processes import Failure, Sample

cp: Any = import_module("cupy")

WEIGHTS = [[0, 0.125, 0], [0.125, 0.5, 0.125], [0, 0.125, 0]]
# Four cells for each thread, which brings it close to the memory's bandwidth.
ONE_STEP = """extern "C" __global__ void step(const float4* x, float4* y, int rows, int quads) {
  const int q = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;
  if (q >= quads || r >= rows) return;
  const long i = long(r) * quads + q;
  const float4 c = x[i], u = x[r > 0 ? i - quads : i], d = x[r + 1 < rows ? i + quads : i];
  const float before = q > 0 ? x[i - 1].w : c.x, after = q + 1 < quads ? x[i + 1].x : c.w;
  y[i] = {0.5f * c.x + 0.125f * (u.x + d.x + before + c.y),
          0.5f * c.y + 0.125f * (u.y + d.y + c.x + c.z),
          0.5f * c.z + 0.125f * (u.z + d.z + c.y + c.w),
          0.5f * c.w + 0.125f * (u.w + d.w + c.z + after)};
}"""


def timed(work: Callable[[], object]) -> float:
    cp.cuda.Device().synchronize()
    start = time.perf_counter()
    work()
    cp.cuda.Device().synchronize()
    return time.perf_counter() - start


def erase(array: Array) -> None:
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda part: part.fill(np.nan), np.array_split(array, 64)))


class Squares:
    """Square arrays on the host, and the peer's result on the GPU."""

    def __init__(self, side: int, budget: int) -> None:
        self.shape = (side, side)
        self.budget = budget
        self.random = cp.random.default_rng(1)
        self.inputs: dict[str, Array] = {}
        self.y = self.on_host()
        self.expected: Array = None

    def on_host(self) -> Array:
        array = np.empty(self.shape, np.float32)
        erase(array)
        return array

    def add_input(self, name: str) -> Array:
        noise = self.random.standard_normal(self.shape, dtype=np.float32)
        self.inputs[name] = noise.get(out=self.on_host())
        return noise

    def check(self, tolerance: float) -> None:
        """Every seventh row, in full, once the peer has run."""
        if self.expected is None:
            return
        error = float(abs(cp.asarray(self.y[::7]) - self.expected[::7]).max())
        if not error <= tolerance * float(self.expected[::7].std()):
            raise Failure(f"the result is off by {error}")

    def run(self, node: Sample, tolerance: float) -> Sample:
        reads = [{"op": "read", "name": name} for name in self.inputs]
        job = {
            "nodes": [*reads, node, {"op": "write", "name": "y"}],
            "runtime": {"device": "cuda", "device_memory": self.budget},
        }
        erase(self.y)
        start = time.perf_counter()
        report = flowrun.run(job, inputs=self.inputs, outputs={"y": self.y}).report
        seconds = time.perf_counter() - start
        self.check(tolerance)
        moved = sum(report["stages"][stage]["bytes"] for stage in ("upload", "download"))
        return {"seconds": seconds, "bus_bytes": moved, "report": report}


class Stencil(Squares):
    def __init__(self, side: int, budget: int) -> None:
        super().__init__(side, budget)
        self.x = self.add_input("x")
        for array in (self.inputs["x"], self.y):
            cp.cuda.runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
        self.kernel = cp.RawKernel(ONE_STEP, "step")
        self.grids = [self.x.copy(), self.x.copy()]
        blocks = [(256, 1), (128, 2), (64, 4), (32, 8), (128, 4), (32, 16)]
        self.block = min(blocks, key=lambda block: self.take_steps(10, block))

    def take_steps(self, steps: int, block: tuple[int, int]) -> float:
        rows, quads = self.shape[0], self.shape[1] // 4
        grid = (-(-quads // block[0]), -(-rows // block[1]))

        def loop() -> None:
            for _ in range(steps):
                self.kernel(grid, block, (*self.grids, np.int32(rows), np.int32(quads)))
                self.grids.reverse()

        self.grids[0][...] = self.x
        return timed(loop)

    def cupy(self, steps: int) -> Sample:
        seconds = self.take_steps(steps, self.block)
        self.expected = self.grids[0]
        return {"seconds": seconds}

    def ours(self, steps: int) -> Sample:
        return self.run({"op": "stencil", "weights": WEIGHTS, "steps": steps}, 1e-4)


class Matmul(Squares):
    def __init__(self, side: int, budget: int) -> None:
        super().__init__(side, budget)
        self.a, self.b = self.add_input("a"), self.add_input("b")
        self.expected = cp.empty_like(self.a)

    def in_core(self) -> Sample:
        return {"seconds": timed(lambda: cp.matmul(self.a, self.b, out=self.expected))}

    def ours(self, precision: str) -> Sample:
        node = {"op": "matmul", "in": ["a", "b"], "precision": precision}
        return self.run(node, 1e-2 if precision == "tf32" else 2e-4)

    def xt(self, block: int, pin: bool) -> Sample:
        """It holds six blocks. The loader has its library already, from CuPy."""
        library = ctypes.CDLL(f"libcublas.so.{cp.cuda.runtime.runtimeGetVersion() // 1000}")
        handle = ctypes.c_void_p()

        def call(name: str, *arguments: object) -> None:
            if getattr(library, f"cublasXt{name}")(*arguments) != 0:
                raise Failure(f"cublasXt{name} failed")

        call("Create", ctypes.byref(handle))
        call("DeviceSelect", handle, 1, ctypes.byref(ctypes.c_int(0)))
        call("SetBlockDim", handle, block)
        call("SetPinningMemMode", handle, int(pin))
        n = ctypes.c_size_t(self.shape[0])
        a, b, y = (ctypes.c_void_p(array.ctypes.data) for array in (*self.inputs.values(), self.y))
        one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
        erase(self.y)
        seconds = timed(lambda: call("Sgemm", handle, 0, 0, n, n, n, one, b, n, a, n, zero, y, n))
        call("Destroy", handle)
        self.check(2e-4)
        return {"seconds": seconds}


if __name__ == "__main__":
    arrays = {"stencil": Stencil, "matmul": Matmul}[sys.argv[1]](*map(int, sys.argv[2:]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(arrays, method)(*arguments)), flush=True)
