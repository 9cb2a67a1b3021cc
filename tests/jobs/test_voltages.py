"""DADA and GUPPI, against baseband."""

import io

import numpy as np
import pytest

from harness.formats import assert_reads, assert_refused, info, noise, reading

dada = pytest.importorskip("baseband.dada")
guppi = pytest.importorskip("baseband.guppi")
on_cpu = pytest.mark.devices("cpu")

START = {"MJD_START": "60000.5", "TSAMP": 100.0, "FREQ": 400.0, "BW": -16.0}
CARDS = {"STT_IMJD": 60000, "STT_SMJD": 43200, "TBIN": 1e-4, "OBSFREQ": 400.0, "OBSBW": -16.0}


def voltages(*shape):
    return noise("i1", *shape, 2).astype("f4").view("c8")[..., 0]


def bytes_of(frames):
    file = io.BytesIO()
    for frame in frames:
        frame.tofile(file)
    return file.getvalue()


def dada_frames(x, length, overlap=0, **keys):
    layout = {"sample_shape": x.shape[1:], "complex_data": np.iscomplexobj(x), **START, **keys}
    size = x[0].size * (1 + np.iscomplexobj(x))
    return [
        dada.DADAFrame.fromdata(
            x[at : at + length],
            samples_per_frame=length,
            OBS_OFFSET=at * size,
            OBS_OVERLAP=overlap * size,
            **layout,
        )
        for at in range(0, len(x) - overlap, length - overlap)
    ]


def guppi_blocks(x, length, overlap=0, **keys):
    layout = {"sample_shape": x.shape[1:], "pktsize": 2 * x[0].size, **CARDS, **keys}
    return [
        guppi.GUPPIFrame.fromdata(
            x[at : at + length], samples_per_frame=length, overlap=overlap, pktidx=at, **layout
        )
        for at in range(0, len(x) - overlap, length - overlap)
    ]


def by_baseband(module, flowrun, name):
    with module.open(flowrun.folder / name, "rs") as stream:
        return stream.read()


@pytest.mark.parametrize("frame", [(2, 1), (2, 4), (1, 1)])
def test_dada(flowrun, frame):
    x = voltages(600, *frame)
    flowrun.save("x.dada", bytes_of(dada_frames(x, 200))[: -40 * 2 * x[0].size])
    assert_reads(flowrun, "x.dada", by_baseband(dada, flowrun, "x.dada"))
    assert_reads(flowrun, "x.dada", x[:560].squeeze())


@on_cpu
def test_real_dada_with_a_long_header(flowrun):
    x = noise("i1", 400, 2, 1)
    flowrun.save("x.dada", bytes_of(dada_frames(x, 400, HDR_SIZE=16384)))
    assert_reads(flowrun, "x.dada", x[..., 0])


@pytest.mark.parametrize(
    "frame, keys",
    [
        ((2, 4), {"overlap": 24}),
        ((2, 37), {"overlap": 24, "directio": 1}),
        ((1, 4), {"pktfmt": "SIMPLE"}),
        ((2, 4), {"overlap": 24, "pktfmt": "SIMPLE"}),
    ],
    ids=str,
)
def test_guppi(flowrun, frame, keys):
    overlap = keys.get("overlap", 0)
    x = voltages(5 * (100 - overlap) + overlap, *frame)
    flowrun.save("x.raw", bytes_of(guppi_blocks(x, 100, **keys)))
    assert_reads(flowrun, "x.raw", by_baseband(guppi, flowrun, "x.raw"))
    assert_reads(flowrun, "x.raw", x.squeeze())


@on_cpu
def test_guppi_samples_padded_for_direct_writes(flowrun):
    x = voltages(300, 2, 3)
    blocks = [bytes_of([block]) for block in guppi_blocks(x, 100, directio=1)]
    flowrun.save("x.raw", b"".join(block + bytes(-len(block) % 512) for block in blocks))
    assert_reads(flowrun, "x.raw", x)


@on_cpu
@pytest.mark.parametrize("suffix, parts_of", [(".raw", guppi_blocks), (".dada", dada_frames)])
def test_files_of_one_recording_overlap_and_keep_their_times(flowrun, suffix, parts_of):
    x = voltages(4 * 80 + 20, 2, 4)
    parts = parts_of(x, 100, 20)
    files = {"a": parts[:2], "b": parts[2:], "late": parts[3:], "gap": parts[:1] + parts[3:]}
    for name, own in files.items():
        flowrun.save(name + suffix, bytes_of(own))
    assert_reads(flowrun, [f"a{suffix}", f"b{suffix}"], x)
    assert_reads(flowrun, [f"a{suffix}", f"late{suffix}"], np.concatenate([x[:180], x[240:]]))
    meta = info(flowrun, f"b{suffix}")["meta"]
    assert (meta["fch1"], meta["foff"], meta["tsamp"]) == (406, -4, 1e-4)
    assert meta["tstart"] == pytest.approx(60000.5 + 160e-4 / 86400, abs=2e-11)
    flowrun.run(reading(f"gap{suffix}", {"op": "slice", "start": 100}, to="y.h5"))
    after_gap = info(flowrun, "y.h5")["datasets"]["/data"]["meta"]["tstart"]
    assert after_gap == pytest.approx(60000.5 + 260e-4 / 86400, abs=2e-11)


@on_cpu
def test_guppi_keeps_the_same_copy_of_an_overlap_between_files(flowrun):
    x = voltages(4 * 80 + 20, 2, 4)
    blocks = [
        guppi_blocks(np.roll(x, k, axis=2), 100, 20, dec_str="-0:1:3.36")[k] for k in range(4)
    ]
    files = {"all.raw": blocks, "0.raw": blocks[:1], "1.raw": blocks[1:2], "2.raw": blocks[2:]}
    for name, own in files.items():
        flowrun.save(name, bytes_of(own))
    assert_reads(flowrun, "?.raw", by_baseband(guppi, flowrun, "all.raw"))
    flowrun.run(reading("?.raw", {"op": "slice", "start": 200}, to="y.h5"))
    meta = info(flowrun, "y.h5")["datasets"]["/data"]["meta"]
    assert meta["tstart"] == pytest.approx(60000.5 + 200e-4 / 86400, abs=2e-11)
    assert meta["src_dej"] == -103.36


@on_cpu
def test_refusals(flowrun):
    x = voltages(200, 2, 4)
    raw, recorded = bytes_of(guppi_blocks(x, 100)), bytes_of(dada_frames(x, 200))
    for name, content, problem in [
        ("x.dada", recorded[:-1], "truncated"),
        ("x.dada", recorded + bytes(16), "longer than it says"),
        ("x.dada", recorded.replace(b"NBIT 8", b"NBIT 2"), "2 bits"),
        ("x.dada", bytes_of(dada_frames(x, 200, ORDER="FTP")), "FTP"),
        ("x.raw", raw + bytes_of(guppi_blocks(x, 200)), "differ in BLOCSIZE"),
        ("x.raw", raw[:-1], "truncated"),
    ]:
        flowrun.save(name, content)
        assert_refused(flowrun, reading(name), problem)
    assert_refused(flowrun, reading("x.raw", dtype="cint8"), "format: guppi")
    assert_reads(flowrun, "x.raw", x[:100], tail="drop")
    assert "truncated" in info(flowrun, "x.raw")["problem"]
