"""Every op beside its NumPy or SciPy call, on shapes and types that nothing was tuned for."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from suite.cases import Formula, Node
from suite.library import Array, Library

FRAMES = [(), (1,), (3,), (1000,), (1009,), (31, 33), (1000, 1001), (10**7,)]
REAL = ["uint8", "int16", "int64", "float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
TAPS = np.hanning(33)[1:-1] / 16
SOS = np.array([[0.067, 0.135, 0.067, 1, -1.143, 0.413]])
SOFTEN = Path(__file__).resolve().parents[2] / "apps" / "examples" / "kernel" / "soften.cu"

Shape = tuple[int, ...]


def floats(x: Array) -> Array:
    """In the type that flowrun computes in."""
    return x.astype(np.result_type(x.dtype, np.float32), copy=False)


def total_type(x: Array) -> np.dtype[np.generic]:
    return np.result_type(x.dtype, np.int64 if x.dtype.kind in "iu" else np.float64)


def first_entries(x: Array) -> Array:
    return x.reshape(len(x), -1)[:, 0]


def in_order(lib: Library, x: Array) -> Array:
    if x.size == len(x):
        return lib.xp.sort(x, axis=0)
    return x[lib.xp.argsort(first_entries(x), kind="stable")]


def moments(lib: Library, x: Array) -> Array:
    wide = x.astype(np.float64)
    counts = lib.xp.asarray([wide.size, 0.0])
    return lib.xp.stack([*counts, wide.min(), wide.max(), wide.mean(), wide.std()])


def long_chain(_: Library, x: Array) -> Array:
    y = floats(x) * 0.5 + 1
    for _step in range(49):
        y *= 0.5
        y += 1
    return y


def windows(lib: Library, x: Array) -> Array:
    return lib.xp.stack([x[:-2:2], x[1:-1:2], x[2::2]], axis=1)


def overlapped(lib: Library, x: Array) -> Array:
    """With a hop of half a window, rounded up."""
    hop, wide = (x.shape[1] + 1) // 2, x.astype(np.int64) if x.dtype.kind in "iu" else floats(x)
    y = lib.xp.zeros((len(x) + 1, hop, *x.shape[2:]), wide.dtype)
    y[:-1] = wide[:, :hop]
    y[1:, : x.shape[1] - hop] += wide[:, hop:]
    return y.reshape(-1, *x.shape[2:])[: (len(x) - 1) * hop + x.shape[1]]


def delayed(lib: Library, x: Array) -> Array:
    """By one frame where the last index leaves 2 over 5, by two where it leaves 4."""
    by = lib.xp.arange(x.shape[-1]) % 5
    y = lib.xp.where((by == 2) | (by == 4), 0, x)
    for delay in (1, 2):
        lib.xp.copyto(y[delay:], x[:-delay], where=by == 2 * delay)
    return y


def run_means(lib: Library, x: Array) -> Array:
    whole, wide = len(x) // 7 * 7, np.result_type(x.dtype, np.float64)
    means = [x[:whole].reshape(-1, 7, *x.shape[1:]).mean(1, wide)]
    if whole < len(x):
        means.append(x[whole:].mean(0, wide, keepdims=True))
    return lib.xp.concatenate(means)


def best_ten(lib: Library, x: Array) -> Array:
    keys = first_entries(x)
    return in_order(lib, x[keys <= lib.xp.partition(keys, min(9, len(x) - 1))[:10].max()])[:10]


def weights(lib: Library, x: Array) -> Array:
    return (lib.xp.arange(x.shape[-1] * 5) % 7).reshape(-1, 5).astype(np.float32)


@dataclass(frozen=True)
class Op:
    nodes: Callable[[Shape], list[Node]]  # For the input's shape.
    formula: Formula
    splits: bool = False  # Whether threads can each take some of the frames.
    least_rank: int = 0
    dtypes: tuple[str, ...] = (*REAL, *COMPLEX)
    reads: bool = True


def node(op: str, **keys: object) -> Callable[[Shape], list[Node]]:
    return lambda _: [{"op": op, **keys}]


def first_entry(shape: Shape) -> list[int]:
    return [0] * (len(shape) - 1)


def sort(**keys: object) -> Callable[[Shape], list[Node]]:
    return lambda shape: [
        {"op": "sort", **keys} | ({"key": first_entry(shape)} if shape[1:] else {})
    ]


def generated(frames: int, frame: Shape, **keys: object) -> Node:
    return {"op": "generate", "frames": frames, "frame": frame, "expr": "i % 7", **keys}


ORDERED = tuple(REAL)
OPS = {
    "expr": Op(node("expr", expr="abs(x * 0.5) + 1"), lambda _, x: abs(floats(x) * 0.5) + 1, True),
    "exp": Op(
        node("expr", expr="exp(x * 0.01)"), lambda lib, x: lib.xp.exp(floats(x) * 0.01), True
    ),
    "50 nodes": Op(lambda _: [{"op": "expr", "expr": "x * 0.5 + 1"}] * 50, long_chain, True),
    "kernel": Op(
        node("kernel", source=str(SOFTEN), entry="soften", params={"limit": 30.0}),
        lambda lib, x: 30 * lib.xp.tanh(x / 30),
        True,
        dtypes=("float32",),
    ),
    "generate": Op(
        lambda shape: [generated(shape[0], shape[1:], dtype="int64")],
        lambda lib, x: lib.xp.arange(x.size) % 7,
        dtypes=("int64",),
        reads=False,
    ),
    "windows": Op(node("reshape", frame=[3], hop=2, tail="drop"), windows),
    "overlap_add": Op(
        lambda shape: [{"op": "overlap_add", "hop": (shape[1] + 1) // 2}], overlapped, least_rank=1
    ),
    "stack": Op(
        lambda _: [{"op": "stack", "in": ["x", "x"]}], lambda lib, x: lib.xp.stack([x, x], -1), True
    ),
    "shift": Op(
        lambda shape: (
            [generated(shape[-1], (), expr="(i % 5 == 2) + 2 * (i % 5 == 4)", name="by")]
            + [{"op": "shift", "in": "x", "by": "by"}]
        ),
        delayed,
        least_rank=1,
    ),
    "matmul": Op(
        lambda shape: (
            [generated(shape[-1], (5,), dtype="float32", name="w")]
            + [{"op": "matmul", "in": ["x", "w"]}]
        ),
        lambda lib, x: floats(x) @ weights(lib, x),
        least_rank=1,
    ),
    "slice": Op(node("slice", step=3), lambda _, x: x[::3]),
    "reverse": Op(node("slice", step=-1), lambda _, x: x[::-1]),
    "slice of frames": Op(node("slice", axis=-1, step=-2), lambda _, x: x[..., ::-2], True, 1),
    "transpose": Op(node("transpose"), lambda _, x: x.T, least_rank=1),
    "swap in frames": Op(node("transpose", axes=[0, 2, 1]), lambda _, x: x.swapaxes(1, 2), True, 2),
    "fft": Op(node("fft"), lambda lib, x: lib.fft.fft(floats(x)), True, 1),
    "fir": Op(
        node("fir", taps=TAPS.tolist()),
        lambda lib, x: lib.ndimage.convolve1d(
            floats(x), lib.xp.asarray(TAPS), axis=0, mode="constant", origin=-15
        ),
    ),
    "iir": Op(
        node("iir", sos=SOS.tolist()),
        lambda lib, x: lib.signal.sosfilt(lib.xp.asarray(SOS), floats(x), axis=0),
    ),
    "stencil": Op(
        node("stencil", weights=[0.25, 0.5, 0.25]),
        lambda lib, x: lib.ndimage.correlate1d(floats(x), lib.xp.asarray([0.25, 0.5, 0.25])),
        True,
        1,
    ),
    "sum": Op(node("reduce", by="sum"), lambda _, x: x.sum(0, total_type(x))),
    "sum of frames": Op(
        node("reduce", by="sum", axis=-1), lambda _, x: x.sum(-1, total_type(x)), True, 1
    ),
    "mean of runs": Op(node("reduce", by="mean", every=7), run_means),
    "max": Op(node("reduce", by="max"), lambda _, x: x.max(0), dtypes=ORDERED),
    "argmax of frames": Op(
        node("reduce", by="argmax", axis=-1), lambda _, x: x.argmax(-1), True, 1, ORDERED
    ),
    "std": Op(node("reduce", by="std"), lambda _, x: floats(x).std(0, np.float64), dtypes=ORDERED),
    "median": Op(
        node("reduce", by="median"), lambda lib, x: lib.xp.median(floats(x), 0), dtypes=ORDERED
    ),
    "scan": Op(node("scan"), lambda _, x: x.cumsum(0, total_type(x))),
    "stats": Op(node("stats"), moments, dtypes=ORDERED),
    "histogram": Op(
        node("histogram", bins=100, range=[0, 100]),
        lambda lib, x: lib.xp.histogram(x, 100, (0, 100))[0],
        dtypes=ORDERED,
    ),
    "select": Op(
        lambda shape: [{"op": "select", "where": f"x{first_entry(shape) or ''} > 50"}],
        lambda _, x: x[first_entries(x) > 50],
        True,
        dtypes=ORDERED,
    ),
    "sort": Op(sort(), in_order, dtypes=ORDERED),
    "best ten": Op(sort(limit=10), best_ten, dtypes=ORDERED),
}


@dataclass(frozen=True)
class Trial:
    name: str
    dtype: str
    shape: Shape

    def __str__(self) -> str:
        return f"{self.name}, {self.dtype} {list(self.shape)}"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def first(self, size: int) -> "Trial":
        """With the frames that about `size` bytes hold, but at least three."""
        frames = min(self.shape[0], max(3, self.shape[0] * size // self.nbytes))
        return replace(self, shape=(frames, *self.shape[1:]))

    def job(self, device: str, read: Node, write: Node) -> Node:
        op = OPS[self.name]
        reads = [{"op": "read", "name": "x", **read}] if op.reads else []
        nodes = [*reads, *op.nodes(self.shape), {"op": "write", "name": "y", **write}]
        return {"nodes": nodes, "runtime": {"device": device}}

    def sample(self) -> Array:
        """Values from 0 to 100, repeating after a prime number of them."""
        count = math.prod(self.shape)
        values = np.random.default_rng(count).random((2, min(count, 10_000_019))) * 100
        some = values[0] + 1j * values[1] if self.dtype in COMPLEX else values[0]
        return np.resize(some.astype(self.dtype), self.shape)


def draw(seed: int, size: int) -> Iterator[Trial]:
    """Each op once, with about `size` bytes."""
    pick = random.Random(seed).choice
    for name, op in OPS.items():
        dtype = pick(op.dtypes)
        count = size // np.dtype(dtype).itemsize
        frame = pick([f for f in FRAMES if len(f) >= op.least_rank and 3 * math.prod(f) <= count])
        yield Trial(name, dtype, (count // math.prod(frame), *frame))
