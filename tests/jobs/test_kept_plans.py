"""Calls from Python that find their plan with the engine."""

import gc
import logging
import pickle
import weakref

import numpy as np
import pytest
from scipy import ndimage, signal

pytestmark = pytest.mark.devices("cpu", "cuda")

FOUND = "found the plan"
SOS = signal.butter(2, 0.2, output="sos")
OPS = {
    "expr": ({"op": "expr", "expr": "2*x + 1"}, lambda x: 2 * x + 1),
    "sum": ({"op": "reduce", "by": "sum"}, lambda x: x.sum(0)),
    "median": ({"op": "reduce", "by": "median"}, lambda x: np.median(x, 0)),
    "scan": ({"op": "scan"}, lambda x: x.cumsum(0)),
    "select": ({"op": "select", "where": "x[0] > 0"}, lambda x: x[x[:, 0] > 0]),
    "histogram": ({"op": "histogram", "bins": 7}, lambda x: np.histogram(x, 7)[0]),
    "iir": ({"op": "iir", "sos": SOS.tolist()}, lambda x: signal.sosfilt(SOS, x, axis=0)),
    "fft": ({"op": "fft"}, np.fft.fft),
    "fir": ({"op": "fir", "taps": [1, 2, 3]}, lambda x: signal.lfilter([1, 2, 3], 1, x, axis=0)),
    "stencil": (
        {"op": "stencil", "weights": [1, 2, 4]},
        lambda x: ndimage.correlate1d(x, [1, 2, 4]),
    ),
    "best": ({"op": "sort", "key": [0], "limit": 5}, lambda x: x[x[:, 0].argsort()[:5]]),
    "sort": ({"op": "sort", "key": [0]}, lambda x: x[x[:, 0].argsort()]),
    "transpose": ({"op": "transpose"}, lambda x: x.T),
    "reverse": ({"op": "slice", "step": -1}, lambda x: x[::-1]),
}
NOT_ALWAYS_KEPT = {"sort", "transpose", "reverse"}


def chain(*middle, **params):
    nodes = [{"op": "read", "name": "x"}, *middle, {"op": "write", "name": "y"}]
    return {"params": params, "nodes": nodes}


@pytest.fixture
def apply(package, runtime):
    engine = package.Engine()

    def run(job, x, y=None, **params):
        return engine.run(job, inputs={"x": x}, outputs={"y": y}, runtime=runtime, **params)["y"]

    run(chain(), np.ones(1))  # An open GPU changes what a plan depends on.
    return run


@pytest.mark.parametrize("level", [logging.DEBUG, logging.WARNING], ids=["thread", "caller"])
@pytest.mark.parametrize("frames", [50, 20_000])
@pytest.mark.parametrize("name", OPS)
def test_each_run_of_a_plan_sees_only_its_own_data(apply, caplog, name, frames, level):
    node, expected = OPS[name]
    inputs = [np.random.default_rng(k).standard_normal((frames, 4)) * (k + 1) for k in range(4)]
    with caplog.at_level(level, "flowrun"):
        results = [apply(chain(node), x) for x in inputs]
    for x, y in zip(inputs, results):
        np.testing.assert_allclose(y, expected(x), rtol=1e-9, atol=1e-9)
    if level == logging.DEBUG and name not in NOT_ALWAYS_KEPT:
        assert caplog.text.count(FOUND) == 3


def test_a_plan_serves_only_like_arrays_and_params(apply):
    job = chain({"op": "expr", "expr": "x*gain"}, gain=1)
    x = np.arange(24)
    arrays = [x, x[:12], x.reshape(6, 4), x.astype("int8"), x.astype("float32"), x[:0], x + 7]
    for gain in 2 * [3, 0.5, -1, 2**40]:
        for array in arrays:
            assert np.array_equal(apply(job, array, gain=gain), array.astype(float) * gain)


def test_a_job_that_was_changed_in_place_is_another_job(apply):
    job = chain({"op": "fir", "taps": [1.0]})
    for taps in [2.0], np.array([3.0]), np.array([3.0]).view("int64") >> 60, [np.float32(5)]:
        job["nodes"][1]["taps"] = taps
        assert apply(job, np.ones(2)).tolist() == [taps[0]] * 2


def test_a_later_run_is_checked_like_the_first(package, apply):
    job, x = chain({"op": "expr", "expr": "x*x"}), np.arange(8)
    for _ in range(2):
        assert np.array_equal(apply(job, x, np.empty_like(x)), x * x)
    with pytest.raises(package.InputError, match="overlaps"):
        apply(job, x, x)
    with pytest.raises(package.Error, match="overflow"):
        apply(job, x + 2**40, np.empty_like(x))
    assert np.array_equal(apply(job, x, np.empty_like(x)), x * x)


def test_a_result_that_shapes_the_plan_is_computed_for_each_run(package, runtime):
    nodes = [
        {"op": "read", "name": "by"},
        {"op": "read", "name": "x"},
        {"op": "shift", "by": "by"},
        {"op": "write", "name": "y"},
    ]
    x = np.arange(1.0, 9).reshape(4, 2)
    for delay in 1, 2, 1:
        inputs = {"x": x, "by": np.array([0, delay])}
        y = package.run(nodes, inputs=inputs, outputs="y", runtime=runtime)["y"]
        assert y[:, 1].tolist() == [0] * delay + x[:-delay, 1].tolist()


def test_a_kept_plan_holds_no_array(apply):
    x = np.ones(10)
    seen = weakref.ref(x)
    apply(chain(), x)
    del x
    gc.collect()
    assert seen() is None


def test_a_result_keeps_its_own_report_and_can_be_pickled(package, runtime):
    first, _ = [
        package.run(chain(), inputs={"x": np.ones(n)}, outputs="y", runtime=runtime) for n in (3, 4)
    ]
    copy = pickle.loads(pickle.dumps(first))
    assert (copy.report["bytes_read"], copy["y"].tolist()) == (24, [1, 1, 1])
