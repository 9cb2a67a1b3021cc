"""What a skilled user would write for the jobs in graphs/, for one piece of the input.

The scripts get some work for free: they carry no state from piece to piece, write no file, and
take a piece of one file for a tile of the stack of images.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy import signal

from suite.cases import Case
from suite.library import Array, Library
from suite.units import KiB, MiB

CHANNELS, FCH1, FOFF, TSAMP, DM = 512, 1465.0, -0.65625, 0.001266, 475
IMAGES, DIMENSIONS, CENTRES = 64, 128, 64
WINDOW, EVERY, WHITENING = 1024, 1024, 16384
THRESHOLD = 4.5

_FREQUENCIES = FCH1 + FOFF * np.arange(CHANNELS)
_POLE = np.exp(-1 / 240000 / 75e-6)
_BINS = np.arange(WHITENING // 2 + 1) / 4 + 1e-9
TABLES = {
    "channel": signal.firwin(81, 1 / 12).astype(np.float32),
    "audio": (signal.firwin(160 * 147 + 1, 16 / 120 / 147) * 147).astype(np.float32),
    "de-emphasis": ((1 - _POLE) * _POLE ** np.arange(256)).astype(np.float32),
    "hann": signal.get_window("hann", WINDOW).astype(np.float32),
    "long hann": signal.get_window("hann", WHITENING).astype(np.float32),
    "band": np.float32(((1 + (35 / _BINS) ** 16) * (1 + (_BINS / 350) ** 16)) ** -0.5),
    "delays": np.int32(np.round(4148.808 * DM * (_FREQUENCIES**-2 - FCH1**-2) / TSAMP)),
    "centres": np.random.default_rng(1).standard_normal((CENTRES, DIMENSIONS), np.float32),
}
LONGEST_DELAY = int(TABLES["delays"].max())


@cache
def table(xp: Any, name: str) -> Array:
    array = xp.asarray(TABLES[name])
    if xp is not np:
        xp.cuda.Device().synchronize()  # Other streams will read it.
    return array


@cache
def kernel(cupy: Any, inputs: str, outputs: str, code: str) -> Any:
    return cupy.ElementwiseKernel(inputs, outputs, code, "bench_script")


def windows(lib: Library, x: Array, size: int, hop: int) -> Array:
    shape = ((len(x) - size) // hop + 1, size)
    return lib.xp.lib.stride_tricks.as_strided(x, shape, (hop * x.itemsize, x.itemsize))


def fm_radio(lib: Library, x: Array) -> Array:
    xp = lib.xp
    parts = x.astype(np.float32)
    parts -= 127.5
    z = lib.signal.upfirdn(table(xp, "channel"), parts.view(np.complex64), 1, 10)
    z = z[: -(-len(x) // 20)]
    turn = xp.zeros(len(z), np.float32)
    turn[1:] = xp.angle(z[1:] * z[:-1].conj()) * np.float32(240000 / (2 * np.pi * 75000))
    if xp is np:
        sound = signal.lfilter(np.array([1 - _POLE], "f4"), np.array([1, -_POLE], "f4"), turn)
    else:
        sound = lib.signal.upfirdn(table(xp, "de-emphasis"), turn)[: len(turn)]
    sound = lib.signal.upfirdn(table(xp, "audio"), sound, 147, 800)[: -(-len(z) * 147 // 800)]
    return xp.rint(sound * 32768).clip(-32768, 32767).astype(np.int16)


def spectrogram(lib: Library, x: Array) -> Array:
    xp, frames = lib.xp, windows(lib, x, WINDOW, WINDOW // 4)
    step = 128 if xp is np else len(frames)  # NumPy's temporaries then stay in the cache.
    power = xp.zeros((-(-len(frames) // EVERY) * EVERY, WINDOW // 2 + 1), np.float32)
    for first in range(0, len(frames), step):
        spectra = lib.fft.rfft(frames[first : first + step] * table(xp, "hann"))
        part = power[first : first + len(spectra)]
        if xp is np:
            np.add(spectra.real**2, spectra.imag**2, out=part)
        else:
            kernel(xp, "complex64 z", "float32 p", "p = norm(z)")(spectra, part)
    sums = power.reshape(-1, EVERY, WINDOW // 2 + 1).sum(axis=1)
    counts = xp.minimum(len(frames) - EVERY * xp.arange(len(sums)), EVERY)
    return xp.maximum(10 * xp.log10(sums / counts[:, None]), -60)


def dedisperse(_: Library, x: Array) -> Array:
    channels = np.ascontiguousarray(x.T)
    sums = np.zeros(len(x) - LONGEST_DELAY, np.uint32)
    for channel, delay in zip(channels, TABLES["delays"].tolist()):
        sums += channel[delay : delay + len(sums)]
    return sums


def dedisperse_on_gpu(lib: Library, x: Array) -> Array:
    code = f"y = 0; for (int c = 0; c < {CHANNELS}; ++c) y += x[(i + delays[c]) * {CHANNELS} + c];"
    sums = lib.xp.empty(len(x) - LONGEST_DELAY, np.uint32)
    add = kernel(lib.xp, "raw uint8 x, raw int32 delays", "uint32 y", code)
    return add(x.ravel(), table(lib.xp, "delays"), sums)


def long_spectra(lib: Library, x: Array) -> Array:
    return lib.fft.rfft(windows(lib, x, WHITENING, WHITENING // 2) * table(lib.xp, "long hann"))


def noise_power(lib: Library, x: Array) -> Array:
    return (lib.xp.abs(long_spectra(lib, x)) ** 2).mean(axis=0)


def whiten(lib: Library, x: Array) -> Array:
    """The second pass, with the gain that the first finds for white noise."""
    spectra = long_spectra(lib, x)
    spectra *= table(lib.xp, "band")
    halves = lib.fft.irfft(spectra).reshape(-1, 2, WHITENING // 2)
    return halves[1:, 0] + halves[:-1, 1]


def events(lib: Library, x: Array) -> Array:
    at = lib.xp.flatnonzero(x[1:-1] > THRESHOLD) + 1
    at = at[(x[at] > x[at - 1]) & (x[at] >= x[at + 1])]
    return lib.xp.stack([at, x[at]], axis=1)


def median_stack(lib: Library, x: Array) -> Array:
    """Sorting is several times faster than `median`, in both libraries."""
    pixels = lib.xp.ascontiguousarray(x.reshape(IMAGES, -1).T)
    pixels.sort(axis=1)
    return (pixels[:, IMAGES // 2 - 1] + pixels[:, IMAGES // 2]) / 2


def nearest(lib: Library, x: Array) -> Array:
    xp, query = lib.xp, table(lib.xp, "centres")[0]
    if xp is np:
        squares = np.einsum("ij,ij->i", x, x) - 2 * (x @ query) + query @ query
        best = np.argpartition(squares, 100)[:100]
    else:
        squares = ((x - query) ** 2).sum(axis=1)
        best = xp.argsort(squares)[:100]
    return xp.stack([best, xp.sqrt(squares[best])], axis=1)


def best_of(parts: list[Array]) -> Array:
    rows = np.concatenate(parts)
    return rows[np.argsort(rows[:, 1])[:100]]


def kmeans(lib: Library, x: Array) -> Array:
    """Each centre's sums, and then its count."""
    xp, centres = lib.xp, table(lib.xp, "centres")
    scores = x @ centres.T
    scores -= (centres**2).sum(axis=1) / 2
    chosen = (scores.argmax(axis=1)[:, None] == xp.arange(CENTRES)).astype(np.float32)
    return xp.concatenate([chosen.T @ x, chosen.sum(axis=0)[:, None]], axis=1)


