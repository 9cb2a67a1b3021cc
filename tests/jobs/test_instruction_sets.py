"""Every version of the CPU's vectorised loops, against float64 NumPy and SciPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

pytestmark = pytest.mark.devices("cpu")
ULP = 2.0**-23


@pytest.fixture(params=["baseline", "avx2", "best"])
def compute(flowrun, request):
    def run(x, *nodes):
        flowrun.save("x.npy", x)
        job = [{"op": "read", "path": "x.npy"}, *nodes, {"op": "write", "path": "y.npy"}]
        flowrun.run(job, env={"FLOWRUN_SIMD": request.param})
        return flowrun.load("y.npy")

    return run


def floats_of_every_size():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 0x7F80_0000, 50_001, np.uint32).view(np.float32)
    moderate = rng.uniform(-110, 110, 50_000).astype(np.float32)
    return np.concatenate([np.sort(any_bits), any_bits, moderate, np.float32([0, -0.0])])


def test_square_roots_are_exactly_rounded(compute):
    x = np.abs(floats_of_every_size())
    assert compute(x, {"op": "expr", "expr": "sqrt(x)"}).tobytes() == np.sqrt(x).tobytes()


@pytest.mark.parametrize("name", ["sin", "cos", "arctan", "tanh"])
def test_functions_are_within_their_bound(compute, name):
    x = floats_of_every_size()
    got = compute(x, {"op": "expr", "expr": f"{name}(x)"})
    want = getattr(np, name)(x.astype(np.float64))
    np.testing.assert_allclose(got, want, rtol=3.5 * ULP, atol=2.0**-147)
    assert np.array_equal(np.signbit(got), np.signbit(want))


def test_stats_of_offset_data_with_gaps(compute):
    x = np.random.default_rng(1).normal(1e4, 1, 100_003).astype(np.float32)
    x[20_000:60_000:7] = np.nan
    wide = x.astype(np.float64)
    moments = [f(wide) for f in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    want = [x.size, np.isnan(x).sum(), *moments]
    np.testing.assert_allclose(compute(x, {"op": "stats"}), want, rtol=1e-11)


@pytest.mark.parametrize("ends", [(-4, 4), (-0.3, 0.7)])
def test_histogram_of_values_at_its_edges(compute, ends):
    edges = np.histogram_bin_edges(np.float32([]), 200, ends)
    x = np.concatenate([edges, np.nextafter(edges, 9), np.nextafter(edges, -9)])
    got = compute(x, {"op": "histogram", "bins": 200, "range": list(ends)})
    assert np.array_equal(got, np.histogram(x, 200, ends)[0])


def test_filter_of_whole_numbers(compute):
    x = np.random.default_rng(2).integers(-99, 99, (5003, 3), np.int16)
    taps = [3, -1, 4, 1, -5]
    assert np.array_equal(compute(x, {"op": "fir", "taps": taps}), lfilter(taps, 1.0, x, axis=0))


@pytest.mark.parametrize("dtype", ["int16", "float32", "int64"])
def test_select(compute, dtype):
    x = np.random.default_rng(3).integers(-99, 99, 5003).astype(dtype)
    assert np.array_equal(compute(x, {"op": "select", "where": "x > 10"}), x[x > 10])
