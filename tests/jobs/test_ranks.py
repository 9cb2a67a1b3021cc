"""One job under mpirun."""

import os
import re
import shlex
import signal

import numpy as np
import pytest

from harness.runner import BIN, KiB, MiB
from harness.scale import MPIRUN, chunks_of, needs_mpi, on_ranks

pytestmark = [needs_mpi, pytest.mark.devices("cpu")]

X = np.random.default_rng(10).integers(-1000, 1000, 400_003, np.int32)
READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}
FILTER_AND_SORT = [
    READ,
    {"op": "select", "where": "x > -900"},
    WRITE,
    {"op": "sort"},
    {"op": "write", "path": "sorted.npy"},
]
FAULTS = BIN / "flowrun-test-faults.so"


@pytest.fixture(autouse=True)
def data(flowrun):
    flowrun.save("x.npy", X)


ELSEWHERE = ["env", "FLOWRUN_HOST=elsewhere"]


def unlike_ranks(flowrun, first, second, status=0):
    """Two ranks, each as the words that come before the program and those after it."""
    lines = [
        shlex.join(map(str, [*before, flowrun.program, *after]))
        for before, after in (first, second)
    ]
    script = 'if [ "$PMIX_RANK" = 0 ]; then exec {}; else exec {}; fi'.format(*lines)
    return flowrun.command(prefix=[*MPIRUN, "-n", 2, "sh", "-c", script], status=status)


@pytest.mark.parametrize("io", ["buffered", "direct"])
def test_ranks_agree_on_offsets_and_exchange_partitions(flowrun, io):
    settings = {"chunk": 200_000, "host_memory": 2 * MiB, "io": io}
    result = flowrun.run(FILTER_AND_SORT, **settings, **on_ranks(3))
    assert np.array_equal(flowrun.load("y.npy"), X[X > -900])
    assert np.array_equal(flowrun.load("sorted.npy"), np.sort(X[X > -900]))
    assert flowrun.files() == {"job.yaml", "x.npy", "y.npy", "sorted.npy"}
    assert result.report["ranks"] == 3 and min(chunks_of(result)) > 1
    assert result.report["peak_host_bytes"] <= 2 * MiB
    assert result.stderr.count("done in") == 1


def test_two_hosts_with_one_file_system(flowrun):
    job = [flowrun.job_file(FILTER_AND_SORT), "--chunk", "200kB", "--host-memory", "8MiB"]
    unlike_ranks(flowrun, ([], job), (ELSEWHERE, job))
    assert np.array_equal(flowrun.load("sorted.npy"), np.sort(X[X > -900]))
    assert flowrun.files() == {"job.yaml", "x.npy", "y.npy", "sorted.npy"}


def test_hosts_cut_alike_when_only_one_has_the_input_cached(flowrun):
    x = np.random.default_rng(0).integers(0, 2**31, (4099, 4111), np.int32)
    for folder in "ab":
        path = flowrun.save(f"{folder}/x.npy", x)
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    job = flowrun.folder / flowrun.job_file([READ, {"op": "transpose"}, WRITE])
    flags = [job, "--host-memory", "512MiB"]
    unlike_ranks(flowrun, (["env", "-C", "a"], flags), (["env", "-C", "b", *ELSEWHERE[1:]], flags))
    assert np.array_equal(flowrun.load("a/y.npy"), x.T)


def test_folders_that_are_not_shared(flowrun):
    """Everything then travels in messages, and a stale draft on the second disk is left alone."""
    for folder in "ab":
        flowrun.save(f"{folder}/x.npy", X)
    flowrun.save("b/.y.npy.flowrun-draft", b"stale")
    square = [
        {"op": "slice", "in": "x", "stop": 360_000},
        {"op": "reshape", "frame": [600]},
        {"op": "expr", "expr": "x % 4", "dtype": "float32", "name": "m"},
        {"op": "matmul", "in": ["m", "m"]},
        {"op": "write", "path": "square.npy"},
    ]
    job = [flowrun.folder / flowrun.job_file(FILTER_AND_SORT + square), "--host-memory", "3MiB"]
    first, second = (["env", "-C", folder] for folder in "ab")
    unlike_ranks(flowrun, (first, job), (second + ELSEWHERE, job))
    assert np.array_equal(flowrun.load("a/y.npy"), X[X > -900])
    assert np.array_equal(flowrun.load("a/sorted.npy"), np.sort(X[X > -900]))
    matrix = np.float32(X[:360_000] % 4).reshape(600, 600)
    assert np.array_equal(flowrun.load("a/square.npy"), matrix @ matrix)
    assert {name for name in flowrun.files() if name[0] == "b"} == {
        "b/x.npy",
        "b/.y.npy.flowrun-draft",
    }


