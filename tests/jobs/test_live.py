"""Slow pipes, and outputs that grow."""

import signal
import time

import h5py
import numpy as np
import pytest
from scipy.io import wavfile

from harness import reference

X = np.arange(3000, dtype=np.float32).reshape(-1, 3)


def job(path, *steps, **keys):
    return [
        {"op": "read", "path": "-", "dtype": "float32", "frame": [3]},
        *(steps or [{"op": "expr", "expr": "x + 1"}]),
        {"op": "write", "path": path, "live": True, **keys},
    ]


def send(process, array):
    process.stdin.write(array.tobytes())
    process.stdin.flush()


def await_true(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def load_hdf5(path):
    with h5py.File(path) as file:
        return file["data"][:]


def load_raw(path):
    return np.fromfile(path, np.float32).reshape(-1, 3)


LOADERS = {
    "y.npy": np.load,
    "y.bin": load_raw,
    "y.sigmf-data": load_raw,
    "y.wav": lambda path: wavfile.read(path)[1],
    "y.h5": load_hdf5,
    "y.csv": lambda path: np.loadtxt(path, delimiter=","),
}


@pytest.mark.parametrize("name", LOADERS)
def test_ctrl_c_keeps_every_frame_that_arrived(flowrun, name):
    path = flowrun.folder / name
    keys = {"meta": {"sample_rate": 8000}} if name == "y.wav" else {}
    with flowrun.start(job(name, **keys), latency="60s", chunk=1000) as process:
        send(process, X.ravel()[:-1])
        await_true(process, lambda: path.exists() and path.stat().st_size > 8000)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
    np.testing.assert_array_equal(LOADERS[name](path), X[:-1] + 1)
    assert flowrun.files() - {"y.sigmf-meta"} == {"job.yaml", name}
    assert (flowrun.folder / "y.sigmf-meta").exists() == ("sigmf" in name)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "expr", "expr": "x + 1"}, X + 1),
        ({"op": "iir", "sos": [1, 0, 0, 1, -1, 0]}, X.cumsum(0)),
        ({"op": "scan"}, X.cumsum(0)),
        ({"op": "shift", "by": [0, 1, 5]}, reference.shift(X, [0, 1, 5])),
    ],
    ids=lambda value: value["op"] if isinstance(value, dict) else "",
)
def test_file_is_valid_as_it_grows(flowrun, step, expected):
    path = flowrun.folder / "y.npy"
    with flowrun.start(job("y.npy", step), latency="10ms") as process:
        for first, last in [(0, 1), (1, 8), (8, 700), (700, 701)]:
            send(process, X[first:last])
            await_true(process, lambda n=last: path.exists() and len(np.load(path, "r")) == n)
            np.testing.assert_array_equal(np.load(path), expected[:last])
        flowrun.finish(process, X[701:].tobytes()).expect(0)
    np.testing.assert_array_equal(np.load(path), expected)


@pytest.mark.devices("cpu")
def test_existing_file_is_replaced_only_with_restart_and_data(flowrun):
    flowrun.save("y.npy", b"last night").chmod(0o640)
    flowrun.run(job("y.npy"), stdin=X.tobytes(), status=2).says("exists", "--restart")
    flowrun.run(job("y.npy"), "--restart", status=2).says("empty")
    assert flowrun.read("y.npy") == b"last night"
    flowrun.run(job("y.npy"), "--restart", stdin=X.tobytes())
    np.testing.assert_array_equal(flowrun.load("y.npy"), X + 1)
    assert (flowrun.folder / "y.npy").stat().st_mode & 0o777 == 0o640


@pytest.mark.devices("cpu")
def test_full_disk_leaves_whole_frames(flowrun):
    limit = ["prlimit", "--fsize=5000"]
    flowrun.run(job("y.npy"), stdin=X.tobytes(), status=1, prefix=limit, chunk=1000)
    kept = flowrun.load("y.npy")
    assert len(kept) > 300 and flowrun.read("y.npy").endswith(kept.tobytes())
    np.testing.assert_array_equal(kept, X[: len(kept)] + 1)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("name", ["y.json", "y.png", "y.npy.gz"])
def test_formats_that_cannot_grow_are_refused(flowrun, name):
    flowrun.run(job(name), status=2).says("live", "whole")
