"""HDF5 datasets, against h5py."""

import struct
import zlib

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import (
    assert_reads,
    assert_refused,
    info,
    noise,
    reading,
    writing,
)
from harness.runner import MiB

h5py = pytest.importorskip("h5py")
on_cpu = pytest.mark.devices("cpu")

DTYPES = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]


def create(flowrun, name="x.h5", **keys):
    return h5py.File(flowrun.folder / name, "w", **keys)


def save(flowrun, x, name="x.h5", **keys):
    with create(flowrun, name) as file:
        file.create_dataset("x", data=x, **keys)


@on_cpu
@pytest.mark.parametrize("dtype", [*DTYPES, ">i2", ">f2", ">f8", ">c8"])
def test_reads_every_dtype(flowrun, dtype):
    x = noise(dtype, 100, 3)
    with create(flowrun, userblock_size=512) as file:
        file["plain"] = x
        file.create_dataset("chunked", data=x, shuffle=True, compression="gzip")
    for dataset in ("plain", "/chunked"):
        assert_reads(flowrun, "x.h5", x, dataset=dataset)


@pytest.mark.parametrize("chunks", [(1, 9, 11), (50, 9, 11), (7, 4, 11), (203, 1, 1), (16, 2, 3)])
def test_any_shape_of_chunk(flowrun, chunks):
    x = noise("i2", 203, 9, 11)
    save(flowrun, x, chunks=chunks, compression="gzip")
    assert_reads(flowrun, "x.h5", x)


@on_cpu
@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"fletcher32": True},
        {"shuffle": True, "compression": "gzip", "fletcher32": True},
        {"shuffle": True, "compression": "lzf"},
        {"compression": "lzf"},
        {"scaleoffset": 0, "compression": "gzip"},
    ],
    ids=lambda filters: "-".join(map(str, filters.items())),
)
@pytest.mark.parametrize("dtype", ["u1", "i4"])
def test_filters_and_fill_values(flowrun, filters, dtype):
    with create(flowrun) as file:
        x = file.create_dataset("x", (5000,), dtype, chunks=(333,), fillvalue=42, **filters)
        x[400:2000] = np.arange(1600) // 9
        x[3000:4000] = noise(dtype, 1000) // 2
        want = x[:]
    assert_reads(flowrun, "x.h5", want)


@on_cpu
def test_chunks_that_skipped_a_filter(flowrun):
    x = noise("i4", 4, 100)
    with create(flowrun) as file:
        dataset = file.create_dataset(
            "x", x.shape, x.dtype, chunks=(1, 100), shuffle=True, compression="gzip"
        )
        for skipped, row in enumerate(x):
            stored = (row if skipped & 1 else row.view("u1").reshape(-1, 4).T).tobytes()
            dataset.id.write_direct_chunk(
                (skipped, 0), stored if skipped & 2 else zlib.compress(stored), skipped
            )
    assert_reads(flowrun, "x.h5", x)


@on_cpu
def test_zstd_chunks_and_an_unknown_filter(flowrun):
    zstandard = pytest.importorskip("zstandard")
    x = np.arange(1000)
    with create(flowrun) as file:
        for name, number in [("zstd", 32015), ("unknown", 33333)]:
            dataset = file.create_dataset(
                name,
                x.shape,
                x.dtype,
                chunks=x.shape,
                compression=number,
                allow_unknown_filter=True,
            )
            dataset.id.write_direct_chunk((0,), zstandard.compress(x.tobytes()))
    assert_reads(flowrun, "x.h5", x, dataset="zstd")
    assert_refused(flowrun, reading("x.h5", dataset="unknown"), "x.h5", "filter")


