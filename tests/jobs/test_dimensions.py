"""Axes by name, `units`, and files that are joined, against xarray."""

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_refused, info, reading
from harness.labelled import save_netcdf, temperatures

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.devices("cpu")


@pytest.mark.parametrize(
    ("steps", "want"),
    [
        ([{"op": "reduce", "by": "mean", "axis": "time"}], lambda t: t.mean("time")),
        ([{"op": "reduce", "by": "max", "axis": ["lon", 0]}], lambda t: t.max(["lon", "time"])),
        ([{"op": "slice", "axis": "lat", "step": -2}], lambda t: t.isel(lat=slice(None, None, -2))),
        (
            [
                {"op": "transpose", "axes": ["lon", "time", "lat"]},
                {"op": "expr", "expr": "2 * x"},
                {"op": "reduce", "by": "sum", "axis": "lon"},
                {"op": "slice", "axis": "lat", "start": 1},
            ],
            lambda t: (2 * t).sum("lon").isel(lat=slice(1, None)),
        ),
        ([{"op": "fft", "axis": "lat"}], lambda t: np.complex64(np.fft.fft(t, axis=1))),
    ],
)
def test_an_axis_is_found_by_its_name(flowrun, steps, want):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    flowrun.run(reading("x.nc", *steps, dataset="t"))
    np.testing.assert_allclose(flowrun.load("y.npy"), want(data), rtol=1e-6, atol=1e-3)


def test_an_unknown_name_is_refused(flowrun):
    save_netcdf(flowrun, "x.nc", temperatures())
    flowrun.save("x.npy", np.ones((3, 2)))
    mean = {"op": "reduce", "by": "mean", "axis": "time"}
    assert_refused(flowrun, reading("x.nc", mean | {"axis": "tim"}, dataset="t"), "'tim'", "time")
    assert_refused(flowrun, reading("x.nc", mean, mean, dataset="t"), "no axis named 'time'")
    assert_refused(flowrun, reading("x.npy", mean), "only numbers")


def test_info_names_the_dimensions(flowrun):
    save_netcdf(flowrun, "x.nc", temperatures().drop_vars("lon"))
    assert info(flowrun, "x.nc")["datasets"]["/t"]["dimensions"] == ["time", "lat", "lon"]
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file["x"] = np.ones((2, 3, 4))
        file["x"].dims[2].label = "column"
        file["depth"] = [5, 6]
        file["depth"].make_scale()
        file["x"].dims[0].attach_scale(file["depth"])
    assert info(flowrun, "x.h5")["datasets"]["/x"]["dimensions"] == ["depth", None, "column"]


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        ({"op": "slice", "start": 2}, "units long_name"),
        ({"op": "transpose"}, "units long_name"),
        ({"op": "reduce", "by": "median"}, "units long_name"),
        ({"op": "expr", "expr": "x", "dtype": "float64"}, "units long_name"),
        ({"op": "expr", "expr": "where(x > 280, x, nan)"}, "units long_name"),
        ({"op": "reduce", "by": "std"}, "units"),
        ({"op": "expr", "expr": "abs(x - x)"}, "units"),
        ({"op": "reduce", "by": "var"}, ""),
        ({"op": "reduce", "by": "argmax"}, ""),
        ({"op": "expr", "expr": "x - 273.15"}, ""),
        ({"op": "expr", "expr": "x * x"}, ""),
        ({"op": "expr", "expr": "x", "dtype": "bool"}, ""),
        ({"op": "fft"}, ""),
    ],
)
def test_units_survive_only_what_keeps_them_true(flowrun, step, kept):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    flowrun.run(reading("x.nc", step, dataset="t", to="y.h5"))
    with h5py.File(flowrun.folder / "y.h5") as file:
        got = {key: value for key, value in file["data"].attrs.items() if key in data.attrs}
    assert got == {key: data.attrs[key] for key in kept.split()}


def test_units_of_unpacked_values_are_not_given_to_packed_ones(flowrun):
    packing = {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -1}
    save_netcdf(flowrun, "x.nc", temperatures(), **packing)
    flowrun.run(reading("x.nc", {"op": "slice"}, dataset="t", unpack=False, to="y.h5"))
    with h5py.File(flowrun.folder / "y.h5") as file:
        assert "units" not in file["data"].attrs


def with_time(**attributes):
    return lambda t: t.assign_coords(time=t.time.assign_attrs(attributes))


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        (lambda t: t.isel(lat=slice(None, None, -1)), ["lat -50", "lat 50"]),
        (lambda t: t.assign_coords(lon=t.lon.assign_attrs(units="radians")), ["'radians'"]),
        (lambda t: t.transpose("time", "lon", "lat"), ["lat along axis 1", "axis 2"]),
        (lambda t: t.assign_attrs(units="degC"), ["'K'", "'degC'", "meta"]),
        (with_time(calendar="360_day"), ["time in", "360_day"]),
        (with_time(units="months since 2000-01-01"), ["months since"]),
        (with_time(units="days since 2000-02-30"), ["2000-02-30"]),
        (with_time(units="days since 1500-01-01", calendar="proleptic_gregorian"), ["proleptic"]),
    ],
)
def test_files_that_contradict_each_other_are_refused(flowrun, change, phrases):
    data = save_netcdf(flowrun, "a.nc", temperatures(lons=5))
    save_netcdf(flowrun, "b.nc", change(data))
    assert_refused(flowrun, reading("*.nc", dataset="t"), "a.nc", "b.nc", *phrases)


