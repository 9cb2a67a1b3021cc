"""A warm process for suite.functions, which answers each line "CASE CONTENDER" with a sample."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import flowrun
from suite.processes import Failure, Sample
from suite.units import MiB

ROW = 1024
IMAGE = (64, 64, 3)
BATCH = 2048
SOME = slice(None, None, 1009)


def timed(size: int, run: Callable[[], Any], is_right: Callable[[Any], object]) -> Sample:
    start = time.perf_counter()
    result = run()
    sample: Sample = {"rate": size / (time.perf_counter() - start)}
    if isinstance(result, flowrun.Result):
        sample["streaming_rate"] = size / result.report["streaming_seconds"]
        result = result["y"]
    if not is_right(result):
        raise Failure("a function gave a wrong result")
    return sample


class Light:
    """`ends` makes little. `plus` makes as much as it takes, which the next node reduces."""

    def __init__(self, source: Path) -> None:
        self.x = np.memmap(source, np.float32, "r").reshape(-1, ROW)
        self.read = {"op": "read", "path": source, "dtype": "float32", "frame": [ROW]}

    def sample(self, case: str, arrays: str) -> Sample:
        functions = {"ends": lambda x: x[:, 0] - x[:, -1], "plus": lambda x: x + 1}
        nodes = [self.read, {"op": "python", "function": functions[case], "arrays": arrays}]
        expected = functions[case](self.x[SOME])
        if case == "plus":
            nodes.append({"op": "reduce", "by": "max", "axis": 1})
            expected = expected.max(1)
        return timed(
            self.x.nbytes,
            lambda: flowrun.run([*nodes, {"op": "write", "name": "y"}], outputs="y"),
            lambda y: np.array_equal(y[SOME], expected),
        )


class Batches:
    """A dataset whose items are whole batches, which is the fastest kind for a DataLoader."""

    def __init__(self, images: Any) -> None:
        self.images = images

    def __len__(self) -> int:
        return -(-len(self.images) // BATCH)

    def __getitem__(self, k: int) -> Any:
        return import_module("torch").from_numpy(self.images[k * BATCH : (k + 1) * BATCH])


class Model:
    def __init__(self, source: Path) -> None:
        self.torch = torch = import_module("torch")
        data = np.memmap(source, np.uint8, "c")
        self.images = data[: data.size - data.size % np.prod(IMAGE)].reshape(-1, *IMAGE)
        self.read = {"op": "read", "path": source, "dtype": "uint8", "frame": IMAGE, "tail": "drop"}
        layers = []
        for narrow, wide in ((3, 32), (32, 64), (64, 128)):
            layers += [torch.nn.Conv2d(narrow, wide, 3, stride=2, padding=1), torch.nn.ReLU(True)]
        self.model = torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
        self.model.to("cuda", torch.float16, memory_format=torch.channels_last).eval()
        torch.set_grad_enabled(False)
        self.resident = torch.from_numpy(self.images).cuda()
        self.expected = self.embed(self.resident[SOME]).cpu().numpy()
        self.loader = cache(self.new_loader)

    def embed(self, images: Any) -> Any:
        return self.model(images.permute(0, 3, 1, 2).half().div_(255))

    def new_loader(self, workers: int) -> Any:
        keys = {"num_workers": workers, "pin_memory": True, "persistent_workers": True}
        return self.torch.utils.data.DataLoader(Batches(self.images), batch_size=None, **keys)

    def over_resident(self) -> Any:
        result = self.torch.cat([self.embed(batch) for batch in self.resident.split(BATCH)])
        self.torch.cuda.synchronize()
        return result

    def over_loader(self, workers: int) -> Any:
        """Copies go on a stream of their own, so that they overlap with the model."""
        cuda, results = self.torch.cuda, []
        copies, main = cuda.Stream(), cuda.current_stream()
        for batch in self.loader(workers):
            with cuda.stream(copies):
                images = batch.cuda(non_blocking=True)
            main.wait_stream(copies)
            images.record_stream(main)
            results.append(self.embed(images))
        return self.torch.cat(results).cpu()

    def sample(self, _: str, contender: str, workers: str = "") -> Sample:
        node = {"op": "python", "function": self.embed, "arrays": "torch", "batch": BATCH}
        nodes: list[Any] = [self.read, node, {"op": "write", "name": "y"}]
        runs: dict[str, Callable[[], Any]] = {
            "flowrun": lambda: flowrun.run(nodes, outputs="y"),
            "resident": self.over_resident,
            "loader": lambda: self.over_loader(int(workers)),
        }

        def is_right(y: Any) -> bool:
            return np.allclose(self.torch.as_tensor(y)[SOME].cpu(), self.expected, atol=1e-3)

        return timed(self.images.nbytes, runs[contender], is_right)


class Blocks:
    FUNCTIONS: dict[str, Callable[[Any], Any]] = {  # noqa: RUF012
        "scale": lambda x: 2 * x,
        "tanh": lambda x: np.tanh(x) * np.exp(-x * x),
        "sort": lambda x: np.sort(x, axis=1),
        "norm": lambda x: np.linalg.norm(x, axis=1),
    }

    def __init__(self, source: Path) -> None:
        self.x = np.fromfile(source, np.float32).reshape(-1, ROW)

    def with_dask(self, function: Callable[[Any], Any], chunk: int) -> Any:
        """It stores into a new array, which is faster than `compute`, and doesn't hash `x`."""
        first = function(self.x[:1])
        x = import_module("dask.array").from_array(
            Uncopied(self.x), (chunk // (4 * ROW), -1), name=False, meta=self.x[:0]
        )
        y = x.map_blocks(function, meta=first[:0], drop_axis=[1] if first.ndim == 1 else [])
        y.store(out := np.empty(y.shape, y.dtype), lock=False)
        return out

    def sample(self, case: str, contender: str, mebibytes: str = "") -> Sample:
        function = self.FUNCTIONS[case]
        nodes: list[Sample] = [
            {"op": "read", "name": "x"},
            {"op": "python", "function": function},
            {"op": "write", "name": "y"},
        ]
        runs: dict[str, Callable[[], Any]] = {
            "flowrun": lambda: flowrun.run(nodes, inputs={"x": self.x}, outputs="y"),
            "dask": lambda: self.with_dask(function, int(mebibytes) * MiB),
        }
        expected = function(self.x[SOME])
        return timed(self.x.nbytes, runs[contender], lambda y: np.allclose(y[SOME], expected))


class Uncopied:
    """Dask would first copy a NumPy array, on one thread."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype, self.ndim = array, array.shape, array.dtype, array.ndim

    def __getitem__(self, index: Any) -> Any:
        return self.array[index]


if __name__ == "__main__":
    kinds: dict[str, Any] = {"light": Light, "model": Model, "blocks": Blocks}
    runner = kinds[sys.argv[1]](Path(sys.argv[2]))
    for line in sys.stdin:
        print(json.dumps(runner.sample(*line.split())), flush=True)
