"""With `decode: device`, stored chunks cross the bus as they are, and the GPU decodes them."""

import gzip
import re
import struct
import zlib

import h5py
import numpy as np
import pytest

from harness.formats import noise, npy_bytes, reading, writing
from harness.runner import PRELOAD_FAULTS, KiB, MiB, flags
from harness.scale import run_everywhere

hdf5plugin = pytest.importorskip("hdf5plugin")
numcodecs = pytest.importorskip("numcodecs")
zarr = pytest.importorskip("zarr")
zstandard = pytest.importorskip("zstandard")

pytestmark = [
    pytest.mark.devices("test", "cuda"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

SHAPE, GRID = (50, 44, 70), (16, 20, 64)
CHUNKS = 4 * 3 * 2
TWICE = {"op": "expr", "expr": "x * 2"}  # so that a kernel reads it


def counts(dtype="u2", shape=SHAPE):
    return np.random.default_rng(1).poisson(3, shape).astype(dtype)


def save_hdf5(flowrun, x, chunks=GRID, name="x.h5", **filters):
    with h5py.File(flowrun.folder / name, "w") as file:
        return file.create_dataset("x", data=x, chunks=chunks, **filters).id.get_storage_size()


def save_zarr(flowrun, x, chunks=GRID, **keys):
    array = zarr.create_array(
        flowrun.folder / "x.zarr", shape=x.shape, dtype=x.dtype, chunks=chunks, **keys
    )
    array[...] = x
    return array


def rewrite_chunk(flowrun, change, origin=(16, 20, 0)):
    with h5py.File(flowrun.folder / "x.h5", "r+") as file:
        chunks = file["x"].id
        chunks.write_direct_chunk(origin, change(chunks.read_direct_chunk(origin)[1]))


def decoded(flowrun, job, want, **settings):
    """The chunks that the CPU decoded, and those that the GPU did."""
    result = flowrun.run_within(job, decode="device", **settings)
    np.testing.assert_array_equal(flowrun.load("y.npy"), want)
    return tuple(result.report["chunks_decoded"].values())


def plan(flowrun, job, **settings):
    words = [flowrun.job_file(job), *flowrun.device_flags, *flags(settings)]
    return flowrun.command("plan", *words).text


HDF5_FILTERS = {
    "none": {},
    "deflate": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lz4": hdf5plugin.LZ4(nbytes=5000),
    "zstd": hdf5plugin.Zstd(),
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle-lz4": hdf5plugin.Bitshuffle(cname="lz4"),
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(cname="zstd"),
    "blosc-lz4": hdf5plugin.Blosc("lz4", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
    "blosc-zlib": hdf5plugin.Blosc("zlib"),
}


@pytest.mark.parametrize("name", HDF5_FILTERS)
def test_hdf5_crosses_the_bus_as_it_is_stored(flowrun, name):
    x = counts(">i4" if name == "deflate" else "u2")
    stored = save_hdf5(flowrun, x, **HDF5_FILTERS[name])
    report = flowrun.run(reading("x.h5", TWICE), decode="device").report
    np.testing.assert_array_equal(flowrun.load("y.npy"), 2 * x)
    assert report["chunks_decoded"] == {"cpu": 0, "device": CHUNKS}
    assert report["stored_bytes_read"] == stored
    assert stored <= report["stages"]["upload"]["bytes"] < stored + 16 * CHUNKS


ZARR_KEYS = {
    "default": {},
    "checked": {"compressors": [zarr.codecs.ZstdCodec(checksum=True), zarr.codecs.Crc32cCodec()]},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "blosc": {"compressors": zarr.codecs.BloscCodec(cname="zstd", shuffle="shuffle")},
    "transposed": {
        "filters": zarr.codecs.TransposeCodec(order=(2, 0, 1)),
        "serializer": zarr.codecs.BytesCodec(endian="big"),
    },
    "sharded": {"shards": (32, 40, 64)},
    "delta": {"zarr_format": 2, "filters": numcodecs.Delta("i2"), "compressors": numcodecs.LZ4()},
    "fortran": {"zarr_format": 2, "order": "F", "compressors": numcodecs.Blosc()},
}


@pytest.mark.parametrize("name", ZARR_KEYS)
def test_zarr(flowrun, name):
    x = counts("i2")
    save_zarr(flowrun, x, **ZARR_KEYS[name])
    assert decoded(flowrun, reading("x.zarr", TWICE), 2 * x, chunk=100 * KiB) == (0, CHUNKS)


def test_the_cpu_decodes_unless_the_job_asks(flowrun):
    save_zarr(flowrun, counts())
    job = reading("x.zarr", TWICE)
    for settings in ({}, {"decode": "cpu"}):
        assert flowrun.run(job, **settings).report["chunks_decoded"] == {"cpu": CHUNKS, "device": 0}
        assert "decoded on the CPU\n" in plan(flowrun, job, **settings)
    assert f"decoded on the GPU in batches of {CHUNKS}," in plan(flowrun, job, decode="device")


def test_auto_chooses_the_gpu_for_it(flowrun):
    save_zarr(flowrun, x := counts())
    flowrun.device_flags = []
    assert decoded(flowrun, reading("x.zarr", TWICE), 2 * x) == (0, CHUNKS)


@pytest.mark.parametrize(
    "reason, filters, steps, settings",
    [
        ("the GPU can't undo its lzf", {"compression": "lzf"}, [TWICE], {}),
        ("its values are unpacked", {}, [{"op": "expr", "expr": "x + 0"}], {}),
        ("no kernel on a GPU reads it", {}, [TWICE | {"device": "cpu"}], {}),
        ("`transfer` rules out staging", {}, [TWICE], {"transfer": "mapped"}),
        ("its chunks are too large for the caps", {}, [TWICE], {"device_memory": 700 * KiB}),
    ],
)
def test_the_plan_says_why_an_array_stays_on_the_cpu(flowrun, reason, filters, steps, settings):
    save_hdf5(flowrun, x := counts(), **filters)
    if "unpacked" in reason:
        with h5py.File(flowrun.folder / "x.h5", "r+") as file:
            file["x"].attrs["scale_factor"] = 2.0
    job = reading("x.h5", *steps)
    assert f"decoded on the CPU since {reason}" in plan(flowrun, job, decode="device", **settings)
    assert decoded(flowrun, job, 2 * x, **settings) == (CHUNKS, 0)


def test_absent_and_unusual_chunks_are_made_by_the_cpu(flowrun):
    x = counts()
    x[:16, :20, :64] = 9
    save_zarr(flowrun, x, zarr_format=2, fill_value=9, compressors=numcodecs.Blosc())
    other = numcodecs.Blosc("blosclz").encode(np.ascontiguousarray(x[16:32, :20, :64]))
    flowrun.save("x.zarr/1.0.0", other)
    assert decoded(flowrun, reading("x.zarr", TWICE), 2 * x) == (1, CHUNKS - 2)


def test_a_chunk_that_skipped_a_filter(flowrun):
    save_hdf5(flowrun, x := counts(), shuffle=True, compression="gzip")
    with h5py.File(flowrun.folder / "x.h5", "r+") as file:
        unshuffled = zlib.compress(x[:16, :20, :64].tobytes())
        file["x"].id.write_direct_chunk((0, 0, 0), unshuffled, filter_mask=1)
    assert decoded(flowrun, reading("x.h5", TWICE), 2 * x) == (1, CHUNKS - 1)


def test_the_library_has_the_last_word_on_what_the_gpu_rejects(flowrun):
    save_hdf5(flowrun, x := counts(), compression="gzip")
    rewrite_chunk(flowrun, lambda stored: stored + b"slack")
    assert decoded(flowrun, reading("x.h5", TWICE), 2 * x) == (1, CHUNKS - 1)

    save_zarr(flowrun, x, compressors=zarr.codecs.GzipCodec())
    halves = [gzip.compress(x[k : k + 8, :20, :64].tobytes()) for k in (0, 8)]
    flowrun.save("x.zarr/c/0/0/0", b"".join(halves))
    assert decoded(flowrun, reading("x.zarr", TWICE), 2 * x) == (1, CHUNKS - 1)


@pytest.mark.parametrize("name", ["deflate", "zstd", "bitshuffle-lz4"])
def test_damage_gives_the_error_that_the_cpu_gives(flowrun, name):
    save_hdf5(flowrun, counts(), **HDF5_FILTERS[name])
    rewrite_chunk(flowrun, lambda stored: stored[:16] + b"\xff" * 200 + stored[216:-1] + b"\0")
    job = reading("x.h5", TWICE)
    errors = [flowrun.run(job, status=2, decode=where).stderr for where in ("cpu", "device")]
    assert errors[0] == errors[1] and "can't read 'x.h5'" in errors[0]
    assert "y.npy" not in flowrun.files()


def test_scratch_counts_against_the_cap(flowrun):
    save_zarr(flowrun, x := counts())
    job = reading("x.zarr", TWICE)
    peaks = [flowrun.run(job, decode=by).report["peak_device_bytes"] for by in ("cpu", "device")]
    assert peaks[1] >= 2 * CHUNKS * 2 * np.prod(GRID) + x.nbytes > peaks[0]
    text = plan(flowrun, job, decode="device", device_memory=2 * MiB)
    assert int(re.search(r"batches of (\d+)", text)[1]) < 6  # which one band has
    assert decoded(flowrun, job, 2 * x, device_memory=2 * MiB) == (0, CHUNKS)


@pytest.mark.parametrize(
    "parts",
    [
        np.s_[3:40, 5:, 1:69],
        np.s_[::-1, ::-3, ::-1],
        np.s_[::17, 7:8, ::2],
        np.s_[:, 21:22, 65:66],
    ],
)
def test_slices(flowrun, parts):
    save_zarr(flowrun, x := counts("f8"))
    slices = [
        {"op": "slice", "axis": axis, "start": part.start, "stop": part.stop, "step": part.step}
        for axis, part in enumerate(parts)
    ]
    on_cpu, on_gpu = decoded(flowrun, reading("x.zarr", *slices, TWICE), 2 * x[parts])
    assert on_cpu == 0 < on_gpu <= CHUNKS


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_reductions_in_padded_blocks(flowrun, axis):
    save_zarr(flowrun, x := counts(), chunks=(25, 10, 16))
    job = reading("x.zarr", {"op": "reduce", "by": "sum", "axis": axis})
    assert decoded(flowrun, job, x.sum(axis), chunk=16 * KiB) == (0, 2 * 5 * 5)


def test_a_halo_is_read_from_a_ring_on_the_gpu(flowrun):
    save_zarr(flowrun, x := counts("f4", (40_000, 2)), chunks=(2000, 2))
    job = reading("x.zarr", {"op": "fir", "taps": [1, 1]})
    want = x + np.concatenate([0 * x[:1], x[:-1]])
    assert decoded(flowrun, job, want, chunk=64 * KiB) == (0, 20)
    assert "for a later segment" in plan(flowrun, job, decode="device", chunk=64 * KiB)


def test_a_list_of_files_with_different_grids_and_codecs(flowrun):
    x = counts()
    save_hdf5(flowrun, x[:21], (8, 44, 70), "a.h5", **hdf5plugin.Zstd())
    save_hdf5(flowrun, x[21:], (29, 11, 35), "b.h5", shuffle=True, compression="gzip")
    job = reading(["a.h5", "b.h5"], TWICE)
    for settings in ({}, {"chunk": 10 * KiB}):
        assert decoded(flowrun, job, 2 * x, **settings) == (0, 3 + 8)


def test_two_arrays_in_two_passes(flowrun):
    save_zarr(flowrun, x := counts("f8"))
    save_hdf5(flowrun, w := noise("u1", *SHAPE), (50, 4, 70), **hdf5plugin.Blosc())
    job = [
        {"op": "read", "path": "x.zarr", "name": "a"},
        {"op": "reduce", "by": "max", "name": "most"},
        {"op": "read", "path": "x.h5", "name": "b"},
        {"op": "expr", "in": {"a": "a", "b": "b", "m": "most"}, "expr": "a - m + b"},
        {"op": "write", "path": "y.npy"},
    ]
    on_cpu, on_gpu = decoded(flowrun, job, x - x.max(0) + w)
    assert on_gpu == CHUNKS + 11 - on_cpu  # the second pass finds the first array on the GPU


def test_chunks_that_are_larger_than_a_staging_piece(flowrun):
    x = noise("u1", 5, 1_200_000).copy()
    x[1::2] &= 1
    save_zarr(flowrun, x, chunks=(1, 1_200_000))
    job = reading("x.zarr", {"op": "reduce", "by": "sum", "axis": 1})
    assert decoded(flowrun, job, x.sum(1)) == (0, 5)


def pieces(content, size):
    return [content[k : k + size] for k in range(0, len(content), size)]


def bgzf(content, size=65280):
    """From the SAM specification, section 4.1. An empty member marks the end."""

    def member(piece):
        body = gzip.compress(piece)[10:]
        header = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
        return header + struct.pack("<H", len(body) + 17) + body

    return b"".join(map(member, [*pieces(content, size), b""]))


def zstd_frames(content, size, **keys):
    skipped = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    return skipped + b"".join(map(zstandard.ZstdCompressor(**keys).compress, pieces(content, size)))


@pytest.mark.parametrize(
    "name, compress, members",
    [
        ("x.npy.gz", bgzf, 5),
        ("x.npy.zst", lambda content: zstd_frames(content, 50_000, write_checksum=True), 7),
        ("x.npy.zst", lambda content: zstd_frames(content, 50_000, write_content_size=False), 0),
        ("x.npy.zst", lambda content: zstd_frames(content, 50_001), 0),  # which cuts items
        ("x.npy.gz", gzip.compress, 0),
    ],
)
def test_a_compressed_file_whose_members_can_be_found(flowrun, name, compress, members):
    x = counts(">u2")
    flowrun.save(name, compress(npy_bytes(x)))
    for settings in ({}, {"chunk": 64 * KiB}):
        assert decoded(flowrun, reading(name, TWICE), 2 * x, **settings) == (0, members)


def test_a_zst_file_that_flowrun_wrote(flowrun):
    flowrun.save("x.npy", x := counts("f8", (3000, 100)))
    flowrun.run(writing("x.npy.zst"))
    job = reading("x.npy.zst", {"op": "reduce", "by": "sum"})
    assert decoded(flowrun, job, x.sum(0)) == (0, 3)


def test_raw_members_after_an_offset(flowrun):
    x = counts()
    flowrun.save("x.bin.gz", bgzf(bytes(70_000) + x.tobytes()))
    job = reading("x.bin.gz", TWICE, dtype="uint16", frame=[44, 70], offset=70_000)
    assert decoded(flowrun, job, 2 * x) == (0, 5)

    flowrun.save("x.bin.gz", bgzf(npy_bytes(x)))
    job = reading("x.bin.gz", TWICE, dtype="uint16")
    errors = [flowrun.run(job, status=2, decode=where).stderr for where in ("cpu", "device")]
    assert errors[0] == errors[1]


@pytest.mark.parametrize("name", ["x.npy.gz", "x.npy.zst"])
def test_damaged_members_never_give_a_wrong_result(flowrun, name):
    x = counts(shape=(12_000,))
    content = npy_bytes(x)
    valid = bgzf(content, 8000) if "gz" in name else zstd_frames(content, 8000, write_checksum=True)
    random = np.random.default_rng(2)
    refused = 0
    for at in [*range(2, 22, 3), *random.integers(len(valid), size=5), len(valid) - 6]:
        for damaged in (valid[:at] + bytes([valid[at] ^ 16]) + valid[at + 1 :], valid[: -at - 29]):
            flowrun.save(name, damaged)
            result = flowrun.run(reading(name, TWICE), status=None, decode="device")
            if result.status == 0:
                np.testing.assert_array_equal(flowrun.load("y.npy"), 2 * x)
            else:
                result.expect(2).says(f"can't read '{name}'")
                refused += 1
    assert refused > 18


@pytest.mark.devices("test")
def test_a_large_job_has_a_thousand_streams_in_flight(flowrun):
    shape = (16384, 1024, 1024)
    zarr.create_array(flowrun.folder / "x.zarr", shape=shape, chunks=(1, *shape[1:]), dtype="u2")
    flowrun.env["FLOWRUN_TEST_MORE_GIB"] = "70"
    job = reading("x.zarr", {"op": "reduce", "by": "sum"})
    text = plan(flowrun, job, decode="device", device_memory="8GiB", host_memory="32GiB")
    assert "128 chunks of 256.0 MiB, 8 in flight" in text and "batches of 128," in text

    zarr.create_array(flowrun.folder / "x.zarr", shape=(2920, 360, 720), dtype="f4", overwrite=True)
    text = plan(flowrun, job, decode="device", device_memory="8GiB", host_memory="32GiB")
    assert "stored read" not in text  # its tiles go straight to the sum, through no ring


def test_several_devices_and_ranks(flowrun):
    save_zarr(flowrun, x := counts(), chunks=(2, 44, 70))
    for result in run_everywhere(flowrun, reading("x.zarr", TWICE), decode="device", chunk=1):
        assert sum(result.report["chunks_decoded"].values()) == 25
    np.testing.assert_array_equal(flowrun.load("y.npy"), 2 * x)


@pytest.mark.devices("test")
def test_a_device_that_fails_at_any_point_ends_the_job(flowrun):
    save_hdf5(flowrun, counts(shape=(32, 40, 64)), compression="gzip")
    rewrite_chunk(flowrun, lambda stored: stored + b"slack")
    for operation in range(1, 100):
        env = {"FLOWRUN_TEST_FAIL_AT": str(operation)}
        result = flowrun.run(reading("x.h5", TWICE), status=None, env=env, decode="device")
        if result.status == 0:
            break
        result.says("injected device failure")
        assert "y.npy" not in flowrun.files()
    assert result.status == 0 and operation > 15


@pytest.mark.devices("test")
def test_a_killed_job_resumes(flowrun):
    save_hdf5(flowrun, x := counts("f4", (1_200_000,)), (20_000,))
    job = reading("x.h5", {"op": "fir", "taps": [1, 1]})
    settings = {"decode": "device", "chunk": 64 * KiB, "in_flight": 2, "checkpoint": "200us"}
    env = {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_IO_DELAY": "1000"}
    for call in list(range(40, 160, 20)) * 5:
        flowrun.run(job, status=None, env=env | {"FLOWRUN_TEST_IO_KILL_AT": str(call)}, **settings)
        result = flowrun.run(job, **settings)
        np.testing.assert_array_equal(flowrun.load("y.npy"), x + np.r_[0, x[:-1]])
        if result.report["resumed"]:
            return
    pytest.fail("no run resumed")
