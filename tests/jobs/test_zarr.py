"""Reading Zarr, against zarr-python, TensorStore and xarray."""

import json
import os
import shutil
import zipfile

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading

zarr = pytest.importorskip("zarr", minversion="3.1.3")
numcodecs = pytest.importorskip("numcodecs")
codecs = zarr.codecs
on_cpu = pytest.mark.devices("cpu")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = (noise("u1", 23, 10, 14) // 16).cumsum(2).astype("i4") - 30
CHUNKS = (5, 4, 6)


def save(flowrun, x=X, path="x.zarr", **keys):
    array = zarr.create_array(
        flowrun.folder / path, shape=x.shape, dtype=x.dtype, **{"chunks": CHUNKS, **keys}
    )
    array[...] = x
    return array


def edit(flowrun, path="x.zarr/zarr.json", **changes):
    file = flowrun.folder / path
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def check(flowrun, want=X, path="x.zarr", **keys):
    __tracebackhide__ = True
    flowrun.run(reading(path, **keys))
    assert_close(flowrun.load("y.npy"), want.astype(want.dtype.newbyteorder("=")), 0)


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


def sharded(chunks, inner=None, **more):
    return named(
        "sharding_indexed",
        chunk_shape=chunks,
        codecs=inner or [LITTLE, named("zstd", level=1)],
        **{"index_codecs": [LITTLE, named("crc32c")], **more},
    )


LITTLE, BIG = named("bytes", endian="little"), named("bytes", endian="big")


@pytest.mark.parametrize("keys", [{}, {"shards": (10, 8, 6)}, {"zarr_format": 2}], ids=str)
def test_default_codecs(flowrun, keys):
    save(flowrun, **keys)
    assert_reads(flowrun, "x.zarr", X)


@on_cpu
@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "i8", "f2", ">f4", "f8", ">c8", "c16"])
def test_dtypes(flowrun, dtype):
    x = noise(dtype, 7, 5)
    save(flowrun, x, "2.zarr", chunks=(3, 2), zarr_format=2)
    endian = "big" if dtype[0] == ">" else "little"
    save(flowrun, x, "3.zarr", chunks=(3, 2), serializer=codecs.BytesCodec(endian=endian))
    check(flowrun, np.concatenate([x, x]), "?.zarr")


