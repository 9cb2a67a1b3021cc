"""The summary, --report and --trace, and where they say that the work ran."""

import numpy as np
import pytest

from harness.compare import assert_close, strict_json
from harness.runner import KiB, MiB

STAGES = ["read", "upload", "compute", "download", "write"]
DOUBLE = [
    {"op": "read", "path": "x.bin", "dtype": "int16"},
    {"op": "expr", "expr": "x * 2", "dtype": "float32"},
    {"op": "write", "path": "y.bin"},
]


@pytest.fixture
def x(flowrun):
    x = np.random.default_rng(0).integers(-999, 999, MiB // 2, np.int16)
    flowrun.save("x.bin", x)
    return x


def test_report_summary_and_trace(flowrun, x):
    result = flowrun.run(DOUBLE, "--trace", "trace.json", chunk=128 * KiB).says("bottleneck")
    assert not result.stdout
    assert "\r" not in result.stderr and "\x1b" not in result.stderr

    report, on_gpu = result.report, flowrun.device != "cpu"
    assert report["device"] == ("cuda:0" if on_gpu else "cpu")
    assert (report["passes"], report["chunks"]) == (1, 8)
    assert (report["bytes_read"], report["bytes_written"]) == (MiB, 2 * MiB)
    assert report["peak_host_bytes"] > 0
    assert (report["peak_device_bytes"] > 0) == on_gpu
    assert 0 < report["streaming_seconds"] <= report["seconds"]
    assert report["bottleneck"] in STAGES
    moved = {"read": MiB, "write": 2 * MiB} | (
        {"upload": MiB, "download": 2 * MiB} if on_gpu else {}
    )
    for name, size in moved.items():
        assert report["stages"][name]["bytes"] == size
    for name in [*moved, "compute"]:
        assert {"busy_seconds", "bytes", "bytes_per_second"} <= report["stages"][name].keys()

    trace = strict_json(flowrun.read("trace.json"))
    events = trace["traceEvents"] if isinstance(trace, dict) else trace
    spans = [event for event in events if event["ph"] in "XBb"]
    assert len(spans) >= report["chunks"]
    assert all({"name", "ts", "pid", "tid"} <= span.keys() for span in spans)
    assert all(span["dur"] >= 0 for span in spans if span["ph"] == "X")


@pytest.mark.devices("cpu")
def test_quiet_says_nothing_but_errors(flowrun, x):
    assert flowrun.command(flowrun.job_file(DOUBLE), "--quiet").stderr == ""
    (flowrun.folder / "x.bin").unlink()
    flowrun.run(DOUBLE, "--quiet", status=2).says("x.bin")


@pytest.mark.devices("cpu", "test")
def test_auto_keeps_a_small_job_on_the_cpu(flowrun, x):
    flowrun.command(flowrun.job_file(DOUBLE), "--report", "report.json")
    assert strict_json(flowrun.read("report.json"))["device"] == "cpu"


@pytest.mark.devices("test", "cuda")
def test_nodes_on_both_devices(flowrun, x):
    job = [
        DOUBLE[0],
        {"op": "expr", "expr": "x * 2", "device": "cpu"},
        {"op": "expr", "expr": "x + 1", "device": "cuda"},
        {"op": "reduce", "by": "sum", "every": 4, "device": "cpu"},
        {"op": "write", "path": "y.npy"},
    ]
    report = flowrun.run(job, chunk=64 * KiB).report
    assert sorted(report["device"].split(",")) == ["cpu", "cuda:0"]
    assert_close(flowrun.load("y.npy"), (np.int64(x) * 2 + 1).reshape(-1, 4).sum(1))


@pytest.mark.devices("cpu", "test")
def test_fan_out_reads_and_uploads_once(flowrun, x):
    job = [
        DOUBLE[0] | {"name": "x"},
        *DOUBLE[1:],
        {"op": "stats", "in": "x"},
        {"op": "write", "path": "stats.json"},
        {"op": "reduce", "in": "x", "by": "max", "every": 16},
        {"op": "write", "path": "peaks.npy"},
    ]
    report = flowrun.run(job, chunk=128 * KiB).report
    assert report["bytes_read"] == x.nbytes
    if flowrun.device != "cpu":
        assert x.nbytes <= report["stages"]["upload"]["bytes"] < 1.5 * x.nbytes


@pytest.mark.devices("test")
def test_packed_data_crosses_the_bus_packed(flowrun, x):
    job = [DOUBLE[0] | {"dtype": "uint2"}, {"op": "reduce", "by": "sum"}, DOUBLE[2]]
    assert flowrun.run(job).report["stages"]["upload"]["bytes"] < 1.5 * x.nbytes


@pytest.mark.devices("cpu")
def test_fold_of_generated_data_is_shared_out(flowrun):
    count = 20_000_000
    job = [
        {"op": "generate", "frames": count, "expr": "i"},
        {"op": "reduce", "by": "sum"},
        {"op": "write", "path": "y.npy"},
    ]
    assert flowrun.run(job).report["chunks"] > 8
    assert flowrun.load("y.npy") == count * (count - 1) // 2
