"""What ops do to metadata, seen in the attributes of an HDF5 result."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image

from harness.compare import assert_close
from harness.formats import assert_refused, filterbank, noise, parse_filterbank, reading, writing

h5py = pytest.importorskip("h5py")
pytestmark = pytest.mark.devices("cpu")

SPECTRA = "{op: reshape, frame: [100]}, {op: fft, shift: true}"
BINS = np.fft.fftshift(np.fft.fftfreq(100, 1 / 8000))


@pytest.fixture(autouse=True)
def recordings(flowrun):
    capture = {"core:frequency": 1e6, "core:datetime": "2024-12-31T23:59:59.75Z"}
    fields = {"core:datatype": "cf32_le", "core:sample_rate": 8000, "rig:peak": 1}
    flowrun.save("x.sigmf-meta", json.dumps({"global": fields, "captures": [capture]}))
    flowrun.save("x.sigmf-data", noise("c8", 8000))
    keywords = {"tsamp": 0.5, "tstart": 60000.0, "fch1": 1500.0, "foff": -2.0, "source_name": "B1"}
    keywords["refdm"] = 0.0
    flowrun.save(
        "x.fil", filterbank(noise("u1", 400, 16).tobytes(), nchans=16, nbits=8, **keywords)
    )


def assert_metadata(flowrun, path, steps, want):
    flowrun.run(reading(path, *yaml.safe_load(f"[{steps}]"), to="y.h5"))
    with h5py.File(flowrun.folder / "y.h5") as file:
        got = {name: file["data"].attrs.get(name) for name in want}
    assert got == {
        name: pytest.approx(value, rel=1e-14) if isinstance(value, float) else value
        for name, value in want.items()
    }


@pytest.mark.parametrize(
    "steps, want",
    [
        ("", {"sample_rate": 8000, "center_frequency": 1e6, "rig:peak": 1}),
        (
            "{op: expr, expr: 2 * x}",
            {"sample_rate": 8000, "center_frequency": 1e6, "rig:peak": None},
        ),
        ("{op: expr, expr: x * exp(1j * i)}", {"sample_rate": 8000, "center_frequency": None}),
        ("{op: fir, taps: [1], up: 3, decimate: 4}, {op: scan}", {"sample_rate": 6000}),
        (
            "{op: slice, start: 4000, step: 2}",
            {"tsamp": 1 / 4000, "datetime": "2025-01-01T00:00:00.250000000Z"},
        ),
        (
            "{op: slice, step: -1}",
            {"sample_rate": 8000, "datetime": None, "center_frequency": None},
        ),
        ("{op: select, where: real(x) > 0}", {"sample_rate": None, "datetime": None}),
        ("{op: expr, expr: conj(x)}", {"center_frequency": None}),
        ("{op: expr, expr: x.imag + 1j * x.real}", {"center_frequency": None}),
        ("{op: expr, expr: x * x}", {"center_frequency": None}),
        ("{op: expr, expr: 1 - x / (abs(x) + 1)}", {"center_frequency": 1e6}),
        ("{op: expr, expr: angle(x)}", {"center_frequency": None}),
        (
            "{op: reshape, frame: [4000]}, {op: slice, axis: 1, start: 1000}",
            {"datetime": "2024-12-31T23:59:59.875000000Z", "center_frequency": 1e6},
        ),
        (
            SPECTRA + ", {op: slice, axis: 1, start: 70, stop: 71}",
            {"center_frequency": None, "first_frequency": 1e6 + BINS[70]},
        ),
        (SPECTRA + ", {op: expr, expr: 'x[70]'}", {"center_frequency": None}),
        (SPECTRA + ", {op: reduce, by: sum, axis: 1}", {"center_frequency": None}),
        (SPECTRA + ", {op: transpose}, {op: slice, start: 70}", {"center_frequency": None}),
        (SPECTRA + ", {op: fft, inverse: true}", {"center_frequency": None}),
        (SPECTRA + ", {op: fft, inverse: true, shift: true}", {"center_frequency": 1e6}),
        (
            SPECTRA + ", {op: expr, expr: abs(x)}, {op: reduce, by: sum, axis: 1, every: 4}, "
            "{op: reduce, by: mean}",
            {"center_frequency": 1e6},
        ),
        ("{op: reduce, by: sum, every: 10}", {"sample_rate": 800}),
        ("{op: reshape, frame: [100], hop: 25}", {"sample_rate": 320}),
        (
            "{op: reshape, frame: [4, 20]}, {op: reshape, frame: [], flatten: true}",
            {"sample_rate": 8000},
        ),
        (
            "{op: reshape, frame: [100], hop: 25}, {op: reshape, frame: [], flatten: true}",
            {"sample_rate": None},
        ),
        (SPECTRA, {"sample_rate": 80, "first_frequency": 1e6 + BINS[0], "frequency_step": 80}),
        (SPECTRA + ", {op: reduce, by: mean}", {"sample_rate": None, "frequency_step": 80}),
        (
            SPECTRA
            + ", {op: fft, inverse: true, shift: true}, {op: reshape, frame: [], flatten: true}",
            {"sample_rate": 8000, "frequency_step": None},
        ),
        ("{op: expr, expr: abs(x)}, " + SPECTRA, {"first_frequency": BINS[0]}),
        (
            "{op: expr, expr: real(x)}, {op: reshape, frame: [100]}, {op: fft, real: true, n: 200}",
            {"first_frequency": 0, "frequency_step": 40},
        ),
    ],
)
def test_samples(flowrun, steps, want):
    assert_metadata(flowrun, "x.sigmf-meta", steps, want)


@pytest.mark.parametrize(
    "steps, want",
    [
        ("{op: slice, start: 100}", {"tstart": 60000 + 50 / 86400, "tsamp": 0.5, "fch1": 1500}),
        ("{op: slice, axis: 1, start: 3, step: 2}", {"tstart": 60000, "fch1": 1494, "foff": -4}),
        ("{op: slice, axis: 1, step: -1}", {"fch1": 1470, "foff": 2}),
        (
            "{op: reduce, by: mean, axis: 1, every: 4}",
            {"fch1": np.mean([1500, 1498, 1496, 1494]), "foff": -8},
        ),
        ("{op: reduce, by: sum, axis: 1}", {"tsamp": 0.5, "fch1": None, "source_name": "B1"}),
        (
            "{op: reshape, frame: [10, 16]}, {op: transpose, axes: [0, 2, 1]}",
            {"tsamp": 5, "foff": None},
        ),
        (
            "{op: reshape, frame: [10, 16]}, {op: transpose, axes: [0, 2, 1]}, "
            "{op: reduce, by: max, axis: 2}",
            {"tsamp": 5, "foff": -2},
        ),
        ("{op: reshape, frame: [4, 4], flatten: true}", {"tsamp": 0.5, "foff": None}),
        ("{op: expr, expr: 'x[3]'}", {"tsamp": 0.5, "foff": None}),
        ("{op: sort, key: 0}", {"tstart": None, "foff": -2}),
        ("{op: transpose}, {op: slice, axis: 1, start: 100}", {"tstart": 60000 + 50 / 86400}),
        ("{op: shift, by: 3}", {"refdm": 0}),
        (f"{{op: shift, by: {[*range(16)]}}}", {"refdm": None}),
        (
            "{op: write, path: z.npy, name: x}, {op: reduce, by: mean, name: m}, "
            "{op: slice, in: x, start: 100, name: late}, "
            "{op: expr, in: {m: m, x: late}, expr: x - m}",
            {"tstart": 60000 + 50 / 86400},
        ),
        (
            "{op: write, path: z.npy, name: x}, {op: slice, stop: 200, name: early}, "
            "{op: slice, in: x, start: 200, name: late}, {op: stack, in: [early, late]}",
            {"tstart": None, "source_name": "B1"},
        ),
        (
            "{op: write, path: z.npy, name: x}, {op: slice, axis: 1, stop: 8, name: high}, "
            "{op: slice, in: x, axis: 1, start: 8, name: low}, "
            "{op: expr, in: {a: high, b: low}, expr: a + b}",
            {"fch1": None, "tstart": 60000, "tsamp": 0.5},
        ),
        ("{op: stencil, weights: [1, 2, 1]}", {"tsamp": 0.5, "foff": -2}),
        ("{op: histogram, bins: 16, range: [0, 256]}", {"tsamp": None, "foff": None}),
        (
            "{op: write, path: z.npy, name: x}, {op: reduce, by: mean, name: m}, "
            "{op: expr, in: {m: m, x: x}, expr: x - m}",
            {"tsamp": 0.5, "foff": -2},
        ),
    ],
)
def test_spectra(flowrun, steps, want):
    assert_metadata(flowrun, "x.fil", steps, want)


def test_each_file_of_a_list_has_its_own_start(flowrun):
    later = filterbank(bytes(160), nchans=16, nbits=8, tsamp=0.5, tstart=60001.0)
    flowrun.save("z.fil", later)
    assert_metadata(flowrun, "?.fil", "{op: slice, start: 399}", {"tstart": 60000 + 199.5 / 86400})
    assert_metadata(flowrun, "?.fil", "{op: slice, start: 404}", {"tstart": 60001 + 2 / 86400})


@pytest.mark.parametrize("read, write", [({"count": 5}, {}), ({}, {"dtype": "complex128"})])
def test_changed_data_loses_what_may_have_described_it(flowrun, read, write):
    job = reading("x.sigmf-meta", to="y.h5", **read)
    flowrun.run([job[0], job[1] | write])
    with h5py.File(flowrun.folder / "y.h5") as file:
        assert {"rig:peak", "datetime"} & set(file["data"].attrs) == {"datetime"}


def test_complex_taps_that_decimate_move_the_centre(flowrun):
    flowrun.save("taps.npy", np.exp(0.5j * np.pi * np.arange(16)))
    assert_metadata(flowrun, "x.sigmf-meta", "{op: fir, taps: taps.npy}", {"center_frequency": 1e6})
    steps = "{op: fir, taps: taps.npy, decimate: 4}"
    assert_metadata(flowrun, "x.sigmf-meta", steps, {"center_frequency": None})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("axis, channels", [(1, 1), (0, 16)], ids=["series", "spectrum"])
def test_one_axis_takes_both_a_time_and_a_frequency(flowrun, axis, channels, order):
    meta = dict([("tsamp", 0.25), ("fch1", 1400.0)][::order])
    flowrun.save("x.npy", noise("f4", 400, 16))
    flowrun.run(writing("y.fil", {"op": "reduce", "by": "sum", "axis": axis}, meta=meta))
    keywords, _ = parse_filterbank(flowrun.read("y.fil"))
    assert keywords.items() >= {**meta, "nchans": channels}.items()


def test_frequency_of_a_series_follows_it(flowrun):
    flowrun.save("x.npy", noise("f4", 400))
    steps = [{"op": "expr", "expr": "2 * x"}, {"op": "slice", "step": 2}]
    flowrun.run(reading("x.npy", *steps, to="y.fil", meta={"tsamp": 0.25, "fch1": 1400}))
    assert (
        parse_filterbank(flowrun.read("y.fil"))[0].items() >= {"tsamp": 0.5, "fch1": 1400}.items()
    )
    averaged = {"op": "reduce", "by": "mean", "axis": 1}
    flowrun.run(writing("y.fil", averaged, source="x.fil", meta={"fch1": 1485}))
    assert (
        parse_filterbank(flowrun.read("y.fil"))[0].items() >= {"tsamp": 0.5, "fch1": 1485}.items()
    )


def test_expressions_see_it(flowrun):
    formula = "x.fch1 + x.foff * index(1) + index(0) / x.sample_rate"
    flowrun.run(reading("x.fil", {"op": "expr", "expr": formula}))
    assert_close(flowrun.load("y.npy"), 1500 - 2.0 * np.arange(16) + np.arange(400)[:, None] / 2)
    job = reading("x.fil", {"op": "expr", "expr": "x * x.samplerate"})
    assert_refused(flowrun, job, "did you mean 'sample_rate'")


def test_it_labels_pictures(flowrun):
    def picture(job):
        flowrun.run(job)
        with Image.open(flowrun.folder / "y.png") as image:
            return image.tobytes()

    flowrun.run(reading("x.fil", to="x.npy"))
    labelled = picture(reading("x.fil", to="y.png"))
    meta = {"sample_rate": 2, "first_frequency": 1.5e9, "frequency_step": -2e6}
    assert labelled == picture(writing("y.png", meta=meta))
    assert labelled != picture(writing("y.png", meta={**meta, "sample_rate": 3}))
    assert labelled != picture(writing("y.png", meta={**meta, "first_frequency": 1.4e9}))


def test_keys_that_the_format_cannot_use(flowrun):
    assert_refused(flowrun, writing("y.npy", source="x.fil", meta={"tsamp": 1}), "no place")
    assert_refused(flowrun, writing("y.h5", source="x.fil", meta={"tsamp": "fast"}), "not a number")
    assert_refused(flowrun, writing("y.npy", source="x.fil", dataset="a"), "has no datasets")
    assert_refused(flowrun, writing("y.npy", source="x.fil", dtype="int24"), ".wav")
    assert_refused(flowrun, reading("x.fil", dataset="a"), "has no datasets")


def test_read_gives_raw_data_what_a_header_would(flowrun):
    meta = {"sample_rate": 8000, "center_frequency": "1e6"}
    steps = yaml.safe_load(f"[{SPECTRA}]")
    flowrun.run(reading("x.sigmf-data", *steps, to="y.h5", dtype="complex64", meta=meta))
    with h5py.File(flowrun.folder / "y.h5") as file:
        got = [file["data"].attrs[name] for name in ("sample_rate", "first_frequency")]
    assert got == [80, 1e6 + BINS[0]]
    assert_refused(flowrun, reading("x.fil", meta={"tsamp": 0}), "tsamp", "positive")
