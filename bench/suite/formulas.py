"""What the peers compute on one piece of a stream, written as a skilled user would."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from suite.library import Array, Library

TRANSFORM = "sqrt(abs(x))*2 + sin(x)"
BINS = 4096
SPECTRA_PER_MEAN = 1024
HANN = np.hanning(BINS + 1)[:-1]
HANN_FOR_PAIRS = np.repeat(HANN, 2).astype(np.float32)
EDGES = np.linspace(-4, 4, 257, dtype=np.float32)
FIVE_POINT = [[0, 0.125, 0], [0.125, 0.5, 0.125], [0, 0.125, 0]]
CUTOFF = 0.1


def transform(_: Library, x: Array) -> Array:
    y = np.abs(x)
    np.sqrt(y, out=y)
    y *= 2
    y += np.sin(x)
    return y


def transform_with_numexpr(_: Library, x: Array) -> Array:
    return import_module("numexpr").evaluate(TRANSFORM, local_dict={"x": x})


@cache
def transform_kernel(cupy: Any) -> Any:
    code = "y = sqrtf(fabsf(x)) * 2.0f + sinf(x)"
    return cupy.ElementwiseKernel("float32 x", "float32 y", code, "bench_transform")


def transform_on_gpu(lib: Library, x: Array) -> Array:
    return transform_kernel(lib.xp)(x)


def spectrometer(lib: Library, x: Array) -> Array:
    """Takes rows of interleaved I and Q, sixteen at a time so that they stay in the cache."""
    groups = x.reshape(-1, SPECTRA_PER_MEAN // 16, 16, 2 * BINS)
    sums = np.zeros((len(groups), 2 * BINS))
    for total, group in zip(sums, groups):
        for block in group:
            windowed = block.astype(np.float32)
            windowed *= HANN_FOR_PAIRS
            parts = lib.fft.fft(windowed.view(np.complex64), overwrite_x=True).view(np.float32)
            total += np.einsum("ij,ij->j", parts, parts)
    return ((sums[:, ::2] + sums[:, 1::2]) / SPECTRA_PER_MEAN).astype(np.float32)


@cache
def mean_power_kernel(cupy: Any) -> Any:
    power = "z.real() * z.real() + z.imag() * z.imag()"
    mean = f"y = a / {SPECTRA_PER_MEAN}.0f"
    return cupy.ReductionKernel("complex64 z", "float32 y", power, "a + b", mean, "0", "bench_mean")


def spectrometer_on_gpu(lib: Library, x: Array) -> Array:
    spectra = lib.fft.fft((x * lib.xp.asarray(HANN_FOR_PAIRS)).view(np.complex64))
    return mean_power_kernel(lib.xp)(spectra.reshape(-1, SPECTRA_PER_MEAN, BINS), axis=1)


def stats_record(count: float, low: float, high: float, total: float, squares: float) -> Array:
    """Count, min, max, mean and std. The input is centred on zero, so raw moments will do."""
    mean = total / count
    return np.array([count, low, high, mean, (squares / count - mean**2) ** 0.5])


def stats(_: Library, x: Array) -> Array:
    wide = x.astype(np.float64)
    return stats_record(x.size, x.min(), x.max(), wide.sum(), wide @ wide)


def stats_on_gpu(lib: Library, x: Array) -> Array:
    wide = x.astype(np.float64)
    moments = lib.xp.stack([wide.min(), wide.max(), wide.sum(), lib.xp.square(wide).sum()])
    return stats_record(x.size, *moments.get())


def merge_stats(records: list[Array]) -> Array:
    count, low, high, mean, std = np.transpose(records)
    return stats_record(
        count.sum(), low.min(), high.max(), count @ mean, count @ (std**2 + mean**2)
    )


def add_up(parts: list[Array]) -> Array:
    return np.sum(parts, axis=0)


def histogram(_: Library, x: Array) -> Array:
    return np.histogram(x, len(EDGES) - 1, (EDGES[0], EDGES[-1]))[0]


def histogram_on_gpu(lib: Library, x: Array) -> Array:
    return lib.xp.histogram(x, EDGES)[0]


def half_overlapping_windows(lib: Library, x: Array) -> Array:
    shape = (len(x) // 512 - 1, 1024)
    return lib.xp.lib.stride_tricks.as_strided(x, shape, (512 * x.itemsize, x.itemsize))


@cache
def lowpass(length: int) -> Array:
    """The same as scipy.signal.firwin(length, CUTOFF)."""
    taps = np.sinc(CUTOFF * (np.arange(length) - (length - 1) / 2)) * np.hamming(length)
    return (taps / taps.sum()).astype(np.float32)


def short_fir(lib: Library, x: Array) -> Array:
    # Symmetric taps need no reversing, and this origin makes the filter causal.
    return lib.ndimage.correlate1d(x, lib.xp.asarray(lowpass(17)), mode="constant", origin=8)


def long_fir(lib: Library, x: Array) -> Array:
    return lib.signal.oaconvolve(x, lib.xp.asarray(lowpass(1025)))[: len(x)]


def stencil(lib: Library, x: Array) -> Array:
    return lib.ndimage.correlate(x, lib.xp.asarray(FIVE_POINT, dtype=np.float32), mode="reflect")
