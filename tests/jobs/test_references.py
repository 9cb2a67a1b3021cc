"""Checks the suite's own references against SciPy, and that its comparisons can fail."""

import numpy as np
import pytest
from scipy import ndimage, signal

from harness import reference
from harness.compare import assert_close
from random_graphs.build import random_graph


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("count", [1, 4, 50])
def test_fir_is_lfilter(axis, count):
    rng = np.random.default_rng(count)
    x, taps = rng.normal(size=(30, 7)), rng.normal(size=count)
    assert_close(reference.fir(taps, x, axis), signal.lfilter(taps, 1, x, axis))


@pytest.mark.parametrize("boundary", ["reflect", "constant", "nearest", "wrap"])
@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (4, 1), (9, 2)])
def test_stencil_is_correlate(boundary, shape):
    rng = np.random.default_rng(shape)
    x, weights = rng.normal(size=(2, 3, 6)), rng.normal(size=shape)
    once = ndimage.correlate(x, weights[None], mode=boundary)
    twice = ndimage.correlate(once, weights[None], mode=boundary)
    assert_close(reference.stencil(weights, x, boundary, steps=2), twice)


def test_windows_and_their_tails():
    x = np.arange(1, 7)
    assert reference.windows(x, 3, 2).tolist() == [[1, 2, 3], [3, 4, 5]]
    assert reference.windows(x, 3, 2, "pad").tolist() == [[1, 2, 3], [3, 4, 5], [5, 6, 0]]
    assert reference.windows(x[:1], 3, 2, "pad").tolist() == [[1, 0, 0]]


@pytest.mark.parametrize(
    "got",
    [
        np.float32([1.0001, np.inf, np.nan]),
        np.float32([np.nan, np.inf, np.nan]),
        np.float32([1, -np.inf, np.nan]),
        np.float32([1, np.inf, 0]),
        np.float64([1, np.inf, np.nan]),
        np.float32([[1, np.inf, np.nan]]),
    ],
)
def test_comparison_notices(got):
    with pytest.raises(AssertionError):
        assert_close(got, np.float32([1, np.inf, np.nan]))


def test_random_graphs_use_every_op_and_have_tight_bounds():
    graphs = [random_graph(seed, ["cpu"]) for seed in range(120)]
    assert {node["op"] for graph in graphs for node in graph.nodes} == {
        *("read", "write", "generate", "expr", "reshape", "fft", "reduce", "stats", "slice"),
        *("transpose", "fir", "stencil", "scan", "histogram", "select", "stack", "shift"),
        *("overlap_add", "iir", "sort", "matmul", "kernel", "concat", "pad", "take", "top"),
        *("filter", "resample", "delay_sum"),
    }
    values = [value for graph in graphs for value in graph.outputs.values() if value.data.size]
    tight = [value.error.max() <= 1e-3 * value.magnitude.max() for value in values]
    assert np.mean(tight) > 0.9
