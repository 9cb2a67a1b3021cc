"""Every op beside its NumPy or SciPy call, on shapes and types that nothing was tuned for."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from suite.cases import Formula, Node
from suite.library import Array, Library

FRAMES = [(), (1,), (3,), (1000,), (1009,), (31, 33), (1000, 1001), (10**7,)]
REAL = ["uint8", "int16", "int64", "float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
TAPS = np.hanning(33)[1:-1] / 16
SOS = np.array([[0.067, 0.135, 0.067, 1, -1.143, 0.413]])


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


@dataclass(frozen=True)
class Op:
    nodes: Callable[[tuple[int, ...]], list[Node]]  # For a frame.
    formula: Formula
    splits: bool = False  # Whether threads can each take some of the frames.
    least_rank: int = 0
    dtypes: tuple[str, ...] = (*REAL, *COMPLEX)


def node(op: str, **keys: object) -> Callable[[tuple[int, ...]], list[Node]]:
    return lambda _: [{"op": op, **keys}]


def entry(frame: tuple[int, ...]) -> str:
    return f"x{[0] * len(frame)}" if frame else "x"


ORDERED = tuple(REAL)
OPS = {
    "expr": Op(node("expr", expr="abs(x * 0.5) + 1"), lambda _, x: abs(floats(x) * 0.5) + 1, True),
    "exp": Op(
        node("expr", expr="exp(x * 0.01)"), lambda lib, x: lib.xp.exp(floats(x) * 0.01), True
    ),
    "50 nodes": Op(lambda _: [{"op": "expr", "expr": "x * 0.5 + 1"}] * 50, long_chain, True),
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
    "max": Op(node("reduce", by="max"), lambda _, x: x.max(0), dtypes=ORDERED),
    "argmax of frames": Op(
        node("reduce", by="argmax", axis=-1), lambda _, x: x.argmax(-1), True, 1, ORDERED
    ),
    "std": Op(node("reduce", by="std"), lambda _, x: x.std(0, np.float64), dtypes=ORDERED),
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
        lambda frame: [{"op": "select", "where": f"{entry(frame)} > 50"}],
        lambda _, x: x[first_entries(x) > 50],
        True,
        dtypes=ORDERED,
    ),
    "sort": Op(
        lambda frame: [{"op": "sort"} | ({"key": [0] * len(frame)} if frame else {})],
        in_order,
        dtypes=ORDERED,
    ),
}


@dataclass(frozen=True)
class Trial:
    name: str
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name}, {self.dtype} {list(self.shape)}"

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
        frame = pick([f for f in FRAMES if len(f) >= op.least_rank and 2 * math.prod(f) <= count])
        yield Trial(name, dtype, (count // math.prod(frame), *frame))
