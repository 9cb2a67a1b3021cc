"""Inputs in the formats of particular fields, as their own libraries write them."""

import io
from importlib import import_module
from importlib.util import find_spec

import numpy as np

HAS_PEERS = all(map(find_spec, ["tifffile", "imagecodecs", "astropy", "safetensors"]))


def tiff(x, pick):
    options = {"compression": pick([None, "lzw", "zstd"]), "rowsperstrip": pick([3, 64])}
    tifffile = import_module("tifffile")
    tifffile.imwrite(file := io.BytesIO(), x, photometric="minisblack", **options)
    with tifffile.TiffFile(io.BytesIO(file.getvalue())) as saved:
        return file.getvalue(), sum(len(page.dataoffsets) for page in saved.pages)


def fits(x, pick):
    library = import_module("astropy.io.fits")
    is_tiled = x.dtype.kind in "iu" and 1 < x.itemsize < 8 and x.size < 200 * x.shape[-1]
    hdu = pick([library.ImageHDU, library.CompImageHDU if is_tiled else library.ImageHDU])(x)
    library.HDUList([library.PrimaryHDU(), hdu]).writeto(file := io.BytesIO())
    return file.getvalue(), x.size // x.shape[-1]


def npz(x, pick):
    pick([np.savez, np.savez_compressed])(file := io.BytesIO(), x)
    return file.getvalue(), 1


def safetensors(x, _):
    return import_module("safetensors.numpy").save({"x": x}), 0


def saved_in_a_field_s_format(x, pick):
    """The extension, the content, and at most how many chunks that has."""
    savers = {".npz": npz}
    if HAS_PEERS and x.dtype != np.complex128:
        savers[".safetensors"] = safetensors
    if HAS_PEERS and x.size and x.dtype.kind in "iuf":
        savers |= {".fits": fits} if x.dtype != np.float16 else {}
        savers |= {".tif": tiff} if x.ndim > 1 and x.size <= 100 * np.prod(x.shape[-2:]) else {}
    extension = pick(list(savers))
    return extension, *savers[extension](x, pick)