def test_ordered_outputs_and_a_job_that_ends_early(flowrun):
    ramp = {"op": "generate", "frames": 10**15, "expr": "i"}
    head = [{"op": "select", "where": "x % 3 == 0"}, {"op": "slice", "stop": 50_000}]
    result = flowrun.run([ramp, *head, {"op": "write", "path": "-"}], chunk=8000, **on_ranks(2))
    assert np.array_equal(np.frombuffer(result.stdout, np.int64), 3 * np.arange(50_000))


def test_a_result_that_the_plan_needs_reaches_every_rank(flowrun):
    pairs = [{"op": "slice", "stop": 400_000}, {"op": "reshape", "frame": [2]}]
    job = [READ, *pairs, {"op": "select", "where": "x[0] > 0"}, {"op": "transpose"}, WRITE]
    flowrun.run(job, chunk=64 * KiB, **on_ranks(2))
    x = X[:400_000].reshape(-1, 2)
    assert np.array_equal(flowrun.load("y.npy"), x[x[:, 0] > 0].T)


@pytest.mark.parametrize("count", [2, 9], ids=["shared", "dealt"])
def test_each(flowrun, count):
    for k in range(count):
        flowrun.save(f"in/{k}.npy", X[k:5000])
    nodes = [{"op": "read", "path": "$f"}, {"op": "scan"}, {"op": "write", "path": "${f.stem}.npy"}]
    result = flowrun.run({"nodes": nodes, "each": {"f": "in/*.npy"}}, chunk=4000, **on_ranks(2))
    for k in range(count):
        assert np.array_equal(flowrun.load(f"{k}.npy"), np.cumsum(X[k:5000]))
    assert min(chunks_of(result)) > 0


def test_each_goes_on_past_bad_files_that_the_ranks_share(flowrun):
    ones = np.ones(3000, np.int64)
    for k in (0, 2, 4):
        flowrun.save(f"in/{k}.npy", ones * k)
    flowrun.save("in/1.npy", b"no array")
    flowrun.save("in/3.npy", np.where(np.arange(3000) == 1500, 2**62, ones))  # in one rank's part
    nodes = [
        {"op": "read", "path": "$f"},
        {"op": "expr", "expr": "x * 4"},
        {"op": "scan"},
        {"op": "write", "path": "${f.stem}.npy"},
    ]
    job = {"nodes": nodes, "each": {"f": "in/*.npy"}}
    result = flowrun.run(job, status=1, chunk=8000, **on_ranks(3))
    result.says("2 of 5 files failed, and the rest are done", "in/1.npy: ", "in/3.npy: integer")
    outputs = {name for name in flowrun.files() if "/" not in name} - {"job.yaml", "x.npy"}
    assert outputs == {"0.npy", "2.npy", "4.npy"}
    for k in (0, 2, 4):
        assert np.array_equal(flowrun.load(f"{k}.npy"), np.cumsum(ones * k * 4))


def test_an_error_on_one_rank_stops_all(flowrun):
    flowrun.save("y.npy", b"old")
    ramp = {"op": "generate", "frames": 3000, "expr": "where(i == 1500, 4, 1) * 2**62"}
    job = [ramp, WRITE, READ, {"op": "write", "path": "z.npy"}]
    result = flowrun.run(job, status=1, chunk=8000, **on_ranks(3))
    result.says("rank 1 stopped the job")
    assert result.stderr.count("integer overflow") == 1
    assert flowrun.read("y.npy") == b"old"
    assert flowrun.files() == {"job.yaml", "x.npy", "y.npy"}


