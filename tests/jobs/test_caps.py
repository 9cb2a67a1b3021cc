"""All that grows lies inside the caps, and the size that a refusal advises is a good one."""

import sys

import numpy as np
import pytest

from harness import peak_rss
from harness.compare import assert_close
from harness.formats import reading
from harness.runner import WRAPPER, KiB, MiB

PROGRAM_AND_THREADS = 40 * MiB


def peak_of(flowrun, job, **keywords):
    """The process's own, as the system saw it."""
    file = flowrun.notes / "rss"
    flowrun.run(job, prefix=[sys.executable, "-I", "-S", peak_rss.__file__, file], **keywords)
    return 0 if WRAPPER else int(file.read_text())


def advice_for(flowrun, job, **keywords):
    return flowrun.run(job, status=2, host_memory=1, **keywords).advised_caps()["host_memory"]


@pytest.mark.parametrize("width", [31, 32, 48, 63, 64, 127])
@pytest.mark.parametrize("setting", [{"chunk": 100}, {"chunk": 64 * KiB}, {"host_memory": 1}])
@pytest.mark.devices("cpu", "test")
def test_scan_of_rows_that_a_store_cuts(flowrun, width, setting):
    x = np.random.default_rng(width).integers(-99, 99, (4001, width), np.int16)
    flowrun.save("x.npy", x)
    flowrun.run_within(reading("x.npy", {"op": "scan"}), **setting)
    assert_close(flowrun.load("y.npy"), np.cumsum(x, 0))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("by", ["std", "sum", "argmax"])
def test_totals_of_large_frames_stay_within_the_least_cap(flowrun, by):
    rows = np.random.default_rng(0).integers(0, 255, (7, 1 << 20), np.uint8)
    x = rows[np.arange(127) % 7]
    job = [
        {"op": "read", "path": "-", "dtype": "uint8", "frame": [1 << 20]},
        {"op": "reduce", "by": by},
        {"op": "write", "path": "y.npy"},
    ]
    cap = advice_for(flowrun, job)
    assert peak_of(flowrun, job, stdin=x.tobytes(), host_memory=cap) < cap + PROGRAM_AND_THREADS
    want = getattr(np, by)(x[:, ::101], axis=0)
    np.testing.assert_allclose(flowrun.load("y.npy")[::101], want, rtol=1e-6)


@pytest.mark.devices("cpu")
def test_checkpoints_of_large_totals_stay_within_the_cap(flowrun):
    job = [
        {"op": "generate", "frames": 64, "frame": [1 << 20], "expr": "index(0) % 2"},
        {"op": "reduce", "by": "sum", "group": "labels", "groups": 2},
        {"op": "write", "path": "y.npy"},
        {"op": "generate", "frames": 64, "expr": "i % 2", "name": "labels"},
    ]
    cap = advice_for(flowrun, job)
    assert peak_of(flowrun, job, host_memory=cap, checkpoint="20ms") < cap + PROGRAM_AND_THREADS
    assert np.array_equal(flowrun.load("y.npy"), np.repeat([[0], [32]], 1 << 20, axis=1))


@pytest.mark.devices("cpu")
def test_many_files_cost_little_and_count_against_the_cap(flowrun, null_device):
    for k in range(1000):
        flowrun.save(f"in/{k}.bin", bytes(4))
    nodes = [
        {"op": "read", "path": "$input", "dtype": "float32"},
        {"op": "fir", "taps": [0.01] * 500},
        {"op": "write", "path": null_device, "format": "raw"},
    ]
    job = {"each": {"input": "in/*.bin"}, "nodes": nodes}
    assert peak_of(flowrun, job, host_memory=8 * MiB) < 8 * MiB + PROGRAM_AND_THREADS
    refusal = flowrun.command("plan", "job.yaml", "--host-memory", "200KiB", status=2)
    assert refusal.advised_caps()["host_memory"] > 1000 * 200


@pytest.mark.devices("cpu")
def test_list_of_joined_files_counts_against_the_cap(flowrun):
    for k in range(2000):
        flowrun.save(f"in/{k}.bin", np.int32([k]))
    job = reading("in/*.bin", dtype="int32")
    cap = advice_for(flowrun, job)
    assert cap > 2000 * KiB
    flowrun.run(job, host_memory=cap)
    assert np.array_equal(flowrun.load("y.npy"), np.arange(2000))


