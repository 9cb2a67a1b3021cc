"""Runs that are killed or fail at a chosen I/O call, and the runs that follow them."""

import contextlib
import os
import random
import signal
import stat
import time

import numpy as np
import pytest
import zarr

from harness import reference
from harness.runner import PRELOAD_FAULTS, KiB, seeds
from harness.scale import needs_mpi, on_ranks

pytestmark = pytest.mark.devices("cpu", "test")

JOB = """
params: {gain: 3}
nodes:
  - {op: read, path: x.npy, name: x}
  - {op: scan}
  - {op: write, path: sums.npy}
  - {op: select, in: x, where: "x[0] > 0"}
  - {op: fir, taps: [1, 2, 1]}
  - {op: write, path: kept.npy}
  - {op: reduce, in: x, by: sum, every: 9001}
  - {op: write, path: groups.csv}
  - {op: write, path: groups.png}
  - {op: histogram, in: x, bins: 16}
  - {op: write, path: counts.json}
  - {op: top, in: x, k: 500, indices: true}
  - {op: write, path: best.npy}
  - {op: reduce, in: x, by: max, name: peak}
  - {op: expr, in: {x: x, peak: peak}, expr: "(peak - x) * gain", dtype: int8}
  - {op: write, path: below.bin}
"""
OUTPUTS = {
    "sums.npy",
    "kept.npy",
    "groups.csv",
    "groups.png",
    "counts.json",
    "below.bin",
    "best.npy",
}
GIVEN = {"job.yaml", "x.npy"}
SETTINGS = {"chunk": 16 * KiB, "checkpoint": "200us"}
KILLS = 100  # on each of two devices


def upset(flowrun, how, call, *args, job=JOB, settings=SETTINGS, delay=0):
    env = {"LD_PRELOAD": PRELOAD_FAULTS, f"FLOWRUN_TEST_IO_{how}_AT": str(call)}
    env["FLOWRUN_TEST_IO_DELAY"] = str(delay)
    return flowrun.run(job, *args, status=None, env=env, **settings)


def outputs(flowrun):
    return {name: flowrun.read(name) for name in OUTPUTS & flowrun.files()}


def remove_outputs(flowrun):
    for name in OUTPUTS & flowrun.files():
        (flowrun.folder / name).unlink()


def save_input(flowrun, seed):
    x = np.random.default_rng(seed).integers(-60, 60, (60_011, 3), np.int16)
    flowrun.save("x.npy", x)
    return x


def assert_right(flowrun, x, gain=3):
    kept = x[x[:, 0] > 0]
    filtered = np.stack([np.convolve(column, [1, 2, 1])[: len(kept)] for column in kept.T], 1)
    groups = np.loadtxt(flowrun.folder / "groups.csv", delimiter=",")
    below = np.clip((x.max(0) - x.astype(int)) * gain, -128, 127).astype(np.int8)
    assert np.array_equal(flowrun.load("sums.npy"), x.cumsum(0))
    assert np.array_equal(flowrun.load("kept.npy"), filtered)
    assert np.array_equal(groups, np.add.reduceat(x.astype(int), range(0, len(x), 9001)))
    assert np.array_equal(flowrun.load("best.npy"), reference.top_places(x, 500))
    assert flowrun.read("below.bin") == below.tobytes()
    assert flowrun.files() == GIVEN | OUTPUTS


@pytest.fixture
def uninterrupted(flowrun):
    x = save_input(flowrun, 0)
    clipped = flowrun.run(JOB, **SETTINGS).report["clipped"]
    assert_right(flowrun, x)
    whole = outputs(flowrun)
    remove_outputs(flowrun)
    return whole, clipped


def leave_checkpoint(flowrun):
    for call in range(20, 2000, 10):
        remove_outputs(flowrun)
        upset(flowrun, "KILL", call, "--restart", delay=2000)
        if ".sums.npy.flowrun-checkpoint" in flowrun.files() and not outputs(flowrun):
            return
    pytest.fail("no run left a checkpoint")


