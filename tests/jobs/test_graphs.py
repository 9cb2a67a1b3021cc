"""Compares each job in graphs/ with NumPy, and with itself on several devices and ranks."""

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal, spatial
from scipy.io import wavfile

from harness import formats, hmmer, reference
from harness.compare import assert_close, assert_file
from harness.runner import ROOT
from harness.scale import run_everywhere

GRAPHS = ROOT / "graphs"
CAPTURE = ROOT / "tests" / "data" / "adsb_2msps.cu8"
STRAIN = ROOT / "tests" / "data" / "gw150914_h1.hdf5"


@pytest.fixture
def run_graph(flowrun):
    flowrun.compile_kernels()

    def run(name, chunk="64KiB", **params):
        args = [f"{key}={value}" for key, value in params.items()]
        return run_everywhere(flowrun, GRAPHS / f"{name}.yaml", *args, chunk=chunk)[0]

    return run


def capture():
    return reference.wide(reference.from_iq(np.fromfile(CAPTURE, np.uint8), 127.5))


def mean_power(frames, every):
    power = np.abs(np.fft.fftshift(np.fft.fft(frames), axes=-1)) ** 2
    return np.float32(reference.every(np.mean, power, every))


def assert_colourful(path):
    with Image.open(path) as picture:
        assert len(picture.convert("RGB").getcolors(2**24)) > 100


