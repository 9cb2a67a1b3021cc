"""Compares outputs with NumPy's results. Large ones are sampled, from first block to last."""

import json
from pathlib import Path

import numpy as np

from suite import formulas
from suite.cases import CASES
from suite.library import Array, Library
from suite.processes import Failure


def load(path: Path) -> Array:
    if path.suffix == ".json":
        record = json.loads(path.read_text())
        return np.array([record[key] for key in ("count", "min", "max", "mean", "std")], float)
    return np.load(path, mmap_mode="r") if path.suffix == ".npy" else np.memmap(path, "f4", "r")


def require_close(actual: Array, expected: Array, tolerance: float) -> None:
    """Allows an error relative to each value plus the median one, which covers cancellation."""
    if actual.shape != expected.shape:
        raise Failure(f"wrong output: its shape is {actual.shape}, not {expected.shape}")
    scale = np.abs(expected)
    wrong = ~(np.abs(actual - expected) <= tolerance * (scale + np.median(scale)))
    if wrong.any():
        raise Failure(
            f"wrong output: {wrong.sum()} of {wrong.size} values differ; "
            f"the first is {actual[wrong][0]}, not {expected[wrong][0]}"
        )


def require_equal_results(name: str, actual: Array, expected: Array) -> None:
    if name == "stats":
        require_close(actual[:3], expected[:3], 0)
        require_close(actual[3:], expected[3:], 1e-9)
    else:
        require_close(actual, expected, CASES[name].tolerance)


def sampled(count: int, samples: int) -> list[int]:
    return sorted({0, count - 1, *np.random.default_rng().integers(count, size=samples).tolist()})


def check_spectra(source: Path, output: Path) -> None:
    groups = np.memmap(source, np.int8, "r").reshape(
        -1, formulas.SPECTRA_PER_MEAN, formulas.BINS, 2
    )
    actual = load(output)
    if len(actual) != len(groups):
        raise Failure(f"wrong output: {len(actual)} spectra, not {len(groups)}")
    for k in sampled(len(groups), 1):
        spectra = np.fft.fft(groups[k].astype(np.float64).view(complex)[..., 0] * formulas.HANN)
        require_close(actual[k], (spectra.real**2 + spectra.imag**2).mean(axis=0), 1e-4)


def check_elementwise(name: str, source: Path, output: Path) -> None:
    x, actual, block = load(source), load(output), 16384
    if actual.shape != x.shape:
        raise Failure(f"wrong output: its shape is {actual.shape}, not {x.shape}")
    for k in sampled(-(-len(x) // block), 256):
        part = slice(k * block, (k + 1) * block)
        expected = CASES[name].formula(Library(on_gpu=False), x[part].astype(np.float64))
        require_equal_results(name, actual[part], expected)


def check_whole(name: str, source: Path, output: Path) -> None:
    """For inputs small enough to compute at once, in double precision."""
    case, actual = CASES[name], load(output)
    if name == "spectrometer":
        return check_spectra(source, output)
    x = case.view(np.fromfile(source, np.uint8))
    if case.generated:
        moments = [len(actual) / len(x), 1 + actual.mean(), actual.std()]
        return require_close(np.array(moments), np.ones(3), 3e-3)
    expected = case.formula(Library(on_gpu=False), x.astype(np.result_type(x, np.float64)))
    require_equal_results(name, actual, expected)
