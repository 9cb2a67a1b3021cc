"""Results in chunks, as zarr-python, TensorStore, h5py, netCDF4 and xarray read them."""

import h5py
import numpy as np
import pytest

from harness.containers import contents, from_container, from_zarr, with_tensorstore
from harness.runner import KiB, MiB
from harness.scale import chunks_of, needs_mpi, on_ranks

X = np.random.default_rng(0).poisson(3, (53, 30, 41)).astype(np.uint16)
READ = {"op": "read", "path": "x.npy", "name": "x"}
CODECS = ["none", "zstd", "gzip", "blosc-lz4", "blosc-zstd", "bitshuffle-lz4"]
FILTERS = [[], [2, 32015], [2, 1], [32001], [32001], [32008]]
PATHS = ["y.zarr", "y.h5", "y.nc"]
on_cpu = pytest.mark.devices("cpu")


def write(path, **keys):
    return {"op": "write", "path": path, **keys}


def assert_holds(flowrun, path, want, dataset=""):
    got = from_container(flowrun.folder / path, dataset)
    np.testing.assert_array_equal(got, want, strict=True)
    if path.endswith(".zarr"):
        got = with_tensorstore(flowrun.folder / path / dataset)
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.fixture(autouse=True)
def data(flowrun):
    flowrun.save("x.npy", X)


@on_cpu
@pytest.mark.parametrize("codec, filters", list(zip(CODECS, FILTERS)))
def test_each_codec_is_read_by_the_peers(flowrun, codec, filters):
    keys = {"chunks": [20, 16, -1], "codec": codec}
    plugins = {"HDF5_PLUGIN_PATH": pytest.importorskip("hdf5plugin").PLUGIN_PATH}  # go unused
    flowrun.run([READ, write("y.zarr", **keys), write("y.h5", **keys)], env=plugins)
    assert_holds(flowrun, "y.zarr", X)
    assert_holds(flowrun, "y.h5", X)
    assert from_zarr(flowrun.folder / "y.zarr").chunks == (20, 16, 41)
    stored = sum(map(len, contents(flowrun.folder / "y.zarr").values()))
    assert (stored < X.nbytes * 0.7) == (codec != "none")
    with h5py.File(flowrun.folder / "y.h5") as file:
        creation = file["data"].id.get_create_plist()
        assert [creation.get_filter(k)[0] for k in range(creation.get_nfilters())] == filters
        assert file["data"].chunks == (20, 16, 41)


@on_cpu
def test_defaults(flowrun):
    x = np.arange(5 * 700 * 1000, dtype=np.float32).reshape(5, 700, 1000)
    flowrun.save("x.npy", x)
    flowrun.run([READ, write("y.zarr/"), write("y.nc"), write("y.h5", codec="none")])
    array = from_zarr(flowrun.folder / "y.zarr")
    _, blosc, checksum = (codec.to_dict() for codec in array.metadata.codecs)
    assert array.chunks == (1, 350, 1000) and checksum["name"] == "crc32c"
    assert blosc["configuration"].items() >= {"cname": "zstd", "shuffle": "shuffle"}.items()
    for path in PATHS:
        assert_holds(flowrun, path, x)
    with h5py.File(flowrun.folder / "y.h5") as plain, h5py.File(flowrun.folder / "y.nc") as netcdf:
        assert plain["data"].chunks is None and netcdf["data"].compression is None


@on_cpu
def test_every_dtype_as_datasets_of_one_container(flowrun):
    names = ["bool", "int8", "uint32", "int64", "float16", "float64", "complex64", "complex128"]
    nodes = [READ]
    for path in PATHS:
        kept = names[:-2] if path == "y.nc" else names
        nodes += [write(path, dataset=f"all/{name}", dtype=name, codec="gzip") for name in kept]
    flowrun.run(nodes)
    for name in names:
        assert_holds(flowrun, "y.zarr", X.astype(name), f"all/{name}")
        assert_holds(flowrun, "y.h5", X.astype(name), f"all/{name}")
    for name, stored in {"bool": "int8", "float16": "float32", "int64": "int64"}.items():
        assert_holds(flowrun, "y.nc", X.astype(name).astype(stored), f"all/{name}")


@pytest.mark.parametrize("path", PATHS)
def test_scalars_reductions_and_lengths_that_are_found_late(flowrun, path):
    flowrun.run(
        [
            READ,
            {"op": "reduce", "by": "max"},
            write(path, dataset="peak", chunks=[7, 7]),
            {"op": "reduce", "by": "max", "axis": [0, 1]},
            write(path, dataset="top", codec="gzip"),
            {"op": "select", "in": "x", "where": "x[0, 0] > 2"},
            write(path, dataset="some", chunks=[4, 8, 50], codec="gzip"),
            {"op": "select", "in": "x", "where": "x[0, 0] > 99"},
            write(path, dataset="none"),
        ],
        chunk=5000,
    )
    assert_holds(flowrun, path, X.max(0), "peak")
    assert_holds(flowrun, path, np.asarray(X.max()), "top")
    assert_holds(flowrun, path, X[X[:, 0, 0] > 2], "some")
    assert_holds(flowrun, path, X[:0], "none")


