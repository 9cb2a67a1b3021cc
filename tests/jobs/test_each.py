"""Batches: `each` runs a job for many files."""

import os
import signal
import time

import numpy as np
import pytest

from harness.runner import PRELOAD_FAULTS, KiB


def job(output="out/${input.stem}.npy", expr="x * gain", **keys):
    return {
        "params": {"gain": 2},
        "each": {"input": "night/*.npy"},
        "nodes": [
            {"op": "read", "path": "${input}"},
            {"op": "expr", "expr": expr},
            {"op": "write", "path": output, **keys},
        ],
    }


def night(flowrun, count, length=100):
    (flowrun.folder / "out").mkdir()
    arrays = [np.arange(length + k) + k for k in range(count)]
    for k, array in enumerate(arrays):
        flowrun.save(f"night/{k}.npy", array)
    return arrays


def assert_outputs(flowrun, arrays, gain=2, missing=()):
    for k, array in enumerate(arrays):
        assert (flowrun.folder / f"out/{k}.npy").exists() == (k not in missing)
        if k not in missing:
            np.testing.assert_array_equal(flowrun.load(f"out/{k}.npy"), array * gain)


def test_one_output_for_each_input_and_one_report_for_all(flowrun):
    arrays = night(flowrun, 40)
    report = flowrun.run(job()).report
    assert_outputs(flowrun, arrays)
    assert report["bytes_read"] == report["bytes_written"] == sum(a.nbytes for a in arrays)


def test_bad_files_are_listed_and_the_rest_go_on(flowrun):
    arrays = night(flowrun, 12)
    flowrun.save("night/0.npy", b"no array at all")
    flowrun.save("night/7.npy", flowrun.read("night/7.npy")[:-3])
    flowrun.run(job(), status=2).says("2 of 12 files failed", "night/0.npy: ", "night/7.npy: ")
    assert_outputs(flowrun, arrays, missing={0, 7})

    flowrun.save("night/0.npy", arrays[0])
    flowrun.save("night/7.npy", np.array([2**62]))
    flowrun.run(job(), status=1).says("1 of 12 files failed", "night/7.npy: integer overflow")
    flowrun.save("night/7.npy", arrays[7])
    assert flowrun.run(job()).says("skipped 11 finished files").report["skipped"] == 11
    assert_outputs(flowrun, arrays)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("has_attributes", [True, False])
def test_rerun_skips_only_what_is_still_right(flowrun, has_attributes):
    if not has_attributes:
        flowrun.env |= {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_NO_XATTR": "1"}
    arrays = night(flowrun, 6)
    flowrun.run(job())
    assert has_attributes or "out/.5.npy.flowrun-finished" in flowrun.files()
    untouched = (flowrun.folder / "out/5.npy").stat()
    arrays[1] = flowrun.load(flowrun.save("night/1.npy", arrays[1] + 5))
    (flowrun.folder / "out/2.npy").unlink()
    flowrun.save("out/3.npy", np.zeros(2))
    assert flowrun.run(job()).report["skipped"] == 3
    assert_outputs(flowrun, arrays)
    assert (flowrun.folder / "out/5.npy").stat().st_mtime_ns == untouched.st_mtime_ns
    assert flowrun.run(job(), "--restart").report["skipped"] == 0
    assert flowrun.run(job(), "gain=3").report["skipped"] == 0
    assert_outputs(flowrun, arrays, gain=3)


@pytest.mark.devices("cpu")
def test_fault_of_the_job_is_reported_once(flowrun):
    night(flowrun, 5)
    assert flowrun.run(job(expr="x * gian"), status=2).stderr.count("gian") == 1


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("output", "phrase"),
    [
        ("night/${input.stem}_sum.npy", "would match the pattern"),
        ("same.npy", "for 'night/0.npy' and for 'night/1.npy'"),
    ],
)
def test_outputs_that_match_or_collide_are_refused(flowrun, output, phrase):
    night(flowrun, 2)
    flowrun.run(job(output), status=2).says(phrase)
    assert flowrun.files() == {"job.yaml", "night/0.npy", "night/1.npy"}


@pytest.mark.devices("cpu")
def test_output_that_a_later_run_reads_is_refused(flowrun):
    for name in ("night/1.npy", "night/10.npy", "out/1.npy", "out/10.npy"):
        flowrun.save(name, np.arange(3))
    crossed = job("out/${input.stem}0.npy")
    crossed["nodes"][0]["path"] = "out/${input.stem}.npy"
    flowrun.run(crossed, status=2).says("also an input")
    np.testing.assert_array_equal(flowrun.load("out/10.npy"), np.arange(3))


def test_standard_output_keeps_the_order_and_is_never_skipped(flowrun):
    arrays = night(flowrun, 20)
    for _ in range(2):
        assert flowrun.run(job("-")).stdout == (np.concatenate(arrays) * 2).tobytes()


def test_caps_hold_for_all_files_together(flowrun):
    arrays = night(flowrun, 30, 3000)
    arrays[9] = flowrun.load(flowrun.save("night/9.npy", np.arange(200_000)))
    flowrun.run_within(job(), host_memory=600 * KiB, device_memory=600 * KiB)
    assert_outputs(flowrun, arrays)


@pytest.mark.devices("cpu")
def test_few_descriptors_are_enough(flowrun):
    arrays = night(flowrun, 100)
    flowrun.run(job(), prefix=["prlimit", "--nofile=24"])
    assert_outputs(flowrun, arrays)


@pytest.mark.devices("cpu")
def test_interrupted_batch_leaves_whole_files_and_goes_on(flowrun):
    arrays = night(flowrun, 400)
    with flowrun.start(job()) as process:
        while not (flowrun.folder / "out/1.npy").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert flowrun.finish(process).status in (0, 128 + signal.SIGINT)
    finished = len([name for name in os.listdir(flowrun.folder / "out") if name.endswith("npy")])
    assert flowrun.run(job()).report["skipped"] == finished
    assert_outputs(flowrun, arrays)
