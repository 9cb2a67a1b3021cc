"""The formats of particular fields, by their own libraries. Each gives a native array in memory."""

from importlib import import_module
from pathlib import Path

import numpy as np

from suite.format_peers import RATE, in_threads
from suite.library import Array
from suite.search import CORES

SPECTRA_IN_A_ROW = 1024
SAMPLES_IN_A_BLOCK = 2**17


def load_tiff(path: Path, _: Array) -> Array:
    return import_module("tifffile").imread(path, maxworkers=CORES)


def save_tiff(path: Path, x: Array, **options: object) -> None:
    import_module("tifffile").imwrite(
        path, x, photometric="minisblack", maxworkers=CORES, **options
    )


def load_fits(path: Path, _: Array) -> Array:
    x = import_module("astropy.io.fits").getdata(path)
    return x.astype(x.dtype.newbyteorder("="), copy=not x.flags.owndata)


def save_fits(path: Path, x: Array, kind: str = "PrimaryHDU") -> None:
    getattr(import_module("astropy.io.fits"), kind)(x).writeto(path)


def load_psrfits(path: Path, like: Array) -> Array:
    rows = import_module("astropy.io.fits").getdata(path, "SUBINT")
    data, scales, offsets, weights = (rows[n] for n in ("DATA", "DAT_SCL", "DAT_OFFS", "DAT_WTS"))
    x = np.empty((len(rows), data[0].size // like.shape[1], like.shape[1]), np.float32)

    def scale(k: int) -> None:
        np.multiply(data[k].reshape(x[k].shape), scales[k].astype(np.float32), out=x[k])
        x[k] += offsets[k].astype(np.float32)
        x[k] *= weights[k].astype(np.float32)

    in_threads(scale, range(len(x)))
    return x.reshape(-1, like.shape[1])


def save_psrfits(path: Path, x: Array) -> None:
    fits = import_module("astropy.io.fits")
    spectra, channels = min(len(x), SPECTRA_IN_A_ROW), x.shape[1]
    data = x[: len(x) // spectra * spectra].reshape(-1, spectra * channels)
    factors = np.random.default_rng(0).uniform(1, 2, (len(data), channels))
    columns = [
        fits.Column(f"DAT_{n}", f"{channels}E", array=factors) for n in ("WTS", "OFFS", "SCL")
    ]
    columns.append(fits.Column("DATA", f"{data.shape[1]}B", array=data))
    table = fits.BinTableHDU.from_columns(columns, name="SUBINT")
    table.header.update(NSBLK=spectra, NPOL=1, NCHAN=channels, NBITS=8, TBIN=64e-6)
    primary = fits.PrimaryHDU(header=fits.Header({"OBS_MODE": "SEARCH"}))
    fits.HDUList([primary, table]).writeto(path)


def load_mrc(path: Path, _: Array) -> Array:
    with import_module("mrcfile").open(path) as file:
        return file.data


def save_mrc(path: Path, x: Array) -> None:
    """Without the statistics, which flowrun leaves out too."""
    library = import_module("mrcfile")
    with library.new_mmap(path, x.shape, library.utils.mode_from_dtype(x.dtype)) as file:
        file.data[...] = x


def load_segy(path: Path, _: Array) -> Array:
    with import_module("segyio").open(path, ignore_geometry=True) as file:
        file.mmap()
        return file.trace.raw[:]


def save_segy(path: Path, x: Array, sample_format: int) -> None:
    segyio = import_module("segyio")
    spec = segyio.spec()
    spec.format, spec.tracecount, spec.samples = sample_format, len(x), range(x.shape[1])
    with segyio.create(path, spec) as file:
        file.trace = x


def load_voltages(module: str, path: Path, _: Array) -> Array:
    with import_module(f"baseband.{module}").open(path, "rs") as stream:
        return stream.read()


def save_voltages(module: str, path: Path, x: Array) -> None:
    length = min(len(x), SAMPLES_IN_A_BLOCK)
    with import_module(f"baseband.{module}").open(
        path,
        "ws",
        time=import_module("astropy.time").Time("2020-01-01"),
        sample_rate=import_module("astropy.units").Quantity("1 MHz"),
        samples_per_frame=length,
        sample_shape=(x.shape[1], x[0, 0].size),
        **({"complex_data": True} if module == "dada" else {"pktsize": 2 * x[0].size}),
    ) as stream:
        stream.write(x[: len(x) // length * length])


def load_flac(path: Path, _: Array) -> Array:
    return import_module("soundfile").read(path, dtype="int16")[0]


def save_flac(path: Path, x: Array) -> None:
    import_module("soundfile").write(path, x, RATE)


def load_npz(path: Path, _: Array) -> Array:
    with np.load(path) as arrays:
        return arrays["arr_0"]


def load_safetensors(path: Path, _: Array) -> Array:
    return import_module("safetensors.numpy").load_file(path)["data"]


def save_safetensors(path: Path, x: Array) -> None:
    import_module("safetensors.numpy").save_file({"data": x}, path)


def load_float8(path: Path, like: Array) -> Array:
    """The library gives NumPy no 8-bit floats, so they are mapped, and looked up on all cores."""
    values = np.arange(256, dtype=np.uint8).view(import_module("ml_dtypes").float8_e4m3fn)
    table = values.astype(np.float32)
    codes = np.memmap(path, mode="r", offset=path.stat().st_size - like.size)
    x = np.empty(like.size, np.float32)
    step = 2**16
    in_threads(
        lambda k: table.take(codes[k : k + step], out=x[k : k + step], mode="wrap"),
        range(0, x.size, step),
    )
    return x.reshape(like.shape)


def save_float8(path: Path, x: Array) -> None:
    save_safetensors(path, x.astype(import_module("ml_dtypes").float8_e4m3fn))
