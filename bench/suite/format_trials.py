"""Every format beside its peer, on shapes and types that nothing was tuned for."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from suite import field_peers as fields
from suite import format_peers as peers
from suite.cases import Node
from suite.library import Array
from suite.trials import COMPLEX, FRAMES, REAL, Trial

CHANNELS = [(), (3,)]
ROWS = [(1000,), (1009,)]
TABLES = [frame for frame in FRAMES if math.prod(frame) > 1]


@dataclass(frozen=True)
class Format:
    suffix: str
    load: Callable[[Path, Array], Array]  # Given an array like the one that was saved.
    save: Callable[[Path, Array], None]
    share: float  # Of --size, so that slow peers and codecs end in time.
    needs: tuple[str, ...] = ()  # Modules.
    dtypes: tuple[str, ...] = (*REAL, *COMPLEX)
    frames: Sequence[tuple[int, ...]] = tuple(FRAMES)
    reads: bool = True
    writes: bool = True
    is_raw: bool = False
    computes: bool = False  # Whether a GPU needs a kernel for it.
    read_keys: Node = field(default_factory=dict)
    write_keys: Node = field(default_factory=dict)
    after_read: tuple[Node, ...] = ()
    values: Callable[[Array], Array] = np.asarray  # That it is given, from ones that reach 100.

    def reading(self, path: Path | str, x: Array) -> list[Node]:
        layout = {"dtype": x.dtype.name, "frame": list(x.shape[1:])} if self.is_raw else {}
        return [{"op": "read", "path": str(path)} | layout | self.read_keys, *self.after_read]

    def writing(self, path: Path | str) -> Node:
        return {"op": "write", "path": str(path)} | self.write_keys


hdf5 = partial(Format, ".h5", peers.load_hdf5, needs=("h5py",))
IMAGES = [(250, 301), (1000, 1001)]
CAMERA = ("uint8", "uint16", "float32")
tiff = partial(Format, ".tif", fields.load_tiff, needs=("tifffile", "imagecodecs"), frames=IMAGES)
coded_tiff = partial(tiff, share=1, dtypes=("uint16",), writes=False)
fits = partial(Format, ".fits", needs=("astropy",), frames=IMAGES, computes=True)
segy = partial(
    Format,
    ".sgy",
    fields.load_segy,
    needs=("segyio",),
    dtypes=("float32",),
    frames=ROWS,
    writes=False,
    computes=True,
)
voltages = partial(
    Format, share=1, needs=("baseband",), dtypes=("complex64",), writes=False, computes=True
)
npz = partial(Format, ".npz", fields.load_npz, writes=False)
tensors = partial(Format, ".safetensors", share=1, needs=("safetensors", "ml_dtypes"))
SOUND: Node = {"meta": {"sample_rate": peers.RATE}}
STRONG_BASES: Node = {
    "op": "kernel",
    "source": str(Path(__file__).with_name("strong_bases.cu")),
    "entry": "strong_bases",
    "dtype": "int32",
}
RAW = Format(".bin", peers.load_raw, peers.save_raw, 1, is_raw=True)
FORMATS = {
    "raw": RAW,
    "npy": Format(".npy", peers.load_npy, peers.save_npy, 1 / 8),
    "npy, Fortran order": Format(
        ".npy",
        peers.load_npy,
        peers.save_fortran,
        1 / 8,
        frames=TABLES,
        writes=False,
        computes=True,
    ),
    "wav": Format(
        ".wav",
        peers.load_wav,
        peers.save_wav,
        1 / 8,
        dtypes=("int16",),
        frames=CHANNELS,
        read_keys={"normalize": False},
        write_keys=SOUND | {"dtype": "int16"},
    ),
    "wav, 24 bits": Format(
        ".wav",
        peers.load_wav24,
        peers.save_wav24,
        1 / 8,
        needs=("soundfile",),
        dtypes=("float32",),
        frames=CHANNELS,
        write_keys=SOUND | {"dtype": "int24"},
        values=lambda x: x / 128,
        computes=True,
    ),
    "sigmf": Format(
        ".sigmf-data",
        peers.load_raw,
        peers.save_sigmf,
        1 / 8,
        dtypes=tuple(peers.SIGMF_TYPES),
        frames=CHANNELS,
    ),
    "fil": Format(
        ".fil",
        peers.load_after_header,
        peers.save_filterbank,
        1 / 8,
        dtypes=("uint8", "float32"),
        frames=[(3,), *ROWS],
    ),
    "hdf5": hdf5(peers.save_hdf5, 1 / 8),
    "hdf5, chunked": hdf5(partial(peers.save_hdf5, chunks=True), 1 / 8, writes=False),
    "hdf5, compressed": hdf5(
        partial(peers.save_hdf5, compression=1, shuffle=True), 1 / 32, writes=False
    ),
    "npz": npz(np.savez, 1),
    "npz, compressed": npz(np.savez_compressed, 1 / 8),
    "safetensors": tensors(fields.load_safetensors, fields.save_safetensors, dtypes=tuple(REAL)),
    "safetensors, 8-bit floats": tensors(
        fields.load_float8,
        fields.save_float8,
        dtypes=("float32",),
        write_keys={"dtype": "float8_e4m3fn"},
        values=lambda x: x // 8,
        computes=True,
    ),
    "tiff": tiff(fields.save_tiff, 1, dtypes=CAMERA),
    "tiff, LZW": coded_tiff(partial(fields.save_tiff, compression="lzw", predictor=True)),
    "tiff, deflate": coded_tiff(
        partial(fields.save_tiff, compression="zlib", compressionargs={"level": 1})
    ),
    "tiff, zstd tiles": coded_tiff(partial(fields.save_tiff, compression="zstd", tile=(256, 256))),
    "fits": fits(fields.load_fits, fields.save_fits, 1, dtypes=("uint16", "float32")),
    "fits, Rice": fits(
        fields.load_fits,
        partial(fields.save_fits, kind="CompImageHDU"),
        1,
        dtypes=("int16",),
        writes=False,
    ),
    "psrfits": fits(
        fields.load_psrfits,
        fields.save_psrfits,
        1 / 4,
        dtypes=("uint8",),
        frames=ROWS,
        writes=False,
    ),
    "mrc": Format(
        ".mrc", fields.load_mrc, fields.save_mrc, 1, ("mrcfile",), ("int16", "float32"), IMAGES
    ),
    "segy, IBM": segy(partial(fields.save_segy, sample_format=1), 1),
    "segy, IEEE": segy(partial(fields.save_segy, sample_format=5), 1),
    "dada": voltages(
        ".dada",
        partial(fields.load_voltages, "dada"),
        partial(fields.save_voltages, "dada"),
        frames=[(2,), (2, 16)],
    ),
    "guppi": voltages(
        ".raw",
        partial(fields.load_voltages, "guppi"),
        partial(fields.save_voltages, "guppi"),
        frames=[(2, 32), (2, 64)],
    ),
    "flac": Format(
        ".flac",
        fields.load_flac,
        fields.save_flac,
        1,
        ("soundfile",),
        ("int16",),
        CHANNELS,
        writes=False,
        read_keys={"normalize": False},
    ),
    "gz": Format(
        ".bin.gz", peers.load_gzip, partial(peers.save_members, peers.gzipped), 1 / 32, is_raw=True
    ),
    "zst": Format(
        ".bin.zst",
        peers.load_zstd,
        partial(peers.save_members, peers.zstd_frame),
        1 / 8,
        needs=("zstandard",),
        is_raw=True,
    ),
    "fasta": Format(
        ".fa",
        peers.count_strong_bases,
        peers.save_fasta,
        1 / 16,
        dtypes=("uint8",),
        frames=ROWS,
        writes=False,
        after_read=(STRONG_BASES,),
        computes=True,
    ),
    "csv": Format(
        ".csv",
        peers.load_csv,
        peers.save_csv,
        1 / 512,
        needs=("pyarrow",),
        dtypes=tuple(REAL),
        frames=CHANNELS + ROWS,
        reads=False,
        computes=True,
    ),
    "json": Format(
        ".json",
        peers.load_json,
        peers.save_json,
        1 / 512,
        dtypes=tuple(REAL),
        reads=False,
        computes=True,
    ),
    "png": Format(
        ".png",
        peers.load_png,
        peers.save_png,
        1 / 8,
        needs=("matplotlib",),
        dtypes=tuple(REAL),
        frames=ROWS,
        reads=False,
        computes=True,
    ),
}


def draw(seed: int, name: str, form: Format, size: int) -> Trial:
    pick = random.Random(f"{seed} {name}").choice
    dtype = pick(form.dtypes)
    count = size // np.dtype(dtype).itemsize
    frame = pick([frame for frame in form.frames if 2 * math.prod(frame) <= count])
    return Trial(name, dtype, (count // math.prod(frame), *frame))