VERSION_2 = [
    {"compressors": None, "order": "F"},
    {"compressors": numcodecs.Zlib(), "filters": [numcodecs.Shuffle(4)]},
    {"compressors": numcodecs.GZip(), "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    {"compressors": numcodecs.LZ4(), "filters": [numcodecs.Delta("i4")]},
    {"compressors": numcodecs.CRC32C(), "filters": [numcodecs.Delta("i4", "i2")]},
    *[
        {"compressors": numcodecs.Blosc(name, shuffle=k % 3)}
        for k, name in enumerate(["blosclz", "lz4", "lz4hc", "zlib", "zstd"])
    ],
]


@on_cpu
@pytest.mark.parametrize("keys", VERSION_2, ids=str)
def test_version_2(flowrun, keys):
    save(flowrun, zarr_format=2, **keys)
    check(flowrun)


@on_cpu
def test_nested_keys_that_the_metadata_does_not_state(flowrun):
    save(flowrun, zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    edit(flowrun, "x.zarr/.zarray", dimension_separator=None)
    check(flowrun)


@on_cpu
@pytest.mark.parametrize("dtype", [">i2", "f4", "f8"])
def test_delta_as_numcodecs_undoes_it(flowrun, dtype):
    array = save(flowrun, noise(dtype, *X.shape), zarr_format=2, filters=[numcodecs.Delta(dtype)])
    check(flowrun, array[...])


@on_cpu
def test_numcodecs_in_version_3(flowrun):
    wrapped = pytest.importorskip("zarr.codecs.numcodecs")
    compressors = [wrapped.Shuffle(elementsize=4), wrapped.LZ4(), wrapped.Zlib()]
    save(flowrun, filters=[wrapped.Delta(dtype="<i4")], compressors=compressors)
    check(flowrun)


TRANSPOSE = named("transpose", order=[2, 0, 1])
TENSORSTORE = {
    "transposed": {"codecs": [TRANSPOSE, TRANSPOSE, BIG, named("gzip", level=1), named("crc32c")]},
    "snappy": {"codecs": [LITTLE, named("blosc", cname="snappy", shuffle="bitshuffle")]},
    "dotted": {"chunk_key_encoding": named("default", separator=".")},
    "old keys": {"chunk_key_encoding": named("v2")},
    "index first": {"codecs": [sharded([5, 2, 3], index_location="start", index_codecs=[BIG])]},
    "transposed chunks": {"codecs": [sharded([5, 2, 3], [TRANSPOSE, BIG])]},
    "transposed shards": {"codecs": [TRANSPOSE, sharded([3, 5, 2])]},
    "nested shards": {"codecs": [sharded([5, 4, 6], [sharded([1, 2, 3])])]},
}


@on_cpu
@pytest.mark.parametrize("name", TENSORSTORE)
def test_tensorstore(flowrun, name):
    tensorstore = pytest.importorskip("tensorstore")
    grid = named("regular", chunk_shape=[10, 4, 6])
    spec = {
        "driver": "zarr3",
        "kvstore": f"file://{flowrun.folder}/x.zarr",
        "metadata": {
            "chunk_grid": grid,
            "data_type": "int32",
            "fill_value": -7,
            **TENSORSTORE[name],
        },
    }
    array = tensorstore.open(spec, create=True, shape=X.shape, dtype="int32").result()
    array[:14, 2:] = X[:14, 2:]
    want = np.full_like(X, -7)
    want[:14, 2:] = X[:14, 2:]
    check(flowrun, want)


@on_cpu
@pytest.mark.parametrize(
    "dtype, spelling, value",
    [
        ("f4", "NaN", np.nan),
        ("f8", float("nan"), np.nan),
        ("f2", "-Infinity", -np.inf),
        ("f2", 0.1, 0.1),
        (">f4", "0x3fc00000", 1.5),
        (">c8", [1, "Infinity"], complex(1, np.inf)),
        ("u8", 2**64 - 1, 2**64 - 1),
        (">i2", -300.0, -300),
        ("i4", None, 0),
        ("?", True, True),
    ],
)
def test_fill_values(flowrun, dtype, spelling, value):
    zarr.create_array(flowrun.folder / "x.zarr", shape=(5,), dtype=dtype, zarr_format=2)
    edit(flowrun, "x.zarr/.zarray", fill_value=spelling)
    check(flowrun, np.full(5, value, dtype))


@on_cpu
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalar_and_empty(flowrun, version, shape):
    x = np.full(shape, 2.5)
    save(flowrun, x, chunks="auto", zarr_format=version)
    check(flowrun, x)


@on_cpu
@pytest.mark.parametrize("version", [2, 3])
def test_groups_and_consolidated_metadata(flowrun, version):
    group = zarr.create_group(flowrun.folder / "g", zarr_format=version)
    group.create_array(
        "a/x", data=X, chunks=CHUNKS, compressors=None, attributes={"units": "K", "n": 3}
    )
    check(flowrun, X, "g/")
    group.create_array("b", data=X[0])
    assert_refused(flowrun, reading("g"), "several", "/a/x, /b")
    assert_refused(flowrun, reading("g", dataset="c"), "no dataset 'c'")
    zarr.consolidate_metadata(flowrun.folder / "g")
    for name in ("zarr.json", ".zarray", ".zattrs"):
        (flowrun.folder / "g/a/x" / name).unlink(missing_ok=True)
    shutil.rmtree(flowrun.folder / "g/b")
    check(flowrun, X, "g", dataset="/a/x")
    assert_refused(flowrun, reading("g", dataset="b"), "no dataset 'b'")
    described = info(flowrun, "g")["datasets"]["/a/x"]
    assert described["meta"] == {"units": "K", "n": 3}
    assert described["chunks"] == list(CHUNKS)
    assert described["codecs"] == []


@on_cpu
@pytest.mark.parametrize("shards", [None, (10, 8, 6)])
def test_zip_stores(flowrun, shards, monkeypatch):
    with zarr.storage.ZipStore(flowrun.folder / "a.zarr.zip", mode="w") as store:
        array = zarr.create_array(store, data=X * 0 + 1, chunks=CHUNKS, shards=shards)
        array[...] = X  # which appends each member again
    save(flowrun, shards=shards)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    shutil.make_archive(flowrun.folder / "b.zarr", "zip", flowrun.folder, "x.zarr")
    check(flowrun, np.concatenate([X, X]), "*.zarr.zip")


@on_cpu
def test_zip_file_from_a_pipe_has_its_checksums_verified(flowrun):
    class Pipe(bytearray):
        flush = staticmethod(lambda: None)

        def write(self, data):
            self.extend(data)
            return len(data)

        def __bool__(self):
            return True

    save(flowrun, X[:, 0, 0], chunks=(12,), compressors=None)
    with zipfile.ZipFile(pipe := Pipe(), "w") as archive:
        for key in ("zarr.json", "c/0", "c/1"):
            archive.write(flowrun.folder / "x.zarr" / key, key)
    (flowrun.folder / "x.zarr.zip").write_bytes(pipe)
    check(flowrun, X[:, 0, 0], "x.zarr.zip")
    pipe[pipe.index(X[12:, 0, 0].tobytes())] ^= 1
    (flowrun.folder / "x.zarr.zip").write_bytes(pipe)
    assert_refused(flowrun, reading("x.zarr.zip"), "c/1", "checksum")


def save_image(flowrun, version, finest="full"):
    pyramid = {
        "axes": [{"name": name, "type": "space"} for name in "zyx"],
        "datasets": [{"path": finest}, {"path": "coarse"}],
    }
    attributes = {"multiscales": [pyramid]}
    group = zarr.create_group(
        flowrun.folder / "image.zarr",
        zarr_format=version,
        attributes=attributes if version == 2 else {"ome": attributes},
    )
    group.create_array("full", data=X)
    group.create_array("coarse", data=X[::2])


@on_cpu
@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(flowrun, version):
    save_image(flowrun, version)
    check(flowrun, X, "image.zarr")
    check(flowrun, X[::2], "image.zarr", dataset="coarse")
    assert info(flowrun, "image.zarr")["datasets"]["/full"]["dimensions"] == ["z", "y", "x"]


@on_cpu
def test_no_name_leads_outside(flowrun):
    save(flowrun)
    save_image(flowrun, 3, "../x.zarr")
    assert_refused(flowrun, reading("image.zarr"), "outside the store")
    assert_refused(flowrun, reading("image.zarr", dataset="../x.zarr"), "outside the store")
    edit(flowrun, chunk_key_encoding=named("default", separator="/../"))
    assert_refused(flowrun, reading("x.zarr"), "separator")


@on_cpu
@pytest.mark.parametrize("version", [2, 3])
def test_xarray_s_packing_and_coordinates(flowrun, version):
    xarray = pytest.importorskip("xarray")
    values = np.where(X % 7 == 0, np.nan, X / 4)[:, :, 0]
    encoding = {
        "packed": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 3.0, "_FillValue": -999},
        "marked": {"_FillValue": -1e30},
    }
    for name, latitudes in [("a", np.arange(10.0)), ("b", np.arange(10.0) + 1)]:
        variables = dict.fromkeys(encoding, (("time", "lat"), values))
        xarray.Dataset(variables, {"lat": latitudes}).to_zarr(
            flowrun.folder / f"{name}.zarr", zarr_format=version, encoding=encoding
        )
    for name in encoding:
        check(flowrun, values, "a.zarr", dataset=name)
    flowrun.run(reading("a.zarr", {"op": "reduce", "by": "sum", "axis": "lat"}, dataset="packed"))
    assert_close(flowrun.load("y.npy"), values.sum(1), 0)
    assert_refused(flowrun, reading("?.zarr", dataset="packed"), "lat")


@on_cpu
@pytest.mark.parametrize(
    "compressor, damage, cause",
    [
        (None, lambda chunk: chunk[:-4], "short"),
        (None, lambda chunk: chunk + b"more", "too many"),
        (codecs.ZstdCodec(), lambda chunk: chunk[:-4], "damaged"),
        (codecs.ZstdCodec(), lambda chunk: chunk * 2, "oversized"),
        (codecs.GzipCodec(), lambda chunk: b"", "damaged"),
        (codecs.BloscCodec(), lambda chunk: chunk[:-4], "damaged"),
        (codecs.Crc32cCodec(), lambda chunk: chunk[::-1], "checksum"),
    ],
)
def test_damaged_chunk(flowrun, compressor, damage, cause):
    save(flowrun, X.ravel(), chunks=(500,), compressors=compressor)
    chunk = flowrun.folder / "x.zarr/c/4"
    chunk.write_bytes(damage(chunk.read_bytes()))
    assert_refused(flowrun, reading("x.zarr"), "c/4", cause)
    flowrun.run(reading("x.zarr", {"op": "slice", "stop": 2000}))


@on_cpu
def test_damaged_shard(flowrun):
    save(flowrun, X.ravel(), chunks=(100,), shards=(500,))
    shard = flowrun.folder / "x.zarr/c/4"
    shard.write_bytes(shard.read_bytes()[:-1])
    assert_refused(flowrun, reading("x.zarr"), "c/4", "index", "checksum")


@on_cpu
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("gone", path)])
def test_what_is_no_chunk_is_not_taken_for_an_absent_one(flowrun, make):
    save(flowrun, X.ravel(), chunks=(500,))
    (flowrun.folder / "x.zarr/c/4").unlink()
    make(flowrun.folder / "x.zarr/c/4")
    assert_refused(flowrun, reading("x.zarr"), "c/4")


