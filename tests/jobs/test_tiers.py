"""What a later segment needs stays on the GPU while it fits, and the rest goes by the host."""

import signal as signals

import numpy as np
import pytest
from scipy import signal

from harness.compare import assert_close
from harness.runner import PRELOAD_FAULTS, KiB, MiB

pytestmark = pytest.mark.devices("test", "cuda")

READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}
TWICE = {"op": "expr", "expr": "2 * x"}
LESS_PEAK = [
    {"op": "reduce", "by": "max", "name": "peak"},
    {"op": "expr", "in": {"x": "x", "peak": "peak"}, "expr": "x - peak"},
]
SOS = [[0.067, 0.135, 0.067, 1, -1.143, 0.413]]
FILTERS = {
    "scan": ({"op": "scan"}, lambda x: x.cumsum(0)),
    "iir": ({"op": "iir", "sos": SOS}, lambda x: signal.sosfilt(SOS, x, axis=0)),
}
# A function that may print sees each frame once, so what follows it reads a ring.
PRINTING = """
#include <flowrun/stdio.cuh>
__device__ float twice(float x) { if (x > 1e9f) flowrun::printf("huge\\n"); return 2 * x; }
"""


def whole_numbers(shape, dtype=np.float32):
    return np.random.default_rng(0).integers(-999, 999, shape).astype(dtype)


def run(flowrun, nodes, x, **settings):
    """The result, and how many times the input's size went up and down the bus."""
    flowrun.save("x.npy", x)
    stages = flowrun.run_within([READ, *nodes, WRITE], **settings).report["stages"]
    up, down = (stages[way]["bytes"] / x.nbytes for way in ("upload", "download"))
    return flowrun.load("y.npy"), up, down


def once(crossings):
    return 1 <= crossings < 1.1


@pytest.mark.parametrize("io", ["buffered", "direct"])
def test_a_second_pass_finds_its_input_on_the_gpu(flowrun, io):
    x = whole_numbers((3_000_001, 3))
    y, up, _ = run(flowrun, LESS_PEAK, x, chunk=MiB, io=io)
    np.testing.assert_array_equal(y, x - x.max(0))
    assert once(up)


@pytest.mark.parametrize("io", ["buffered", "direct"])
def test_only_what_does_not_fit_is_uploaded_again(flowrun, io):
    x = whole_numbers((3_000_001, 3))
    y, up, _ = run(flowrun, LESS_PEAK, x, chunk=MiB, in_flight=2, device_memory=24 * MiB, io=io)
    np.testing.assert_array_equal(y, x - x.max(0))
    assert 1.3 < up < 1.7


def test_the_peak_counts_what_is_kept(flowrun):
    x = whole_numbers((3_000_001, 3))
    flowrun.save("x.npy", x)
    report = flowrun.run([READ, *LESS_PEAK, WRITE], chunk=256 * KiB, in_flight=2).report
    assert x.nbytes < report["peak_device_bytes"] < x.nbytes + 4 * MiB


def test_a_median_uploads_once_for_all_its_passes(flowrun):
    x = np.random.default_rng(2).normal(size=(3_000_001, 3)).astype(np.float32)
    y, up, _ = run(flowrun, [{"op": "reduce", "by": "median"}], x)
    np.testing.assert_array_equal(y, np.median(x, 0))
    assert once(up)


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_with_state_uploads_once_through_a_ring(flowrun, name):
    node, formula = FILTERS[name]
    x = whole_numbers((12_001, 1009), np.float64)
    y, up, _ = run(flowrun, [node], x, chunk=2 * MiB, in_flight=2)
    assert_close(y, formula(x))
    assert up < 1.2  # the states of its blocks cross too


@pytest.mark.parametrize("name", FILTERS)
def test_what_a_full_ring_refuses_is_read_again(flowrun, name):
    node, formula = FILTERS[name]
    x = whole_numbers(2_000_003, np.float64)
    y, _, _ = run(flowrun, [node], x, chunk=48 * KiB, in_flight=3, device_memory=MiB)
    assert_close(y, formula(x))


@pytest.mark.parametrize("cap", [{}, {"device_memory": 8 * MiB}])
def test_the_result_of_a_function_with_effects_stays_for_its_reader(flowrun, cap):
    flowrun.save("twice.cu", PRINTING)
    nodes = [{"op": "kernel", "source": "twice.cu", "entry": "twice"}]
    nodes.append({"op": "fir", "taps": [1, 2, 1]})
    x = whole_numbers(3_000_001)
    y, up, down = run(flowrun, nodes, x, chunk=128 * KiB, in_flight=3, **cap)
    np.testing.assert_array_equal(y, np.convolve(2 * x, [1, 2, 1])[: len(x)])
    assert cap or (once(up) and once(down))


