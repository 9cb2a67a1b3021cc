"""SIGPROC filterbank files."""

import gzip

import numpy as np
import pytest

from harness.formats import (
    assert_reads,
    assert_refused,
    filterbank,
    noise,
    pack_bits,
    parse_filterbank,
    reading,
    writing,
)

on_cpu = pytest.mark.devices("cpu")

OBSERVATION = {
    "source_name": "0531",
    "tstart": 58000.25,
    "tsamp": 64e-6,
    "fch1": 1465.1,
    "foff": -0.3,
}


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f4"])
def test_whole_samples_pass_through_with_their_header(flowrun, dtype):
    x = noise(dtype, 301, 2, 7)
    keywords = {**OBSERVATION, "data_type": 1, "nchans": 7, "nifs": 2, "nbits": 8 * x.itemsize}
    keywords |= {"signed": -1} if dtype[0] == "i" else {}
    flowrun.save("x.fil", filterbank(x.tobytes(), **keywords))
    assert_reads(flowrun, "x.fil", x)
    flowrun.run(reading("x.fil", to="y.fil"))
    assert parse_filterbank(flowrun.read("y.fil")) == (keywords, x.tobytes())


@pytest.mark.parametrize("bits, channels", [(1, 16), (2, 12), (4, 3), (1, 3), (2, 1), (2, 5)])
def test_packed_samples(flowrun, bits, channels):
    x = noise("u1", 1001, channels) % 2**bits
    content = filterbank(pack_bits(x, bits), nchans=channels, nbits=bits, nsamples=len(x))
    flowrun.save("x.fil", content)
    assert_reads(flowrun, "x.fil", x)
    assert_reads(flowrun, "-", x, content, format="fil")
    flowrun.run(writing("y.fil", source="x.fil", dtype=f"uint{bits}"), chunk=100)
    assert parse_filterbank(flowrun.read("y.fil"))[1] == pack_bits(x, bits)
    assert_reads(flowrun, "y.fil", x)


@on_cpu
def test_meta_sets_keywords_and_text_stays_text(flowrun):
    flowrun.save("x.npy", noise("f8", 5, 4))
    flowrun.run(writing("y.fil", meta={**OBSERVATION, "telescope_id": 4}))
    keywords, data = parse_filterbank(flowrun.read("y.fil"))
    assert keywords.items() >= {**OBSERVATION, "telescope_id": 4, "nbits": 32}.items()
    assert data == noise("f8", 5, 4).astype(np.float32).tobytes()
    assert_refused(flowrun, writing("z.fil", meta={"nchans": 3}), "nchans")
    assert_refused(flowrun, writing("z.fil", meta={"telescope_id": 0.5}), "integer")
    assert_refused(flowrun, writing("z.fil", dtype="int32"), "can't hold")


@on_cpu
@pytest.mark.parametrize("data_type, channels", [(2, 1), (6, 4)])
def test_copy_keeps_the_data_type(flowrun, data_type, channels):
    keywords = {"data_type": data_type, "nchans": channels, "nifs": 1, "nbits": 32, "refdm": 56.7}
    flowrun.save("x.tim", filterbank(noise("f4", 80).tobytes(), **keywords))
    flowrun.run(reading("x.tim", to="y.fil"))
    assert parse_filterbank(flowrun.read("y.fil")) == parse_filterbank(flowrun.read("x.tim"))
    flowrun.run(reading("x.tim", {"op": "reduce", "by": "sum", "axis": 1}, to="y.tim"))
    assert parse_filterbank(flowrun.read("y.tim"))[0]["data_type"] == 2


def with_plus_one(samples, bits=8):
    """In the order of SIGPROC's fast_fake."""
    keywords = {"data_type": 1, "fch1": 1500.0, "nchans": 16, "nbits": bits, "tsamp": 1.0}
    return filterbank(samples.tobytes(), **keywords, nifs=1, signed=1)


def gaussian(dtype, mean, spread, frames=500):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).normal(mean, spread, (frames, 16))
    return values.round().clip(limits.min, limits.max).astype(dtype)


