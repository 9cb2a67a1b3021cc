"""The commands that run no job, and bad usage."""

import json
import re

import numpy as np
import pytest
import yaml

from harness.cases import load_cases
from harness.runner import ROOT, job_text

pytestmark = pytest.mark.devices("cpu")

OPS = [
    *("read", "generate", "write", "expr", "reshape", "slice", "transpose", "fft", "fir"),
    *("stencil", "reduce", "scan", "stats", "histogram", "select"),
]
SPECTROMETER = [
    {"op": "read", "path": "x.bin", "dtype": "cint8"},
    {"op": "reshape", "frame": [96]},
    {"op": "fft", "window": "hann"},
    {"op": "expr", "expr": "abs(x)**2", "name": "power"},
    {"op": "reduce", "by": "mean", "every": 10},
    {"op": "write", "path": "spectra.npy"},
]


@pytest.fixture
def spectrometer(flowrun):
    flowrun.save("x.bin", bytes(2 * 96 * 730))
    return flowrun.job_file(SPECTROMETER)


def test_version(flowrun):
    assert re.search(r"\d+\.\d+\.\d+", flowrun.command("--version").text)


def test_help_names_commands_and_flags(flowrun):
    text = flowrun.command("--help").text
    for word in ("plan", "info", "ops", "schema", "devices", "--report", "--trace", "--quiet"):
        assert word in text
    for flag in ("--device-memory", "--host-memory", "--chunk", "--in-flight", "--pattern"):
        assert flag in text


def test_devices_lists_the_cpu(flowrun):
    assert re.search(r"^cpu\b", flowrun.command("devices").text, re.MULTILINE)


def test_ops_lists_every_op(flowrun):
    assert set(OPS) <= set(re.findall(r"\w+", flowrun.command("ops").text))


def test_ops_describes_one_ops_keys(flowrun):
    words = set(re.findall(r"\w+", flowrun.command("ops", "fft").text))
    assert {"axis", "inverse", "real", "shift", "window"} <= words
    assert "decimate" not in words


def test_info_gives_dtype_and_shape(flowrun):
    flowrun.save("x.npy", np.zeros((1234, 56), np.uint16))
    text = flowrun.command("info", "x.npy").text
    assert "uint16" in text
    assert re.search(r"1,?234\D+56", text)


def test_plan_shows_shapes_and_touches_nothing(flowrun, spectrometer):
    text = flowrun.command("plan", spectrometer).text
    for word in ("fft", "complex64", "float32", "96", "pass", "chunk", "memory"):
        assert word in text
    assert flowrun.files() == {"job.yaml", "x.bin"}


def test_plan_is_the_same_every_time(flowrun, spectrometer):
    args = ("plan", spectrometer, "--host-memory", "64MiB", "--device-memory", "64MiB")
    assert flowrun.command(*args).text == flowrun.command(*args).text


def test_plan_checks_the_job(flowrun, spectrometer):
    (flowrun.folder / "x.bin").unlink()
    flowrun.command("plan", spectrometer, status=2).says("job.yaml:2:", "x.bin")


def test_plan_draws_a_graph(flowrun):
    job = [
        {"op": "generate", "frames": 9, "expr": "i", "name": "ramp"},
        {"op": "write", "path": 'a "quoted" name.npy'},
    ]
    text = flowrun.command("plan", flowrun.job_file(job), "--dot").text.strip()
    assert text.startswith("digraph") and text.endswith("}")
    assert "ramp" in text and "->" in text
    assert "quoted" not in re.sub(r'"(\\.|[^"\\])*"', "", text)


@pytest.fixture
def validator(flowrun):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(flowrun.command("schema").text)
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def test_schema_accepts_jobs_that_work(validator):
    for path in (ROOT / "graphs").glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    for case in load_cases():
        if case.nodes and case.refused is None:
            validator.validate(yaml.safe_load(job_text(case.nodes)))


@pytest.mark.parametrize(
    "job",
    [
        {"nodes": [{"op": "fft", "windw": "hann"}]},
        {"nodes": [{"op": "fft", "decimate": 2}]},
        {"nodes": [{"op": "fourier"}]},
        {"nodes": [{"path": "x.npy"}]},
        {"nodes": SPECTROMETER, "runtime": {"thread": 2}},
        {"node": SPECTROMETER},
    ],
)
def test_schema_rejects(validator, job):
    assert not validator.is_valid(job)


@pytest.mark.parametrize(
    "args, word",
    [
        ([], "flowrun"),
        (["absent.yaml"], "absent.yaml"),
        (["."], ""),
        (["info", "absent.npy"], "absent.npy"),
        (["ops", "fourier"], "fourier"),
        (["job.yaml", "--turbo"], "turbo"),
        (["job.yaml", "colour=red"], "colour"),
        (["job.yaml", "--chunk", "large"], "large"),
        (["job.yaml", "--host-memory", "99999999999999GiB"], "memory"),
        (["job.yaml", "--threads", "0"], "threads"),
        (["job.yaml", "--pattern", "eager"], "eager"),
        (["job.yaml", "--device", "abacus"], "abacus"),
        (["job.yaml", "--device", "cuda:99"], "cuda"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage(flowrun, spectrometer, args, word):
    assert flowrun.command(*args, status=2).says(word).stderr
    assert flowrun.files() == {"job.yaml", "x.bin"}


def test_missing_gpu_is_an_error_when_named(flowrun, spectrometer):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    flowrun.command(spectrometer, "--device", "cuda", status=2, env=hidden).says("cuda")


@pytest.mark.devices("cpu")
def test_reference_page_is_current(flowrun):
    page = ROOT / "docs/reference.md"
    assert page.read_bytes() == flowrun.command("ops", "--markdown").stdout
