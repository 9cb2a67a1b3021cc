"""Inputs and outputs of Python's that aren't plain arrays, and the package's manners."""

import sqlite3
import threading
from collections.abc import Mapping

import h5py
import numpy as np
import pytest

from harness.runner import KiB, MiB

pytestmark = pytest.mark.devices("cpu", "cuda")

X = np.random.default_rng(21).integers(-99, 99, (1003, 14, 9)).astype(np.float32)
DOUBLE = {"op": "expr", "expr": "2*x"}


def chain(*middle):
    return [{"op": "read", "name": "x"}, *middle, {"op": "write", "name": "y"}]


@pytest.fixture
def apply(package, runtime):
    def run(nodes, x, y=None, **settings):
        return package.run(nodes, inputs={"x": x}, outputs={"y": y}, runtime=runtime | settings)[
            "y"
        ]

    return run


class Chunked:
    """An array that notes which slices are taken from it and put in it."""

    def __init__(self, data, chunks=None):
        self.data, self.shape, self.dtype, self.chunks = data, data.shape, data.dtype, chunks
        self.slices = []

    def __getitem__(self, index):
        self.slices.append(index)
        return self.data[index]

    def __setitem__(self, index, frames):
        self.slices.append(index)
        self.data[index] = frames


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def unaligned(x):
    return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


@pytest.mark.parametrize(
    "x",
    [
        X[::-2, :, 1::3],
        np.asfortranarray(X),
        X.astype(">f4"),
        X.astype(">i2").T,
        read_only(X),
        read_only(X > 0),
        unaligned(X),
        np.broadcast_to(X[0], X.shape),
        X.astype(">f4")[:0],
        np.array(3, ">f4"),
        np.float32(3),
    ],
    ids=lambda x: f"{x.dtype.str}{x.strides}",
)
def test_any_layout_is_an_input(apply, x):
    y = apply(chain(), x)
    assert y.dtype == x.dtype.newbyteorder("=") and y.shape == x.shape and np.array_equal(y, x)
    if x.ndim and x.size:
        assert np.array_equal(apply(chain(), iter([x[:5], x[5:]])), x)


@pytest.mark.parametrize("chunks", [None, (100, 4, 5), (7, 14, 9), (5000, 1, 1)])
def test_an_array_is_read_along_its_chunks_within_the_cap(package, runtime, chunks):
    whole = np.tile(X, (8, 1, 1))
    x, cap = Chunked(whole, chunks), (64 if chunks and chunks[0] > 100 else 2) * MiB
    settings = runtime | {"host_memory": cap, "threads": 2}
    result = package.run(chain(DOUBLE), inputs={"x": x}, outputs="y", runtime=settings)
    assert np.array_equal(result["y"], 2 * whole) and result.report["peak_host_bytes"] <= cap
    assert sum(whole[box].size for box in x.slices) < 1.2 * whole.size
    assert max(whole[box].nbytes for box in x.slices) < cap / 8
    for box in x.slices:
        assert all(part.start % size == 0 for part, size in zip(box, chunks or ()))


def test_a_slice_of_a_huge_array_reads_little(apply):
    x = Chunked(np.broadcast_to(np.arange(256.0), (10**10, 256)))
    assert np.array_equal(
        apply(chain({"op": "slice", "start": 10**9, "stop": 10**9 + 3}), x), x.data[:3]
    )
    assert len(x.slices) < 100


