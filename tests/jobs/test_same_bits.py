"""A job's output doesn't depend on chunk, budgets, threads, pattern or the kind of I/O."""

import random

import numpy as np
import pytest
import yaml

from harness import reference
from harness.compare import assert_close
from harness.runner import seeds
from random_graphs.build import random_settings

LENGTHS = [0, 1, 2, 127, 1021, 4096, 10_007, 65_537]

# Each maps float32 frames of three to a result: the nodes, and NumPy on the frames in float64.
JOBS = {
    "functions": (
        "[{op: expr, expr: sqrt(abs(x)) * 2 + sin(x)}]",
        lambda x: np.sqrt(abs(x)) * 2 + np.sin(x),
    ),
    "sum": (
        "[{op: expr, expr: x, dtype: float64}, {op: expr, expr: abs(x) / 3},"
        " {op: reduce, by: sum}]",
        lambda x: (abs(x) / 3).sum(0),
    ),
    "groups": (
        "[{op: expr, expr: x, dtype: float64}, {op: expr, expr: abs(x) / 3},"
        " {op: reduce, by: mean, every: 777}]",
        lambda x: reference.every(np.mean, abs(x) / 3, 777),
    ),
    "stats": ("[{op: stats}]", lambda x: list(reference.stats(x).values())),
    "scan": (
        "[{op: expr, expr: x, dtype: float64}, {op: expr, expr: abs(x) / 3}, {op: scan}]",
        lambda x: (abs(x) / 3).cumsum(0),
    ),
    "filters": (
        "[{op: fir, taps: [0.3, -0.7, 0.1, 0.9], decimate: 3},"
        " {op: stencil, weights: [[0.1, 0.2], [0.3, 0.1], [0.2, 0.1]], steps: 3}]",
        lambda x: reference.stencil(
            [[0.1, 0.2], [0.3, 0.1], [0.2, 0.1]],
            reference.fir([0.3, -0.7, 0.1, 0.9], x)[::3],
            steps=3,
        ),
    ),
    "selection": (
        "[{op: select, where: 'x[0] > 0'}, {op: expr, expr: x, dtype: float64},"
        " {op: expr, expr: abs(x) / 3}, {op: reduce, by: sum, every: 100}]",
        lambda x: reference.every(np.sum, abs(x[x[:, 0] > 0]) / 3, 100),
    ),
}


def check_same_bits(flowrun, name, length, seed, variants):
    steps, numpy = JOBS[name]
    rng = np.random.default_rng([seed, length])
    # Magnitudes this far apart make the order of a sum show in its last bits.
    x = np.float32(rng.normal(size=(length, 3)) * 10.0 ** rng.integers(-3, 3, (length, 3)))
    flowrun.save("x.bin", x)

    def job(path):
        read = {"op": "read", "path": path, "dtype": "float32", "frame": [3]}
        return [read, *yaml.safe_load(steps), {"op": "write", "path": "y.npy"}]

    flowrun.run(job("x.bin"))
    first, got = flowrun.read("y.npy"), flowrun.load("y.npy")
    dtype, tolerance = (np.float32, 32) if name in ("functions", "filters") else (np.float64, 1000)
    assert_close(got, np.asarray(numpy(np.float64(x)), dtype), tolerance)

    draw = random.Random(f"{seed} {name} {length}")
    for _ in range(variants):
        (flowrun.folder / "y.npy").unlink()
        piped = length > 0 and draw.random() < 0.3
        path, stdin = ("-", x.tobytes()) if piped else ("x.bin", b"")
        result = flowrun.run_within(job(path), stdin, **random_settings(draw, x.size))
        same = flowrun.read("y.npy") == first
        assert same, f"other bits than with the default settings\n{result.transcript}"


@pytest.mark.devices("cpu", "test")
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("name", JOBS)
def test_settings_do_not_change_bits(flowrun, name, length, seed):
    check_same_bits(flowrun, name, length, seed, variants=3)


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("name", JOBS)
def test_settings_do_not_change_bits_on_the_gpu(flowrun, name, seed):
    check_same_bits(flowrun, name, LENGTHS[-1 - seed % len(LENGTHS)], seed, variants=2)


@pytest.mark.devices("cpu", "cuda")
def test_stream_of_more_than_2_to_the_32_elements(flowrun):
    n, group = 2**32 + 12_345, 2**30
    job = [
        {"op": "generate", "frames": n, "expr": "i >> 12"},
        {"op": "reduce", "by": "sum", "every": group},
        {"op": "write", "path": "y.npy"},
    ]

    def sum_below(end):
        whole, rest = divmod(end, 4096)
        return 4096 * whole * (whole - 1) // 2 + rest * whole

    flowrun.run(job)
    want = [sum_below(min(start + group, n)) - sum_below(start) for start in range(0, n, group)]
    assert flowrun.load("y.npy").tolist() == want


def test_slice_past_4_gib_of_a_file_skips_the_bytes_before_it(flowrun):
    start, tail = 2**32 + 5, np.arange(200, dtype=np.uint8)
    with open(flowrun.folder / "sparse.bin", "wb") as file:
        file.seek(start)
        file.write(tail.tobytes())
    job = [
        {"op": "read", "path": "sparse.bin", "dtype": "uint8"},
        {"op": "slice", "start": start},
        {"op": "expr", "expr": "x + i"},
        {"op": "write", "path": "y.npy"},
    ]
    result = flowrun.run(job)
    assert_close(flowrun.load("y.npy"), 2 * np.arange(200))
    assert result.report["bytes_read"] < 2**20
