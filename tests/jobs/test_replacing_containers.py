"""A Zarr store or a file of chunks appears whole or not at all, and costs nothing else."""

import os
import random
import shutil
import signal
import stat

import numpy as np
import pytest

from harness.containers import contents, from_container
from harness.runner import PRELOAD_FAULTS

zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.devices("cpu")

X = np.random.default_rng(0).integers(0, 99, (120, 20, 30), np.int16)
READ = {"op": "read", "path": "x.npy"}
WRITE = {"op": "write", "path": "y.zarr"}
GIVEN = {"job.yaml", "x.npy"}
LONG_JOB = [
    READ,
    WRITE | {"dataset": "plain", "chunks": [3, 20, 16]},
    {"op": "select", "where": "x[0, 0] > 9"},
    WRITE | {"dataset": "sharded", "chunks": [2, 10, 30], "shards": [30, 10, 30]},
]


@pytest.fixture
def store(flowrun):
    flowrun.save("x.npy", X)
    return flowrun.folder / "y.zarr"


def entries(flowrun):
    return set(os.listdir(flowrun.folder))


def upset(flowrun, how, call, job=LONG_JOB):
    env = {"LD_PRELOAD": PRELOAD_FAULTS, f"FLOWRUN_TEST_IO_{how}_AT": str(call)}
    env["FLOWRUN_TEST_IO_DELAY"] = "100"
    return flowrun.run(job, status=None, env=env, chunk=2000, checkpoint="1ms")


def leave_checkpoint(flowrun):
    for call in range(60, 600, 20):
        upset(flowrun, "KILL", call)
        if ".y.zarr.flowrun-checkpoint" in entries(flowrun):
            return
    pytest.fail("no run left a checkpoint")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"shards": (4, 4)},
        {"chunk_key_encoding": {"name": "default", "separator": "."}},
        {"zarr_format": 2},
        {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    ],
)
def test_an_array_of_another_program_is_replaced_whole(flowrun, store, keys):
    zarr.create_array(store, data=np.ones((30, 5)), chunks=(2, 2), **keys)
    store.chmod(0o750)
    flowrun.run([READ, WRITE])
    assert contents(store).keys() == {"zarr.json", "c/0/0/0"}
    assert entries(flowrun) == GIVEN | {"y.zarr"} and stat.S_IMODE(store.stat().st_mode) == 0o750
    np.testing.assert_array_equal(from_container(store), X)


@pytest.mark.parametrize(
    "name, content, problem",
    [
        ("notes.txt", "", "'notes.txt'"),
        ("c/0/0/notes.txt", "", "'c/0/0/notes.txt'"),
        ("c/0/0/00", "", "'c/0/0/00'"),
        ("c/0/0/1", "", "'c/0/0/1'"),
        ("labels/zarr.json", "{}", "'labels'"),
        ("zarr.json", "{", "can't tell what replacing"),
        ("zarr.json", '{"zarr_format": 4}', "can't tell what replacing"),
        ("zarr.json", "[" * 10**5, "levels deep"),
    ],
    ids=range(8),
)
def test_a_folder_with_anything_else_is_left_alone(flowrun, store, name, content, problem):
    flowrun.run([READ, WRITE])
    flowrun.save(f"y.zarr/{name}", content)
    before = contents(store)
    flowrun.run([READ, WRITE], status=2).says(problem)
    assert contents(store) == before and entries(flowrun) == GIVEN | {"y.zarr"}


def test_plain_folders_links_and_what_the_job_itself_uses(flowrun, store):
    flowrun.save("y.zarr/0", "mine")
    flowrun.run([READ, WRITE], status=2).says("aren't a Zarr store's")
    (store / "0").unlink()
    flowrun.run([READ, WRITE, {"op": "write", "path": "y.zarr/z.npy"}], status=2).says("lies in")
    flowrun.run([READ, WRITE])
    chunk = {"op": "read", "path": "y.zarr/c/0/0/0", "dtype": "uint8", "format": "raw"}
    flowrun.run([chunk, WRITE], status=2).says("is also an input")
    (store / "c").rename(flowrun.folder / "elsewhere")
    (store / "c").symlink_to("../elsewhere")
    flowrun.run([READ, WRITE], status=2).says("holds 'c'")


def test_what_arrives_during_the_job_is_kept(flowrun, store):
    flowrun.run([READ, WRITE])
    with flowrun.start([{"op": "read", "path": "-", "dtype": "uint8"}, WRITE]) as process:
        process.stdin.write(bytes(4 << 20))  # more than a pipe holds, so the job has begun
        flowrun.save("y.zarr/notes.txt", "mine")
        assert "'notes.txt'" in flowrun.finish(process).stderr and process.returncode != 0
    np.testing.assert_array_equal(from_container(store), X)
    assert entries(flowrun) == GIVEN | {"y.zarr"}


