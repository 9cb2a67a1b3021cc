"""The .npy files that trip other readers."""

import struct

import numpy as np
import pytest
from scipy import ndimage

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, noise, reading
from harness.runner import KiB, MiB

on_cpu = pytest.mark.devices("cpu")


def header(shape, padding=0):
    text = repr({"descr": "|u1", "fortran_order": False, "shape": shape}) + " " * padding + "\n"
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text.encode()


@pytest.mark.parametrize(
    "dtype, shape",
    [
        ("u1", (5001, 3)),
        (">i2", (3, 5001)),
        ("f4", (70, 5, 1, 9)),
        ("f8", (1, 40, 30)),
        ("c16", (99, 2)),
    ],
)
def test_fortran_order(flowrun, dtype, shape):
    x = noise(dtype, *shape)
    flowrun.save("a.npy", np.asfortranarray(x))
    flowrun.save("b.npy", x)
    assert_reads(flowrun, "a.npy", x)
    assert_reads(flowrun, ["a.npy", "b.npy", "a.npy"], np.stack([x] * 3), stack=True)


@on_cpu
@pytest.mark.parametrize("shape", [(400_001, 5), (1500, 1501), (3, 700_001), (50, 200, 201)])
def test_fortran_order_larger_than_memory(flowrun, shape):
    x = noise("f4", *shape)
    flowrun.save("x.npy", np.asfortranarray(x))
    flowrun.run(reading("x.npy"), host_memory=2 * MiB, threads=4)
    assert_close(flowrun.load("y.npy"), x, 0)


@on_cpu
def test_weights_in_fortran_order(flowrun):
    x, weights = noise("f8", 20, 20), noise("f8", 3, 5)
    flowrun.save("x.npy", x)
    flowrun.save("w.npy", np.asfortranarray(weights))
    flowrun.run(reading("x.npy", {"op": "stencil", "weights": "w.npy"}))
    assert_close(flowrun.load("y.npy"), ndimage.correlate(x, weights))


@on_cpu
def test_long_header_up_to_a_limit(flowrun):
    x = noise("u1", 100)
    flowrun.save("x.npy", header(x.shape, 500 * KiB) + x.tobytes())
    assert_reads(flowrun, "x.npy", x)
    flowrun.save("x.npy", header(x.shape, 2 * MiB) + x.tobytes())
    assert_refused(flowrun, reading("x.npy"), "x.npy", "1 MiB")
    flowrun.save("x.npy", header((1,) * 1000) + b"x")
    assert_refused(flowrun, reading("x.npy"), "x.npy", "axes")


@on_cpu
def test_axis_past_two_to_the_31(flowrun):
    start = header((2**32 + 3,))
    with open(flowrun.save("x.npy", start), "r+b") as file:
        file.seek(len(start) + 2**32)
        file.write(b"\1\2\3")
    flowrun.run(reading("x.npy", {"op": "slice", "start": 2**32 - 1}))
    assert flowrun.load("y.npy").tolist() == [0, 1, 2, 3]