@pytest.mark.parametrize("upset, rank", [("FAIL", 1), ("KILL", 0), ("KILL", 1)])
def test_a_rank_that_fails_or_dies_leaves_nothing(flowrun, upset, rank):
    copy = {"op": "write", "in": "x", "path": "copy.npy"}
    job = [flowrun.job_file([*FILTER_AND_SORT, copy]), "--chunk", "16kB"]
    ranks = [([], job), ([], job)]
    faults = [
        f"LD_PRELOAD={FAULTS}",
        "FLOWRUN_TEST_IO_ONLY=pwrite",
        f"FLOWRUN_TEST_IO_{upset}_AT=9",
    ]
    ranks[rank] = ([*(ELSEWHERE if upset == "FAIL" else ["env"]), *faults], job)
    status = 1 if upset == "FAIL" else 128 + signal.SIGKILL
    unlike_ranks(flowrun, *ranks, status=status).says("upset")
    left = flowrun.files() - {"job.yaml", "x.npy"}
    # Hosts reach a draft only by its name, which no rank lives to remove.
    may_stay = upset == "KILL" and "--host" in MPIRUN
    assert all(may_stay and name.endswith(".flowrun-draft") for name in left)


def test_a_signal_to_one_rank_stops_all(flowrun):
    ramp = {"op": "generate", "frames": 10**15, "expr": "i", "name": "ramp"}
    job = [ramp, {"op": "reduce", "by": "max"}, WRITE, {"op": "write", "in": "ramp", "path": "-"}]
    noting = ["sh", "-c", 'echo $$ > ../rank$PMIX_RANK; exec "$0" "$@"']
    with flowrun.start(job, chunk=64 * KiB, prefix=[*MPIRUN, "-n", 2, *noting]) as process:
        process.stdout.read(1)
        os.kill(int(flowrun.read("../rank1")), signal.SIGTERM)
        flowrun.finish(process).expect(128 + signal.SIGTERM)
    assert flowrun.files() == {"job.yaml", "x.npy"}


HOST_PLUGINS = str(BIN.parent / "lib" / "libtest_plugins_host.so")
ORDERED = {"op": "plugin", "library": HOST_PLUGINS, "entry": "total", "memory": "host"}


@pytest.mark.parametrize(
    "nodes, reason",
    [
        ([{"op": "read", "path": "-", "format": "npy"}], "a pipe can be read only once"),
        ([READ, {"op": "expr", "expr": "x", "dtype": "float32"}, ORDERED], "chunks in order"),
    ],
    ids=["pipe", "ordered plugin"],
)
def test_what_cannot_be_split_is_refused_once(flowrun, nodes, reason):
    result = flowrun.run([*nodes, WRITE], status=2, **on_ranks(2)).says(reason)
    assert result.stderr.count("can't be split across ranks") == 1
    assert flowrun.files() == {"job.yaml", "x.npy"}


def test_ranks_with_jobs_of_their_own(flowrun):
    job = flowrun.job_file(
        {"nodes": [READ, {"op": "write", "path": "$to"}], "params": {"to": None}}
    )
    words = [[job, f"to={name}.npy"] for name in "ab"]
    unlike_ranks(flowrun, *(([], own) for own in words), status=2).says("FLOWRUN_MPI=off")
    unlike_ranks(flowrun, *((["env", "FLOWRUN_MPI=off"], own) for own in words))
    assert flowrun.read("a.npy") == flowrun.read("b.npy") == flowrun.read("x.npy")


def test_tasks_that_mpi_cannot_see_are_refused(flowrun):
    """As under srun with no PMI, where each would otherwise do the whole job."""
    env = {"SLURM_STEP_NUM_TASKS": "4"}
    flowrun.run([READ, WRITE], status=2, env=env).says("--mpi=pmix", "FLOWRUN_MPI=off")


def test_ranks_divide_only_a_gpu_that_they_share(flowrun):
    flowrun.program = BIN / "flowrun-test-device"
    huge_frame = [{"op": "generate", "frames": 1, "frame": [2**28], "expr": "i"}, {"op": "fft"}]
    job = [flowrun.job_file([*huge_frame, WRITE]), "--device", "cuda"]

    def to_spare(*visible):
        ranks = [
            (["env", "FLOWRUN_HOST=one", f"CUDA_VISIBLE_DEVICES={gpus}"], job) for gpus in visible
        ]
        return re.search(r"has (.*) to spare", unlike_ranks(flowrun, *ranks, status=2).stderr)[1]

    assert (to_spare(0, 1), to_spare(0, 0)) == ("1.8 GiB", "921.6 MiB")
