"""Each computation that is timed: flowrun's nodes beside the peers' formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suite import formulas
from suite.library import Array, Library
from suite.units import KiB, MiB

Node = dict[str, Any]
Formula = Callable[[Library, Array], Array]


@dataclass(frozen=True)
class Case:
    nodes: list[Node]  # Between the read and the write.
    formula: Formula
    gpu_formula: Formula | None = None  # Where CuPy calls for different code.
    dtype: str = "float32"
    frame: tuple[int, ...] = ()
    merge: Callable[[list[Array]], Array] | None = None  # Without it, peers discard results.
    overlap: int = 0  # Bytes before a piece that its result depends on.
    cpu_piece: int = 256 * KiB
    traffic: float = 2  # The least memory read and written for each byte of the stream.
    tolerance: float = 1e-5  # Relative to a typical value.
    generated: bool = False
    suffix: str = ".npy"

    def view(self, data: Array) -> Array:
        """Raw bytes as the formula takes them."""
        if self.dtype == "cint8":
            return data.view(np.int8).reshape(-1, 2 * formulas.BINS)
        return data.view(self.dtype).reshape(-1, *self.frame)

    def job(self, source: str, size: int, target: str) -> dict[str, list[Node]]:
        if self.generated:
            first = {"op": "generate", "frames": size // 4, "expr": "normal()", "dtype": self.dtype}
        else:
            first = {"op": "read", "path": source, "dtype": self.dtype, "frame": list(self.frame)}
        return {"nodes": [first, *self.nodes, {"op": "write", "path": target}]}


def fir(length: int, formula: Formula) -> Case:
    taps = {"lowpass": formulas.CUTOFF, "n": length}
    return Case([{"op": "fir", "taps": taps}], formula, overlap=4 * (length - 1), tolerance=1e-4)


OPS = {
    "expr": Case(
        [{"op": "expr", "expr": formulas.TRANSFORM}], formulas.transform, formulas.transform_on_gpu
    ),
    "generate": Case(
        [],
        lambda lib, x: lib.random.standard_normal(len(x), dtype=np.float32),
        traffic=1,
        generated=True,
    ),
    "reshape hop": Case(
        [{"op": "reshape", "frame": [1024], "hop": 512, "tail": "drop"}],
        formulas.half_overlapping_windows,
        overlap=4 * 512,
        traffic=3,
        tolerance=0,
    ),
    "slice": Case(
        [{"op": "slice", "axis": 1, "step": 2}],
        lambda _, x: x[:, ::2],
        frame=(1024,),
        traffic=1.5,
        tolerance=0,
    ),
    "transpose": Case(
        [{"op": "transpose", "axes": [0, 2, 1]}],
        lambda _, x: x.transpose(0, 2, 1),
        frame=(128, 128),
        tolerance=0,
    ),
    "fft": Case([{"op": "fft"}], lambda lib, x: lib.fft.fft(x), dtype="complex64", frame=(4096,)),
    "reduce": Case(
        [{"op": "reduce", "by": "sum"}],
        lambda _, x: x.sum(axis=0, dtype=np.float64),
        frame=(1024,),
        merge=formulas.add_up,
        traffic=1,
    ),
    "reduce every": Case(
        [{"op": "reduce", "by": "mean", "every": 64}],
        lambda _, x: x.reshape(-1, 64, 1024).mean(axis=1),
        frame=(1024,),
        traffic=1 + 1 / 64,
    ),
    "stats": Case(
        [{"op": "stats"}],
        formulas.stats,
        formulas.stats_on_gpu,
        merge=formulas.merge_stats,
        traffic=1,
        suffix=".json",
    ),
    "histogram": Case(
        [{"op": "histogram", "bins": 256, "range": [-4, 4]}],
        formulas.histogram,
        formulas.histogram_on_gpu,
        merge=formulas.add_up,
        traffic=1,
        tolerance=0,
    ),
    "fir 17": fir(17, formulas.short_fir),
    "fir 1025": replace(fir(1025, formulas.long_fir), cpu_piece=MiB),
    "stencil": Case(
        [{"op": "stencil", "weights": formulas.FIVE_POINT}],
        formulas.stencil,
        frame=(1024,),
        overlap=2 * 4 * 1024,
    ),
    # Peers carry no total from piece to piece, which spares them a pass.
    "scan": Case([{"op": "scan"}], lambda _, x: x.cumsum(dtype=np.float64).astype(np.float32)),
    "select": Case(
        [{"op": "select", "where": "x > 0"}],
        lambda _, x: x.compress(x > 0),
        lambda _, x: x[x > 0],
        traffic=1.5,
        tolerance=0,
    ),
}

CASES = OPS | {
    "transform": OPS["expr"],
    "transform numexpr": replace(OPS["expr"], formula=formulas.transform_with_numexpr),
    "add one": Case([{"op": "expr", "expr": "x + 1"}], lambda _, x: x + 1),
    "spectrometer": Case(
        [
            {"op": "reshape", "frame": [formulas.BINS], "tail": "drop"},
            {"op": "fft", "window": "hann"},
            {"op": "expr", "expr": "abs(x)**2"},
            {"op": "reduce", "by": "mean", "every": formulas.SPECTRA_PER_MEAN},
        ],
        formulas.spectrometer,
        formulas.spectrometer_on_gpu,
        dtype="cint8",
        merge=np.concatenate,
        cpu_piece=2 * formulas.BINS * formulas.SPECTRA_PER_MEAN,
    ),
}
