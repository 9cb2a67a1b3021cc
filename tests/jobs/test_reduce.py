"""Every statistic of `reduce`, in every way of grouping, against NumPy."""

import warnings

import numpy as np
import pytest

from harness import reference
from harness.compare import assert_close
from harness.runner import KiB, MiB

STATISTICS = ["sum", "mean", "min", "max", "std", "var", "median", "argmin", "argmax", "any", "all"]
READ = {"op": "read", "path": "x.npy", "name": "x"}


def sample(dtype, *shape):
    """With ties, zeros and, in floats, a few NaN and infinities."""
    rng = np.random.default_rng(len(shape))
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -(2**40)), min(limits.max, 2**40)
        return rng.choice([0, *rng.integers(low, high, 300, endpoint=True)], shape).astype(dtype)
    x = rng.normal(1, 3, shape).round(2).astype(dtype)
    x.flat[rng.integers(x.size, size=4)] = [np.nan, np.nan, np.inf, 0]
    return x


def expected(by, x, axis=0, skip_nan=False):
    """Along one axis, in the type that flowrun gives."""
    floats = np.float32 if x.itemsize <= 2 or x.dtype == np.float32 else np.float64
    if skip_nan and by in ("any", "all"):
        x, skip_nan = np.where(np.isnan(x), by == "all", x), False
    if skip_nan and by.startswith("arg"):
        found = getattr(np, by)(np.where(np.isnan(x), np.inf if "min" in by else -np.inf, x), axis)
        return np.where(np.isnan(x).all(axis), -1, found)
    is_exact = by[:3] in ("arg", "any", "all") or (x.dtype.kind != "f" and by in "sum min max")
    with warnings.catch_warnings(action="ignore"):
        result = getattr(np, "nan" * skip_nan + by)(x if is_exact else np.float64(x), axis=axis)
    if by == "sum" and is_exact and x.dtype != np.uint64:
        return np.int64(result)
    return result if is_exact else floats(result)


def run_all(flowrun, first_nodes, statistics=STATISTICS, stdin=b"", settings=None, **keys):
    nodes = list(first_nodes)
    for by in statistics:
        nodes += [{"op": "reduce", "in": "x", "by": by, **keys}]
        nodes += [{"op": "write", "path": f"{by}.npy"}]
    flowrun.report = flowrun.run_within(nodes, stdin, **(settings or {"chunk": 3000})).report
    return {by: flowrun.load(f"{by}.npy") for by in statistics}


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "skip_nan"),
    [
        ("float32", (9001,), 0, False),
        ("float32", (1100, 3), 0, True),
        ("float64", (40, 300), 0, False),
        ("float16", (301, 70), 1, True),
        ("uint8", (37, 300, 5), 1, False),
        ("int16", (64, 2500), 0, False),
        ("int64", (701, 4), 1, False),
        ("uint64", (50, 40), 1, False),
    ],
)
def test_along_an_axis(flowrun, dtype, shape, axis, skip_nan):
    flowrun.save("x.npy", x := sample(dtype, *shape))
    if dtype == "float16":
        flowrun.compile_kernels()
    for by, got in run_all(flowrun, [READ], axis=axis, skip_nan=skip_nan).items():
        assert_close(got, expected(by, x, axis, skip_nan), label=by)


