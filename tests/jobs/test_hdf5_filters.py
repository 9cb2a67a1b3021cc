"""HDF5's built-in filters, against hdf5plugin. flowrun is given no plugins."""

import numpy as np
import pytest

from harness.formats import assert_reads, assert_refused, reading

h5py = pytest.importorskip("h5py")
hdf5plugin = pytest.importorskip("hdf5plugin")
pytestmark = pytest.mark.devices("cpu")

FILTERS = {
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle-lz4": hdf5plugin.Bitshuffle(cname="lz4"),
    "bitshuffle-zstd": hdf5plugin.Bitshuffle(nelems=264, cname="zstd"),
    "lz4": hdf5plugin.LZ4(),
    "lz4-blocks": hdf5plugin.LZ4(nbytes=1000),
    "zstd": hdf5plugin.Zstd(),
    "blosc-blosclz": hdf5plugin.Blosc("blosclz", shuffle=0),
    "blosc-lz4": hdf5plugin.Blosc("lz4", shuffle=2),
    "blosc-snappy": hdf5plugin.Blosc("snappy"),
    "blosc-zstd": hdf5plugin.Blosc("zstd"),
}


def counts(dtype):
    x = np.random.default_rng(1).poisson(3, (45, 301)).astype(dtype)
    x[20:30] = np.random.default_rng(2).integers(0, 256, (10, 301))
    return x


@pytest.mark.parametrize("name", FILTERS)
def test_filter(flowrun, name):
    flowrun.env["HDF5_PLUGIN_PATH"] = str(flowrun.folder)
    dtypes = ["u1", ">i2", "f4", "c16"]
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        for dtype in dtypes:
            file.create_dataset(dtype, data=counts(dtype), chunks=(31, 299), **FILTERS[name])
        # The library reads this one itself, since it must convert the numbers.
        file.create_dataset("wide", data=counts(np.longdouble), chunks=(31, 99), **FILTERS[name])
    for dtype in dtypes:
        assert_reads(flowrun, "x.h5", counts(dtype), dataset=dtype)
    assert_reads(flowrun, "x.h5", counts("f8"), dataset="wide")


@pytest.mark.parametrize("name", ["bitshuffle-lz4", "lz4", "blosc-lz4"])
def test_short_chunk(flowrun, name):
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        x = file.create_dataset("x", data=counts("i2"), chunks=(15, 301), **FILTERS[name])
        x.id.write_direct_chunk((15, 0), x.id.read_direct_chunk((15, 0))[1][:-40])
    assert_refused(flowrun, reading("x.h5"), "[15, 0]", "damaged")


@pytest.mark.parametrize("size", [1, 33, 65_536, 200_001])
def test_fletcher32_of_long_chunks_and_the_largest_sums(flowrun, size):
    x = np.random.default_rng(size).integers(0, 256, (2, size), np.uint8)
    x[0] = 255
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=(1, size), fletcher32=True)
    flowrun.run(reading("x.h5"))
    np.testing.assert_array_equal(flowrun.load("y.npy"), x)
