"""SigMF recordings."""

import json

import numpy as np
import pytest

from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

on_cpu = pytest.mark.devices("cpu")


def record(flowrun, data, captures=({"sample_start": 0},), annotations=(), **fields):
    def core(entries):
        return {f"core:{key}": value for key, value in entries.items()}

    description = {
        "global": core({"version": "1.2.0", **fields}),
        "captures": [*map(core, captures)],
        "annotations": [*map(core, annotations)],
    }
    flowrun.save("x.sigmf-meta", json.dumps(description))
    flowrun.save(fields.get("dataset", "x.sigmf-data"), data)


@pytest.mark.parametrize("kind", "rc")
@pytest.mark.parametrize("part", ["i1", "u1", "<i2", ">i2", "<u2", ">i4", "<u4", ">f4", "<f8"])
def test_reads_every_datatype(flowrun, kind, part):
    stored = np.dtype(part)
    bits = 8 * stored.itemsize
    x = noise(stored, 500, 3, *([2] if kind == "c" else []))
    order = {"<": "_le", ">": "_be"}.get(part[0], "")
    record(flowrun, x, datatype=f"{kind}{stored.kind}{bits}{order}", num_channels=3)
    if kind == "c":
        x = x.astype(float) - ((2**bits - 1) / 2 if stored.kind == "u" else 0)
        x = (x[..., 0] + 1j * x[..., 1]).astype("c8" if bits <= 16 or "f4" in part else "c16")
    assert_reads(flowrun, "x.sigmf-meta", x)
    if kind == "c" and stored.kind != "f":
        assert_reads(flowrun, "x.sigmf-data", x / 2 ** (bits - 1), normalize=True)


@pytest.mark.parametrize("offset", [0, 9000])
def test_header_and_trailing_bytes_are_skipped(flowrun, offset):
    x = noise("i2", 900)
    data = b"first" + x[:300].tobytes() + b"next" + x[300:].tobytes() + b"end"
    captures = [
        {"sample_start": offset + start, "header_bytes": size}
        for start, size in [(0, 5), (300, 4), (600, 0)]
    ]
    record(
        flowrun,
        data,
        captures,
        datatype="ri16_le",
        trailing_bytes=3,
        dataset="x.dat",
        offset=offset,
    )
    assert_reads(flowrun, "x.sigmf-meta", x)


@pytest.mark.parametrize("dtype, datatype", [("complex64", "cf32_le"), ("cint16", "ci16_le")])
def test_written_recording_is_valid(flowrun, dtype, datatype):
    sigmf = pytest.importorskip("sigmf")
    x = np.round(noise("c8", 1000) * 1000)
    flowrun.save("x.npy", x)
    meta = {
        "sample_rate": 2e6,
        "center_frequency": 1090e6,
        "author": '1", "é\n',
        "gain": 7,
        "id": "007",
    }
    flowrun.run(writing("y.sigmf-meta", dtype=dtype, meta=meta))
    assert flowrun.files() == {"job.yaml", "x.npy", "y.sigmf-meta", "y.sigmf-data"}
    sigmf.validate.validate(description := json.loads(flowrun.read("y.sigmf-meta")))
    assert description["captures"] == [{"core:sample_start": 0, "core:frequency": 1090e6}]
    wanted = {"core:datatype": datatype, "core:author": meta["author"], "flowrun:id": "007"}
    assert description["global"].items() >= wanted.items()
    parts = np.frombuffer(flowrun.read("y.sigmf-data"), "<f4" if dtype == "complex64" else "<i2")
    assert np.array_equal(parts, x.view("f4"))
    assert info(flowrun, "y.sigmf-data")["meta"].items() >= meta.items()


@on_cpu
def test_failed_job_leaves_both_files_as_they_were(flowrun):
    record(flowrun, b"old!", datatype="ri8")
    before = flowrun.read("x.sigmf-meta")
    job = writing("x.sigmf-meta")
    job[0] = {"op": "read", "path": "-", "dtype": "float32"}
    flowrun.run(job, stdin=bytes(4001), status=2)
    assert (flowrun.read("x.sigmf-meta"), flowrun.read("x.sigmf-data")) == (before, b"old!")
    assert_refused(flowrun, reading("x.sigmf-meta", to="x.sigmf-data"), "also an input")
    assert_refused(flowrun, reading("x.sigmf-meta", to="y.sigmf"), "two files")