@on_cpu
def test_other_layouts(flowrun):
    x = noise("f4", 30, 4)
    x[10:] = 1
    save(flowrun, x, "other.h5", shuffle=True, compression="lzf")
    with create(flowrun) as file:
        file["scalar"] = 3.5
        file["empty"] = x[:0]
        file["plain"] = x
        file["soft"] = h5py.SoftLink("plain")
        file["link"] = h5py.ExternalLink("other.h5", "x")
        file.create_dataset("unwritten", x.shape, x.dtype, fillvalue=2)
        file.create_dataset("external", data=x, external=str(flowrun.folder / "x.bin"))
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=x, dcpl=compact)
        virtual = h5py.VirtualLayout((40, 4), x.dtype)
        virtual[5:35] = h5py.VirtualSource("other.h5", "x", x.shape)
        file.create_virtual_dataset("virtual", virtual, fillvalue=-1)
        narrow = h5py.h5t.STD_I16LE.copy()
        narrow.set_precision(12)
        narrow.set_offset(2)
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple((200,)))
        file["narrow"][:] = np.arange(-100, 100)
    with h5py.File(flowrun.folder / "x.h5") as file:
        wanted = {name: np.asarray(dataset[()]) for name, dataset in file.items()}
    for name, want in wanted.items():
        assert_reads(flowrun, "x.h5", want, dataset=name)


@on_cpu
@pytest.mark.parametrize("chunks", [None, (7,)])
def test_other_numeric_types(flowrun, chunks):
    h5t = h5py.h5t
    reversed_parts = np.dtype([("i", "f4"), ("r", "f4")])
    z = noise("c8", 20)
    with create(flowrun) as file:
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        if chunks:
            creation.set_chunk(chunks)

        def add(name, kind, values):
            space = h5py.h5s.create_simple((20,))
            dataset = h5py.h5d.create(file.id, name.encode(), kind, space, creation)
            given = kind if isinstance(kind, h5t.TypeBitfieldID | h5t.TypeArrayID) else None
            dataset.write(space, space, values, given)

        add("bits8", h5t.STD_B8LE, noise("u1", 20))
        add("bits16", h5t.STD_B16BE, noise(">u2", 20))
        add("matrices", h5t.array_create(h5t.IEEE_F32BE, (2, 3)), noise(">f4", 20, 2, 3))
        truth = h5py.enum_dtype({"FALSE": 0, "TRUE": 1}, "u2")
        file.create_dataset("truth", data=noise("?", 20).astype(truth), chunks=chunks)
        file.create_dataset("long", data=z.astype(np.clongdouble), chunks=chunks)
        file.create_dataset("reversed", data=np.rec.fromarrays([z.imag, z.real], reversed_parts))
    with h5py.File(flowrun.folder / "x.h5") as file:
        wanted = {name: dataset[:] for name, dataset in file.items()}
    for name, want in (wanted | {"long": z.astype("c16"), "reversed": z}).items():
        assert_reads(flowrun, "x.h5", want, dataset=name)


@on_cpu
def test_blimpy_s_decimal_sky_position(flowrun):
    position = {"src_raj": 17 + 45 / 60 + 40.04 / 3600, "src_dej": -(0 + 6 / 60)}
    with create(flowrun) as file:
        file.attrs.update(CLASS=np.bytes_("FILTERBANK"), VERSION="1.0")
        file["data"] = noise("f4", 5, 2, 4)
        file["data"].attrs.update(fch1=1500.0, foff=-1.0, tsamp=1.0, **position)
    flowrun.run(reading("x.h5", to="y.fil"))
    for name, digits in (("src_raj", 174540.04), ("src_dej", -600.0)):
        assert name.encode() + struct.pack("<d", digits) in flowrun.read("y.fil")
    for source in ("x.h5", "y.fil"):
        flowrun.run(reading(source, to="y.h5"))
        with h5py.File(flowrun.folder / "y.h5") as file:
            assert file.attrs["CLASS"] == "FILTERBANK"
            assert {name: file["data"].attrs[name] for name in position} == pytest.approx(position)

    # A file of no class has SIGPROC's numbers.
    flowrun.run(reading("y.fil", {"op": "reduce", "by": "sum", "axis": 1}, to="plain.h5"))
    assert info(flowrun, "plain.h5")["datasets"]["/data"]["meta"]["src_raj"] == 174540.04


def test_files_of_mixed_layouts_are_joined_and_stacked(flowrun):
    x = noise("f4", 12, 50, 6)
    for k, part in enumerate(x):
        save(flowrun, part, f"{k}.h5", **({"chunks": (7, 4), "shuffle": True} if k % 3 else {}))
    assert_reads(flowrun, "*.h5", x.reshape(-1, 6))
    assert_reads(flowrun, "*.h5", x, stack=True)