@pytest.mark.parametrize("seed", range(4))
def test_killed_job_resumes_to_the_same_bits(flowrun, uninterrupted, seed):
    whole, clipped = uninterrupted
    choose = random.Random(seed)
    kills = resumed = 0
    while kills < KILLS // 4 or (not resumed and kills < 10 * KILLS):  # a busy machine saves late
        for _ in range(choose.randint(1, 2)):
            killed = upset(flowrun, "KILL", choose.randint(1, 330)).status == -signal.SIGKILL
            kills += killed
            assert outputs(flowrun).items() <= whole.items()
        report = flowrun.run(JOB, chunk=choose.choice([5000, 16 * KiB, 1000 * KiB])).report
        resumed += report["resumed"]
        assert outputs(flowrun) == whole
        assert report["clipped"] == clipped or report["chunks"] == 0
        assert flowrun.files() == GIVEN | OUTPUTS
        remove_outputs(flowrun)
    assert resumed > 0


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("first", range(1, 5))
def test_failure_of_any_io_call_spares_the_earlier_outputs(flowrun, uninterrupted, first):
    whole, _ = uninterrupted
    for call in range(first, 100_000, 4):
        for name in OUTPUTS:
            flowrun.save(name, "earlier")
        result = upset(flowrun, "FAIL", call, "--restart")
        if "upset" not in result.stderr:
            break
        result.expect(1).says("Input/output error")
        assert len(result.stderr.splitlines()) == 2, result.transcript
        assert all(outputs(flowrun)[name] in (b"earlier", whole[name]) for name in OUTPUTS)
    assert call > 100
    assert outputs(flowrun) == whole
    assert flowrun.files() == GIVEN | OUTPUTS


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("how", ["KILL", "FAIL"])
def test_interrupted_renaming_is_finished(flowrun, uninterrupted, how):
    whole, _ = uninterrupted
    for call in range(1, 1000, 3):
        for name in flowrun.files() - GIVEN:
            (flowrun.folder / name).unlink()
        upset(flowrun, how, call, settings={})
        if outputs(flowrun):
            break
    assert 0 < len(outputs(flowrun)) < len(OUTPUTS)
    assert flowrun.run(JOB).report["bytes_read"] == 0
    assert outputs(flowrun) == whole
    assert flowrun.files() == GIVEN | OUTPUTS


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    "change", ["none", "input", "param", "restart", "damage", "other draft", "short draft"]
)
def test_only_the_same_job_resumes(flowrun, change):
    x = save_input(flowrun, 0)
    leave_checkpoint(flowrun)
    checkpoint = flowrun.folder / ".sums.npy.flowrun-checkpoint"
    assert stat.S_IMODE(checkpoint.stat().st_mode) == 0o600
    if change == "input":
        x = save_input(flowrun, 1)
    if change == "damage":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-1])
    if change == "other draft":
        (flowrun.folder / ".kept.npy.flowrun-draft").unlink()
        flowrun.save(".kept.npy.flowrun-draft", bytes(500_000))  # often with the same inode
    if change == "short draft":
        os.truncate(flowrun.folder / ".sums.npy.flowrun-draft", 100)
    args = {"param": ["gain=2"], "restart": ["--restart"]}.get(change, [])
    assert flowrun.run(JOB, *args, **SETTINGS).report["resumed"] == (change == "none")
    assert_right(flowrun, x, 2 if change == "param" else 3)


@pytest.mark.devices("cpu")
def test_failed_job_names_the_files_that_it_keeps(flowrun):
    save_input(flowrun, 0)
    flowrun.save("sums.npy", "private").chmod(0o600)
    for call in range(20, 2000, 10):
        result = upset(flowrun, "FAIL", call, "--restart", delay=2000).expect(1)
        if kept := flowrun.files() - GIVEN - OUTPUTS:
            break
        assert "flowrun-draft" not in result.stderr
    assert ".sums.npy.flowrun-draft" in kept
    result.says("resume", *kept)
    assert stat.S_IMODE((flowrun.folder / ".sums.npy.flowrun-draft").stat().st_mode) == 0o600


