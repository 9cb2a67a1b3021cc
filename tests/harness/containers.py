"""Reads the arrays of Zarr, NetCDF and HDF5 results with those formats' own libraries."""

import h5py
import numpy as np
import pytest


def from_zarr(path, dataset=""):
    return pytest.importorskip("zarr").open_array(path, path=dataset, mode="r")


def with_tensorstore(path):
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return pytest.importorskip("tensorstore").open(spec).result().read().result()


def from_container(path, dataset=""):
    if path.suffix == ".zarr":
        return np.asarray(from_zarr(path, dataset)[...])
    if path.suffix == ".nc":
        with pytest.importorskip("netCDF4").Dataset(path) as file:
            file.set_auto_maskandscale(False)
            return np.asarray(file[dataset or "data"][...])
    pytest.importorskip("hdf5plugin")
    with h5py.File(path) as file:
        return np.asarray(file[dataset or "data"][...])


def contents(folder):
    """Each file's bytes, by its path within the folder."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
