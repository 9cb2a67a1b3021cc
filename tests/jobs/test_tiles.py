"""Products, stencils and iterated kernels of more than the budgets hold."""

import random

import numpy as np
import pytest

from harness import reference
from harness.compare import assert_close
from harness.runner import KiB, MiB, seeds

BOUNDARIES = ["reflect", "constant", "nearest", "wrap"]
WRITE = {"op": "write", "path": "y.npy"}


def budgets(size):
    return {"host_memory": 2 * size, "device_memory": size}


def source(flowrun, name, x, piped=False):
    flowrun.save(f"{name}.bin", x)
    keys = {"dtype": x.dtype.name, "frame": list(x.shape[1:]), "name": name}
    return {"op": "read", "path": "-" if piped else f"{name}.bin", **keys}


def whole_numbers(rng, dtype, shape):
    """Their products and sums are exact in any order."""
    x = rng.integers(-3, 4, shape)
    return (x + 1j * rng.integers(-3, 4, shape) if "complex" in dtype else x).astype(dtype)


PRODUCTS = [(211, 307, 401), (1009, 3, 1013), (3, 1009, 613), (7, 30011, 5), (613, 1009, 1)]
PRODUCTS += [(1, 503, 701), (2003, 211, 199), (769, 1031, 521)]


@pytest.mark.parametrize("seed", seeds(16))
def test_product_of_any_shape_in_any_budget(flowrun, seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    m, k, n = PRODUCTS[seed % len(PRODUCTS)]
    dtype = pick(["float16", "float32", "float32", "float64", "complex64", "complex128"])
    a = whole_numbers(rng, pick([dtype, dtype, "int8"]), (m, k))
    b = whole_numbers(rng, dtype, (k, n))
    piped = pick(["", "", "", "a", "b"])
    factors = [source(flowrun, "a", a, piped == "a"), source(flowrun, "b", b, piped == "b")]
    budget = pick([150 * KiB, 600 * KiB, 3 * MiB])
    flowrun.run_within(
        [*factors, {"op": "matmul", "in": ["a", "b"]}, WRITE],
        {"a": a, "b": b}[piped].tobytes() if piped else b"",
        io=pick(["auto", "direct"]) if budget > MiB else "auto",
        transfer=pick(["auto", "auto", "pageable", "mapped"]),
        threads=pick([1, 3]),
        **budgets(budget),
    )
    got = flowrun.load("y.npy")
    assert got.dtype == ("float32" if (a.dtype, dtype) == ("int8", "float16") else dtype)
    np.testing.assert_array_equal(got, (reference.wide(a) @ reference.wide(b)).astype(got.dtype))


@pytest.mark.devices("test", "cuda")
def test_tiles_read_little_more_than_the_least_that_the_budget_allows(flowrun):
    n, budget = 1500, 6 * MiB
    a = whole_numbers(np.random.default_rng(1), "float32", (n, n))
    job = [source(flowrun, "a", a), {"op": "matmul", "in": ["a", "a"]}, WRITE]
    report = flowrun.run_within(job, device_memory=budget).report
    assert report["passes"] == 1
    # One square tile that took the whole budget would read 2 n^3 / side elements.
    assert report["bytes_read"] <= 4 * 4 * 2 * n**3 / (budget / 4) ** 0.5
    np.testing.assert_array_equal(flowrun.load("y.npy"), a @ a)


def test_a_factor_that_fits_is_read_once_and_so_is_the_other(flowrun):
    rng = np.random.default_rng(3)
    a, b = whole_numbers(rng, "float32", (97, 211)), whole_numbers(rng, "float32", (211, 20_011))
    job = [source(flowrun, "a", a), source(flowrun, "b", b), {"op": "matmul", "in": ["a", "b"]}]
    report = flowrun.run_within([*job, WRITE], **budgets(1 * MiB)).report
    assert report["bytes_read"] <= 1.03 * (a.nbytes + b.nbytes)
    np.testing.assert_array_equal(flowrun.load("y.npy"), a @ b)


@pytest.mark.devices("test")
def test_a_device_that_fails_in_any_round_ends_the_job(flowrun):
    a = whole_numbers(np.random.default_rng(4), "float32", (211, 211))
    job = [source(flowrun, "a", a), {"op": "matmul", "in": ["a", "a"]}, WRITE]
    for operation in range(4, 100, 5):
        env = {"FLOWRUN_TEST_FAIL_AT": str(operation)}
        flowrun.run(job, status=1, env=env, device_memory=150 * KiB).says("injected device failure")
        assert "y.npy" not in flowrun.files()


# The array's shape and that of the weights.
GRIDS = [((331, 293), (3, 3)), ((331, 293), (5, 2)), ((50_021,), (7,)), ((43, 47, 53), (3, 3, 3))]
GRIDS += [((3, 151, 211), (3, 3)), ((5, 20_011), (4,)), ((7, 15_013), (3, 1)), ((23, 19), (3, 5))]
GRIDS += [((2, 29, 31, 59), (2, 3, 3)), ((20_011, 3), (3, 3)), ((211, 307), (7, 7))]


@pytest.mark.parametrize("seed", seeds(33))
def test_stencil_gives_the_same_bits_at_any_depth_in_any_budget(flowrun, seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    shape, size = GRIDS[seed % len(GRIDS)]
    dtype = pick(["float32", "float32", "float64", "int16", "complex64"])
    x = whole_numbers(rng, dtype, shape)
    weights = rng.random(size) * (rng.random(size) < 0.7) + np.eye(1, np.prod(size)).reshape(size)
    weights = np.round(weights / weights.sum(), 3)
    boundary, steps = BOUNDARIES[seed % 4], pick([1, 2, 5, 14, 27][: 3 if len(size) == 3 else 5])
    stencil = {"op": "stencil", "weights": weights.tolist(), "boundary": boundary}
    flowrun.run([source(flowrun, "x", x), *[stencil] * steps, WRITE])
    one_by_one = flowrun.load("y.npy")
    want = reference.stencil(weights, x, boundary, steps)
    assert_close(one_by_one, want.astype(one_by_one.dtype), tolerance=16 + 4 * steps)
    if seed in (0, 2, 3):
        flowrun.compile_kernels()
    for budget in (pick([40 * KiB, 100 * KiB, 500 * KiB]), 64 * MiB):
        piped = pick([False, False, True])
        flowrun.run_within(
            [source(flowrun, "x", x, piped), stencil | {"steps": steps}, WRITE],
            x.tobytes() if piped else b"",
            io=pick(["auto", "auto", "direct"]),
            **budgets(budget),
        )
        assert flowrun.load("y.npy").tobytes() == one_by_one.tobytes()


@pytest.mark.parametrize("budget, several", [(64 * MiB, False), (3 * MiB, False), (96 * KiB, True)])
def test_deep_stencil_takes_several_passes_only_with_little_memory(flowrun, budget, several):
    x = np.random.default_rng(2).standard_normal((1009, 613), np.float32)
    weights = [[0, 0.25, 0], [0.125, 0.25, 0.25], [0, 0.125, 0]]
    job = [source(flowrun, "x", x), {"op": "stencil", "weights": weights, "steps": 41}, WRITE]
    report = flowrun.run_within(job, **budgets(budget)).report
    assert (report["passes"] > 1) == several
    assert_close(flowrun.load("y.npy"), np.float32(reference.stencil(weights, x, steps=41)))


# It depends on the frame's number and on a second stream, and its halo is lopsided.
MIXING = """__device__ long f(const long* x, const int* gain, flowrun::Position at) {
  return (x[-6] + 3 * x[0] + gain[3] * x[3] + gain[-3] + at.frame) % 1009;
}"""


def mixed(x, gain, boundary, steps):
    def extended(array):
        mode = {"reflect": "symmetric", "nearest": "edge"}.get(boundary, boundary)
        return np.pad(array, [(2, 1), (0, 0)], mode)

    gain = extended(gain)
    for _ in range(steps):
        x = extended(x)
        x = x[:-3] + 3 * x[2:-1] + gain[3:] * x[3:] + gain[1:-2] + np.arange(len(x) - 3)[:, None]
        x %= 1009
    return x


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize(
    "frames, steps, budget, piped, several",
    [
        (1, 5, 64 * MiB, False, False),
        (211, 300, 64 * MiB, False, False),
        (5, 9, 64 * MiB, True, None),
        (10_007, 7, 64 * MiB, True, None),
        (10_007, 150, 100 * KiB, False, True),
        (3001, 150, 100 * KiB, True, True),
    ],
)
def test_kernel_with_steps(flowrun, boundary, frames, steps, budget, piped, several):
    rng = np.random.default_rng(frames)
    x, gain = rng.integers(0, 1009, (frames, 3)), rng.integers(0, 9, (frames, 3), np.int32)
    flowrun.compile_kernels()
    flowrun.save("k.cu", MIXING)
    kernel = {"op": "kernel", "in": ["x", "gain"], "source": "k.cu", "entry": "f", "halo": [2, 1]}
    kernel |= {"boundary": boundary, "steps": steps}
    job = [source(flowrun, "x", x, piped), source(flowrun, "gain", gain), kernel, WRITE]
    chunk = {} if several else {"chunk": 20_000}
    result = flowrun.run_within(job, x.tobytes() if piped else b"", **chunk, **budgets(budget))
    assert several is None or (result.report["passes"] > 1) == several
    np.testing.assert_array_equal(flowrun.load("y.npy"), mixed(x, gain, boundary, steps))


def test_kernel_that_prints_sees_each_frame_once_in_each_step(flowrun):
    flowrun.save(
        "k.cu",
        """#include <flowrun/stdio.cuh>
        __device__ int f(const int* x, flowrun::Position at) {
          flowrun::printf("%ld\\n", at.frame);
          return x[-1] + 1;
        }""",
    )
    x = np.arange(503, dtype=np.int32)
    kernel = {"op": "kernel", "source": "k.cu", "entry": "f", "halo": [1, 0], "boundary": "wrap"}
    result = flowrun.run([source(flowrun, "x", x), kernel | {"steps": 3}, WRITE], chunk=100)
    assert sorted(map(int, result.text.split())) == np.repeat(x, 3).tolist()
    np.testing.assert_array_equal(flowrun.load("y.npy"), np.roll(x, 3) + 3)


@pytest.mark.devices("cpu")
def test_steps_need_a_result_like_the_input(flowrun):
    flowrun.save("k.cu", "__device__ double f(float x) { return x; }")
    kernel = {"op": "kernel", "source": "k.cu", "entry": "f", "dtype": "float64", "steps": 2}
    job = [source(flowrun, "x", np.zeros(5, np.float32)), kernel, WRITE]
    flowrun.run(job, status=2).says("the first input's dtype")


TALL = [(30011, 7, 5), (5003, 64, 64), (9001, 1, 33), (9001, 33, 1), (4099, 130, 3), (1601, 600, 2)]


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize(("k", "m", "n"), TALL)
def test_transpose_times_a_stream_is_one_pass(flowrun, dtype, k, m, n):
    rng = np.random.default_rng(k)
    a, b = whole_numbers(rng, dtype, (k, m)), whole_numbers(rng, dtype, (k, n) if n > 1 else k)
    factors = [source(flowrun, "b", b), source(flowrun, "a", a), {"op": "transpose", "name": "t"}]
    result = flowrun.run([*factors, {"op": "matmul", "in": ["t", "b"]}, WRITE], **budgets(16 * MiB))
    got = flowrun.load("y.npy")
    assert np.array_equal(got, (a.T.astype(np.result_type(a, float)) @ b).astype(got.dtype))
    assert (result.report["passes"], result.report["bytes_read"]) == (1, a.nbytes + b.nbytes)


@pytest.mark.parametrize("piped", [False, True])
def test_transpose_still_serves_its_other_readers(flowrun, piped):
    x = whole_numbers(np.random.default_rng(0), "float32", (20011, 24))
    job = [
        source(flowrun, "x", x, piped),
        {"op": "transpose", "name": "t"},
        {"op": "write", "path": "t.npy"},
        {"op": "expr", "in": "t", "expr": "2*x", "name": "twice"},
        {"op": "matmul", "in": ["twice", "x"]},
        {"op": "write", "path": "twice.npy"},
        {"op": "matmul", "in": ["t", "x"]},
        WRITE,
    ]
    flowrun.run_within(job, x.tobytes() if piped else b"", **budgets(2 * MiB))
    assert np.array_equal(flowrun.load("t.npy"), x.T)
    assert np.array_equal(flowrun.load("y.npy"), x.T @ x)
    assert np.array_equal(flowrun.load("twice.npy"), 2 * x.T @ x)
