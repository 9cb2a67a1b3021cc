"""Several devices in one process, and the work that they and ranks share."""

import os

import numpy as np
import pytest

from harness import hmmer
from harness.compare import assert_close
from harness.runner import BIN, KiB, MiB
from harness.scale import (
    HAS_MPI,
    SCHEMES,
    chunks_of,
    on_ranks,
    on_two_gpus,
    run_everywhere,
)

pytestmark = pytest.mark.devices("test", "cuda")

X = np.random.default_rng(9).standard_normal((600, 500)).astype(np.float32)
READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}
DOUBLE = {"op": "expr", "expr": "2*x"}
FLAT = {"op": "reshape", "frame": [], "flatten": True}
LAPLACE = [[0, 0.25, 0], [0.25, 0, 0.25], [0, 0.25, 0]]

# Each needs another way of joining the parts. Other tests hold these ops to NumPy.
SPLIT = {
    "fold": [{"op": "reduce", "by": "mean"}],
    "filter": [FLAT, {"op": "select", "where": "x > -1"}, {"op": "fir", "taps": [1, 2, 3]}],
    "iir": [FLAT, {"op": "iir", "sos": [[0.5, 0, 0, 1, -0.5, 0]]}],
    "median": [FLAT, {"op": "reduce", "by": "median"}],
    "scan": [FLAT, {"op": "scan"}],
    "sort": [FLAT, {"op": "sort"}],
    "transpose": [{"op": "transpose"}, DOUBLE],
    "stencil": [{"op": "stencil", "weights": LAPLACE, "steps": 40}],
    "matmul": [
        {"op": "expr", "expr": "round(x)", "name": "a"},
        {"op": "generate", "frames": 500, "frame": [400], "expr": "i % 5", "dtype": "float32"},
        {"op": "expr", "expr": "x", "name": "b"},
        {"op": "matmul", "in": ["a", "b"]},
    ],
}


@pytest.fixture(autouse=True)
def data(flowrun):
    flowrun.save("x.npy", X)


def devices_and_ranks(flowrun):
    return [on_two_gpus(flowrun), *([on_ranks(2)] if HAS_MPI else [])]


@pytest.mark.parametrize("name", SPLIT)
def test_every_device_and_rank_takes_chunks_and_the_bits_stay(flowrun, name):
    if name == "stencil":  # which cuts X into so few chunks that timing decides who gets a second
        flowrun.save("x.npy", np.tile(X, (5, 1)))
    _, *split = run_everywhere(
        flowrun,
        [READ, *SPLIT[name], WRITE],
        set_ups=devices_and_ranks,
        chunk=128 * KiB,
        device_memory=2 * MiB,
    )
    for result in split:
        assert len(chunks_of(result)) == 2 and min(chunks_of(result)) > 1, result.transcript
        assert result.report["peak_device_bytes"] <= 2 * MiB


def test_a_search_is_split(flowrun):
    flowrun.save("family.hmm", hmmer.models("CBM_48"))
    search = {"op": "hmmsearch", "models": "family.hmm", "output": "/dev/null", "domtblout": "hits"}
    job = [{"op": "read", "path": str(hmmer.PROTEINS)}, search]
    _, *split = run_everywhere(flowrun, job, set_ups=devices_and_ranks, chunk=32 * KiB)
    assert hmmer.rows(flowrun.folder / "hits")
    assert all(min(chunks_of(result)) > 1 for result in split)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_cpu_beside_gpus(flowrun, scheme):
    job = [READ, DOUBLE, WRITE, {"op": "scan"}, {"op": "write", "path": "-"}]
    result = flowrun.run(job, chunk=16 * KiB, **on_two_gpus(flowrun, scheme, cpu=True))
    assert np.array_equal(flowrun.load("y.npy"), 2 * X)
    sums = np.frombuffer(result.stdout, np.float32).reshape(X.shape)
    assert_close(sums, np.float32(np.cumsum(2 * X, 0, np.float64)))
    assert [share["device"][:4] for share in result.report["shares"]] == ["cuda", "cuda", "cpu"]
    assert min(chunks_of(result)) > 0


def test_the_cpu_has_chunks_of_its_own_size(flowrun):
    ramp = {"op": "generate", "frames": 9_000_001, "expr": "i % 7", "dtype": "float32"}
    job = [ramp, {"op": "select", "where": "x > 0"}, {"op": "fir", "taps": [1, -1]}, WRITE]
    flowrun.run(job, device="cuda,cpu")
    x = np.float32(np.arange(ramp["frames"]) % 7)
    assert np.array_equal(flowrun.load("y.npy"), np.diff(x[x > 0], prepend=0))