@on_cpu
@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_plus_one_is_signed_in_the_first_releases_header(flowrun, dtype):
    x = gaussian(dtype, 100, 20) - gaussian(dtype, 0, 90) // 2
    keywords = {**OBSERVATION, "data_type": 1, "nchans": 16, "nifs": 1, "nbits": 8 * x.itemsize}
    flowrun.save("x.fil", filterbank(x.tobytes(), **keywords, signed=1))
    assert_reads(flowrun, "x.fil", x)


@on_cpu
@pytest.mark.parametrize(
    "x",
    [
        gaussian("u1", 94.8, 24),
        gaussian("u1", 128, 16, frames=20_000),
        gaussian("u1", 64, 8, frames=20_000),
        gaussian("u1", 150, 20) * (np.arange(16) % 4 > 0),
        gaussian("i1", 0, 20),
        gaussian("i1", 0, 2),
    ],
    ids=["fast_fake", "mid-range", "low", "blanked channels", "signed", "signed and weak"],
)
def test_plus_one_follows_samples_that_plainly_fit_one_reading(flowrun, x):
    flowrun.save("x.fil", with_plus_one(x))
    flowrun.save("x.fil.gz", gzip.compress(with_plus_one(x), 1))
    assert_reads(flowrun, "x.fil", x)
    assert_reads(flowrun, "x.fil.gz", x)
    assert_reads(flowrun, "-", x, with_plus_one(x), format="fil")


@on_cpu
@pytest.mark.parametrize(
    "x",
    [
        noise("u1", 500, 16),
        gaussian("u1", 200, 4),
        noise("?", 500, 16) * np.uint8(255),
        noise("u2", 9, 16),
    ],
    ids=["uniform", "high", "mask", "16 bits"],
)
def test_any_other_plus_one_needs_the_key(flowrun, x):
    flowrun.save("x.fil", with_plus_one(x, 8 * x.itemsize))
    assert_refused(flowrun, reading("x.fil"), "x.fil", "key 'signed'")
    assert_reads(flowrun, "x.fil", x, signed=False)
    assert_reads(flowrun, "x.fil", x.view(f"i{x.itemsize}"), signed=True)


@on_cpu
def test_signed_is_only_for_a_filterbanks_integers(flowrun):
    flowrun.save("x.npy", noise("u1", 9))
    flowrun.save("x.fil", filterbank(bytes(32), nchans=8, nbits=32))
    assert_refused(flowrun, reading("x.npy", signed=True), "only a filterbank")
    assert_refused(flowrun, reading("x.fil", signed=True), "32 bits")


@on_cpu
def test_last_spectrum_may_be_dropped(flowrun):
    x = noise("u1", 10, 8)
    flowrun.save("x.fil", filterbank(x.tobytes()[:-3], nchans=8, nbits=8))
    assert_refused(flowrun, reading("x.fil"), "x.fil", "truncated", "tail")
    assert_reads(flowrun, "x.fil", x[:-1], tail="drop")


@on_cpu
@pytest.mark.parametrize(
    "content, cause",
    [
        (filterbank(bytes(80), nchans=8, nbits=8, nsamples=11), "truncated"),
        (filterbank(bytes(80), nchans=8, nbits=8, nsamples=9), "longer than it says"),
        (filterbank(b"", nchans=8, nbits=8)[:-5], "within its header"),
        (filterbank(bytes(80), nchans=8, nbits=5), "5 bits"),
        (filterbank(bytes(80), nchans=0, nbits=8), "nchans"),
        (filterbank(bytes(80), nchans=8), "lacks nbits"),
        (filterbank(bytes(80), colour="red"), "colour"),
        (filterbank(bytes(80), source_name="x" * 5000), "damaged"),
        (bytes(80), "not a SIGPROC"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_file(flowrun, content, cause):
    flowrun.save("x.fil", content)
    assert_refused(flowrun, reading("x.fil"), "x.fil", cause)


@on_cpu
def test_files_must_have_the_same_channels(flowrun):
    for name, top in [("a", 1400.0), ("b", 1500.0)]:
        flowrun.save(f"{name}.fil", filterbank(bytes(8), nchans=8, nbits=8, fch1=top, foff=-1.0))
    assert_refused(flowrun, reading("?.fil"), "a.fil", "b.fil", "fch1 1500")