@pytest.mark.devices("cpu")
def test_second_run_on_a_live_output_is_refused(flowrun):
    flowrun.save("live.yaml", "nodes: [{op: read, path: in, dtype: int8}, {op: write, path: y}]")
    os.mkfifo(flowrun.folder / "in")
    job = "nodes: [{op: generate, frames: 9, expr: i}, {op: write, path: y}]"
    with flowrun.start(flowrun.folder / "live.yaml") as live:
        with open(flowrun.folder / "in", "wb") as pipe:
            pipe.write(bytes(4 << 20))  # more than a pipe holds, so the job is under way
            flowrun.run(job, status=2).says("another run is writing")
        flowrun.finish(live).expect(0)
    assert flowrun.read("y") == bytes(4 << 20)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("path, verdict", [("x.bin", "it resumes"), ("'-'", "it restarts")])
def test_plan_says_whether_it_resumes(flowrun, path, verdict):
    flowrun.save("x.bin", bytes(8))
    job = f"nodes: [{{op: read, path: {path}, dtype: int8}}, {{op: write, path: y}}]"
    assert verdict.encode() in flowrun.command("plan", flowrun.job_file(job)).stdout


@pytest.mark.devices("cpu")
def test_containers_resume_to_the_same_bits(flowrun):
    names = ["y.wav", "y.fil", "y.h5", "y.sigmf-data"]
    job = [
        {"op": "read", "path": "x.npy"},
        {"op": "select", "where": "x[0] > 0"},
        *({"op": "write", "path": name, "meta": {"sample_rate": 8000}} for name in names),
    ]
    flowrun.save("x.npy", np.asfortranarray(save_input(flowrun, 0)))

    def take_outputs():
        made = {name: flowrun.read(name) for name in flowrun.files() - GIVEN}
        for name in made:
            (flowrun.folder / name).unlink()
        return made

    flowrun.run(job)
    whole = take_outputs()
    resumed = 0
    for call in range(5, 400, 10):
        upset(flowrun, "KILL", call, job=job, delay=1000)
        resumed += flowrun.run(job).report["resumed"]
        assert take_outputs() == whole
    assert resumed > 0


