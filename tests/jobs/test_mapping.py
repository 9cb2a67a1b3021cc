"""The command computes on a large cached file where it lies."""

import os

import numpy as np
import pytest

from harness.runner import KiB

pytestmark = pytest.mark.devices("cpu")

X = (np.arange(2**15 * 600, dtype=np.float32) % 1013).reshape(-1, 600)
READ = {"op": "read", "path": "x.npy"}
WRITE = {"op": "write", "path": "y.npy"}
JOBS = {
    "sum": ([{"op": "reduce", "by": "sum"}], lambda x: x.sum(0, np.float64)),
    "formula": ([{"op": "expr", "expr": "(x - 3) * x + 1"}], lambda x: (x - 3) * x + 1),
    "reversed": (
        [{"op": "slice", "axis": 1, "step": -1}, {"op": "reduce", "by": "argmax", "axis": 1}],
        lambda x: x[:, ::-1].argmax(1),
    ),
}


def is_mapped(result):
    return "mapped, since it is cached" in result.stderr


@pytest.mark.parametrize("name", JOBS)
def test_results(flowrun, name):
    steps, formula = JOBS[name]
    flowrun.save("x.npy", X)
    for io, maps in ("auto", True), ("buffered", False):
        assert is_mapped(flowrun.run([READ, *steps, WRITE], io=io, log_level="debug")) == maps
        np.testing.assert_allclose(flowrun.load("y.npy"), formula(X), rtol=1e-7)


def test_samples_that_are_not_aligned_are_copied(flowrun):
    flowrun.save("x.bin", b"?" + X.tobytes())
    read = {"op": "read", "path": "x.bin", "dtype": "float32", "offset": 1}
    result = flowrun.run([read, {"op": "reduce", "by": "max"}, WRITE], log_level="debug")
    assert not is_mapped(result)
    assert flowrun.load("y.npy") == 1012


@pytest.mark.parametrize("lost", [4, X.nbytes // 2])
def test_a_file_that_shrinks_is_an_error(flowrun, lost):
    path = flowrun.save("x.npy", X)
    flowrun.save("y.npy", b"old")
    job = [READ, {"op": "expr", "expr": "x + 1"}, {"op": "write", "path": "-"}, WRITE]
    with flowrun.start(job, chunk=64 * KiB, in_flight=2, log_level="debug") as process:
        process.stdout.read(1)
        os.truncate(path, path.stat().st_size - lost)
        assert is_mapped(flowrun.finish(process).expect(1).says("x.npy"))
    assert flowrun.read("y.npy") == b"old"
