"""FITS and PSRFITS, against astropy."""

import gzip

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

fits = pytest.importorskip("astropy.io.fits")
on_cpu = pytest.mark.devices("cpu")

DTYPES = ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


def save(flowrun, *hdus, name="x.fits"):
    first = [] if isinstance(hdus[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
    fits.HDUList([*first, *hdus]).writeto(flowrun.folder / name, overwrite=True)
    return flowrun.folder / name


def scaled(x, kind=fits.PrimaryHDU, **cards):
    hdu = kind(x)
    hdu.header.update(cards)
    return hdu


def data_of(flowrun, name, *which):
    x = fits.getdata(flowrun.folder / name, *which, memmap=False)
    return x.astype(x.dtype.newbyteorder("="))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_both_ways(flowrun, dtype):
    x = noise(dtype, 5, 33, 21)
    save(flowrun, fits.PrimaryHDU(x))
    if dtype == "u8":
        flowrun.compile_kernels()
    assert_reads(flowrun, "x.fits", x)
    flowrun.run(reading("y.npy", to="y.fits"), chunk=1000)
    with fits.open(flowrun.folder / "y.fits") as file:
        file.verify("exception")
    assert len(flowrun.read("y.fits")) % 2880 == 0
    assert_close(data_of(flowrun, "y.fits"), x, 0)


@on_cpu
@pytest.mark.parametrize("name", ["x.fits", "x.fits.gz"])
@pytest.mark.parametrize(
    "dtype, cards",
    [
        ("i2", {"BSCALE": 0.1, "BZERO": 273.15}),
        ("u1", {"BZERO": 3, "BLANK": 7}),
        ("i4", {"BSCALE": 1e-3, "BLANK": 7}),
        ("i2", {"BLANK": 7}),
        ("f4", {"BSCALE": 2.5}),
    ],
    ids=str,
)
def test_scaling(flowrun, name, dtype, cards):
    x = noise(dtype, 300, 77).copy()
    x[5, :9] = 7
    save(flowrun, scaled(x, **cards), name=name)
    want = data_of(flowrun, name)
    assert np.isnan(want).any() == ("BLANK" in cards)
    assert_reads(flowrun, name, want)
    assert_reads(flowrun, name, x, unpack=False)
    flowrun.run(reading(name, to="copy.fits", unpack=False))
    assert_close(data_of(flowrun, "copy.fits"), want, 0)
    use = {"op": "expr", "expr": f"x * x.{next(iter(cards))}"}
    assert_refused(flowrun, reading(name, use), "unpack: false")


@on_cpu
@pytest.mark.parametrize("suffix", [".fits", ".fits.gz"])
def test_each_file_of_a_list_has_its_own_scale(flowrun, suffix):
    x = noise("i2", 9, 11)
    hdus = [scaled(x, BSCALE=0.5), fits.PrimaryHDU(noise("u2", 9, 11)), fits.PrimaryHDU(x)]
    names = [save(flowrun, hdu, name=f"{k}{suffix}").name for k, hdu in enumerate(hdus)]
    want = np.stack([data_of(flowrun, name) for name in names])
    assert_reads(flowrun, names, want, stack=True)


@on_cpu
@pytest.mark.parametrize("name", ["x.fits", "x.fits.gz"])
def test_extensions(flowrun, name):
    a, b, c = noise("f4", 3, 5), noise("u2", 2, 700, 3), noise("i4", 4)
    table = fits.BinTableHDU.from_columns([fits.Column("t", "E", array=a[0])], name="EVENTS")
    images = [fits.ImageHDU(x, name="SCI", ver=k + 1) for k, x in enumerate((a, b))]
    save(flowrun, table, *images, fits.ImageHDU(c), name=name)
    assert_refused(flowrun, reading(name, dataset="events"), "holds a table", "Python")
    assert_refused(flowrun, reading(name, dataset="ERR"), "SCI,1, SCI,2, 4")
    assert_reads(flowrun, name, a)
    for dataset, x in [("sci", a), ("SCI,2", b), (3, b), (4, c)]:
        assert_reads(flowrun, name, x, dataset=dataset)


def sky(dtype, *shape):
    rng = np.random.default_rng(shape)
    x = rng.normal(100, 5, shape)
    x.flat[::97] += rng.uniform(0, 25 if np.dtype(dtype).itemsize == 1 else 3e4, x.flat[::97].shape)
    x[..., :3, :] = 0  # which can't be quantized
    return x.astype(dtype)


@pytest.mark.parametrize(
    "dtype, codec, options",
    [
        ("u1", "RICE_1", {}),
        ("u2", "RICE_1", {}),
        ("i4", "RICE_1", {"tile_shape": (2, 16, 50)}),
        ("f4", "RICE_1", {"quantize_method": 1, "dither_seed": 9990}),
        ("f4", "RICE_1", {"quantize_method": 2, "tile_shape": (3, 45, 131)}),
        ("f8", "GZIP_1", {"quantize_method": -1}),
        ("f8", "GZIP_2", {"quantize_level": 0}),
        ("i8", "GZIP_1", {}),
        ("i2", "GZIP_2", {"tile_shape": (1, 7, 131)}),
        ("i2", "NOCOMPRESS", {}),
        ("i4", "PLIO_1", {}),
        ("i2", "HCOMPRESS_1", {"tile_shape": (1, 16, 131)}),
        ("f4", "HCOMPRESS_1", {"tile_shape": (1, 45, 60), "hcomp_scale": 2}),
    ],
    ids=str,
)
@on_cpu
def test_tile_compression(flowrun, dtype, codec, options):
    x = sky(dtype, 3, 45, 131)
    if dtype == "f4" and codec == "RICE_1":
        x[1, 20, :5], x[2, 9, 9] = np.nan, 0
    save(flowrun, fits.CompImageHDU(x, compression_type=codec, **options), name="x.fits.fz")
    assert_reads(flowrun, "x.fits.fz", data_of(flowrun, "x.fits.fz"))


def test_rice_of_noise_beside_a_plain_file(flowrun):
    x = noise("i2", 2, 40, 100)
    save(flowrun, fits.CompImageHDU(x[0]), name="0.fits")
    save(flowrun, fits.PrimaryHDU(x[1]), name="1.fits")
    assert_reads(flowrun, "?.fits", x, stack=True)
    assert info(flowrun, "0.fits")["datasets"]["COMPRESSED_IMAGE"]["codecs"] == ["rice"]


@on_cpu
def test_damage(flowrun):
    content = save(flowrun, fits.PrimaryHDU(noise("f4", 50, 50))).read_bytes()
    for size in (100, 2880, 9000):
        flowrun.save("x.fits", content[:size])
        flowrun.save("x.fits.gz", gzip.compress(content[:size]))
        for name in ("x.fits", "x.fits.gz"):
            assert_refused(flowrun, reading(name), "truncated")
    unfinished = content.replace(b"NAXIS2  =%21d" % 50, b"NAXIS2  =%21d" % 10)
    for name, saved in [("x.fits", unfinished), ("x.fits.gz", gzip.compress(unfinished))]:
        flowrun.save(name, saved)
        assert_refused(flowrun, reading(name), "longer than it says")
    flowrun.save("x.fits", content.replace(b"-32", b"-31", 1))
    assert_refused(flowrun, reading("x.fits"), "BITPIX")
    content = save(flowrun, fits.CompImageHDU(sky("i2", 50, 500))).read_bytes()
    flowrun.save("x.fits", content[:9000] + bytes(5000) + content[14000:])
    assert_refused(flowrun, reading("x.fits"), "in tile", "damaged")
    flowrun.save("x.fits", content.replace(b"RICE_1", b"BZIP_9"))
    assert_refused(flowrun, reading("x.fits"), "BZIP_9")


@on_cpu
def test_cards_are_kept_only_while_they_are_true(flowrun):
    lasting = {"OBJECT": "M 31's core", "TELESCOP": "Hale", "BUNIT": "Jy"}
    passing = {"CRPIX1": 5.0, "EXPTIME": 30, "TINY": 1e-30, "FLAT": True, "GRADE": "T"}
    passing |= {"NOTE": "it's long " * 20 + "!", "HIERARCH ESO DET GAIN": 1.5}
    hdu = scaled(noise("i2", 6, 8), BSCALE=2.0, **lasting, **passing)
    hdu.header.add_history("flattened")
    hdu.add_checksum()
    save(flowrun, hdu)
    flowrun.run(reading("x.fits", to="copy.fits"))
    copy = fits.getheader(flowrun.folder / "copy.fits")
    for name, value in (lasting | passing).items():
        assert (copy[name], type(copy[name])) == (value, type(value))
    assert list(copy["HISTORY"]) == ["flattened"]
    assert not {"BSCALE", "CHECKSUM", "DATASUM"} & set(copy)
    job = reading("x.fits", {"op": "slice", "axis": 1, "start": 2}, to="part.fits")
    job[-1]["meta"] = {"FILTER": "Hα"}
    flowrun.run(job)
    part = fits.getheader(flowrun.folder / "part.fits")
    assert {name: part[name] for name in lasting} == lasting
    assert part["FILTER"] == r"H\xce\xb1"
    assert not any(name in part for name in passing)


@on_cpu
def test_extensions_are_written_together_and_never_lost(flowrun):
    x = noise("u2", 700, 1001)
    flowrun.save("x.npy", x)
    flowrun.run(
        [
            {"op": "read", "path": "x.npy", "name": "x"},
            {"op": "write", "path": "y.fits", "dataset": "SCI"},
            {"op": "reduce", "by": "max", "axis": 1},
            {"op": "write", "path": "y.fits", "dataset": "PEAK", "dtype": "float32"},
        ]
    )
    assert_close(data_of(flowrun, "y.fits", "SCI"), x, 0)
    assert_close(data_of(flowrun, "y.fits", "PEAK"), x.max(1).astype("f4"), 0)
    assert_refused(flowrun, writing("y.fits", dataset="SCI"), "PEAK", "would lose")
    for _ in range(2):
        flowrun.run(writing("y.fits.gz"))
    assert_close(data_of(flowrun, "y.fits.gz"), x, 0)


@on_cpu
def test_one_write_replaces_only_one_hdu_of_its_name(flowrun):
    flowrun.save("x.npy", x := noise("f4", 5, 6))
    save(flowrun, *(fits.ImageHDU(k * x, name="SCI") for k in (2, 3)), name="y.fits")
    assert_refused(flowrun, writing("y.fits", dataset="SCI"), "SCI", "would lose")


@on_cpu
def test_distortions_are_not_copied_without_their_tables(flowrun):
    image = scaled(noise("f4", 5, 6), CRVAL1=10.0, CPDIS1="Lookup", DPTH=3)
    image.header.extend([("DP1", "EXTVER: 1"), ("DP1", "NAXES: 2")])
    save(flowrun, image)
    flowrun.run(reading("x.fits", to="y.fits"))
    header = fits.getheader(flowrun.folder / "y.fits")
    assert (header["CRVAL1"], header["DPTH"]) == (10, 3)
    assert not [name for name in header if name.startswith(("CPDIS", "DP1"))]


@on_cpu
@pytest.mark.parametrize("name", ["SCI", None])
def test_cards_without_data_are_never_lost(flowrun, name):
    x = noise("f4", 5, 6)
    flowrun.save("x.npy", x)
    job = writing("y.fits", **({"dataset": name} if name else {}))
    image = fits.ImageHDU(2 * x, name=name)
    save(flowrun, scaled(None, EXPTIME=30), image, name="y.fits")
    assert_refused(flowrun, job, "primary" if name else "number 1", "would lose")
    save(flowrun, image, scaled(None, fits.ImageHDU, HISTORY="flat"), name="y.fits")
    assert_refused(flowrun, job, "number 2" if name else "other HDUs", "would lose")
    assert_close(data_of(flowrun, "y.fits"), 2 * x, 0)
    save(flowrun, image, name="y.fits")
    flowrun.run(job)
    assert_close(data_of(flowrun, "y.fits"), x, 0)


def psrfits(flowrun, samples, bits, mode="SEARCH", middles=None, frequencies=None, **cards):
    """`samples` is [rows, spectra, polarisations, channels]. Returns the values that they mean."""
    rows, spectra, products, channels = samples.shape
    rng = np.random.default_rng(bits)
    scales, offsets = rng.uniform(1, 2, (2, rows, 1, products, channels)).astype("f4")
    weights = rng.integers(0, 2, (rows, 1, 1, channels)).astype("f4")
    if bits < 8:
        planes = (samples[..., None] >> np.arange(bits)[::-1]) & 1
        data = np.packbits(planes.reshape(rows, -1).astype("u1"), axis=1)
    else:
        data = samples.astype(samples.dtype.newbyteorder(">")).reshape(rows, -1).view("u1")
    frequencies = 1500 - 0.5 * np.arange(channels) if frequencies is None else frequencies
    columns = {
        "OFFS_SUB": ("D", (np.arange(rows) + 0.5 if middles is None else middles) * spectra / 1e3),
        "DAT_FREQ": ("E", np.tile(frequencies, (rows, 1))),
        "DAT_WTS": ("E", weights),
        "DAT_OFFS": ("E", offsets),
        "DAT_SCL": ("E", scales),
        "DATA": ("B", data),
    }
    table = fits.BinTableHDU.from_columns(
        [
            fits.Column(name, f"{x.size // rows}{code}", array=x.reshape(rows, -1))
            for name, (code, x) in columns.items()
        ],
        name="SUBINT",
    )
    table.header.update(
        NSBLK=spectra, NPOL=products, NCHAN=channels, NBITS=bits, TBIN=1e-3, **cards
    )
    primary = scaled(None, FITSTYPE="PSRFITS", OBS_MODE=mode, SRC_NAME="B0329+54")
    primary.header.update(STT_IMJD=60000, STT_SMJD=43200, STT_OFFS=0.0, DEC="-04:30:43.5")
    save(flowrun, primary, table, name="x.sf")
    zero = np.float32(cards.get("ZERO_OFF", 0))
    values = ((samples.astype("f4") - zero) * scales + offsets) * weights
    return values.reshape(-1, *samples.shape[2 + (products == 1) :])


@pytest.mark.parametrize(
    "dtype, bits, products, cards",
    [
        ("u1", 8, 1, {}),
        ("i1", 8, 4, {"SIGNINT": 1}),
        ("u1", 4, 2, {"ZERO_OFF": 7.5}),
        ("u1", 2, 1, {"ZERO_OFF": 1.5}),
        ("u1", 1, 1, {}),
        ("u2", 16, 1, {}),
        ("f4", 32, 2, {}),
    ],
    ids=str,
)
def test_psrfits_search_data(flowrun, dtype, bits, products, cards):
    samples = noise(dtype, 3, 40, products, 13)
    samples = samples >> (8 - bits) if bits < 8 else samples
    values = psrfits(flowrun, samples, bits, **cards)
    assert_reads(flowrun, "x.sf", values)
    assert_reads(flowrun, "x.sf", samples.reshape(values.shape), unpack=False)


@on_cpu
def test_psrfits_times_and_frequencies(flowrun):
    samples = noise("u1", 3, 1000, 1, 8)
    psrfits(flowrun, samples, 8, middles=np.array([2.5, 3.5, 9.5]), NSTOT=2900)
    described = info(flowrun, "x.sf")["datasets"]["SUBINT"]
    assert described["shape"] == [2900, 8]
    want = {"fch1": 1500, "foff": -0.5, "tsamp": 1e-3, "source_name": "B0329+54"}
    assert described["meta"].items() >= (want | {"src_dej": -43043.5}).items()
    assert described["meta"]["tstart"] == pytest.approx(60000.5 + 2 / 86400, abs=1e-10)
    flowrun.run(reading("x.sf", {"op": "slice", "start": 2000}, to="y.fil"))
    after_gap = info(flowrun, "y.fil")["meta"]["tstart"]
    assert after_gap == pytest.approx(60000.5 + 9 / 86400, abs=1e-10)
    psrfits(flowrun, samples, 8, frequencies=np.arange(8.0) ** 2)
    described = info(flowrun, "x.sf")["datasets"]["SUBINT"]
    assert "fch1" not in described["meta"] and described["dimensions"] == [None, "frequency"]
    psrfits(flowrun, samples, 8, mode="PSR")
    assert_refused(flowrun, reading("x.sf"), "folded")