def test_times_of_different_calendars_are_not_joined_as_values(flowrun):
    for calendar in ("noleap", "360_day"):
        save_netcdf(flowrun, f"{calendar}.nc", temperatures(calendar=calendar))
    assert_refused(flowrun, reading("*.nc", dataset="time"), "noleap", "360_day")


def test_axes_that_are_combined_crosswise_lose_their_names(flowrun):
    save_netcdf(flowrun, "x.nc", temperatures(lons=5))
    job = [
        {"op": "read", "path": "x.nc", "dataset": "t", "name": "a"},
        {"op": "transpose", "axes": ["time", "lon", "lat"], "name": "b"},
        {"op": "expr", "in": ["a", "b"], "expr": "a - b"},
        {"op": "reduce", "by": "sum", "axis": "lat"},
        {"op": "write", "path": "y.npy"},
    ]
    assert_refused(flowrun, job, "no axis named 'lat'")


def test_files_that_differ_only_in_spelling_are_joined(flowrun):
    a = save_netcdf(flowrun, "a.nc", temperatures(lons=7))
    b = a.assign_coords(lon=a.lon.astype("f4")).rename(lat="latitude").assign_attrs(units="kelvin")
    save_netcdf(flowrun, "b.nc", b)
    flowrun.run(reading("*.nc", dataset="t", meta={"units": "K"}))
    assert_close(flowrun.load("y.npy"), np.concatenate([a, b]), 0)


@pytest.mark.parametrize("name", ["full", "short", "inner", "unwritten", "below/short"])
def test_a_variable_is_as_long_as_its_unlimited_dimensions(flowrun, name):
    netcdf = pytest.importorskip("netCDF4")
    values = np.arange(7 * 5 * 3, dtype="f4").reshape(7, 5, 3)
    written = {}
    with netcdf.Dataset(flowrun.folder / "x.nc", "w") as file:
        for dimension, size in {"time": None, "member": None, "x": 3}.items():
            file.createDimension(dimension, size)
        file.createVariable("time", "f8", ["time"])[:] = np.arange(6)

        def add(path, part, **keys):
            axes = ["time", "member", "x"]
            variable = file.createVariable(path, "f4", axes, chunksizes=[2, 2, 2], **keys)
            written[path] = part
            if part.size:
                variable[: len(part), : part.shape[1]] = part

        add("full", values)
        add("short", values[:3], fill_value=-1, compression="zlib")
        add("inner", values[:5, :3])
        add("unwritten", values[:0], fill_value=9)
        add("below/short", values[:1], fill_value=-1)
        add("unfilled", values[:3], fill_value=False)
    with netcdf.Dataset(flowrun.folder / "x.nc") as file:
        # With two unlimited dimensions, the library's own reading leaves some of the fill unset.
        want = np.full(file[name].shape, file[name].get_fill_value())
    part = written[name]
    want[: len(part), : part.shape[1]] = part
    flowrun.run(reading("x.nc", dataset=name, unpack=False))
    np.testing.assert_array_equal(flowrun.load("y.npy"), want)
    assert_refused(flowrun, reading("x.nc", dataset="unfilled"), "no fill value")


def test_a_coordinate_under_a_plugins_filter_travels(flowrun):
    plugins = pytest.importorskip("hdf5plugin")
    depths = np.arange(4000.0) // 8
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file["x"] = np.ones(4000)
        file.create_dataset("depth", data=depths, **plugins.Zstd()).make_scale()
        file["x"].dims[0].attach_scale(file["depth"])
    flowrun.run([{"op": "read", "path": "x.h5", "dataset": "x"}, {"op": "write", "path": "y.nc"}])
    with h5py.File(flowrun.folder / "y.nc") as file:
        np.testing.assert_array_equal(file["depth"], depths)


def test_joined_values_keep_only_the_units_that_they_share(flowrun):
    save_netcdf(flowrun, "x.nc", temperatures())
    for other, units in (("x", "K"), ("x - 273.15", None)):
        nodes = [
            {"op": "read", "path": "x.nc", "dataset": "t", "name": "t"},
            {"op": "expr", "expr": other, "name": "other"},
            {"op": "concat", "in": ["t", "other"]},
            {"op": "write", "path": "y.h5"},
        ]
        flowrun.run(nodes)
        with h5py.File(flowrun.folder / "y.h5") as file:
            assert file["data"].attrs.get("units") == units


@pytest.mark.parametrize(("formula", "is_kept"), [("x[7 - index(0)]", False), ("2 * x", True)])
def test_a_lookup_in_time_loses_the_start(flowrun, formula, is_kept):
    flowrun.save("x.npy", np.arange(8.0))
    read = {"op": "read", "path": "x.npy", "meta": {"sample_rate": 1, "tstart": 60000}}
    flowrun.run([read, {"op": "expr", "expr": formula}, {"op": "write", "path": "y.h5"}])
    with h5py.File(flowrun.folder / "y.h5") as file:
        assert ("tstart" in file["data"].attrs) == is_kept
