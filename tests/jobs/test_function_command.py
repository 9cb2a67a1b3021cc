"""Jobs in YAML that name a Python function, and `python -m flowrun`."""

import shutil
import signal
import sys

import numpy as np
import pytest

from harness.runner import HANG_SECONDS, KiB
from harness.scale import needs_mpi, on_ranks

pytestmark = pytest.mark.devices("cpu")

X = np.arange(60_000, dtype=np.float32).reshape(-1, 3)
SOURCE = """import os, signal, time
import numpy as np
from helper import GAIN

def scaled(x, offset=0):
    if x[0, 0] >= float(os.environ.get("DIE_AT", "inf")):
        while not os.path.exists(".y.npy.flowrun-checkpoint") and os.environ.get("AWAIT"):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.002)
    return GAIN * x + offset

def described(x, **params):
    print(params)
    return x

def failing(x):
    return 1 / 0

def spinning(x):
    print("called", flush=True)
    while True:
        pass

def sleeping(x):
    print("called", flush=True)
    time.sleep(1000)
"""


@pytest.fixture
def command(flowrun):
    flowrun.use_python()
    flowrun.save("x.npy", X)
    flowrun.save("mine.py", SOURCE)
    flowrun.save("helper.py", "GAIN = 2")
    return flowrun


def job(function, **keys):
    node = {"op": "python", "function": function, **keys}
    return [{"op": "read", "path": "x.npy"}, node, {"op": "write", "path": "y.npy"}]


@pytest.mark.parametrize(
    "function, expected",
    [("mine.py:scaled", 2 * X), ("mine:scaled", 2 * X), ("numpy:negative", -X)],
)
def test_a_function_is_found_in_a_file_or_a_module(command, function, expected):
    command.run(job(function))
    assert np.array_equal(command.load("y.npy"), expected)


def test_params_keep_their_types(command):
    params = {"a": 1, "b": 1.0, "c": [True, "text", None], "d": {"e": float("-inf")}}
    assert command.run(job("mine.py:described", params=params)).text.startswith(f"{params}")


@pytest.mark.parametrize(
    "function, message",
    [
        ("mine.py:scale", "did you mean 'scaled'"),
        ("absent.py:f", "can't read"),
        ("absent.module:f", "there is no module 'absent.module'"),
        ("scaled", "expected file.py:name"),
        ("mine.py:GAIN", "can't be called"),
    ],
)
def test_a_function_that_is_not_found_is_bad_input(command, function, message):
    command.run(job(function), status=2).says("job.yaml:3:", message)


def test_an_exception_is_shown_with_its_traceback(command):
    result = command.run(job("mine.py:failing", batch=10), status=1)
    result.says("frames 0 to 9", "ZeroDivisionError", "in failing")
    assert "y.npy" not in command.files()


def test_the_native_command_says_how_to_run_it(flowrun):
    flowrun.save("x.npy", X)
    flowrun.run(job("numpy:abs"), status=2).says("python -m flowrun")


def test_the_native_command_hands_over_to_one_beside_it(flowrun):
    """As pip installs them."""
    flowrun.save("x.npy", X)
    native = shutil.copy(flowrun.program, flowrun.notes)
    script = flowrun.notes / "flowrun-python"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m flowrun "$@"')
    script.chmod(0o755)
    flowrun.use_python()
    flowrun.program, flowrun.program_words = native, []
    flowrun.run(job("numpy:negative"))
    assert np.array_equal(flowrun.load("y.npy"), -X)


@needs_mpi
def test_ranks_share_the_calls(command):
    report = command.run(job("mine.py:scaled"), chunk=4 * KiB, **on_ranks(2)).report
    assert np.array_equal(command.load("y.npy"), 2 * X)
    assert sum(share["chunks"] > 0 for share in report["shares"]) == 2
    result = command.run(job("mine.py:scaled", ordered=True), status=2, **on_ranks(2))
    result.says("can't be split across ranks")


@pytest.mark.parametrize("change", [None, "mine.py", "helper.py", "ordered"])
def test_a_killed_job_resumes_unless_its_function_changed(command, change):
    nodes = job("mine.py:scaled", batch=100, ordered=change == "ordered")
    settings = {"chunk": 1200, "checkpoint": "1ms", "threads": 2}
    env = {"DIE_AT": "50000", "AWAIT": "" if change == "ordered" else "1"}
    command.run(nodes, status=-signal.SIGKILL, env=env, **settings)
    edits = {"mine.py": SOURCE.replace("GAIN * x", "3 * x"), "helper.py": "GAIN = 3"}
    if change in edits:
        command.save(change, edits[change])
    assert command.run(nodes, **settings).report["resumed"] == (change is None)
    assert np.array_equal(command.load("y.npy"), (3 if change in edits else 2) * X)


@pytest.mark.parametrize("function", ["spinning", "sleeping"])
@pytest.mark.parametrize("keys", [{}, {"dtype": "float32", "frame": [3]}])
@pytest.mark.parametrize("as_library", [False, True])
def test_ctrl_c_works_during_a_call(command, function, keys, as_library):
    if as_library:
        program = """import flowrun, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
try:
    flowrun.run(sys.argv[1])
except KeyboardInterrupt:
    sys.exit(130)"""
        command.program_words = ["-c", program]
    command.job_file(job(f"mine.py:{function}", **keys))
    before = command.files()
    with command.start(job(f"mine.py:{function}", **keys)) as process:
        assert process.stdout.readline().startswith(b"called")
        process.send_signal(signal.SIGINT)
        assert process.wait(HANG_SECONDS) == 130
    assert command.files() == before


LAZY = """import os, signal, time

def scaled(x):
    from parts import gain
    while x[0, 0] >= float(os.environ.get("DIE_AT", "inf")):
        if os.path.exists(".y.npy.flowrun-checkpoint"):
            os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.002)
    return gain.GAIN * x
"""


@pytest.mark.parametrize("function", ["lazy.py:scaled", "lazy:scaled"])
def test_a_job_restarts_if_what_a_call_imports_has_changed(command, function):
    (command.folder / "parts").mkdir()
    command.save("lazy.py", LAZY)
    command.save("parts/gain.py", "from .value import GAIN")
    command.save("parts/value.py", "GAIN = 2")
    nodes = job(function, batch=100, dtype="float32", frame=[3])
    settings = {"chunk": 1200, "checkpoint": "1ms", "threads": 2}
    command.run(nodes, status=-signal.SIGKILL, env={"DIE_AT": "50000"}, **settings)
    command.save("parts/value.py", "GAIN = 30")
    assert not command.run(nodes, **settings).report["resumed"]
    assert np.array_equal(command.load("y.npy"), 30 * X)


def test_each_job_of_a_process_gets_the_modules_beside_its_file(package, runtime, tmp_path):
    def gain_in(folder, gain=None):
        if gain is not None:
            (tmp_path / folder).mkdir(exist_ok=True)
            (tmp_path / folder / "f.py").write_text("from own_gain import G\nf = lambda x: G * x")
            (tmp_path / folder / "own_gain.py").write_text(f"G = {gain}")
        node = {"op": "python", "function": f"{tmp_path / folder}/f.py:f"}
        nodes = [{"op": "read", "name": "x"}, node, {"op": "write", "name": "y"}]
        return package.run(nodes, inputs={"x": np.ones(1)}, outputs="y", runtime=runtime)["y"][0]

    assert [gain_in("a", 1), gain_in("b", 2), gain_in("b", 3), gain_in("a")] == [1, 2, 3, 1]