def test_hdf5_datasets_in_and_out(apply, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        x = file.create_dataset("x", data=X.astype(">f4"), chunks=(50, 5, 9), compression="gzip")
        y = file.create_dataset("y", X.shape, "f4", chunks=(64, 14, 2))
        assert apply(chain(DOUBLE), x, y) is y and np.array_equal(y, 2 * X)
        peak = file.create_dataset("peak", (), "f4")
        apply(chain({"op": "reduce", "by": "max", "axis": None}), x, peak)
        assert peak[()] == X.max()


def test_pandas_columns(package, apply):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(X[:, 0, :2], index=np.arange(len(X))[::-1], columns=["a", "b"])
    assert np.array_equal(apply(chain(DOUBLE), table["b"]), 2 * X[:, 0, 1])
    assert np.array_equal(apply(chain(DOUBLE), table), 2 * X[:, 0, :2])
    with pytest.raises(package.InputError, match="dtype object"):
        apply(chain(), pandas.Series(["a"]))


def test_zarr_arrays(apply, tmp_path):
    zarr = pytest.importorskip("zarr")
    x, y = (
        zarr.open(tmp_path / name, mode="w", shape=X.shape, dtype="f4", chunks=(300, 5, 9))
        for name in "xy"
    )
    x[:] = X
    assert apply(chain(DOUBLE), x, y) is y and np.array_equal(y[:], 2 * X)


def test_dask_and_xarray_arrays(apply):
    dask, xarray = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
    lazy = dask.from_array(X, (300, 5, -1))[7:] + 1
    for x in (lazy, xarray.DataArray(lazy), xarray.DataArray(X[7:] + 1)):
        y = xarray.DataArray(np.empty_like(X[7:]))
        assert np.array_equal(apply(chain(DOUBLE), x, y), 2 * (X[7:] + 1))


@pytest.mark.parametrize("shape", [(1003, 14, 9), (17, 59, 14, 9), (1003, 126), (1, 1003, 126)])
def test_tiff_series(apply, tmp_path, shape):
    tifffile = pytest.importorskip("tifffile")
    tifffile.imwrite(tmp_path / "x.tif", X.reshape(shape), photometric="minisblack")
    with tifffile.TiffFile(tmp_path / "x.tif") as file:
        assert np.array_equal(apply(chain(), file.series[0], host_memory=8 * MiB), X.reshape(shape))


def test_an_output_gets_whole_chunks_in_order(apply):
    y = Chunked(np.empty_like(X), (100, 1, 1))
    assert apply(chain(DOUBLE), X, y) is y and np.array_equal(y.data, 2 * X)
    assert y.slices == [slice(at, min(at + 100, len(X))) for at in range(0, len(X), 100)]


def test_strided_outputs_and_lists_are_filled(apply):
    room = np.zeros((len(X), 2, 14, 9), ">f4")
    kept = apply(chain({"op": "select", "where": "x[0, 0] > 0"}), X, room[:, 1])
    assert np.array_equal(kept, X[X[:, 0, 0] > 0]) and np.shares_memory(kept, room)
    assert not room[:, 0].any()
    assert apply(chain(DOUBLE), X.ravel(), []) == (2 * X).ravel().tolist()


@pytest.mark.parametrize(
    "nodes, x, y, message",
    [
        (chain(), X, Chunked(X[1:].copy()), "room for 1002 frames, but 1003 come"),
        (chain(), [X, X], Chunked(X.copy()), "room for 1003 frames, but at least"),
        (chain(), X, Chunked(X[:, 1:].copy()), "output array has shape"),
        (chain(), X, Chunked(X.astype("f8")), "add dtype: float64"),
        (chain(), X, read_only(X)[:, ::-1], "read-only"),
        (chain(), X, 3, "takes no slices"),
        (chain(), X[::-1], X, "overlaps"),
        (chain(), "x.npy", None, "not an array or blocks"),
        (chain(), np.zeros(3, "i4,f4"), None, "records can't be shared"),
        (chain(), np.zeros(6, "i4,f4")[::2], None, "records can't be shared"),
        (chain(), np.zeros(3, "M8[s]"), None, "dtype datetime64"),
    ],
)
def test_what_does_not_fit_is_refused(package, apply, nodes, x, y, message):
    with pytest.raises(package.InputError, match=message):
        apply(nodes, x, y)


def test_an_arrays_own_exception_comes_back(apply):
    class Broken(Chunked):
        def __getitem__(self, *_):
            raise OSError("mine")

        __setitem__ = __getitem__

    for x, y in ((Broken(X), None), (X, Broken(X.copy()))):
        with pytest.raises(OSError, match="mine"):
            apply(chain(), x, y)


@pytest.mark.parametrize("dark", [X[0], X[0, :1, ::-1]])
def test_a_stacked_array_is_an_operand_for_every_frame(package, runtime, dark):
    nodes = [
        {"op": "read", "name": "dark", "stack": True},
        *chain({"op": "expr", "in": ["x", "dark"], "expr": "x - dark"}),
    ]
    y = package.run(nodes, inputs={"x": X, "dark": dark}, outputs="y", runtime=runtime)["y"]
    assert np.array_equal(y, X - dark)


@pytest.mark.parametrize("streamed", [False, True])
def test_generators_run_on_the_calling_thread(package, runtime, streamed):
    database, threads = sqlite3.connect(":memory:"), set()
    database.execute("create table t (v)")
    database.executemany("insert into t values (?)", [(k,) for k in range(30_000)])

    def blocks(size):
        cursor = database.execute("select v from t")
        while rows := cursor.fetchmany(size):
            threads.add(threading.get_ident())
            yield np.array(rows)

    nodes = [{"op": "read", "name": "a"}, *chain({"op": "expr", "in": ["a", "x"], "expr": "a + x"})]
    keywords = {
        "inputs": {"a": blocks(7000), "x": blocks(100)},
        "runtime": runtime | {"chunk": KiB},
    }
    if streamed:
        y = np.concatenate(list(package.stream(nodes, "y", **keywords)))
    else:
        y = package.run(nodes, outputs="y", **keywords)["y"]
    database.close()
    assert np.array_equal(y[:, 0], 2 * np.arange(30_000)) and threads == {threading.get_ident()}


def test_sizes_dtypes_and_paths_are_taken_as_they_come(package, runtime, tmp_path):
    nodes = [
        {"op": "generate", "frames": np.int64(3), "expr": "where(on, i, a)", "dtype": float},
        {"op": "fir", "taps": "$taps"},
        {"op": "write", "path": "$to", "dtype": "$kind"},
    ]
    params = {
        "on": np.True_,
        "a": np.nan,
        "taps": np.float32([0.5]),
        "to": tmp_path / "y.npy",
        "kind": np.dtype("f2"),
    }
    job = {"params": dict.fromkeys(params), "nodes": nodes}
    engine = package.Engine(device_memory="64MiB", host_memory=6.4e7)
    engine.run(job, runtime=runtime | {"host_memory": "1 MiB"}, **params)
    assert repr(np.load(params["to"])) == repr(np.float16([0, 0.5, 1]))
    with pytest.raises(package.InputError, match="lots"):
        package.Engine(host_memory="lots")


def test_a_result_is_a_mapping_with_a_short_repr(package, runtime):
    result = package.run(chain(), inputs={"x": X}, outputs="y", runtime=runtime)
    assert isinstance(result, Mapping) and list(result) == ["y"] and "x" not in result
    assert "y: float32 [1003, 14, 9]" in repr(result) and len(repr(result)) < 80


@pytest.mark.parametrize(
    "nodes, keywords, message",
    [
        (chain(), {"input": {"x": X}}, "did you mean 'inputs'"),
        (chain(), {"inputs": {"x": X}, "output": ["y"]}, "did you mean 'outputs'"),
        (chain(), {"inputs": {"x": X}, "outputs": "y", "progres": True}, "did you mean 'progress'"),
        (chain(), {"inputs": {"x": X}, "gain": X[:9]}, "no param 'gain'"),
        (chain(), {"inputs": {"x": X}, "threads": 2}, "a key of `runtime`"),
        (chain({"op": "fir", "taps": [X[0] + 1j]}), {}, "can't hold"),
        (chain({"op": "fir", "taps": set(range(10_000))}), {}, "can't hold"),
        (chain({"op": "expr", "expr": X[:9]}), {"inputs": {"x": X}}, "expected one value"),
    ],
)
def test_messages_are_short(package, runtime, nodes, keywords, message):
    with pytest.raises(package.InputError, match=message) as caught:
        package.run(nodes, runtime=runtime, **keywords)
    assert len(str(caught.value)) < 200


def test_progress_ends_at_one(package, runtime, capsys):
    seen = []
    for progress in (seen.append, True):
        package.run(chain(), inputs={"x": X}, outputs="y", runtime=runtime, progress=progress)
    assert (seen[-1].fraction, seen[-1].bytes) == (1, X.nbytes)
    assert "[########################] 100%" in capsys.readouterr().err


def test_a_kernels_source_may_be_text(package, apply):
    node = {"op": "kernel", "source": "__device__ float f(float x) { return -x; }", "entry": "f"}
    assert np.array_equal(apply(chain(node), X), -X)
    with pytest.raises(package.InputError, match="source.2"):
        apply(chain(node | {"source": "__device__ float f(float x) {\n return y; }"}), X)


def test_an_output_that_is_an_input_by_another_handle_is_refused(package, apply, tmp_path):
    xarray, zarr = pytest.importorskip("xarray"), pytest.importorskip("zarr")
    x = X.copy()
    np.save(tmp_path / "x.npy", x)
    mapped = [np.load(tmp_path / "x.npy", mmap_mode="r+") for _ in range(2)]
    table = xarray.Dataset({"x": (["a", "b", "c"], x)})
    table.to_zarr(tmp_path / "x.zarr", consolidated=False)
    lazy = xarray.open_dataset(tmp_path / "x.zarr", consolidated=False).x
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = x
        file["other"] = x
        for source, output in [
            (file["x"], file["x"]),
            (table.x, table.x),
            (xarray.DataArray(x[::-1]), x),
            (zarr.open(tmp_path / "x.zarr/x"), zarr.open(tmp_path / "x.zarr")["x"]),
            (lazy, zarr.open(tmp_path / "x.zarr/x")),
            mapped,
        ]:
            with pytest.raises(package.InputError, match="overlaps"):
                apply(chain(), source, output)
        assert np.array_equal(apply(chain(DOUBLE), file["x"], file["other"]), 2 * X)
    assert np.array_equal(apply(chain(), mapped[0][:500], mapped[1][500:1000]), X[:500])


def test_a_packed_variable_of_netcdf4_is_read_unpacked(apply, tmp_path):
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("t", 2)
        variable = file.createVariable("v", "i2", ("t",))
        variable.scale_factor = 0.5
        variable[:] = [1, 1.5]
        assert apply(chain(), variable).tolist() == [1, 1.5]


def test_masked_rows_that_a_function_returns_become_nan(apply):
    node = {"op": "python", "function": lambda x: [np.ma.masked_less(row, 0) for row in x]}
    np.testing.assert_array_equal(apply(chain(node), X[:9]), np.where(X[:9] < 0, np.nan, X[:9]))


def test_a_function_is_not_given_inputs_by_name(package, apply):
    node = {"op": "python", "function": np.subtract, "in": {"b": "x", "a": "x"}}
    with pytest.raises(package.InputError, match="by position"):
        apply(chain(node), X)
