"""Ops along axis 0 on a few huge frames: in tiles from a file, and in whole rows from a pipe."""

import numpy as np
import pytest
from scipy import signal

from harness.compare import assert_within
from harness.runner import MiB

ROWS, COLUMNS = 37, 2**18 + 4099
TAPS = [0.5, -0.25, 0.125, 1.0, 0.75]
SOS = [[0.067, 0.135, 0.067, 1, -1.143, 0.413]]


def reduce(by, **keys):
    return {"op": "reduce", "by": by, **keys}


def wide(x):
    return x.astype(np.result_type(x, np.float64))


CASES = {
    "sum": ("float64", reduce("sum"), lambda x: x.sum(0)),
    "exact sum": ("uint8", reduce("sum"), lambda x: x.sum(0, np.int64)),
    "std": ("int16", reduce("std"), lambda x: wide(x).std(0)),
    "argmin": ("uint8", reduce("argmin"), lambda x: x.argmin(0)),
    "runs": (
        "int16",
        reduce("max", every=35),
        lambda x: np.stack([x[:35].max(0), x[35:].max(0)]),
    ),
    "scan": ("float32", {"op": "scan"}, lambda x: wide(x).cumsum(0)),
    "complex scan": ("complex64", {"op": "scan"}, lambda x: wide(x).cumsum(0)),
    "fir": (
        "int16",
        {"op": "fir", "taps": TAPS, "decimate": 2},
        lambda x: signal.lfilter(TAPS, 1, x, axis=0)[::2],
    ),
    "iir": ("uint8", {"op": "iir", "sos": SOS}, lambda x: signal.sosfilt(SOS, x, axis=0)),
    "select": ("uint8", {"op": "select", "where": "x[5] > 50"}, lambda x: x[x[:, 5] > 50]),
    "best": (
        "uint8",
        {"op": "sort", "key": 5, "limit": 3},
        lambda x: x[x[:, 5].argsort(kind="stable")[:3]],
    ),
    "windows": (
        "uint8",
        {"op": "reshape", "frame": [36], "hop": 1},
        lambda x: np.stack([x[:-1], x[1:]]),
    ),
}


@pytest.mark.parametrize(("dtype", "node", "expected"), CASES.values(), ids=CASES)
def test_a_file_and_a_pipe_give_the_same_bits(flowrun, dtype, node, expected):
    x = (100 * np.random.default_rng(5).random((ROWS, COLUMNS), np.float32)).astype(dtype)
    if x.dtype.kind == "c":
        x += 1j * x[::-1]
    flowrun.save("x.bin", x)
    read = {"op": "read", "dtype": dtype, "frame": [COLUMNS]}
    flowrun.compile_kernels()
    flowrun.run([read | {"path": "x.bin"}, node, {"op": "write", "path": "tiled.npy"}], threads=4)
    piped = [read | {"path": "-"}, node, {"op": "write", "path": "piped.npy"}]
    flowrun.run(piped, stdin=x.tobytes(), threads=4)
    want = expected(x)
    assert_within(flowrun.load("tiled.npy"), want, 1e-6 * np.abs(want).max())
    assert flowrun.load("piped.npy").tobytes() == flowrun.load("tiled.npy").tobytes()


def test_a_mean_of_frames_larger_than_the_budget(flowrun):
    x = np.random.default_rng(6).integers(0, 256, (5, 2**23), np.uint8)
    flowrun.save("x.npy", x)
    job = [{"op": "read", "path": "x.npy"}, reduce("mean"), {"op": "write", "path": "y.npy"}]
    flowrun.run(job, device_memory=4 * MiB, host_memory=8 * MiB)
    assert_within(flowrun.load("y.npy"), x.mean(0), 1e-4)


def test_a_chunk_too_large_to_pin_is_downloaded_in_pieces(flowrun):
    x = np.arange(20_000_003, dtype=np.float32)
    job = [
        {"op": "generate", "frames": x.size, "expr": "i", "dtype": "float32"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(job, chunk=128 * MiB, io="buffered")
    assert np.array_equal(flowrun.load("y.npy"), x)
