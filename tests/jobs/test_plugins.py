"""op: plugin, with the plugins of tests/plugins."""

import numpy as np
import pytest

from harness.compare import assert_close
from harness.runner import BIN, MiB

HOST = str(BIN.parent / "lib" / "libtest_plugins_host.so")
CUDA = str(BIN.parent / "lib" / "libtest_plugins_cuda.so")
READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}
X = np.random.default_rng(4).standard_normal(20_011).astype(np.float32)


@pytest.fixture
def plugin(flowrun):
    flowrun.save("x.npy", X)

    def node(entry, memory="host" if flowrun.device == "cpu" else "device", **keys):
        library = CUDA if (flowrun.device, memory) == ("cuda", "device") else HOST
        return {"op": "plugin", "library": library, "entry": entry, "memory": memory, **keys}

    return node


def test_inputs_params_and_workspace(flowrun, plugin):
    square = {"op": "expr", "expr": "x*x", "name": "square"}
    axpy = plugin("axpy", params={"a": "1/4"}, **{"in": ["x", "square"]})
    flowrun.run([READ, square, axpy, {"op": "expr", "expr": "-x"}, WRITE], chunk=4000)
    assert_close(flowrun.load("y.npy"), -(X / 4 + X * X))


def test_the_workspace_counts_against_the_budget(flowrun, plugin):
    memory = "host" if flowrun.device == "cpu" else "device"
    jobs = [plugin("counted", params={"most": 99}), plugin("axpy", **{"in": ["x", "x"]})]
    without, with_it = (flowrun.run([READ, job, WRITE]).report for job in jobs)
    assert with_it[f"peak_{memory}_bytes"] >= without[f"peak_{memory}_bytes"] + 0.99 * X.nbytes


def test_shape_rule_with_a_halo_and_more_frames(flowrun, plugin):
    flowrun.run([READ, plugin("neighbours"), WRITE], chunk=1000)
    padded = np.pad(X, (2, 1))
    want = np.stack([padded[:-3], padded[3:], np.arange(X.size), X], axis=1).reshape(-1, 2)
    assert np.array_equal(flowrun.load("y.npy"), want)


@pytest.mark.parametrize("chunk", [1000, 40_000])
def test_ordered_plugin_sees_each_frame_once_though_its_reader_overlaps(flowrun, plugin, chunk):
    direct = {"op": "write", "path": "total.npy"}
    flowrun.run([READ, plugin("total"), direct, {"op": "fir", "taps": [1, 1]}, WRITE], chunk=chunk)
    total = np.cumsum(X, dtype=np.float64).astype(np.float32)
    assert np.array_equal(flowrun.load("total.npy"), total)
    assert_close(flowrun.load("y.npy"), total + np.pad(total, (1, 0))[:-1])


def test_varying_length(flowrun, plugin):
    flowrun.run([READ, plugin("positive"), WRITE], chunk=1000)
    assert np.array_equal(flowrun.load("y.npy"), X[X > 0])


def test_a_serial_plugin_is_never_called_twice_at_once_even_by_two_nodes(flowrun, plugin):
    flowrun.run([READ, plugin("lonely"), plugin("lonely"), WRITE], chunk=2000, threads=4)
    assert np.array_equal(flowrun.load("y.npy"), X)


@pytest.mark.parametrize("calls", [1, 3])
def test_only_as_many_calls_run_as_their_reserves_fit(flowrun, plugin, calls):
    node = plugin("counted", memory="host", reserve="100MiB", params={"most": calls})
    budget = (100 * calls + 50) * MiB
    job = [READ, node, {"op": "expr", "expr": "2*x"}, WRITE]
    report = flowrun.run(job, chunk=2000, threads=4, device_memory=budget).report
    assert np.array_equal(flowrun.load("y.npy"), 2 * X)
    assert 100 * calls * MiB <= report["peak_device_bytes"] <= budget


def test_a_reserve_that_cannot_fit_is_refused_with_a_size_that_would(flowrun, plugin):
    job = [READ, plugin("counted", memory="host", reserve="100MiB"), WRITE]
    result = flowrun.run(job, device_memory=MiB, status=2)
    assert 100 * MiB <= result.advised_caps()["device_memory"] <= 110 * MiB


@pytest.mark.parametrize(
    "entry, params, message",
    [
        ("failing", {}, "plugin mine (job.yaml:3:5) failed: the detector is on fire"),
        ("unopenable", {}, "plugin mine (job.yaml:3:5) failed: no licence"),
        ("positive", {"lie": 10**6}, "plugin mine says it made"),
    ],
)
def test_failure_names_the_node_and_leaves_no_output(flowrun, plugin, entry, params, message):
    job = [READ, plugin(entry, name="mine", params=params), WRITE]
    flowrun.run(job, chunk=1000, status=1).says(message)
    assert flowrun.files() == {"job.yaml", "x.npy"}


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    "keys, message",
    [
        ({"library": "absent.so"}, "absent.so: cannot open"),
        ({"entry": "nothing"}, "has no FLOWRUN_PLUGIN(nothing)"),
        ({"entry": "futuristic"}, "is not a plugin of version 1"),
        ({"memory": "device"}, "it takes device memory, so it runs only on a GPU"),
        ({"entry": "axpy"}, "this wants float32"),
        ({"params": [1, 2]}, "expected a map"),
    ],
)
def test_refusals(flowrun, plugin, keys, message):
    flowrun.save("x.npy", np.arange(5))
    flowrun.run([READ, plugin("counted") | keys, WRITE], status=2).says("job.yaml:3:", message)


@pytest.mark.devices("test")
def test_a_fault_on_the_gpu_is_blamed_on_the_users_node(flowrun, plugin):
    job = [READ, plugin("counted", name="mine"), WRITE]
    result = flowrun.run(job, chunk=1000, status=1, env={"FLOWRUN_TEST_FAIL_AT": "30"})
    result.says("the GPU faulted in plugin mine (job.yaml:3:5)")


@pytest.mark.devices("cuda")
def test_an_illegal_address_names_the_node_and_leaves_no_output(flowrun, plugin):
    job = [READ, plugin("wild", name="mine"), WRITE]
    flowrun.run(job, chunk=1000, status=1).says("plugin mine (job.yaml:3:5)", "illegal memory")
    assert flowrun.files() == {"job.yaml", "x.npy"}