@pytest.mark.parametrize("source", [[], [{"op": "select", "where": "x[0, 0] > 1"}]])
def test_shards_have_the_same_bytes_however_the_job_runs(flowrun, source):
    job = [READ, *source, write("y.zarr", chunks=[4, 8, 16], shards=[12, 16, -1])]
    flowrun.run(job)
    first = contents(flowrun.folder / "y.zarr")
    flowrun.run(job, chunk=100, threads=5)
    assert contents(flowrun.folder / "y.zarr") == first
    assert_holds(flowrun, "y.zarr", X[X[:, 0, 0] > 1] if source else X)
    array = from_zarr(flowrun.folder / "y.zarr")
    assert array.chunks == (4, 8, 16) and array.shards == (12, 16, 48)


@pytest.mark.parametrize("dtype", ["float16", "int32"])
@pytest.mark.parametrize("source", [[], [{"op": "expr", "expr": "x + 0"}]])
@pytest.mark.parametrize("chunks", [[-1, 7, 9], [150, 1, 200], [1, 30, 30]])
@pytest.mark.devices("test", "cuda")
def test_bands_that_are_larger_than_the_memory(flowrun, chunks, source, dtype):
    x = np.random.default_rng(1).integers(0, 99, (200, 90, 110)).astype(dtype)
    if chunks[0] == 1:
        x = x.reshape(2, 900, 1100)
    flowrun.save("x.npy", x)
    keys = {"chunks": chunks, "codec": "blosc-lz4", "dtype": dtype}
    result = flowrun.run([READ, *source, write("y.zarr", **keys)], host_memory=2 * MiB)
    assert result.report["peak_host_bytes"] <= 2 * MiB
    np.testing.assert_array_equal(with_tensorstore(flowrun.folder / "y.zarr"), x, strict=True)


@on_cpu
@pytest.mark.parametrize("source", [[], [{"op": "expr", "expr": "x + 0"}]])
def test_large_bands_are_gathered_or_shared_by_the_cores(flowrun, source):
    x = np.random.default_rng(2).integers(0, 9, (43, 500, 500), np.uint16)
    flowrun.save("x.npy", x)
    keys = {"chunks": [36, 96, 128], "codec": "blosc-lz4", "dtype": "uint16"}
    flowrun.run([READ, *source, write("y.zarr", **keys)], threads=3)
    assert_holds(flowrun, "y.zarr", x)


@pytest.mark.parametrize("chunks", [None, [100, 8, 20], [7, 33, 9]])
def test_chunks_of_the_input_are_kept_or_changed_with_one_decoding(flowrun, chunks):
    x = np.random.default_rng(3).integers(0, 99, (190, 100, 130)).astype("f4")
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(50, 16, 20), compression="lzf")
    job = [READ | {"path": "x.h5"}, {"op": "expr", "expr": "x * 0.5"}]
    report = flowrun.run([*job, write("y.zarr", chunks=chunks)], host_memory=3 * MiB).report
    assert report["chunks_decoded"]["cpu"] == 4 * 7 * 7
    assert list(from_zarr(flowrun.folder / "y.zarr").chunks) == (chunks or [50, 16, 20])
    np.testing.assert_array_equal(with_tensorstore(flowrun.folder / "y.zarr"), x * 0.5)


@needs_mpi
@on_cpu
def test_ranks_write_the_same_bytes(flowrun):
    job = [
        READ,
        write("y.zarr", dataset="plain", chunks=[2, 16, 16]),
        write("y.zarr", dataset="sharded", chunks=[2, 16, 16], shards=[8, 32, 32]),
        write("y.nc", chunks=[2, 16, 16], codec="gzip"),
    ]
    flowrun.run(job)
    alone = contents(flowrun.folder)
    result = flowrun.run(job, chunk=8 * KiB, **on_ranks(3))
    assert min(chunks_of(result)) > 0 and contents(flowrun.folder) == alone
    assert_holds(flowrun, "y.zarr", X, "plain")


@pytest.fixture
def weather(flowrun):
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("netCDF4")
    pytest.importorskip("zarr")
    coordinates = {
        "time": ("time", np.arange(53) * 6, {"units": "hours since 2000-01-01"}),
        "lat": ("lat", np.linspace(-80, 80, 30, dtype="f4"), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(41) * 8.0, {"units": "degrees_east"}),
    }
    air = (("time", "lat", "lon"), X.astype("f4"), {"units": "K", "long_name": "air, in °K"})
    xarray.Dataset({"air": air}, coordinates).to_netcdf(flowrun.folder / "air.nc")
    return lambda name: xarray.load_dataset(flowrun.folder / name)


