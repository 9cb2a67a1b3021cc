"""An input that several segments read crosses the bus once, if the GPU has room to keep it."""

import numpy as np
import pytest
from scipy import signal

from harness.compare import assert_close
from harness.runner import KiB, MiB

pytestmark = pytest.mark.devices("test", "cuda")

SOS = [[0.067, 0.135, 0.067, 1, -1.143, 0.413]]
CASES = {
    "scan": ({"op": "scan"}, lambda x: x.cumsum(0)),
    "iir": ({"op": "iir", "sos": SOS}, lambda x: signal.sosfilt(SOS, x, axis=0)),
}


def run(flowrun, node, x, **settings):
    flowrun.save("x.npy", x)
    job = [{"op": "read", "path": "x.npy"}, node, {"op": "write", "path": "y.npy"}]
    report = flowrun.run(job, **settings).report
    return np.load(flowrun.folder / "y.npy"), report["stages"]["upload"]["bytes"] / x.nbytes


@pytest.mark.parametrize("io", ["buffered", "direct"])
@pytest.mark.parametrize("name", CASES)
def test_a_filter_with_state_reuses_its_uploads(flowrun, name, io):
    node, formula = CASES[name]
    x = np.random.default_rng(0).integers(-9, 9, (4001, 1009)).astype(np.float64)
    y, uploads = run(flowrun, node, x, chunk=2 * MiB, in_flight=2, io=io)
    assert_close(y, formula(x))
    assert uploads < 1.9  # 2 with no mirror; how many chunks it misses depends on timing


@pytest.mark.parametrize("name", CASES)
def test_what_has_been_dropped_is_read_again(flowrun, name):
    """The least ring holds the states of far more of these chunks than are kept."""
    node, formula = CASES[name]
    x = np.random.default_rng(1).integers(-9, 9, 2_000_003).astype(np.float64)
    assert_close(run(flowrun, node, x, chunk=48 * KiB, in_flight=3)[0], formula(x))


@pytest.mark.parametrize("budget, passes", [(1024 * MiB, 1), (24 * MiB, 3)])
def test_a_median_keeps_its_input_only_if_it_fits(flowrun, budget, passes):
    x = np.random.default_rng(2).normal(size=(3_000_001, 3)).astype(np.float32)
    y, uploads = run(flowrun, {"op": "reduce", "by": "median"}, x, device_memory=budget)
    np.testing.assert_array_equal(y, np.median(x, 0))
    assert round(uploads) == passes