@pytest.mark.parametrize("path", ["y.zarr", "y.h5", "y.nc"])
def test_a_container_is_replaced_only_with_all_of_its_arrays(flowrun, store, path):
    def job(*names):
        return [READ, *({"op": "write", "path": path, "dataset": name} for name in names)]

    flowrun.run(job("a", "more/b"))
    flowrun.run(job("a"), status=2).says("more", "would lose")
    flowrun.run(job("more/b", "c"), status=2).says("a", "would lose")
    flowrun.run(job("c", "/more/b", "a"))
    np.testing.assert_array_equal(from_container(flowrun.folder / path, "c"), X)


def test_attributes_of_a_group_are_not_lost(flowrun, store):
    zarr.create_group(store, attributes={"title": "mine"})
    flowrun.run([READ, WRITE | {"dataset": "a"}], status=2).says("attributes of the group")


def test_killed_job_resumes_to_the_same_bytes(flowrun, store):
    flowrun.run(LONG_JOB)
    whole = contents(store)
    np.testing.assert_array_equal(from_container(store, "sharded"), X[X[:, 0, 0] > 9])
    choose = random.Random(0)
    for attempt in range(4):
        if attempt % 2:
            shutil.rmtree(store)
        leave_checkpoint(flowrun)
        was_killed = upset(flowrun, "KILL", choose.randint(1, 200)).status == -signal.SIGKILL
        assert contents(store) in (whole, {})
        assert flowrun.run(LONG_JOB).report["resumed"] == was_killed
        assert contents(store) == whole and entries(flowrun) == GIVEN | {"y.zarr"}


def test_a_draft_that_lost_a_chunk_is_not_put_in_place(flowrun, store):
    job = LONG_JOB[:2]
    for call in range(40, 200, 10):
        upset(flowrun, "KILL", call, job)
        shutil.rmtree(store, ignore_errors=True)
        (flowrun.folder / ".y.zarr.flowrun-draft/plain/c/0/0/0").unlink(missing_ok=True)
        result = flowrun.run(job, status=None)
        if result.status != 0:
            break
        np.testing.assert_array_equal(from_container(store, "plain"), X)
    result.says("has lost 'plain/c/0/0/0'")
    assert not store.exists()
    flowrun.run(job, "--restart")


@pytest.mark.parametrize("how", ["KILL", "FAIL"])
def test_the_old_store_or_the_new_is_there_whichever_call_is_upset(flowrun, store, how):
    old, new = [READ, WRITE], [READ, WRITE | {"chunks": [60, 20, 30]}]
    states = []
    for job in (new, old):
        flowrun.run(job)
        states.append(contents(store))
    for call in range(1, 99):
        env = {"LD_PRELOAD": PRELOAD_FAULTS, f"FLOWRUN_TEST_IO_{how}_AT": str(call)}
        if "upset" not in flowrun.run(new, status=None, env=env).stderr:
            break
        assert contents(store) in states
        flowrun.run(old)
        assert entries(flowrun) == GIVEN | {"y.zarr"}
    assert call > 5


@pytest.mark.parametrize("path", ["y.zarr", "y.h5", "y.nc"])
def test_a_file_that_cannot_grow_is_an_error(flowrun, store, path):
    job = [READ, {"op": "write", "path": path, "chunks": [60, 20, 30], "codec": "none"}]
    flowrun.run(job, status=1, prefix=["prlimit", "--fsize=30000"]).says("File too large")
    assert entries(flowrun) == GIVEN


def test_each_writes_a_store_for_every_file(flowrun, store):
    flowrun.save("in/a.npy", X)
    flowrun.save("in/b.npy", X + 1)
    nodes = [READ | {"path": "$input"}, WRITE | {"path": "${input.stem}.zarr"}]
    job = {"each": {"input": "in/*.npy"}, "nodes": nodes}
    flowrun.run(job)
    assert flowrun.run(job).report["chunks"] == 0
    np.testing.assert_array_equal(from_container(flowrun.folder / "b.zarr"), X + 1)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", ["old", "new"])
def test_an_output_within_a_store_is_refused(flowrun, store, version, name):
    zarr.create_group(store, zarr_format=version).create_array("old", data=X + 1)
    job = [READ, WRITE | {"path": f"y.zarr/{name}", "format": "zarr"}]
    flowrun.run(job, status=2).says("within a Zarr store")
    assert list(zarr.open_group(store)) == ["old"]
    np.testing.assert_array_equal(zarr.open_array(store / "old")[...], X + 1)
