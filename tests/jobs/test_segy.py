"""SEG-Y, against segyio and the standard's definition of IBM floats."""

import gzip

import numpy as np
import pytest

from harness.formats import assert_reads, assert_refused, info, noise, reading

segyio = pytest.importorskip("segyio")
on_cpu = pytest.mark.devices("cpu")

FORMATS = {1: "f4", 2: "i4", 3: "i2", 5: "f4", 6: "f8", 8: "i1", 9: "i8", 10: "u4", 11: "u2"}
FORMATS |= {12: "u8", 16: "u1"}


def save(flowrun, x, number, endian="big", texts=0, name="x.sgy", interval=2000):
    """Returns what segyio reads from it."""
    spec = segyio.spec()
    spec.format, spec.endian, spec.ext_headers = number, endian, texts
    spec.tracecount, spec.samples = len(x), np.arange(x.shape[1]) * interval / 1000
    with segyio.create(flowrun.folder / name, spec) as file:
        file.trace = x.copy()
        file.header = {segyio.su.ns: x.shape[1]}
    with segyio.open(flowrun.folder / name, ignore_geometry=True, endian=endian) as file:
        return file.trace.raw[:]


@on_cpu
@pytest.mark.parametrize("number", FORMATS)
def test_every_sample_format(flowrun, number):
    for endian in ("big", "little"):
        want = save(flowrun, noise(FORMATS[number], 31, 75), number, endian, texts=number % 3)
        assert_reads(flowrun, "x.sgy", want)
    flowrun.save("x.sgy.gz", gzip.compress(flowrun.read("x.sgy")))
    assert_reads(flowrun, "x.sgy.gz", want)
    assert info(flowrun, "x.sgy")["meta"] == {"sample_interval": 0.002}


def with_samples(flowrun, number, words):
    """One trace of these bytes, under segyio's headers."""
    save(flowrun, np.zeros((1, len(words)), "i4"), 2)
    start = flowrun.read("x.sgy")[:3840]
    flowrun.save("x.sgy", start[:3224] + number.to_bytes(2) + start[3226:] + words.tobytes())


def test_ibm_floats_of_every_exponent_are_rounded_once(flowrun):
    top = np.arange(256, dtype="u4").repeat(40)
    fraction = noise("u4", top.size) >> (8 + np.arange(top.size, dtype="u4") % 20)
    with_samples(flowrun, 1, (top << 24 | fraction).astype(">u4"))
    exact = np.ldexp(fraction.astype("f8"), 4 * (top % 128).astype(int) - 280) * (
        1 - top // 128 * 2.0
    )
    flowrun.compile_kernels()
    with np.errstate(over="ignore"):
        assert_reads(flowrun, "x.sgy", exact.astype("f4")[None])


@on_cpu
@pytest.mark.parametrize("number, dtype", [(7, "i4"), (15, "u4")])
def test_integers_of_three_bytes(flowrun, number, dtype):
    x = noise(dtype, 100) >> 8
    with_samples(flowrun, number, x.astype(">u4").view("u1").reshape(-1, 4)[:, 1:])
    assert_reads(flowrun, "x.sgy", x.astype("i4")[None])


@on_cpu
def test_refusals(flowrun):
    x = save(flowrun, noise("f4", 9, 20), 5)
    content = flowrun.read("x.sgy")
    save(flowrun, x, 5, name="other.sgy", interval=4000)
    assert_refused(flowrun, reading(["x.sgy", "other.sgy"]), "sample_interval")
    last_count = len(content) - 320 + 114
    for damaged, problem in [
        (content[:3000], "truncated"),
        (content[:3225] + b"\4" + content[3226:], "fixed point"),
        (content[:last_count] + b"\0\7" + content[last_count + 2 :], "differ in length"),
        (content[:-1], "truncated"),
    ]:
        flowrun.save("x.sgy", damaged)
        assert_refused(flowrun, reading("x.sgy"), problem)
    assert_refused(flowrun, reading("other.sgy", to="y.sgy"), "read but not written")
    assert_reads(flowrun, "x.sgy", x[:-1], tail="drop")
    assert "truncated" in info(flowrun, "x.sgy")["problem"]
    assert "problem" not in info(flowrun, "other.sgy")
