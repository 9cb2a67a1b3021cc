"""The command computes on a large cached file where it lies."""

import contextlib
import mmap
import os
import resource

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


def faults_in(path):
    pages = np.memmap(path, mode="r")[::4096]
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    pages.max()
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def in_large_pages(path):
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with contextlib.suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
        np.frombuffer(pages, np.uint8).max()
    if faults_in(path) > path.stat().st_size / 2**20:
        pytest.skip("the page cache has only small pages here")
    return path


def is_mapped(result):
    return "mapped, since it is cached" in result.stderr


@pytest.mark.parametrize("name", JOBS)
def test_results(flowrun, name):
    steps, formula = JOBS[name]
    in_large_pages(flowrun.save("x.npy", X))
    for io, maps in ("auto", True), ("buffered", False):
        assert is_mapped(flowrun.run([READ, *steps, WRITE], io=io, log_level="debug")) == maps
        np.testing.assert_allclose(flowrun.load("y.npy"), formula(X), rtol=1e-7)


def test_small_pages_are_copied(flowrun):
    path = flowrun.save("x.npy", X)
    content = path.read_bytes()
    with path.open("wb", buffering=0) as file:
        for start in range(0, len(content), 4096):
            file.write(content[start : start + 4096])
    if faults_in(path) < len(content) / 2**17:
        pytest.skip("the page cache has only large pages here")
    result = flowrun.run([READ, {"op": "reduce", "by": "sum"}, WRITE], log_level="debug")
    assert not is_mapped(result)
    np.testing.assert_allclose(flowrun.load("y.npy"), X.sum(0, np.float64), rtol=1e-7)


def test_samples_that_are_not_aligned_are_copied(flowrun):
    in_large_pages(flowrun.save("x.bin", b"?" + X.tobytes()))
    read = {"op": "read", "path": "x.bin", "dtype": "float32", "offset": 1}
    result = flowrun.run([read, {"op": "reduce", "by": "max"}, WRITE], log_level="debug")
    assert not is_mapped(result)
    assert flowrun.load("y.npy") == 1012


@pytest.mark.parametrize("lost", [4, X.nbytes // 2])
def test_a_file_that_shrinks_is_an_error(flowrun, lost):
    path = in_large_pages(flowrun.save("x.npy", X))
    flowrun.save("y.npy", b"old")
    job = [READ, {"op": "expr", "expr": "x + 1"}, {"op": "write", "path": "-"}, WRITE]
    with flowrun.start(job, chunk=64 * KiB, in_flight=2, log_level="debug") as process:
        process.stdout.read(1)
        os.truncate(path, path.stat().st_size - lost)
        assert is_mapped(flowrun.finish(process).expect(1).says("x.npy"))
    assert flowrun.read("y.npy") == b"old"
