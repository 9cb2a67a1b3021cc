"""Compares each job in graphs/ with NumPy, and with itself on several devices and ranks."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal

from harness import hmmer, reference
from harness.compare import assert_close, assert_file
from harness.runner import ROOT
from harness.scale import run_everywhere

GRAPHS = ROOT / "graphs"
CAPTURE = ROOT / "tests" / "data" / "adsb_2msps.cu8"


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