@on_cpu
@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"codecs": [LITTLE, named("numcodecs.bz2")]}, "numcodecs.bz2"),
        ({"codecs": [named("zstd"), LITTLE]}, "out of order"),
        ({"data_type": "string"}, "string"),
        ({"fill_value": 2**31}, "fill_value"),
        ({"chunk_grid": named("rectilinear")}, "rectilinear"),
        ({"chunk_grid": named("regular", chunk_shape=[5, 0, 6])}, "chunk_shape"),
        ({"chunk_grid": named("regular", chunk_shape=[5000] * 3)}, "limit"),
        ({"shape": [1] * 33}, "33 axes"),
        ({"novelty": {}}, "novelty"),
        ({"attributes": json.loads("[" * 70 + "]" * 70)}, "nested"),
    ],
)
def test_refused_metadata(flowrun, changes, cause):
    zarr.create_array(flowrun.folder / "x.zarr", shape=X.shape, dtype="i4")
    edit(flowrun, **changes)
    assert_refused(flowrun, reading("x.zarr"), cause)


@on_cpu
def test_a_store_is_an_input(flowrun):
    save(flowrun, X.ravel(), chunks=(500,), compressors=None)
    assert_refused(flowrun, reading("x.zarr", to="x.zarr/c/4"), "lies in the input")
    job = {"each": {"store": "*.zarr"}, "nodes": reading("${store}")}
    flowrun.run(job)
    with open(flowrun.folder / "x.zarr/c/0", "r+b") as chunk:
        chunk.write(np.int32(12345).tobytes())
    flowrun.run(job)  # which would skip a store that it took to be the same
    assert flowrun.load("y.npy")[0] == 12345