def quantize(lib: Library, x: Array) -> Array:
    xp = lib.xp
    scales = (xp.abs(x).max(axis=1) / 7).astype(np.float16).astype(np.float32)
    if xp is not np:
        code = """const float s = scales[i / 16];
            y = (__float2int_rn(x[2 * i] / s) & 15) | __float2int_rn(x[2 * i + 1] / s) << 4;"""
        pack = kernel(xp, "raw float32 x, raw float32 scales", "uint8 y", code)
        return pack(x.ravel(), scales, xp.empty(x.size // 2, np.uint8))
    pairs = np.rint(x / scales[:, None]).astype(np.int8).ravel().view(np.uint16)
    return (pairs & 15 | pairs >> 4 & 240).astype(np.uint8)


SCRIPTS = {
    "fm_radio": Case([], fm_radio, dtype="uint8", overlap=8000, cpu_piece=MiB),
    "spectrogram": Case([], spectrogram, overlap=3 * WINDOW, cpu_piece=MiB, merge=np.concatenate),
    "dedisperse": Case(
        [],
        dedisperse,
        dedisperse_on_gpu,
        dtype="uint8",
        frame=(CHANNELS,),
        merge=np.concatenate,
        overlap=LONGEST_DELAY * CHANNELS,
        cpu_piece=2 * MiB,
    ),
    "noise power": Case([], noise_power, overlap=2 * WHITENING, merge=sum, cpu_piece=512 * KiB),
    "whiten": Case([], whiten, overlap=4 * WHITENING, cpu_piece=MiB),
    "events": Case([], events, overlap=8, merge=np.concatenate, cpu_piece=MiB),
    "median_stack": Case([], median_stack, merge=np.concatenate, cpu_piece=512 * KiB),
    "nearest": Case([], nearest, frame=(DIMENSIONS,), merge=best_of, cpu_piece=MiB),
    "kmeans": Case([], kmeans, frame=(DIMENSIONS,), merge=sum, cpu_piece=MiB),
    "quantize": Case([], quantize, frame=(32,)),
}