@pytest.mark.parametrize("path", sorted(GRAPHS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_graph_has_a_header_and_a_test(path):
    purpose, usage, rest = path.read_text().split("\n", 2)
    assert purpose.startswith("# ") and not rest.startswith("#")
    assert usage.startswith(f"# flowrun graphs/{path.name}")
    assert f"test_{path.stem}" in globals()


def test_spectrometer(flowrun, run_graph):
    result = run_graph("spectrometer", input=CAPTURE, dtype="cuint8", bins=512, every=8)
    want = mean_power(reference.reframe(capture(), [512]) * signal.get_window("hann", 512), 8)
    assert_close(flowrun.load("spectra.npy"), want)
    np.testing.assert_allclose(flowrun.load("spectra.npy"), want, rtol=1e-3)
    assert_colourful(flowrun.folder / "spectra.png")
    assert result.report["passes"] == 1


def test_polyphase(flowrun, run_graph):
    bins, taps = 256, 8
    run_graph("polyphase", input=CAPTURE, dtype="cuint8", bins=bins, taps=taps, every=32)
    position = (np.arange(taps * bins) + 0.5) / bins - taps / 2
    prototype = np.sinc(position) * np.cos(np.pi * position / taps) ** 2
    blocks = reference.reframe(capture(), [bins])
    branches = [
        signal.correlate(samples, branch, "valid")
        for samples, branch in zip(blocks.T, prototype.reshape(taps, bins).T, strict=True)
    ]
    assert_close(flowrun.load("channels.npy"), mean_power(np.transpose(branches), 32), 32)


def test_flat_field(flowrun, run_graph):
    rng = np.random.default_rng(1)
    sensitivity = rng.uniform(0.7, 1.3, (48, 64))
    stacks = {}
    for name, count, light in [("darks", 5, 0), ("flats", 4, 20_000), ("images", 12, 30)]:
        stacks[name] = np.uint16(rng.poisson(500 + light * sensitivity, (count, 48, 64)))
        stacks[name][:, 7, 9] = 500
        for number, image in enumerate(stacks[name]):
            flowrun.save(f"{name}/{number}.npy", image)
    run_graph("flat_field", chunk="16KiB", **{name: f"{name}/*.npy" for name in stacks})
    dark = stacks["darks"].mean(0)
    gain = stacks["flats"].mean(0) - dark
    with np.errstate(invalid="ignore"):
        want = np.where(gain > 0, (stacks["images"] - dark) / gain * gain.mean(), 0)
    assert_close(flowrun.load("corrected.npy"), np.float32(want))


def test_zscore(flowrun, run_graph):
    x = np.random.default_rng(2).normal(5, 3, (30_011, 3)).astype(np.float32)
    x[1234, 1] = np.nan
    flowrun.save("samples.npy", x)
    result = run_graph("zscore", input="samples.npy")
    stats = reference.stats(x)
    assert_close(flowrun.load("zscore.npy"), np.float32((x - stats["mean"]) / stats["std"]))
    assert_file("stats.json", flowrun.read("stats.json"), stats, 1000)
    assert result.report["passes"] == 2


def test_heat(flowrun, run_graph):
    plate = np.zeros((300, 200), np.float32)
    plate[:40, 30:90] = 100
    plate[140:170, 150:] = 60
    flowrun.save("plate.npy", plate)
    run_graph("heat", input="plate.npy", steps=25)
    want = np.float64(plate)
    for _ in range(25):
        want += 0.2 * ndimage.laplace(want, mode="nearest")
    got = flowrun.load("heat.npy")
    assert_close(got, np.float32(want), 100)
    assert got.sum(dtype=np.float64) == pytest.approx(plate.sum(), rel=1e-5)
    assert_colourful(flowrun.folder / "heat.png")


def test_demo(flowrun, run_graph):
    rows, every, bins = 128, 16, 1024
    run_graph("demo", chunk="1MiB", rows=rows, output="demo.npy")
    n = rows * every * bins
    i = np.arange(n)
    clean = (
        0.5 * np.exp(2j * np.pi * i * (0.4 * i / n - 0.4))
        + 0.3 * np.exp(2j * np.pi * i * 0.25)
        + 0.5 * np.exp(1j * (0.01 * n * np.sin(8 * np.pi * i / n) - 2 * np.pi * i * 0.2))
    )
    window = signal.get_window("hann", bins)
    tones = mean_power(clean.reshape(-1, bins) * window, every)

    # Each bin is a known tone plus complex Gaussian noise, whose mean and variance are known.
    floor = 2 * np.sum(window**2)
    deviation = np.sqrt((floor**2 + 2 * floor * tones) / every)
    scores = (flowrun.load("demo.npy") - tones - floor) / deviation
    assert abs(scores.mean()) < 0.03
    assert scores.std() == pytest.approx(1, abs=0.03)
    assert np.abs(scores).max() < 10
    assert_colourful(flowrun.folder / "demo.png")


def test_melting(flowrun, run_graph):
    flowrun.save("dna.fa", f">long\n{'GGCATT' * 500}\n>short\nacgt\nacgg\n")
    run_graph("melting", input="dna.fa")
    share, length = np.array([0.5, 5 / 8]), np.array([3000, 8])
    want = [share, 81.5 + 16.6 * np.log10(0.05) + 41 * share - 600 / length]
    np.testing.assert_allclose(flowrun.load("melting.npy"), np.transpose(want), atol=1e-4)


def test_annotate(flowrun, run_graph):
    flowrun.save("family.hmm", hmmer.models("CBM_48"))
    run_graph("annotate", models="family.hmm", input=hmmer.PROTEINS)
    found = {row[0].split("|")[2] for row in hmmer.rows(flowrun.folder / "domains.txt")}
    assert found == {"GLGB_ECOLI", "GLGX_ECOLI", "YIEL_ECOLI"}


def test_fm_radio(flowrun, run_graph):
    time = np.arange(240_007) / 2.4e6
    message = 0.5 * np.sin(2 * np.pi * 1000 * time) + 0.1 * np.sin(2 * np.pi * 19_000 * time)
    carrier = 100 * np.exp(2j * np.pi * 75_000 * np.cumsum(message) / 2.4e6)
    parts = np.uint8(np.round(carrier.view(np.float64) + 127.5))
    run_graph("fm_radio", input=flowrun.save("station.cu8", parts))
    flowrun.run(GRAPHS / "fm_radio.yaml", "output=piped.wav", stdin=parts.tobytes())
    rate, sound = wavfile.read(flowrun.folder / "radio.wav")

    z = signal.lfilter(signal.firwin(81, 1 / 12), 1, reference.from_iq(parts, 127.5))[::10]
    turns = np.angle(z * np.append(0, z[:-1]).conj()) * 240_000 / (2 * np.pi * 75_000)
    pole = np.exp(-1 / (240_000 * 75e-6))
    taps = 147 * signal.firwin(160 * 147 + 1, 16 / 120 / 147)
    want = signal.upfirdn(taps, signal.lfilter([1 - pole], [1, -pole], turns), 147, 800)
    np.testing.assert_array_equal(wavfile.read(flowrun.folder / "piped.wav")[1], sound)
    assert (rate, sound.dtype, len(sound)) == (44_100, np.int16, 4411)
    # The first angle is that of a zero, whose signs are a matter of rounding.
    np.testing.assert_allclose(sound[100:], 32768 * want[100:4411], atol=0.6)
    spectrum = np.abs(np.fft.rfft(sound[441:4410])) * 2 / 3969 / 32768
    assert spectrum[90] == pytest.approx(0.5 / np.hypot(1, 2 * np.pi * 1000 * 75e-6), rel=0.01)
    assert spectrum[19 * 90] < 1e-4


def test_spectrogram(flowrun, run_graph):
    sweep = signal.chirp(np.arange(20_000) / 8000, 100, 2.5, 3900)
    sound = np.int16(20_000 * sweep + np.random.default_rng(3).normal(0, 300, len(sweep)))
    wavfile.write(flowrun.folder / "sweep.wav", 8000, sound)
    run_graph("spectrogram", input="sweep.wav", window=256, output="db.npy")
    run_graph("spectrogram", input="sweep.wav", window=256)
    keys = {"boundary": None, "padded": False, "nperseg": 256, "noverlap": 192}
    want = np.abs(128 * signal.stft(sound / 32768, **keys)[2].T) ** 2
    np.testing.assert_allclose(10 ** (flowrun.load("db.npy") / 10), want.clip(1e-6), 0.02)
    assert_colourful(flowrun.folder / "spectrogram.png")


def test_dedisperse(flowrun, run_graph):
    header = {"nchans": 336, "nbits": 8, "nifs": 1, "tsamp": 0.00126646875, "fch1": 1465.0}
    megahertz = 1465.0 - np.arange(336)
    delays = np.round(4148.808 * 475 * (megahertz**-2 - 1465.0**-2) / header["tsamp"]).astype(int)
    x = np.uint8(np.random.default_rng(4).normal(128, 18, (2500, 336)))
    x[1602 + delays, np.arange(336)] += 14
    flowrun.save("burst.fil", formats.filterbank(x.tobytes(), **header, foff=-1.0))
    report = run_graph("dedisperse", input="burst.fil", dm=475).report
    series = reference.shift(x, -delays)[: -delays.max()].mean(1)
    got = flowrun.load("dedispersed.npy")
    np.testing.assert_allclose(got, (series - series.mean()) / series.std(), atol=1e-4)
    assert got.argmax() == 1602 and got.max() > 10
    assert report["passes"] == 2
    assert run_graph("dedisperse", "1MiB", input="burst.fil", dm=475).report["bytes_read"] <= x.size


def test_whiten(flowrun, run_graph):
    run_graph("whiten", input=STRAIN, dataset="/strain/Strain", start=2, stop=30)
    with h5py.File(STRAIN) as file:
        strain = file["/strain/Strain"][:]
    keys = {"fs": 4096, "nperseg": 16384}
    hertz, _, spectra = signal.stft(strain, boundary=None, **keys)
    density = signal.welch(strain, detrend=False, **keys)[1]
    with np.errstate(divide="ignore"):
        band = 1 / (1 + (35 / hertz) ** 16) / (1 + (hertz / 350) ** 16)
    pieces = np.fft.irfft(8192 * spectra.T * np.sqrt(band / (2048 * density)))
    got = flowrun.load("whitened.npy")
    np.testing.assert_allclose(got, reference.overlap_add(pieces, 8192)[8192:-8192], atol=1e-6)
    # The two black holes merged 16.42 s into the file.
    assert 2 + np.abs(got).argmax() / 4096 == pytest.approx(16.42, abs=0.02)


def test_events(flowrun, run_graph):
    flowrun.save("pulses.npy", x := np.float32(np.abs(capture()) + capture().real / 1000))
    run_graph("events", input="pulses.npy", threshold=120)
    peaks = signal.find_peaks(x, height=np.nextafter(120, 121), plateau_size=1)[1]["left_edges"]
    header, *lines = flowrun.read("events.csv").decode().splitlines()
    assert header == "position,value" and len(peaks) > 500
    rows = np.loadtxt(lines, delimiter=",")
    np.testing.assert_array_equal(rows[:, 1], x[np.int64(rows[:, 0])])
    # A flat step on the way up counts too.
    steps = [at for at in np.int64(rows[:, 0]) if at not in peaks]
    assert set(peaks) <= set(rows[:, 0]) and all(x[at] == x[at + 1] for at in steps)


def test_median_stack(flowrun, run_graph):
    images = np.uint16(np.random.default_rng(5).poisson(500, (40, 150, 301)))
    images[7, 30] = 60_000
    for number, image in enumerate(images):
        flowrun.save(f"lights/{number}.npy", image)
    run_graph("median_stack", images="lights/*.npy")
    assert_close(flowrun.load("median.npy"), np.float32(np.median(images, axis=0)), 0)


def test_nearest(flowrun, run_graph):
    table = np.random.default_rng(6).standard_normal((5003, 48), np.float32)
    flowrun.save("table.npy", table[1:])
    flowrun.save("query.npy", table[0])
    run_graph("nearest", input="table.npy", query="query.npy")
    distances, rows = spatial.KDTree(table[1:]).query(table[0], 100)
    got = np.loadtxt(flowrun.folder / "nearest.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(got[:, 0], rows)
    np.testing.assert_allclose(got[:, 1], distances, rtol=1e-6)


def test_kmeans(flowrun, run_graph):
    points = np.random.default_rng(7).standard_normal((4001, 20), np.float32)
    centres = np.vstack([points[:11], np.full((1, 20), 50, np.float32)])
    flowrun.save("points.npy", points)
    flowrun.save("centres.npy", centres)
    run_graph("kmeans", input="points.npy", centres="centres.npy", k=12)
    labels = spatial.KDTree(centres).query(points)[1]
    want = [*(points[labels == k].mean(0, np.float64) for k in range(11)), centres[11]]
    assert_close(flowrun.load("next.npy"), np.float32(want), 1)


def test_quantize(flowrun, run_graph):
    weights = np.random.default_rng(8).normal(0, 0.02, (301, 100)).astype(np.float32)
    weights[5] = 0
    flowrun.save("weights.npy", weights)
    assert run_graph("quantize", input="weights.npy").report["clipped"] == 0
    blocks = reference.reframe(weights, [32], "pad")
    scales = np.float16(np.abs(blocks).max(1) / np.float32(7))
    assert_close(flowrun.load("scales.npy"), scales)
    levels = np.rint(blocks / np.where(scales > 0, scales, 1)[:, None])
    assert flowrun.read("weights.int4") == reference.pack(levels, 4).tobytes()


def test_rechunk(flowrun):
    zarr = pytest.importorskip("zarr")
    air = np.random.default_rng(9).normal(280, 1, (300, 50, 70)).astype(np.float32)
    zarr.create_array(flowrun.folder / "slabs.zarr", data=air, chunks=(4, 50, 70))
    report = flowrun.run(GRAPHS / "rechunk.yaml", "input=slabs.zarr", host_memory="3MiB").report
    series = zarr.open_array(flowrun.folder / "rechunked.zarr")
    assert series.chunks == (300, 16, 16) and report["chunks_decoded"]["cpu"] == 75
    np.testing.assert_array_equal(series[...], air)
    group = zarr.create_group(flowrun.folder / "two.zarr")
    for name in "ab":
        group.create_array(name, data=air + (name == "a"))
    flowrun.run(GRAPHS / "rechunk.yaml", "input=two.zarr", "dataset=b", "output=b.zarr")
    np.testing.assert_array_equal(zarr.open_array(flowrun.folder / "b.zarr")[...], air)


def test_climatology(flowrun):
    labelled = pytest.importorskip("harness.labelled")
    air = labelled.temperatures()
    air[3, 1, 2] = np.nan
    for k in range(2):
        labelled.save_netcdf(flowrun, f"air{k}.nc", air[12 * k : 12 * k + 12], zlib=True)
    flowrun.run(GRAPHS / "climatology.yaml", "input=air*.nc", "variable=t")
    got = labelled.xarray.load_dataset(flowrun.folder / "climatology.nc")
    for name, want in (("mean", air.mean("time")), ("std", air.std("time"))):
        labelled.xarray.testing.assert_allclose(got[name], want, rtol=1e-5)
        assert got[name].units == "K"


def test_azimuthal(flowrun, run_graph):
    rng = np.random.default_rng(0)
    frames = rng.poisson(50, (6, 150, 131)).astype(np.uint16)
    mask = rng.random(frames.shape[1:]) < 0.1
    frames[:, mask] = 65535
    flowrun.save("frames.npy", frames)
    flowrun.save("mask.npy", mask)
    run_graph(
        "azimuthal", input="frames.npy", mask="mask.npy", row=70.5, column=61.25, rings=40, width=2
    )
    down, across = np.indices(mask.shape)
    rings = np.where(mask, -1, np.hypot(down - 70.5, across - 61.25) // 2)
    want = [ndimage.mean(frame, rings, range(40)) for frame in frames]
    assert_close(flowrun.load("rings.npy"), np.float32(want))


def test_anomalies(flowrun):
    labelled = pytest.importorskip("harness.labelled")
    air = labelled.temperatures(100)
    air[3, 1, 2] = np.nan
    labelled.save_netcdf(flowrun, "air.nc", air, zlib=True)
    flowrun.run(GRAPHS / "anomalies.yaml", "input=air.nc", "variable=t", "first_month=3")
    got = labelled.xarray.load_dataset(flowrun.folder / "anomalies.nc")
    months = air.groupby(
        labelled.xarray.DataArray((np.arange(100) + 2) % 12, dims="time", name="month")
    )
    anomaly = (months - months.mean()).drop_vars("month")
    np.testing.assert_allclose(got.normal, months.mean(), rtol=1e-6)
    np.testing.assert_allclose(got.anomaly, anomaly, atol=1e-4)
    np.testing.assert_allclose(got.percentile, anomaly.quantile(0.9, "time"), atol=1e-4)
    assert got.anomaly.dims == air.dims and got.percentile.units == "K"
    np.testing.assert_array_equal(got.lat, air.lat)


def test_neighbours(flowrun):
    rng = np.random.default_rng(0)
    embeddings, queries = (rng.standard_normal((n, 32), np.float32) for n in (5000, 40))
    flowrun.save("x.npy", embeddings)
    flowrun.save("q.npy", queries)
    flowrun.run(GRAPHS / "neighbours.yaml", "input=x.npy", "queries=q.npy", chunk="64KiB")
    cosines = 1 - spatial.distance.cdist(queries, embeddings, "cosine")
    np.testing.assert_array_equal(flowrun.load("rows.npy"), np.argsort(-cosines)[:, :10])
    assert_close(flowrun.load("cosines.npy"), np.float32(-np.sort(-cosines)[:, :10]))


def test_correlator(flowrun, run_graph):
    parts = np.random.default_rng(0).integers(-99, 99, (3 * 8 * 16 + 5, 64, 2), np.int8)
    flowrun.save("voltages.bin", parts)
    run_graph("correlator", input="voltages.bin", channels=16, spectra=8)
    blocks = reference.wide(reference.from_iq(parts))[:-5].reshape(3, 8, 16, 64)
    spectra = np.fft.fftshift(np.fft.fft(blocks, axis=2), 2)
    want = np.einsum("tsca,tscb->tcab", spectra, spectra.conj()) / 8
    assert_close(flowrun.load("visibilities.npy"), np.complex64(want))


def table(flowrun, name):
    return np.genfromtxt(flowrun.folder / name, delimiter=",", names=True, ndmin=1)


def test_bursts(flowrun, run_graph):
    megahertz, step = 1465.0 - 7 * np.arange(48), 0.004
    dms = np.linspace(0, 1000, 2048)
    delays = np.int64(np.round(4148.808 * dms[:, None] * (megahertz**-2 - 1465.0**-2) / step))
    rng = np.random.default_rng(4)
    x = np.uint8(rng.normal(128, 8, (1000, 48)))
    x[:, 20] = rng.integers(0, 200, 1000)
    x[200 + delays[973], np.arange(48)] += 20
    for lag in range(16):
        x[500 + lag + delays[300], np.arange(48)] += 4
    header = {"nchans": 48, "nbits": 8, "nifs": 1, "tsamp": step, "fch1": 1465.0, "foff": -7.0}
    flowrun.save("burst.fil", formats.filterbank(x.tobytes(), **header))
    run_graph("bursts", "1MiB", input="burst.fil")
    clean = np.int16(x) * (np.arange(48) != 20)
    times = np.arange(1000 - delays.max())[:, None]
    series = sum(clean[times + delays[:, k], k] for k in range(48))
    one = (series - clean.sum(1).mean()) / clean.sum(1).std()
    boxcars = [ndimage.uniform_filter1d(one, n, 0, mode="constant") * n**0.5 for n in (1, 4, 16)]
    sigmas = np.max(boxcars, 0)
    got = table(flowrun, "candidates.csv")
    samples = [200, 300 + sigmas[300:].max(1).argmax()]
    assert got["sample"].tolist() == samples and abs(got["dm"][0] - 475) < 3
    np.testing.assert_allclose(got["sigmas"], sigmas[samples].max(1), rtol=1e-5)
    np.testing.assert_allclose(got["dm"], dms[sigmas[samples].argmax(1)], atol=1e-3)


def test_spikes(flowrun, run_graph):
    rng = np.random.default_rng(5)
    x = rng.normal(0, 20, (9000, 25)) + 300 * np.sin(np.arange(9000) / 9)[:, None]
    for sample, channel in [(700, 3), (4000, 20), (4003, 11), (8800, 0)]:
        x[sample - 2 : sample + 3, channel] -= [100, 200, 300, 200, 100]
    flowrun.save("probe.bin", np.int16(x))
    run_graph("spikes", input="probe.bin", channels=25, probes=24)
    sos = signal.butter(3, [300, 6000], "band", fs=30000, output="sos")
    band = signal.sosfiltfilt(sos, np.float64(np.int16(x[:, :24])), axis=0)
    clean = band - np.median(band, 1, keepdims=True)
    np.testing.assert_allclose(flowrun.load("cleaned.npy"), clean, atol=1e-3)
    noise = np.median(np.abs(clean - np.median(clean, 0)), 0) / 0.6745
    where = np.nonzero((clean == ndimage.minimum_filter(clean, (31, 9))) & (clean < -5 * noise))
    got = table(flowrun, "spikes.csv")
    assert len(got) >= 4
    np.testing.assert_array_equal([got["sample"], got["channel"]], where)
    np.testing.assert_allclose(got["depth"], clean[where], atol=1e-3)


def test_trigger(flowrun, run_graph):
    x = np.random.default_rng(6).normal(0, 100, 40_000)
    x[9000:9500] *= 10
    x[30_000:31_000] *= 3000
    flowrun.save("trace.npy", x := np.int32(x))
    run_graph("trigger", input="trace.npy")
    sta, lta = (np.convolve(np.float64(x) ** 2, np.ones(n) / n)[: len(x)] for n in (100, 3000))
    ratio = np.where(np.arange(len(x)) >= 2999, sta / lta, 0)
    onsets = 1 + np.flatnonzero((ratio[:-1] <= 4) & (ratio[1:] > 4))
    got = table(flowrun, "onsets.csv")
    assert len(got) >= 2
    np.testing.assert_array_equal(got["sample"], onsets)
    np.testing.assert_allclose(got["ratio"], ratio[onsets], rtol=1e-9)


def test_pyramid(flowrun, run_graph):
    zarr = pytest.importorskip("zarr")
    x = np.random.default_rng(7).poisson(900, (24, 36, 44)).astype(np.uint16)
    zarr.create_array(flowrun.folder / "volume.zarr", data=x, chunks=(8, 16, 16))
    run_graph("pyramid", input="volume.zarr")
    levels = zarr.open_group(flowrun.folder / "pyramid.zarr", mode="r")
    want = ndimage.median_filter(x, 3)
    for name, n in {"0": 1, "1": 2, "2": 4}.items():
        means = want.reshape(24 // n, n, 36 // n, n, 44 // n, n).mean((1, 3, 5))
        np.testing.assert_array_equal(levels[name][:], np.uint16(np.rint(means)), strict=True)
