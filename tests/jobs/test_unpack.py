"""NetCDF's packed and missing values, against the CF conventions' formula in NumPy."""

import h5py
import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading

on_cpu = pytest.mark.devices("cpu")
f4, nan = np.float32, np.nan
CLOUDS = h5py.enum_dtype({"cumulus": 1, "missing": 255}, "u1")


def save(flowrun, x, name="x.nc", chunks=None, **attributes):
    with h5py.File(flowrun.folder / name, "w") as file:
        file.create_dataset("t", data=x, chunks=chunks).attrs.update(attributes)


def attributes_of(flowrun, name):
    with h5py.File(flowrun.folder / name) as file:
        return dict(file["data"].attrs)


@pytest.mark.parametrize("dtype, chunks", [("i2", None), (">i2", (100, 4)), ("u1", (999, 7))])
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_scale_offset_and_fill(flowrun, dtype, chunks, real):
    x = noise(dtype, 3001, 7)
    fill = x[5, 5]
    scale, offset = real(0.01), real(273.15)
    save(flowrun, x, chunks=chunks, scale_factor=[scale], add_offset=[offset], _FillValue=[fill])
    assert_reads(flowrun, "x.nc", np.where(x == fill, real(nan), x.astype(real) * scale + offset))
    assert_reads(flowrun, "x.nc", x, unpack=False)


@on_cpu
@pytest.mark.parametrize(
    "stored, attributes, want",
    [
        (f4([1, 1e20]), {"_FillValue": f4(1e20)}, f4([1, nan])),
        (f4([1, 1e20]), {"missing_value": 1e20}, f4([1, nan])),
        (f4([1, np.inf]), {"missing_value": 1e300}, f4([1, np.inf])),
        (f4([1, nan]), {"_FillValue": f4(nan)}, f4([1, nan])),
        (np.float16([1, -9]), {"_FillValue": np.float16(-9)}, f4([1, nan])),
        (np.int8([1, 2, 3, 4]), {"missing_value": [1, 3], "_FillValue": 4}, f4([nan, 2, nan, nan])),
        (np.int8([1, 0]), {"missing_value": 256}, f4([1, 0])),
        (np.int8([1, -56]), {"_Unsigned": np.bytes_("true")}, np.uint8([1, 200])),
        (np.uint8([1, 200]), {"_Unsigned": "false"}, np.int8([1, -56])),
        (np.int8([-2, -1]), {"_Unsigned": "true", "_FillValue": np.int8(-1)}, f4([254, nan])),
        (np.int32([2**24 + 1]), {"scale_factor": f4(1)}, np.float64([2**24 + 1])),
        (np.int16([3]), {"scale_factor": 2}, np.float64([6])),
        (np.int16([3]), {"scale_factor": np.bytes_("0.5")}, np.float64([1.5])),
        (f4([3, -1e34]), {"missing_value": "-1.e+34f"}, f4([3, nan])),
        (np.array([1, 255], CLOUDS), {"_FillValue": np.array([255], CLOUDS)}, f4([1, nan])),
        (np.int16([3]), {"missing_value": "none"}, np.int16([3])),
        (np.int64([2**60, 2 - 2**63]), {"_FillValue": 2 - 2**63}, np.float64([2**60, nan])),
        (np.uint64([7, 2**64 - 2]), {"_FillValue": np.uint64(2**64 - 2)}, np.float64([7, nan])),
    ],
)
def test_types_and_marks(flowrun, stored, attributes, want):
    save(flowrun, stored, **attributes)
    flowrun.run(reading("x.nc"))
    assert_close(flowrun.load("y.npy"), want, 0)


@on_cpu
@pytest.mark.parametrize(
    "stored, attributes, cause",
    [
        (np.int64([2**53 + 1]), {"_FillValue": -1}, str(2**53 + 1)),
        (np.int16([1, 2]), {"scale_factor": [0.5, 2]}, "scale_factor"),
        (np.complex64([1j]), {"add_offset": 1.0}, "complex"),
    ],
)
def test_what_cannot_be_unpacked_is_refused(flowrun, stored, attributes, cause):
    save(flowrun, stored, **attributes)
    assert_refused(flowrun, reading("x.nc"), "x.nc", cause, "unpack: false")
    assert_reads(flowrun, "x.nc", stored, unpack=False)


