"""Budgets hold, and memory doesn't grow with the stream."""

import os
import sys

import numpy as np
import pytest
import yaml

from harness import peak_rss, reference
from harness.compare import assert_close, assert_file
from harness.formats import reading
from harness.runner import WRAPPER, KiB, MiB

FOLD_PARTIALS = 128 * KiB
RINGS = 2 * MiB  # how full they get depends on timing, up to about seven chunks
ALLOCATOR_NOISE = 24 * MiB

STEPS = {
    "copy": "[]",
    "spectrometer": """[{op: reshape, frame: [256]}, {op: fft}, {op: expr, expr: abs(x)**2},
                        {op: reduce, by: mean, every: 100}]""",
    "stats": "[{op: stats}]",
    "scan": "[{op: scan}]",
    "select": "[{op: select, where: x == 0}, {op: fir, taps: [1, 2, 3]}]",
    "zscore": "[{op: stats, name: s}, {op: expr, in: {x: x, s: s}, expr: x - s.mean}]",
}
GPU_TOO = ("cpu", "test", "cuda")


@pytest.mark.parametrize(
    "name, path",
    [
        pytest.param(name, path, marks=pytest.mark.devices(*devices))
        for name, path, devices in [
            ("spectrometer", "x.bin", GPU_TOO),
            ("select", "-", GPU_TOO),
            *((name, "x.bin", GPU_TOO[:2]) for name in ("copy", "stats", "scan", "zscore")),
            *((name, "-", GPU_TOO[:2]) for name in ("copy", "scan")),
        ]
    ],
)
def test_ten_times_the_stream_takes_no_more_memory(flowrun, null_device, name, path):
    job = [
        {"op": "read", "path": path, "dtype": "float32", "name": "x"},
        *yaml.safe_load(STEPS[name]),
        {"op": "write", "path": null_device},
    ]
    rss_file = flowrun.notes / "rss"
    # These keep their input on a GPU for as long as it fits.
    cap = {"device_memory": 8 * MiB} if name in ("scan", "zscore") else {}

    def peaks(size):
        with open(flowrun.folder / "x.bin", "wb") as file:
            file.truncate(size)
        report = flowrun.run(
            job,
            stdin=bytes(size if path == "-" else 0),
            prefix=[sys.executable, "-I", "-S", peak_rss.__file__, rss_file],
            chunk=256 * KiB,
            in_flight=3,
            threads=2,
            **cap,
        ).report
        return report["peak_device_bytes"], report["peak_host_bytes"], int(rss_file.read_text())

    short_device, short_host, short_rss = peaks(12 * MiB)
    long_device, long_host, long_rss = peaks(120 * MiB)
    assert long_device <= short_device + FOLD_PARTIALS
    assert long_host <= short_host + (RINGS if path == "-" or name == "scan" else FOLD_PARTIALS)
    assert WRAPPER or long_rss <= short_rss + ALLOCATOR_NOISE


def test_pipe_reduced_in_groups_larger_than_the_budget(flowrun):
    every, budget = 700_001, 4 * MiB
    x = np.random.default_rng(0).integers(-1000, 3000, (6 * every - 12_345, 4), np.int16)
    assert every * x[0].nbytes > budget
    job = [
        {"op": "read", "path": "-", "dtype": "int16", "frame": [4]},
        {"op": "reduce", "by": "sum", "every": every},
        {"op": "expr", "expr": "x * 2 + 1"},
        {"op": "reshape", "frame": [2, 4], "name": "pairs"},
        {"op": "write", "path": "y.npy"},
        {"op": "write", "in": "pairs", "path": "-"},
    ]
    result = flowrun.run(job, stdin=x.tobytes(), device_memory=budget, host_memory=budget)
    want = (reference.every(np.sum, x, every) * 2 + 1).reshape(3, 2, 4)
    assert_close(flowrun.load("y.npy"), want)
    assert_file("-", result.stdout, want)
    assert result.report["peak_device_bytes"] <= budget
    assert result.report["peak_host_bytes"] <= budget


def test_second_pass_over_a_pipe_larger_than_the_budget_spills(flowrun):
    x = np.random.default_rng(1).integers(-(10**6), 10**6, 3_000_017)
    job = [
        {"op": "read", "path": "-", "dtype": "int64", "name": "x"},
        {"op": "reduce", "by": "min", "name": "low"},
        {"op": "expr", "in": {"x": "x", "low": "low"}, "expr": "x - low"},
        {"op": "write", "path": "y.npy"},
    ]
    (flowrun.folder / "spills").mkdir()
    settings = {"device_memory": "8MiB", "host_memory": "8MiB", "scratch": "spills"}
    result = flowrun.run(job, stdin=x.tobytes(), **settings)
    assert_close(flowrun.load("y.npy"), x - x.min())
    assert result.report["peak_host_bytes"] <= 8 * MiB
    assert flowrun.files() == {"job.yaml", "y.npy"}


@pytest.mark.parametrize(
    "key",
    [
        pytest.param("host_memory", marks=pytest.mark.devices("cpu", "test")),
        pytest.param("device_memory", marks=pytest.mark.devices("test", "cuda")),
    ],
)
def test_budget_too_small_is_refused_with_a_size_that_works(flowrun, key):
    x = np.random.default_rng(2).normal(size=(5, 65_536)).astype(np.float32)
    flowrun.save("x.npy", x)
    job = [
        {"op": "read", "path": "x.npy"},
        {"op": "fft", "real": True},
        {"op": "write", "path": "y.npy"},
    ]
    refusal = flowrun.run(job, status=2, **{key: "4KiB"}).says(f"set {key} to at least")
    assert flowrun.files() == {"job.yaml", "x.npy"}
    size = refusal.advised_caps()[key]
    assert size <= 64 * MiB
    report = flowrun.run(job, **{key: size}).report
    assert 0 < report[f"peak_{key.removesuffix('_memory')}_bytes"] <= size
    assert_close(flowrun.load("y.npy"), np.complex64(np.fft.rfft(np.float64(x))))


@pytest.mark.devices("test", "cuda")
def test_files_that_are_read_ahead_while_the_gpu_starts(flowrun):
    x = np.arange(17 * MiB, dtype=np.int32)
    for k, part in enumerate(np.split(x, [MiB + 3])):
        with open(flowrun.save(f"{k}.npy", part), "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    flowrun.compile_kernels()  # That takes the time that a driver would.
    job = reading("?.npy", {"op": "expr", "expr": "x ^ 5", "dtype": "int32"}, to="out.npy")
    flowrun.run_within(job, host_memory=64 * MiB, chunk=MiB)
    assert np.array_equal(flowrun.load("out.npy"), x ^ 5)