@on_cpu
@pytest.mark.parametrize("path", ["y.zarr", "y.nc"])
def test_xarray_finds_names_coordinates_and_units(flowrun, weather, path):
    job = [
        {"op": "read", "path": "air.nc", "dataset": "air", "name": "air"},
        write(path, dataset="air"),
        {"op": "reduce", "by": "max"},
        write(path, dataset="peak"),
        {"op": "slice", "in": "air", "start": 10},
        write(path, dataset="later"),
    ]
    flowrun.run(job)
    flowrun.run(job)  # which writes every array again, coordinates included
    got, air = weather(path), weather("air.nc")["air"]
    assert got["air"].identical(air)
    assert got["peak"].equals(air.max("time")) and got["peak"].units == "K"
    assert got["later"].rename(time_2="time").equals(air[10:])
    flowrun.run([READ, *(write(path, dataset=name) for name in got.data_vars)], status=2).says(
        "which replacing it would lose"
    )


@on_cpu
@pytest.mark.parametrize("path", ["y.zarr", "y.nc"])
def test_packed_values_keep_their_meaning(flowrun, weather, path):
    given = weather("air.nc")
    given["air"][0, 0, 0] = np.nan
    given["packed"] = given["air"]
    packing = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -99}
    encoding = {"air": {"_FillValue": -1e30}, "packed": packing}
    given.to_netcdf(flowrun.folder / "x.nc", encoding=encoding)
    job = []
    for name in encoding:
        job += [{"op": "read", "path": "x.nc", "dataset": name, "unpack": False}]
        job += [write(path, dataset=name)]
    flowrun.run(job)
    assert weather(path).equals(given)


@on_cpu
def test_netcdf4_can_add_to_a_result(flowrun):
    netcdf = pytest.importorskip("netCDF4")
    flowrun.run([READ, write("y.nc", codec="gzip", level=4, meta={"units": "m"})])
    with netcdf.Dataset(flowrun.folder / "y.nc", "a") as file:
        assert file["data"].dimensions == ("dim_0", "dim_1", "dim_2")
        assert list(file.variables) == ["data"] and file["data"].units == "m"
        assert file["data"].filters().items() >= {"zlib": True, "complevel": 4}.items()
        file.createVariable("more", "f4", ("dim_1",))[:] = 1
    assert_holds(flowrun, "y.nc", np.ones(30, "f4"), "more")


@on_cpu
@pytest.mark.parametrize(
    "nodes, problem",
    [
        ([write("y.npy", chunks=[1, 1, 1])], "only Zarr, NetCDF and HDF5"),
        ([write("y.zarr", chunks=[4, 4])], "each of the array's 3 axes"),
        ([write("y.zarr", chunks=[4, 0, 4])], "must be positive"),
        ([write("y.zarr", chunks=[2**20, 2**10, 4])], "at most 1.0 GiB"),
        ([write("y.zarr", chunks=[4, 4, 4], shards=[8, 8, 6])], "whole chunks of [4, 4, 4]"),
        ([write("y.zarr", chunks=[1, 1, 1], shards=[999, 999, 9])], "at most 1048576 chunks"),
        ([write("y.h5", shards=[8, 8, 8])], "only Zarr has shards"),
        ([write("y.h5", level=3)], "none has no levels"),
        ([write("y.zarr", codec="gzip", level=10)], "level"),
        ([write("y.zarr", dataset="../z")], "can't have '..'"),
        ([write("y.zarr", dataset="zarr.json")], "doesn't allow the name"),
        ([write("y.zarr", live=True)], "only once they are whole"),
        ([write("y.zarr", dtype="uint4")], "can't hold uint4"),
        ([write("y.nc", dtype="complex64")], "no complex numbers"),
        ([write("y.zarr.gz")], ".gz or .zst"),
        ([write("-", format="zarr")], "standard output"),
        ([write("-", format="netcdf")], "regular file"),
        ([write("job.yaml", format="zarr")], "Not a directory"),
        ([write("y.zarr"), write("./y.zarr/")], "written twice"),
        ([write("y.h5", dataset="a"), write("y.h5", dataset="a/b")], "would lie in the other"),
        ([write("y.h5", dataset="a"), write("y.h5", format="netcdf")], "another format"),
        ([{"op": "select", "where": "x[0, 0] > 1"}, write("y.nc", chunks=[-1, 1, 1])], "axis 0"),
    ],
)
def test_refusals(flowrun, nodes, problem):
    flowrun.run([READ, *nodes], status=2).says(problem)
    assert {path.name for path in flowrun.folder.iterdir()} == {"job.yaml", "x.npy"}
