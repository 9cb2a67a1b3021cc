"""What the command says on standard error, at each level."""

import re
from contextlib import ExitStack

import numpy as np
import pytest

SORT = [{"op": "read", "path": "x.npy"}, {"op": "sort"}, {"op": "write", "path": "y.npy"}]
X = np.random.default_rng(0).integers(0, 1 << 30, 1 << 20, np.int32)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("flags", "variable", "summary", "decisions"),
    [
        ([], None, True, False),
        (["-q"], None, False, False),
        (["--log-level", "off"], None, False, False),
        (["--log-level", "debug", "-q"], None, True, True),
        ([], "debug", True, True),
        ([], "off,flowrun=debug", True, True),
        ([], "warn", False, False),
        (["-q"], "debug", False, False),
        (["--log-level", "info"], "off", True, False),
    ],
)
def test_flag_beats_quiet_which_beats_the_variable(flowrun, flags, variable, summary, decisions):
    flowrun.save("x.npy", X[:10])
    result = flowrun.run(SORT, *flags, env={"SPDLOG_LEVEL": variable} if variable else None)
    assert ("done in" in result.stderr) == summary
    assert ("chunk: " in result.stderr) == decisions
    assert bool(result.stderr) == summary


@pytest.mark.devices("cpu")
def test_no_level_hides_why_a_job_failed(flowrun):
    flowrun.run(SORT, "--log-level", "off", status=2).says("x.npy")
    flowrun.run(SORT, "--log-level", "loud", status=2).says("--log-level", "debug")


def test_debug_gives_each_decision_with_its_reason(flowrun):
    flowrun.save("x.npy", X)
    result = flowrun.run(SORT, "--log-level", "debug", host_memory="2MiB", device_memory="2MiB")
    result.says(
        "device: ", "as `device` asks", "chunk: segment 1, pass 1", "route: segment 1, from read: "
    )
    result.says("spill: sort keeps", "go to scratch files, since host_memory leaves only")
    assert np.array_equal(flowrun.load("y.npy"), np.sort(X))


@pytest.mark.devices("cpu", "cuda")
def test_debug_tells_a_compilation_from_a_cache_hit(flowrun):
    flowrun.save("x.npy", X[:10])
    flowrun.save("k.cu", "__device__ int twice(int x) { return 2 * x; }")
    job = [SORT[0], {"op": "kernel", "source": "k.cu", "entry": "twice"}, SORT[2]]
    env = {"FLOWRUN_CACHE": str(flowrun.notes / "cache")}
    first, second = (flowrun.run(job, "--log-level", "debug", env=env) for _ in range(2))
    first.says("compilation: making a", "since it isn't in the cache")
    second.says("cache: found a")
    assert "compilation: " not in second.stderr
    flowrun.run(job, "-q", env={"FLOWRUN_CACHE": "/dev/null/cache"}).says("can't keep a")


@pytest.mark.devices("cpu", "cuda")
def test_processes_that_start_together_compile_once(flowrun):
    flowrun.save("x.npy", X[:10])
    flowrun.save("k.cu", "__device__ int thrice(int x) { return 3 * x; }")
    kernel = {"op": "kernel", "source": "k.cu", "entry": "thrice"}
    job = flowrun.folder / flowrun.job_file(
        [SORT[0], kernel, {"op": "write", "path": "/dev/null", "format": "raw"}]
    )
    flowrun.env["FLOWRUN_CACHE"] = str(flowrun.notes / "cache")
    with ExitStack() as stack:
        runs = [stack.enter_context(flowrun.start(job, log_level="debug")) for _ in range(3)]
        logs = "".join(flowrun.finish(run).expect(0).stderr for run in runs)
    assert len(re.findall("compilation: making a .PU kernel", logs)) == 1