@pytest.mark.parametrize(
    "node, formula",
    [
        ({"op": "matmul", "in": ["x", "x"]}, lambda x: x @ x),
        (
            {"op": "stencil", "weights": [[1, 0, 0]] * 3, "boundary": "wrap", "steps": 6},
            lambda x: reference.stencil([[1, 0, 0]] * 3, x, "wrap", 6),
        ),
    ],
)
def test_tiles_that_were_written_are_not_made_again(flowrun, node, formula):
    x = np.random.default_rng(1).integers(-9, 9, (211, 211)).astype(np.float32)
    flowrun.save("x.npy", x)
    job = [{"op": "read", "path": "x.npy", "name": "x"}, node, {"op": "write", "path": "y.npy"}]
    settings = {"host_memory": 200 * KiB, "device_memory": 100 * KiB, "checkpoint": "200us"}
    chunks = flowrun.run(job, **settings).report["chunks"]
    env = flowrun.env
    for delay in (100, 400, 1600):  # a busy machine saves late
        flowrun.env = env | {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_IO_DELAY": str(delay)}
        with flowrun.start(job, **settings) as process:
            while (
                process.poll() is None
                and not (flowrun.folder / ".y.npy.flowrun-checkpoint").exists()
            ):
                time.sleep(0.001)
            process.kill()
        flowrun.env = env
        report = flowrun.run(job, **settings).report
        assert np.array_equal(flowrun.load("y.npy"), formula(x))
        if report["resumed"] and 0 < report["chunks"] < chunks:
            return
    pytest.fail("no run resumed part of the way")


@pytest.mark.devices("cpu")
def test_filters_labels_and_medians_resume_to_the_same_bits(flowrun):
    save_input(flowrun, 0)
    job = """nodes:
      - {op: read, path: x.npy, name: x}
      - {op: iir, sos: [0.001, 0, 0, 1, -0.999, 0]}
      - {op: write, path: sums.npy}
      - {op: expr, in: x, expr: "x[0] % 5", name: labels}
      - {op: reduce, in: x, by: std, group: labels, groups: 5}
      - {op: write, path: kept.npy}
      - {op: reduce, in: x, by: median, group: labels, groups: 5}
      - {op: write, path: groups.csv}
    """
    flowrun.run(job)
    whole, resumed = outputs(flowrun), 0
    for call in range(30, 130, 4):
        remove_outputs(flowrun)
        upset(flowrun, "KILL", call, job=job, delay=1000)
        report = flowrun.run(job, **SETTINGS).report
        resumed += report["resumed"] and report["chunks"] > 0
        assert outputs(flowrun) == whole
    assert resumed > 0


def kill_ranks(flowrun, count, choose, job=JOB):
    """Kills all at once, as a scheduler does, some time after they have saved a checkpoint."""

    def saved():
        paths = flowrun.folder.glob(".*.flowrun-checkpoint")
        with contextlib.suppress(FileNotFoundError):
            return [path.stat().st_mtime_ns for path in paths]

    slow = ["env", f"LD_PRELOAD={PRELOAD_FAULTS}", "FLOWRUN_TEST_IO_ONLY=pread"]
    slow += ["FLOWRUN_TEST_IO_DELAY=10000", "sh", "-c", 'echo $$ >>../pids; exec "$0" "$@"']
    before, pids = saved(), flowrun.save("../pids", "")
    prefix = [*on_ranks(count)["prefix"], *slow]
    with flowrun.start(
        job, prefix=prefix, chunk=choose.choice([5000, 9000]), checkpoint="2ms"
    ) as run:
        while run.poll() is None and saved() == before:
            time.sleep(0.005)
        time.sleep(choose.uniform(0, 0.5))
        for pid in pids.read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        flowrun.finish(run)


@needs_mpi
@pytest.mark.devices("cpu")
@pytest.mark.parametrize("seed", seeds(3))
def test_killed_ranks_resume_in_any_number(flowrun, uninterrupted, seed):
    whole, clipped = uninterrupted
    choose = random.Random(seed)
    for count in choose.sample([1, 2, 3], 2):
        kill_ranks(flowrun, count, choose)
    is_unfinished = not outputs(flowrun)
    report = flowrun.run(JOB, chunk=16 * KiB, **on_ranks(1 + seed % 3)).report
    assert report["resumed"] or not is_unfinished
    assert outputs(flowrun) == whole
    assert report["clipped"] == clipped or report["chunks"] == 0
    assert flowrun.files() == GIVEN | OUTPUTS


@needs_mpi
@pytest.mark.devices("cpu")
@pytest.mark.parametrize("seed", seeds(1))
def test_ranks_that_need_nothing_of_each_other_resume(flowrun, seed):
    x = np.random.default_rng(seed).integers(1, 99, (200_003, 3), np.int16)
    flowrun.save("x.npy", x)
    job = [{"op": "read", "path": "x.npy", "name": "x"}, {"op": "write", "path": "y.npy"}]
    job += [{"op": "write", "in": "x", "path": "y.zarr", "chunks": [1000, 3]}]
    kill_ranks(flowrun, 3, random.Random(seed), job)
    is_unfinished = "y.npy" not in flowrun.files()
    assert flowrun.run(job, chunk=9000, **on_ranks(2)).report["resumed"] or not is_unfinished
    assert np.array_equal(flowrun.load("y.npy"), x)
    assert np.array_equal(zarr.open(flowrun.folder / "y.zarr")[:], x)