@pytest.mark.devices("cpu")
def test_sigma_clipping_is_advised_a_size_for_its_tiles(flowrun):
    with open(flowrun.folder / "x.bin", "wb") as file:
        file.truncate(100 * 4096**2 * 2)
    flowrun.job_file(
        [
            {"op": "read", "path": "x.bin", "dtype": "uint16", "frame": [4096, 4096], "name": "x"},
            {"op": "reduce", "by": "median", "name": "m"},
            {"op": "reduce", "in": "x", "by": "std", "name": "s"},
            {"op": "expr", "in": ["x", "m", "s"], "expr": "where(abs(x - m) < 3 * s, x, nan)"},
            {"op": "reduce", "by": "mean", "skip_nan": True},
            {"op": "write", "path": "y.npy"},
        ]
    )

    def plan(cap, status):
        return flowrun.command("plan", "job.yaml", "--host-memory", cap, status=status)

    for given in (4 * KiB, MiB):
        advised = plan(given, 2).advised_caps()["host_memory"]
        assert advised < 260 * MiB
        plan(advised, 0)
        plan(advised // 2, 2)


@pytest.mark.devices("cpu", "test")
def test_advice_covers_the_rest_of_a_job_whose_first_node_is_refused(flowrun):
    x = np.random.default_rng(1).normal(size=(2, 1 << 20)).astype(np.float32)
    flowrun.save("x.npy", x)
    job = [
        {"op": "read", "path": "x.npy", "name": "x"},
        {"op": "slice", "axis": 1, "stop": 1 << 18},
        {"op": "fft"},
        {"op": "expr", "expr": "abs(x) < 0"},
        {"op": "reduce", "by": "sum", "axis": [0, 1], "name": "none"},
        {"op": "shift", "in": "x", "by": "none"},
        {"op": "fft", "real": True},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run_within(job, host_memory=4 * KiB, device_memory=4 * KiB)
    assert_close(flowrun.load("y.npy"), np.complex64(np.fft.rfft(np.float64(x))))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("size", [1 << 18, 1 << 20, 1 << 21])
def test_advice_allows_for_a_compressor_that_grows_with_the_cap(flowrun, size):
    job = [
        {"op": "generate", "frames": 2, "frame": [size], "expr": "0.0 * i"},
        {"op": "fft"},
        {"op": "write", "path": "y.npy.zst"},
    ]
    flowrun.run_within(job, host_memory=4 * KiB, threads=16)


@pytest.mark.devices("test")
def test_no_cap_is_advised_that_the_gpu_cannot_meet(flowrun):
    job = [{"op": "generate", "frames": 1, "frame": [1 << 29], "expr": "0.0 * i"}, {"op": "fft"}]
    refusal = flowrun.run([*job, {"op": "write", "path": "y.npy"}], status=2, host_memory=64 << 30)
    assert not refusal.says("on the GPU", "set device to cpu").advised_caps()


@pytest.mark.devices("cpu", "test")
def test_fold_of_a_much_reduced_stream_needs_no_huge_chunk(flowrun):
    x = np.random.default_rng(4).integers(0, 1 << 30, 300_000, np.int32)
    job = [
        {"op": "read", "path": "-", "dtype": "int32"},
        {"op": "reduce", "by": "max", "every": 1000},
        {"op": "reduce", "by": "min", "every": 60},
        {"op": "reduce", "by": "sum"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(job, stdin=x.tobytes(), host_memory=8 * MiB, device_memory=8 * MiB)
    assert flowrun.load("y.npy") == x.reshape(5, 60, 1000).max(2).min(1).sum()


@pytest.mark.devices("cpu", "test")
def test_labelled_frames_need_no_chunk_of_thousands(flowrun):
    x = np.random.default_rng(5).integers(0, 255, (6, 1 << 18)).astype(np.float32)
    flowrun.save("labels.npy", np.arange(6) % 2)
    job = [
        {"op": "read", "path": "labels.npy", "name": "labels"},
        {"op": "read", "path": "-", "dtype": "float32", "frame": [1 << 18]},
        {"op": "reduce", "by": "mean", "group": "labels"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(job, stdin=x.tobytes(), host_memory=128 * MiB, device_memory=128 * MiB)
    assert_close(flowrun.load("y.npy"), x.reshape(3, 2, -1).mean(0))


SORT = [{"op": "read", "path": "x.npy"}, {"op": "sort"}, {"op": "write", "path": "y.npy"}]


@pytest.mark.devices("test")
def test_job_is_planned_again_when_others_take_the_gpus_memory(flowrun):
    x = np.random.default_rng(2).integers(0, 1 << 30, 1 << 20, np.int32)
    flowrun.save("x.npy", x)
    assert flowrun.run(SORT).report["peak_device_bytes"] > 4 * MiB
    # Before its memory is allocated, and then before a kernel is loaded.
    for operation in range(2, 6):
        report = flowrun.run(SORT, env={"FLOWRUN_TEST_CROWDED_AT": str(operation)}).report
        assert report["peak_device_bytes"] <= 4 * MiB
        assert np.array_equal(flowrun.load("y.npy"), np.sort(x))
    crowded = {"FLOWRUN_TEST_CROWDED_AT": "2"}
    flowrun.run(SORT, env=crowded, device_memory=64 * MiB, status=1).says("out of memory")


@pytest.mark.devices("test")
def test_pipes_lose_nothing_to_a_second_plan(flowrun):
    x = np.random.default_rng(3).integers(0, 1 << 30, 1 << 20, np.int32)
    job = [{"op": "read", "path": "-", "dtype": "int32"}, SORT[1], {"op": "write", "path": "-"}]
    result = flowrun.run(job, stdin=x.tobytes(), env={"FLOWRUN_TEST_CROWDED_AT": "2"})
    assert result.stdout == np.sort(x).tobytes()


def test_a_fold_of_the_labels_does_not_set_the_chunk_of_wide_frames(flowrun):
    x = np.random.default_rng(1).integers(0, 256, (600, 20_000), np.uint8)
    flowrun.save("x.npy", x)
    flowrun.save("labels.npy", labels := np.arange(600, dtype=np.uint8) % 2)
    nodes = [
        {"op": "read", "path": "labels.npy", "name": "labels"},
        {"op": "reduce", "by": "sum"},
        {"op": "write", "path": "count.npy"},
        {"op": "read", "path": "x.npy"},
        {"op": "reduce", "by": "sum", "group": "labels", "groups": 2},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(nodes, host_memory=8 * MiB, device_memory=8 * MiB)
    assert flowrun.load("count.npy") == 300
    assert np.array_equal(flowrun.load("y.npy"), [x[labels == k].sum(0) for k in range(2)])