def test_each_file_of_a_list_has_its_own_packing(flowrun):
    x = np.int16([100, 200, -1])
    save(flowrun, x, "0.nc", scale_factor=f4(0.5), _FillValue=np.int16(-1))
    save(flowrun, x, "1.nc", (2,), scale_factor=0.25, add_offset=250.0)
    save(flowrun, x, "2.nc")
    save(flowrun, f4([1, 2, nan]), "3.nc", _FillValue=f4(nan))
    want = np.array([[50, 100, nan], [275, 300, 249.75], [100, 200, -1], [1, 2, nan]])
    assert_reads(flowrun, "*.nc", want.ravel())
    assert_reads(flowrun, "*.nc", want, stack=True)


@on_cpu
def test_applied_attributes_are_gone_and_stale_ones_are_not_written(flowrun):
    packing = {"scale_factor": 0.5, "_FillValue": -1, "_Unsigned": "true", "valid_max": 250}
    save(flowrun, np.int8([-56, -1]), units="K", **packing)
    assert info(flowrun, "x.nc")["datasets"]["/t"]["meta"] == {"units": "K"}
    flowrun.run(reading("x.nc", to="values.h5"))
    assert attributes_of(flowrun, "values.h5") == {"units": "K"}
    flowrun.run(reading("x.nc", to="stored.h5", unpack=False))
    assert attributes_of(flowrun, "stored.h5") == {"units": "K", **packing}
    for copy in ("values.h5", "stored.h5"):
        assert_reads(flowrun, copy, np.array([100, nan]))

    converted = reading("x.nc", to="wider.h5", unpack=False)
    converted[-1]["dtype"] = "int16"
    flowrun.run(converted)
    assert_reads(flowrun, "wider.h5", np.int16([-56, -1]))


@on_cpu
@pytest.mark.parametrize(
    ("stored", "marks"),
    [
        (np.int16([200, -32767, -32768]), [-32767, -32768]),
        (np.uint64([200, 2**64 - 2, 2**64 - 2]), [2**64 - 2]),
    ],
)
def test_a_copy_of_the_stored_numbers_keeps_their_marks(flowrun, stored, marks):
    save(flowrun, stored, scale_factor=0.5, missing_value=np.array(marks, stored.dtype))
    flowrun.run(reading("x.nc", to="y.h5", unpack=False))
    assert attributes_of(flowrun, "y.h5")["missing_value"].tolist() == marks
    assert_reads(flowrun, "y.h5", np.array([100, nan, nan]))


@on_cpu
def test_a_uint64_mark_that_the_first_release_rounded(flowrun):
    save(flowrun, np.uint64([17, 2**64 - 2]), _FillValue=float(2**64 - 2))
    assert_reads(flowrun, "x.nc", np.array([17, nan]))


@on_cpu
def test_using_an_applied_attribute_names_the_key(flowrun):
    save(flowrun, np.int16([4]), scale_factor=0.5)
    by_hand = {"op": "expr", "expr": "x * x.scale_factor"}
    assert_refused(flowrun, reading("x.nc", by_hand), "unpack: false")
    flowrun.run(reading("x.nc", by_hand, unpack=False))
    assert flowrun.load("y.npy").tolist() == [2]


@on_cpu
def test_netcdf_s_dimensions_are_not_variables(flowrun):
    with h5py.File(flowrun.folder / "x.nc", "w") as file:
        bare = file.create_dataset("t", (3,), "f4")
        bare.make_scale("This is a netCDF dimension but not a netCDF variable.         3")
        file["_nc4_non_coord_t"] = x = noise("f4", 2, 3)
    assert_reads(flowrun, "x.nc", x)
    assert_reads(flowrun, "x.nc", x, dataset="t")
