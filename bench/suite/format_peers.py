"""Each format as a skilled Python user reads and writes it. The caller syncs what they write."""

import io
import json
import math
import os
import struct
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from suite.library import Array
from suite.search import CORES
from suite.units import MiB

PIECE = 4 * MiB
RATE = 48_000
SIGMF_TYPES = {"uint8": "ru8", "int16": "ri16_le", "float32": "rf32_le", "complex64": "cf32_le"}


def in_threads(work: Callable[[Any], Any], items: Iterable[Any], threads: int = CORES) -> list[Any]:
    """Starts no thread for a single item."""
    items = list(items)
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def bytes_of(x: Array) -> memoryview:
    return memoryview(x.reshape(-1).view(np.uint8))


def load_raw(path: Path, like: Array, start: int = 0) -> Array:
    x = np.empty(like.shape, like.dtype)
    data = bytes_of(x)
    with open(path, "rb", buffering=0) as file:
        in_threads(
            lambda at: os.preadv(file.fileno(), [data[at : at + PIECE]], start + at),
            range(0, len(data), PIECE),
        )
    return x


def save_raw(path: Path, x: Array, header: bytes = b"") -> None:
    data = bytes_of(x)
    with open(path, "wb", buffering=0) as file:
        file.write(header)
        in_threads(
            lambda at: os.pwrite(file.fileno(), data[at : at + PIECE], len(header) + at),
            range(0, len(data), PIECE),
        )


def load_after_header(path: Path, like: Array) -> Array:
    return load_raw(path, like, path.stat().st_size - like.nbytes)


def load_npy(path: Path, _: Array) -> Array:
    mapped = np.load(path, mmap_mode="r")
    if mapped.flags.c_contiguous:
        return load_raw(path, mapped, mapped.offset)
    x = np.empty(mapped.shape, mapped.dtype)
    rows = max(64, PIECE // x[:1].nbytes)
    in_threads(lambda k: np.copyto(x[k : k + rows], mapped[k : k + rows]), range(0, len(x), rows))
    return x


def save_npy(path: Path, x: Array) -> None:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(x))
    save_raw(path, x, header.getvalue())


def save_fortran(path: Path, x: Array) -> None:
    np.save(path, np.asfortranarray(x))


def load_wav(path: Path, _: Array) -> Array:
    return import_module("scipy.io.wavfile").read(path)[1]


def save_wav(path: Path, x: Array) -> None:
    import_module("scipy.io.wavfile").write(path, RATE, x)


def load_wav24(path: Path, _: Array) -> Array:
    return import_module("soundfile").read(path, dtype="float32")[0]


def save_wav24(path: Path, x: Array) -> None:
    import_module("soundfile").write(path, x, RATE, "PCM_24")


def save_sigmf(path: Path, x: Array) -> None:
    facts = {
        "core:datatype": SIGMF_TYPES[x.dtype.name],
        "core:version": "1.0.0",
        "core:num_channels": x[0].size,
    }
    meta = {"global": facts, "captures": [], "annotations": []}
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    save_raw(path, x)


def save_filterbank(path: Path, x: Array) -> None:
    def word(text: str) -> bytes:
        return struct.pack("<i", len(text)) + text.encode()

    sizes = {"nchans": x.shape[1], "nifs": 1, "nbits": 8 * x.itemsize}
    entries = [word(name) + struct.pack("<i", size) for name, size in sizes.items()]
    save_raw(path, x, b"".join([word("HEADER_START"), *entries, word("HEADER_END")]))


def load_hdf5(path: Path, _: Array) -> Array:
    with import_module("h5py").File(path) as file:
        return file["data"][()]


def save_hdf5(path: Path, x: Array, **layout: object) -> None:
    with import_module("h5py").File(path, "w") as file:
        file.create_dataset("data", data=x, **layout)


def gzipped(data: memoryview) -> bytes:
    return zlib.compress(data, 1, 16 + zlib.MAX_WBITS)


def zstd_frame(data: memoryview) -> bytes:
    return bytes(import_module("zstandard").ZstdCompressor(write_checksum=True).compress(data))


def save_members(compress: Callable[[memoryview], bytes], path: Path, x: Array) -> None:
    """On all cores, as pigz and pzstd do."""
    data = bytes_of(x)
    with open(path, "wb") as file:
        file.writelines(
            in_threads(lambda at: compress(data[at : at + MiB]), range(0, len(data), MiB))
        )


def read_all(stream: Any, like: Array) -> Array:
    x = np.empty(like.shape, like.dtype)
    rest = bytes_of(x)
    while rest and (count := stream.readinto(rest[:MiB])):
        rest = rest[count:]
    return x


def load_gzip(path: Path, like: Array) -> Array:
    with import_module("gzip").open(path) as stream:
        return read_all(stream, like)


def load_zstd(path: Path, like: Array) -> Array:
    decoder = import_module("zstandard").ZstdDecompressor()
    with open(path, "rb") as file, decoder.stream_reader(file, read_across_frames=True) as stream:
        return read_all(stream, like)


def load_csv(path: Path, _: Array) -> Array:
    return np.loadtxt(path, delimiter=",")


def save_csv(path: Path, x: Array) -> None:
    """Arrow's writer. Floats are widened, as flowrun's are, so that readers get them exactly."""
    arrow, csv = import_module("pyarrow"), import_module("pyarrow.csv")
    wide = x.reshape(len(x), -1).T.astype(np.float64 if x.dtype.kind == "f" else x.dtype, order="C")
    table = arrow.table({str(k): column for k, column in enumerate(wide)})
    csv.write_csv(table, path, csv.WriteOptions(include_header=False))


def load_json(path: Path, _: Array) -> Array:
    return np.array(json.loads(path.read_text()))


def save_json(path: Path, x: Array) -> None:
    path.write_text(json.dumps(x.tolist()))


def save_png(path: Path, x: Array) -> None:
    """Means of rows in Matplotlib's picture, with axes and a colour bar."""
    rows = math.ceil(len(x) / 800)
    means = x[: len(x) // rows * rows].reshape(-1, rows, x[0].size).mean(1, np.float32)
    figure = import_module("matplotlib.figure").Figure((10, 6))
    figure.colorbar(figure.subplots().imshow(means.T, aspect="auto"))
    figure.savefig(path)


def load_png(path: Path, _: Array) -> Array:
    return np.asarray(import_module("PIL.Image").open(path).convert("RGB"))


def save_fasta(path: Path, x: Array) -> None:
    """A record of bases for each frame."""
    bases = np.frombuffer(b"ACGT", np.uint8)[x % 4]
    name, end = (np.tile(np.frombuffer(text, np.uint8), (len(x), 1)) for text in (b">r\n", b"\n"))
    save_raw(path, np.hstack([name, bases, end]))


def count_strong_bases(path: Path, _: Array) -> Array:
    text = np.fromfile(path, np.uint8)
    starts = np.flatnonzero(text == ord(">"))

    def count(records: Array) -> Array:
        first, after = starts[records[0]], records[-1] + 1
        part = text[first : starts[after] if after < len(starts) else None]
        return np.add.reduceat(part | 4 == ord("G"), starts[records] - first, dtype=np.int32)

    shares = np.array_split(np.arange(len(starts)), min(len(starts), 1 + len(text) // PIECE))
    return np.concatenate(in_threads(count, shares))
