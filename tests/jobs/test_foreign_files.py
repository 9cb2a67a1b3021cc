"""Files that `read` can't take as they are, and what it says of them."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import struct
import tarfile
import zlib

import h5py
import numpy as np
import pytest
import soundfile
from PIL import Image
from scipy.io import savemat

from harness.formats import assert_reads, assert_refused, noise, npy_bytes, reading

pytestmark = pytest.mark.devices("cpu")

X = noise("u1", 32, 32)


def saved_by(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def bgzf():
    block = zlib.compress(X.tobytes(), wbits=-15)
    head = struct.pack("<4BI2BH2sHH", 31, 139, 8, 4, 0, 0, 255, 6, b"BC", 2, len(block) + 25)
    return head + block + struct.pack("<II", zlib.crc32(X), X.size)


def safetensors():
    table = json.dumps({"x": {"dtype": "U8", "shape": X.shape, "data_offsets": [0, X.size]}})
    return struct.pack("<Q", len(table)) + table.encode() + X.tobytes()


def save_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("x"))


@pytest.mark.parametrize(
    "content, kind, advice",
    [
        (lzma.compress(X), "xz", "xz -dc"),
        (
            saved_by(lambda file: soundfile.write(file, X / 256, 8000, format="NIST")),
            "NIST SPHERE",
            "convert",
        ),
        (lzma.compress(X, lzma.FORMAT_ALONE), "LZMA", "xz -dc"),
        (bz2.compress(X), "bzip2", "bzip2 -dc"),
        (bgzf(), "gzip", ".gz"),
        (npy_bytes(X), ".npy", "format: npy"),
        (b"PAR1" + X.tobytes() + b"PAR1", "Parquet", "generator"),
        (b"TDSm" + X.tobytes(), "TDMS", "generator"),
        (safetensors(), "safetensors", "format: safetensors"),
        (pickle.dumps(X, 4), "pickle", "convert"),
        (saved_by(save_tar), "tar", "unpack"),
        (saved_by(lambda file: savemat(file, {"x": X})), "MATLAB", "convert"),
        (saved_by(lambda file: Image.fromarray(X).save(file, "TIFF")), "TIFF", "format: tiff"),
        (saved_by(lambda file: Image.fromarray(X).save(file, "JPEG")), "JPEG", "convert"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_container_is_not_raw_samples(flowrun, content, kind, advice):
    for name in ("x.bin", "x.other"):
        flowrun.save(name, content)
    flowrun.save("x.bin.gz", gzip.compress(content))
    problem = f"holds {kind} data"
    for path in ("x.bin", "x.bin.gz"):
        assert_refused(flowrun, reading(path, dtype="uint8"), problem, advice)
    flowrun.run(reading("-", dtype="uint8"), stdin=content, status=2).says(problem)
    for result in (
        flowrun.run(reading("x.bin"), status=2),
        flowrun.run(reading("x.other"), status=2),
        flowrun.command("info", "x.other", status=2),
    ):
        assert "'dtype'" not in result.says(problem).stderr
    assert_reads(flowrun, "x.bin", np.frombuffer(content, "u1"), dtype="uint8", format="raw")


@pytest.mark.parametrize("name", ["VDIF", "Parquet", "TDMS", "GRIB"])
def test_format_left_to_python_is_known_by_its_extension(flowrun, name):
    path = flowrun.save(f"x.{name.lower()}", X).name
    assert_refused(flowrun, reading(path), name, "an array or a generator can be the input")


def test_hdf5_after_a_user_block_is_not_raw_samples(flowrun):
    with h5py.File(flowrun.folder / "x.bin", "w", userblock_size=512) as file:
        file["x"] = X
    assert_refused(flowrun, reading("x.bin", dtype="uint8"), "holds HDF5 data")


def test_bgzf_is_gzip(flowrun):
    flowrun.save("x.bin.gz", 2 * bgzf())
    assert_reads(flowrun, "x.bin.gz", np.tile(X.ravel(), 2), dtype="uint8")


def test_an_offset_skips_a_header_but_not_compression(flowrun):
    flowrun.save("x.safetensors", safetensors())
    offset = len(safetensors()) - X.size
    assert_reads(flowrun, "x.safetensors", X.ravel(), dtype="uint8", offset=offset)
    flowrun.save("x.xz", lzma.compress(X))
    assert_refused(flowrun, reading("x.xz", dtype="uint8", offset=16), "holds xz data")


def test_zstd_window_past_the_limit_is_not_called_damage(flowrun):
    zstandard = pytest.importorskip("zstandard")
    settings = zstandard.ZstdCompressionParameters(window_log=28)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    flowrun.save("x.bin.zst", stream.compress(bytes(100)) + stream.flush())
    result = flowrun.run(reading("x.bin.zst", dtype="uint8"), status=2)
    assert "damaged" not in result.says("window of over 128 MiB", "--long").stderr
