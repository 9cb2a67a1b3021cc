"""Reading classic NetCDF, against netCDF4."""

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading

netCDF4 = pytest.importorskip("netCDF4")
on_cpu = pytest.mark.devices("cpu")

FORMATS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def save(flowrun, variables, name="x.nc", kind=FORMATS[0]):
    """Each is its dimensions, its values and its attributes. The dimension `t` is unlimited."""
    with netCDF4.Dataset(flowrun.folder / name, "w", format=kind) as file:
        file.title = "odd"
        for key, (dimensions, x, attributes) in variables.items():
            for dimension, size in zip(dimensions, x.shape, strict=True):
                if dimension not in file.dimensions:
                    file.createDimension(dimension, None if dimension == "t" else size)
            own = dict(attributes)
            fill = own.pop("_FillValue", None)
            variable = file.createVariable(key, x.dtype, tuple(dimensions), fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable.setncatts(own)
            variable[...] = x


@on_cpu
@pytest.mark.parametrize("kind", FORMATS)
def test_fixed_and_record_variables(flowrun, kind):
    dtypes = ["i1", "i2", "i4", "f4", "f8"] + (["u1", "u2", "u8"] if kind == FORMATS[2] else [])
    variables = {"scalar": ("", np.float64(2.5), {}), "fixed": ("yx", noise("i2", 3, 5), {})}
    variables |= {dtype: ("tx", noise(dtype, 11, 5), {}) for dtype in dtypes}
    save(flowrun, variables, kind=kind)
    for name, (_, x, _) in variables.items():
        flowrun.run(reading("x.nc", dataset=name))
        assert_close(flowrun.load("y.npy"), np.asarray(x), 0)


@pytest.mark.parametrize("shape", [(9000, 11), (9, 20001), (3, 140001)])
def test_records_of_any_size(flowrun, shape):
    x = noise("i2", *shape)
    save(flowrun, {"x": ("ty", x, {}), "other": ("ty", ~x, {})})
    assert_reads(flowrun, "x.nc", x, dataset="x")


@on_cpu
def test_a_lone_record_variable_has_no_padding(flowrun):
    x = noise("i1", 7, 3)
    save(flowrun, {"x": ("ty", x, {})}, "x.bin")
    assert_reads(flowrun, "x.bin", x)
    assert_refused(flowrun, reading("x.bin", dtype="int8"), "classic NetCDF", "format: netcdf")
    with open(flowrun.folder / "x.bin", "r+b") as file:
        file.write(b"CDF\1\xff\xff\xff\xff")  # as for a file that was streamed
    assert_reads(flowrun, "x.bin", x)


@on_cpu
def test_files_are_unpacked_and_joined(flowrun):
    x = noise("i2", 6, 4)
    for k, kind in enumerate([FORMATS[0], FORMATS[2], "NETCDF4"]):
        packing = {"scale_factor": 0.5, "add_offset": 1.0 * k, "_FillValue": x[0, 1], "units": "K"}
        variables = {
            "v": ("ty", x, packing),
            "t": ("t", np.arange(6.0) + 6 * k, {"units": "days since 2000-01-01"}),
            "y": ("y", np.float32([1, 2, 3, 4]), {}),
        }
        save(flowrun, variables, f"{k}.nc", kind)
    want = np.where(x == x[0, 1], np.nan, x * 0.5)
    assert_reads(flowrun, "?.nc", np.concatenate([want, want + 1, want + 2]), dataset="v")
    assert_reads(flowrun, "0.nc", x, dataset="v", unpack=False)
    described = info(flowrun, "0.nc")["datasets"]["/v"]
    assert (described["dimensions"], described["meta"]) == (["t", "y"], {"units": "K"})
    save(flowrun, variables | {"y": ("y", np.float32([1, 2, 3, 5]), {})}, "2.nc")
    assert_refused(flowrun, reading("?.nc", dataset="v"), "2.nc", "y")


@on_cpu
def test_refusals(flowrun):
    save(flowrun, {"name": ("y", np.array([b"a", b"b"]), {}), "x": ("ty", noise("f4", 9, 2), {})})
    assert_refused(flowrun, reading("x.nc"), "several", "/name, /x")
    assert_refused(flowrun, reading("x.nc", dataset="name"), "text")
    whole = (flowrun.folder / "x.nc").read_bytes()
    for size in (len(whole) - 1, 40):
        (flowrun.folder / "x.nc").write_bytes(whole[:size])
        assert_refused(flowrun, reading("x.nc", dataset="x"), "truncated")