@pytest.mark.devices("test")
@pytest.mark.parametrize("last", [DOUBLE, {"op": "reduce", "by": "max"}], ids=["any", "in order"])
def test_a_slow_device_holds_nobody_back(flowrun, last):
    """It would take the slow one 15 s to do its half."""
    job = [READ, FLAT, last, WRITE]
    slow = {"FLOWRUN_TEST_LAUNCH_US": "100000,1"}
    few, many = chunks_of(flowrun.run(job, device="cuda:all", chunk=4000, in_flight=2, env=slow))
    assert many > 4 * few


def test_a_node_that_names_the_gpu_stays_off_the_cpu(flowrun):
    job = [READ, DOUBLE | {"device": "cuda"}, WRITE]
    assert flowrun.run(job, chunk=16 * KiB, device="cuda:0,cpu").report["device"] == "cuda:0"


def test_an_ordered_plugin_stays_on_one_device(flowrun):
    name = "libtest_plugins_cuda.so" if flowrun.device == "cuda" else "libtest_plugins_host.so"
    plugin = {"op": "plugin", "library": str(BIN.parent / "lib" / name), "entry": "total"}
    result = flowrun.run(
        [READ, FLAT, plugin, WRITE], chunk="64kB", **on_two_gpus(flowrun, cpu=True)
    )
    assert np.array_equal(flowrun.load("y.npy"), np.float32(np.cumsum(X, dtype=np.float64)))
    assert len(chunks_of(result)) == 1


@pytest.mark.devices("test")
@pytest.mark.parametrize("scheme", SCHEMES)
def test_feeding_threads_keep_to_the_cores_near_the_gpu(flowrun, scheme):
    set_up = on_two_gpus(flowrun, scheme)
    set_up["env"]["FLOWRUN_TEST_CORE"] = str(max(os.sched_getaffinity(0)))
    flowrun.run([READ, DOUBLE, WRITE], chunk=300 * KiB, **set_up)
    assert np.array_equal(flowrun.load("y.npy"), 2 * X)


@pytest.mark.devices("test")
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("operation", [3, 30, 90])
def test_a_failing_device_stops_the_others(flowrun, scheme, operation):
    set_up = on_two_gpus(flowrun, scheme, cpu=True)
    set_up["env"]["FLOWRUN_TEST_FAIL_AT"] = str(operation)
    job = [READ, DOUBLE | {"device": "cuda"}, {"op": "scan"}, WRITE]
    flowrun.run(job, status=1, chunk=8 * KiB, **set_up).says("injected device failure")
    assert flowrun.files() == {"job.yaml", "x.npy"}


@pytest.mark.devices("test")
def test_a_list_in_the_job(flowrun):
    job = {"nodes": [READ, DOUBLE, WRITE], "runtime": {"device": ["cuda:0", "cuda:0", "cpu"]}}
    plan = flowrun.command("plan", flowrun.job_file(job), "--chunk", "64KiB").text
    assert "on 2 GPUs and the CPU" in plan


@pytest.mark.devices("test")
@pytest.mark.parametrize(
    "names, advice",
    [
        ("cuda:0,gpu", "'gpu' is unknown"),
        ("cuda:0,", "'' is unknown"),
        ("auto,cpu", "'auto' is unknown"),
        ("cpu,cpu", "named twice"),
        ("cuda:all,cuda:0", "in one way"),
        ("cuda:0,cuda:7", "no device cuda:7"),
    ],
)
def test_bad_lists(flowrun, names, advice):
    flowrun.run([READ, DOUBLE, WRITE], status=2, device=names).says(advice)


@pytest.mark.devices("test", "cuda")
def test_tiny_chunks_wait_for_taps_that_are_uploaded_in_pieces(flowrun):
    """The large frames of the second branch make the job stage its uploads."""
    x = np.arange(20_000, dtype=np.float32) % 7
    flowrun.save("x.npy", x)
    flowrun.save("wide.npy", np.ones((2, 200_000), np.float32))
    job = """
    nodes:
      - {op: read, path: x.npy}
      - {op: fir, taps: [1, 2, 3]}
      - {op: write, path: y.npy}
      - {op: read, path: wide.npy}
      - {op: fft}
      - {op: write, path: z.npy}
    """
    flowrun.run(job, chunk=4096)
    np.testing.assert_array_equal(flowrun.load("y.npy"), np.convolve(x, [1, 2, 3])[: len(x)])
