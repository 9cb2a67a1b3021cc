"""Coordinates, as xarray finds them in the outputs."""

import numpy as np
import pytest

from harness.formats import reading
from harness.labelled import save_netcdf, temperatures, xarray

cftime = pytest.importorskip("cftime")
pytestmark = pytest.mark.devices("cpu")


def result_of(flowrun, job):
    flowrun.run(job)
    return xarray.load_dataarray(flowrun.folder / job[-1]["path"], decode_times=False)


def assert_labelled_like(got, want):
    xarray.testing.assert_allclose(got, want, rtol=1e-5)
    for name in want.coords:
        assert got[name].attrs == want[name].attrs


@pytest.mark.filterwarnings("ignore:.*onsolidated")
@pytest.mark.parametrize("output", ["y.nc", "y.zarr"])
def test_a_time_mean_has_its_places_and_units(flowrun, output):
    data = save_netcdf(flowrun, "x.nc", temperatures(), zlib=True, chunksizes=(5, 2, 3))
    mean = {"op": "reduce", "by": "mean", "axis": "time"}
    got = result_of(flowrun, reading("x.nc", mean, dataset="t", to=output))
    assert_labelled_like(got, data.mean("time"))
    assert got.attrs == {"units": "K", "long_name": "temperature"}
    assert (got.lat.dtype, got.lon.dtype) == (np.float32, np.float64)


@pytest.mark.parametrize(
    ("step", "want"),
    [
        ({"op": "slice", "start": 3, "step": 5}, lambda t: t[3::5]),
        ({"op": "slice", "axis": "lon", "start": -2, "step": -3}, lambda t: t[..., -2::-3]),
        ({"op": "transpose"}, lambda t: t.T),
        ({"op": "shift", "by": 2, "fill": "drop"}, lambda t: t.shift(time=2)[2:]),
        ({"op": "scan"}, lambda t: t.copy(data=np.cumsum(t.values, 0, dtype="f8"))),
        ({"op": "expr", "expr": "sqrt(x)"}, np.sqrt),
        (
            {"op": "reduce", "by": "mean", "every": 5},
            lambda t: t.coarsen(time=5, boundary="pad").mean(),
        ),
        (
            {"op": "reduce", "by": "min", "axis": "lat", "keepdims": True},
            lambda t: t.min("lat", keepdims=True),
        ),
    ],
)
def test_coordinates_follow_their_axes(flowrun, step, want):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    got = result_of(flowrun, reading("x.nc", step, dataset="t", to="y.nc"))
    assert_labelled_like(got, want(data))


def test_reading_the_first_frames_keeps_their_times(flowrun):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    got = result_of(flowrun, reading("x.nc", dataset="t", count=7, to="y.nc"))
    assert_labelled_like(got, data[:7])


def test_a_coordinate_that_inputs_disagree_on_is_dropped(flowrun):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    job = [
        {"op": "read", "path": "x.nc", "dataset": "t", "name": "all"},
        {"op": "slice", "start": 1, "name": "late"},
        {"op": "slice", "in": "all", "stop": -1, "name": "early"},
        {"op": "expr", "in": {"a": "late", "b": "early"}, "expr": "a - b"},
        {"op": "write", "path": "y.nc"},
    ]
    assert_labelled_like(result_of(flowrun, job), data.diff("time").drop_vars("time"))


def test_a_packed_coordinate_is_unpacked(flowrun):
    data = temperatures()
    data.lat.encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": 999}
    save_netcdf(flowrun, "x.nc", data)
    assert_labelled_like(result_of(flowrun, reading("x.nc", dataset="t", to="y.nc")), data)


@pytest.mark.parametrize(
    "calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
)
def test_the_times_of_joined_files_are_in_the_first_one_s_units(flowrun, calendar):
    clocks = [
        "hours since 2000-01-01",
        "days since 1500-2-28 12:00",
        "minutes since 2100-03-01T00:30:00Z",
        "seconds since 1970-01-01 00:00:00.5 +05:30",
    ]
    parts = [temperatures(3, units=units, calendar=calendar) for units in clocks]
    for k, part in enumerate(parts):
        save_netcdf(flowrun, f"x{k}.nc", part)
    got = result_of(flowrun, reading("x*.nc", dataset="t", to="y.nc"))
    dates = [cftime.num2date(part.time.values, part.time.units, calendar) for part in parts]
    want = cftime.date2num(np.concatenate(dates), clocks[0], calendar)
    np.testing.assert_allclose(got.time, want, rtol=1e-15)
    assert got.time.attrs == parts[0].time.attrs


def test_stacked_files_keep_what_they_have_in_common(flowrun):
    data = temperatures()
    for k in range(2):
        save_netcdf(flowrun, f"x{k}.nc", data[12 * k : 12 * k + 12])
    got = result_of(flowrun, reading("x*.nc", dataset="t", stack=True, to="y.nc"))
    assert got.dims[1:] == data.dims and set(got.coords) == {"lat", "lon"}


@pytest.mark.filterwarnings("ignore:.*onsolidated")
@pytest.mark.parametrize("output", ["y.nc", "y.zarr"])
def test_a_dataset_of_an_axis_s_name_does_not_relabel_it(flowrun, output):
    data = save_netcdf(flowrun, "x.nc", temperatures())
    job = [
        {"op": "read", "path": "x.nc", "dataset": "t"},
        {"op": "slice", "axis": "lat", "step": -1},
        {"op": "write", "path": output, "dataset": "t"},
        {"op": "read", "path": "x.nc", "dataset": "lat"},
        {"op": "write", "path": output, "dataset": "lat"},
    ]
    flowrun.run(job)
    got = xarray.load_dataset(flowrun.folder / output, decode_times=False)
    assert_labelled_like(got.t.rename(lat_2="lat"), data[:, ::-1])


def test_files_that_are_joined_as_packed_have_no_units(flowrun):
    for k, scale in enumerate((0.01, 0.02)):
        save_netcdf(
            flowrun, f"x{k}.nc", temperatures(), dtype="i2", scale_factor=scale, _FillValue=-1
        )
    assert not result_of(flowrun, reading("x*.nc", dataset="t", unpack=False, to="y.nc")).attrs