@on_cpu
def test_retuned_recording_has_no_centre_frequency(flowrun):
    captures = [{"sample_start": k, "frequency": 1e6 * (1 + k % 2)} for k in range(3)]
    record(flowrun, bytes(8), captures, datatype="ci8", sample_rate=10)
    assert info(flowrun, "x.sigmf-meta")["meta"] == {"sample_rate": 10, "tsamp": 0.1}


def capture(start, frequency, time=None):
    entries = {"sample_start": start, "frequency": frequency}
    return entries | ({"datetime": f"2020-01-01T{time}Z"} if time else {})


CAPTURES = [capture(0, 1e6, "00:00:00"), capture(30, 2e6, "01:00:00.5"), capture(70, 2e6)]


@on_cpu
@pytest.mark.parametrize("offset", [0, 9000])
@pytest.mark.parametrize(
    "step, want",
    [
        ({"op": "slice"}, CAPTURES),
        ({"op": "slice", "stop": 30}, CAPTURES[:1]),
        ({"op": "slice", "start": 30, "stop": 70}, [capture(0, 2e6, "01:00:00.5")]),
        ({"op": "slice", "start": 45}, [capture(0, 2e6, "01:00:02.000000000"), capture(25, 2e6)]),
        ({"op": "slice", "start": 75}, [capture(0, 2e6)]),
        (
            {"op": "slice", "step": 4},
            [CAPTURES[0], capture(8, 2e6, "01:00:00.700000000"), capture(18, 2e6)],
        ),
        (
            {"op": "reduce", "by": "sum", "every": 10},
            [CAPTURES[0], capture(3, 2e6, "01:00:00.5"), capture(7, 2e6)],
        ),
        ({"op": "slice", "step": -1}, [{"sample_start": 0}]),
        ({"op": "shift", "by": -20}, [{"sample_start": 0}]),
    ],
)
def test_captures_follow_their_samples(flowrun, step, want, offset):
    captures = [{**one, "sample_start": one["sample_start"] + offset} for one in CAPTURES]
    record(flowrun, noise("c8", 100), captures, datatype="cf32_le", sample_rate=10, offset=offset)
    flowrun.run(reading("x.sigmf-meta", step, to="y.sigmf-meta"))
    got = json.loads(flowrun.read("y.sigmf-meta"))["captures"]
    assert got == [{f"core:{key}": value for key, value in one.items()} for one in want]


@on_cpu
@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"datatype": "cf64_le"}, "truncated"),
        ({"datatype": "ri8", "captures": [{"sample_start": 101}]}, "truncated"),
        ({"datatype": "ri8", "annotations": [{"sample_start": 200}]}, "truncated"),
        ({"datatype": "ri8", "captures": [{"header_bytes": 101}]}, "truncated"),
        ({"datatype": "ri8", "captures": [{"sample_start": 9}, {"sample_start": 2}]}, "order"),
        ({"datatype": "ri8", "num_channels": -1}, "num_channels"),
        ({"datatype": "ri8", "metadata_only": True}, "only metadata"),
        ({"datatype": "ri24_le"}, "ri24_le"),
        ({}, "datatype"),
    ],
)
def test_contradictory_recording(flowrun, fields, cause):
    record(flowrun, bytes(100), **fields)
    assert_refused(flowrun, reading("x.sigmf-meta"), "x.sigmf-meta", cause)


@on_cpu
@pytest.mark.parametrize(
    "text, cause", [('{"global": ', "JSON"), ("[]", "JSON"), ("[" * 9999, "nested")], ids=range(3)
)
def test_damaged_metadata(flowrun, text, cause):
    flowrun.save("x.sigmf-meta", text)
    assert_refused(flowrun, reading("x.sigmf-meta"), "x.sigmf-meta", cause)
