""".npz, against NumPy."""

import numpy as np
import pytest

from harness.formats import assert_reads, assert_refused, info, noise, reading

on_cpu = pytest.mark.devices("cpu")
both_ways = pytest.mark.parametrize("save", [np.savez, np.savez_compressed])

LARGE = np.arange(1_200_000, dtype="i4").reshape(-1, 100) // 999  # so that it is streamed


@both_ways
def test_arrays(flowrun, save):
    arrays = {
        "plain": noise(">f4", 31, 7),
        "fortran": noise("i2", 5, 6, 7).T,
        "scalar": np.array(3),
        "empty": noise("u1", 0, 4),
    }
    save(flowrun.folder / "x.npz", text=np.array(["a"]), **arrays)
    assert_refused(flowrun, reading("x.npz"), "several datasets", "fortran")
    for name, x in arrays.items():
        assert_reads(flowrun, "x.npz", x, dataset=name)
    described = info(flowrun, "x.npz")["datasets"]
    assert described["fortran"]["shape"] == [7, 6, 5] and "problem" in described["text"]


@on_cpu
def test_large_deflated_array_streams_in_little_memory_and_in_a_list(flowrun):
    np.savez_compressed(flowrun.folder / "a.npz", LARGE)
    np.savez(flowrun.folder / "b.npz", LARGE[:5])
    np.save(flowrun.folder / "c.npy", LARGE[:2])
    flowrun.run(reading(["a.npz", "b.npz", "c.npy"]), host_memory="4MiB")
    assert (flowrun.load("y.npy") == np.concatenate([LARGE, LARGE[:5], LARGE[:2]])).all()


@on_cpu
@pytest.mark.parametrize("x", [LARGE, LARGE[:50]], ids=["streamed", "whole"])
def test_damage(flowrun, x):
    np.savez_compressed(flowrun.folder / "x.npz", x)
    content = flowrun.read("x.npz")
    flowrun.save("x.npz", content[:-30])
    assert_refused(flowrun, reading("x.npz"), "not a whole zip file")
    flowrun.save("x.npz", content.replace(content[14:18], b"sum!"))
    assert_refused(flowrun, reading("x.npz"), "checksum")