@on_cpu
def test_chunks_are_shared_by_threads_within_the_budget(flowrun):
    x = noise("u1", 3000, 4000) // 16
    save(flowrun, x, chunks=(200, 500), compression="lzf")
    for memory in (MiB, 4 * MiB, 64 * MiB):
        flowrun.run_within(reading("x.h5"), host_memory=memory, threads=8)
        assert_close(flowrun.load("y.npy"), x)


@on_cpu
def test_axis_past_two_to_the_31(flowrun):
    with create(flowrun) as file:
        file.create_dataset("x", (2**33,), "u1", chunks=(1000,), compression="gzip")[-2:] = [5, 6]
    flowrun.run(reading("x.h5", {"op": "slice", "start": -3}))
    assert flowrun.load("y.npy").tolist() == [0, 5, 6]


@pytest.mark.parametrize("dtype", DTYPES)
def test_writes_every_dtype(flowrun, dtype):
    x = noise(dtype, 301, 5)
    flowrun.save("x.npy", x)
    flowrun.run(writing("y.h5"), chunk=1000)
    with h5py.File(flowrun.folder / "y.h5") as file:
        assert_close(file["data"][:], x, 0)


@on_cpu
@pytest.mark.parametrize("frames", [0, 1, 100_000])
def test_writes_attributes_and_a_length_found_late(flowrun, frames):
    x = noise("i2", frames)
    meta = {"sample_rate": 48000, "note": "été " * 3000, "gain": 0.1, "run": 7, "id": "1.10"}
    job = writing("y.h5", dataset="night/one", meta=meta)
    job[0] = {"op": "read", "path": "-", "dtype": "int16"}
    flowrun.run(job, stdin=x.tobytes())
    assert info(flowrun, "y.h5")["datasets"]["/night/one"]["meta"].items() >= meta.items()
    with h5py.File(flowrun.folder / "y.h5", "r+") as file:
        file["more"] = np.arange(5000)
        assert_close(file["night/one"][:], x)
        assert dict(file["night/one"].attrs) == {**meta, "tsamp": 1 / 48000}


@on_cpu
def test_writes_a_scalar(flowrun):
    flowrun.save("x.npy", np.arange(5))
    flowrun.run(writing("y.h5", {"op": "reduce", "by": "sum"}))
    with h5py.File(flowrun.folder / "y.h5") as file:
        assert_close(np.asarray(file["data"][()]), np.int64(10))


@on_cpu
def test_replaces_only_a_file_with_nothing_else_in_it(flowrun):
    flowrun.save("x.npy", np.arange(5))
    save(flowrun, np.ones(3), "y.h5")
    assert_refused(flowrun, writing("y.h5"), "y.h5", "other datasets", "/x")
    flowrun.run(writing("y.h5", dataset="x"))
    first = flowrun.read("y.h5")
    flowrun.run(writing("y.h5", dataset="/x"))
    assert flowrun.read("y.h5") == first


@on_cpu
def test_dataset_must_be_named_and_numeric(flowrun):
    with create(flowrun) as file:
        file["a/b"] = np.arange(3)
        file["text"] = ["one", "two"]
        file["broken"] = h5py.SoftLink("/nowhere")
    assert_refused(flowrun, reading("x.h5"), "several", "/a/b, /text")
    assert_refused(flowrun, reading("x.h5", dataset="a"), "no dataset 'a'", "/a/b")
    assert_refused(flowrun, reading("x.h5", dataset="text"), "only numbers")
    datasets = info(flowrun, "x.h5")["datasets"]
    assert datasets["/a/b"]["shape"] == [3] and "only numbers" in datasets["/text"]["problem"]


@on_cpu
@pytest.mark.parametrize(
    "filters, cause", [({"fletcher32": True}, "checksum"), ({"compression": "gzip"}, "damaged")]
)
def test_damaged_file(flowrun, filters, cause):
    save(flowrun, noise("f4", 100_000), chunks=(10_000,), **filters)
    content = bytearray(flowrun.read("x.h5"))
    flowrun.save("x.h5", bytes(content[:-1000]))
    assert_refused(flowrun, reading("x.h5"), "x.h5", "truncated")
    content[len(content) // 2] ^= 4
    flowrun.save("x.h5", bytes(content))
    assert_refused(flowrun, reading("x.h5"), "x.h5", "/x", cause)
    flowrun.save("x.h5", b"not HDF5 at all")
    assert_refused(flowrun, reading("x.h5"), "x.h5", "signature")