@pytest.mark.parametrize("shape", [(4099, 4500), (4099, 4501), (2_000_003, 9)])
def test_a_transpose_between_two_steps_crosses_once(flowrun, shape):
    x = whole_numbers(shape)
    y, up, down = run(flowrun, [TWICE, {"op": "transpose"}, TWICE], x)
    np.testing.assert_array_equal(y, 4 * x.T)
    assert once(up) and once(down)


def test_a_transpose_keeps_bytes_whose_rows_start_anywhere(flowrun):
    x = whole_numbers((9001, 8003), np.uint8)
    flip = {"op": "expr", "expr": "255 - x", "dtype": "uint8"}
    y, up, down = run(flowrun, [flip, {"op": "transpose"}, flip], x)
    np.testing.assert_array_equal(y, x.T)
    assert once(up) and once(down)


def test_a_product_scatters_its_tiles_on_the_gpu_for_what_follows(flowrun):
    x = whole_numbers((1500, 2100)) % 5
    flowrun.save("b.npy", b := whole_numbers((2100, 1100)) % 3)
    nodes = [TWICE | {"name": "a"}, {"op": "read", "path": "b.npy", "name": "b"}]
    y, _, down = run(flowrun, [*nodes, {"op": "matmul", "in": ["a", "b"]}, TWICE], x)
    np.testing.assert_array_equal(y, 4 * x @ b)
    assert down * x.nbytes < x.nbytes + 1.1 * y.nbytes


@pytest.mark.parametrize("host", [256 * MiB, 12 * MiB])
@pytest.mark.parametrize("device, least, most", [(96 * MiB, 1, 1.1), (64 * MiB, 1.1, 1.7)])
def test_a_sort_keeps_the_runs_that_fit(flowrun, device, least, most, host):
    x = np.random.default_rng(3).integers(0, 2**32, 10_000_003, np.uint32)
    y, up, down = run(flowrun, [{"op": "sort"}], x, device_memory=device, host_memory=host)
    np.testing.assert_array_equal(y, np.sort(x))
    assert least <= up < most and least <= down < most


def test_the_plan_and_the_log_say_what_stays(flowrun):
    flowrun.save("x.npy", whole_numbers(8 * MiB))
    job = flowrun.job_file([READ, *LESS_PEAK, WRITE])
    plan = flowrun.command("plan", job, *flowrun.device_flags, "--log-level", "debug")
    assert "keeps 32.0 MiB of read x on the GPU, for pass 2" in plan.text
    assert "of which 64.0 MiB cross the bus" in plan.text
    plan.says("tier: keeps 32.0 MiB", "from read x: kept on the GPU")


@pytest.mark.devices("test")
def test_a_job_goes_on_if_others_take_the_memory_for_what_it_would_keep(flowrun):
    x = whole_numbers((3_000_001, 3))
    flowrun.save("x.npy", x)
    settings = {"chunk": 256 * KiB, "in_flight": 2, "device_memory": 64 * MiB}
    result = flowrun.run(
        [READ, *LESS_PEAK, WRITE], env={"FLOWRUN_TEST_CROWDED_AT": "2"}, **settings
    )
    np.testing.assert_array_equal(flowrun.load("y.npy"), x - x.max(0))
    assert result.report["stages"]["upload"]["bytes"] >= 2 * x.nbytes


@pytest.mark.devices("test")
def test_a_checkpoint_saves_what_a_ring_holds_on_the_gpu(flowrun):
    x = whole_numbers((400_003, 3))
    flowrun.save("x.npy", x)
    job, want = [READ], x
    for _ in range(5):  # so long a chain is cut by a ring
        job += [{"op": "expr", "expr": "x % 3"}, {"op": "scan"}]
        want = (want % 3).cumsum(0)
    job.append(WRITE)
    settings = {"chunk": 64 * KiB, "in_flight": 3, "checkpoint": "200us"}
    plan = flowrun.command("plan", flowrun.job_file(job), *flowrun.device_flags, "--chunk=64KiB")
    assert "MiB of stored" in plan.text
    resumed = 0
    for call in range(15, 150, 9):
        env = {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_IO_KILL_AT": str(call)}
        env["FLOWRUN_TEST_IO_DELAY"] = "2000"
        assert flowrun.run(job, status=None, env=env, **settings).status in (0, -signals.SIGKILL)
        resumed += flowrun.run(job, **settings).report["resumed"]
        np.testing.assert_array_equal(flowrun.load("y.npy"), want)
        (flowrun.folder / "y.npy").unlink()
    assert resumed > 0