@pytest.mark.parametrize(("every", "axis"), [(1, 0), (10, 0), (9000, 0), (4, 1)])
def test_runs(flowrun, every, axis):
    flowrun.save("x.npy", x := sample("float32", *((101, 10, 2) if axis else (20011,))))
    for by, got in run_all(flowrun, [READ], every=every, axis=axis, skip_nan=True).items():
        runs = np.split(x, range(every, x.shape[axis], every), axis)[:30]
        want = np.stack([expected(by, run, axis, True) for run in runs], axis)
        assert_close(got[: len(want)], want, label=by)
        assert got.shape[axis] == -(-x.shape[axis] // every)


@pytest.mark.parametrize(
    ("dtype", "frame", "groups"), [("float32", (40,), 5), ("int16", (), 300), ("float64", (2,), 3)]
)
def test_labels(flowrun, dtype, frame, groups):
    flowrun.save("x.npy", x := sample(dtype, 12007, *frame))
    labels = np.random.default_rng(0).integers(groups, size=len(x))
    flowrun.save("labels.npy", labels)
    nodes = [READ, {"op": "read", "path": "labels.npy", "name": "labels"}]
    keys = {"group": "labels", "groups": None if dtype == "int16" else groups}
    first = run_all(flowrun, nodes, **keys)
    for by, got in first.items():
        want = np.stack([expected(by, x[labels == k]) for k in range(groups)])
        if by.startswith("arg"):
            want = np.stack([np.flatnonzero(labels == k)[want[k]] for k in range(groups)])
        assert_close(got, want, 64, by)
    if dtype == "float64":
        flowrun.compile_kernels()
        for by, got in run_all(flowrun, nodes, settings={"threads": 1}, **keys).items():
            assert got.tobytes() == first[by].tobytes()


def test_label_for_each_element_and_an_empty_group(flowrun):
    flowrun.save("x.npy", np.float32([[1, 2, 3], [4, 5, 7]]))
    nodes = [READ, {"op": "expr", "expr": "2 * (x > 2)", "name": "labels"}]
    got = run_all(flowrun, nodes, axis=[0, 1], group="labels", groups=3)
    want = {"sum": [3, 0, 19], "median": [1.5, np.nan, 4.5], "max": [2, np.nan, 7]}
    for by, values in (want | {"argmin": [0, -1, 2], "all": [1, 1, 1]}).items():
        np.testing.assert_array_equal(got[by], values, by)


def test_label_out_of_range_is_an_error(flowrun):
    flowrun.save("x.npy", np.array([0, 3, 1, -1]))
    reduce = {"op": "reduce", "by": "sum", "group": "x", "groups": 3}
    result = flowrun.run([READ, reduce, {"op": "write", "path": "y.npy"}], status=2)
    result.says("2 labels lie outside 0 to 2")
    assert flowrun.files() == {"job.yaml", "x.npy"}


def test_complex_spread(flowrun):
    x = reference.from_iq(sample("float32", 701, 6))
    flowrun.save("x.npy", x)
    for by, got in run_all(flowrun, [READ], ["std", "var"], skip_nan=True).items():
        with np.errstate(invalid="ignore"):
            assert_close(got, np.float32(getattr(np, "nan" + by)(reference.wide(x), 0)), label=by)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("float32", (0, 2)), ("int8", (0,)), ("int32", (70001,)), ("float64", (300, 600))],
)
def test_median_of_a_pipe(flowrun, dtype, shape):
    x = sample(dtype, *shape) if shape[0] else np.zeros(shape, dtype)
    read = {"op": "read", "path": "-", "dtype": dtype, "frame": list(shape[1:]), "name": "x"}
    got = run_all(flowrun, [read], ["median"], x.tobytes(), {"chunk": 100 * KiB})["median"]
    assert_close(got, expected("median", x), 0)


@pytest.mark.parametrize("shape", [(25, 300, 401), (3000, 1001), (600_000, 5), (700, 4500)])
def test_median_of_more_than_memory(flowrun, shape):
    flowrun.save("x.npy", x := sample("float32", *shape))
    caps = {"host_memory": 8 * MiB, "device_memory": 8 * MiB}
    got = run_all(flowrun, [READ], ["median"], settings=caps, skip_nan=True)["median"]
    assert_close(got, expected("median", x, skip_nan=True), 0)
    assert flowrun.report["peak_host_bytes"] <= 8 * MiB < x.nbytes


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_median_of_long_frames_that_mislead_a_sample(flowrun, dtype):
    size = 400 * 1024
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3000, (7, size)).astype(dtype)
    x[1].sort()
    x[2, ::400] = 30_000
    x[3] = rng.integers(0, 3, size)
    x[4] = np.arange(size) % 2
    if x.dtype.kind == "f":
        x[5, rng.random(size) < 0.7] = np.nan
        x[6, 1:] = np.nan
    flowrun.save("x.npy", x)
    got = run_all(flowrun, [READ], ["median"], axis=1, skip_nan=True)
    np.testing.assert_array_equal(got["median"], expected("median", x, 1, True))


@pytest.mark.devices("test", "cuda")
def test_median_of_many_long_columns(flowrun):
    x = np.random.default_rng(0).integers(-9999, 9999, (20_000, 1100), np.int16)
    flowrun.save("x.npy", x)
    got = run_all(flowrun, [READ], ["median"], settings={"device_memory": 2048 * MiB})
    np.testing.assert_array_equal(got["median"], expected("median", x))
