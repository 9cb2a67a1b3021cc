"""Arrays with named axes and coordinates."""

import numpy as np
import pytest

xarray = pytest.importorskip("xarray")
pytest.importorskip("netCDF4")


def temperatures(times=24, lons=8, **of_time):
    values = np.random.default_rng(times).normal(280, 10, (times, 5, lons)).astype("f4")
    clock = {"units": "hours since 2000-01-01"} | of_time
    coordinates = {
        "time": ("time", 6 * np.arange(times, dtype="i4"), clock),
        "lat": ("lat", np.linspace(-50, 50, 5, dtype="f4"), {"units": "degrees_north"}),
        "lon": ("lon", np.linspace(0, 360, lons, endpoint=False), {"units": "degrees_east"}),
    }
    attributes = {"units": "K", "long_name": "temperature", "comment": "made up"}
    return xarray.DataArray(values, coordinates, name="t", attrs=attributes)


def save_netcdf(flowrun, name, array, **encoding):
    array.to_netcdf(flowrun.folder / name, engine="netcdf4", encoding={array.name: encoding})
    return array
