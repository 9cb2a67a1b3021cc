"""Signals, closed pipes and device failures end a job cleanly, without hanging."""

import signal
import time

import numpy as np
import pytest

from harness.compare import assert_close
from harness.runner import KiB, MiB

ENDLESS = [
    {"op": "generate", "frames": 10**15, "expr": "i", "name": "ramp"},
    {"op": "write", "path": "-"},
    {"op": "reduce", "in": "ramp", "by": "max"},
    {"op": "write", "path": "y.npy"},
]
PIPE_TO_FILE = [
    {"op": "read", "path": "-", "dtype": "uint8"},
    {"op": "expr", "expr": "~x"},
    {"op": "write", "path": "y.npy"},
]


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts background jobs with SIGINT ignored, and children would inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.devices("cpu"))]
)
def test_signal_while_waiting_for_input(flowrun, number):
    flowrun.save("y.npy", b"old")
    with flowrun.start(PIPE_TO_FILE, chunk=64 * KiB) as process:
        # More than a pipe holds, so the job is running once this has been taken.
        process.stdin.write(bytes(4 * MiB))
        process.stdin.flush()
        process.send_signal(number)
        process.wait()
        flowrun.finish(process).expect(128 + number)
    assert flowrun.read("y.npy") == b"old"
    assert flowrun.files() == {"job.yaml", "y.npy"}


@pytest.mark.devices("cpu", "test")
def test_signal_while_nobody_reads_the_output(flowrun):
    with flowrun.start(ENDLESS, chunk=1 * MiB) as process:
        assert process.stdout.read(16) == np.arange(2).tobytes()
        process.send_signal(signal.SIGINT)
        process.wait()
        flowrun.finish(process).expect(130)
    assert "y.npy" not in flowrun.files()


def noise(*shape):
    keys = {"frames": shape[0], "frame": list(shape[1:]), "dtype": "float32"}
    return {"op": "generate", "expr": "uniform()", **keys}


SLOW_CODE = """
__device__ float heat(const float* x) { return 0.5f * (x[-1] + x[1]); }
__device__ float slow(float x) {
  for (long k = 0; k < 100000000000; ++k) x = 3.9f * x * (1 - x);
  return x;
}"""
KERNEL = {"op": "kernel", "source": "slow.cu"}
# Each would take minutes or more, most of them within one chunk.
LONG_WORK = {
    "deep_stencil": [
        noise(4000, 4000),
        {"op": "stencil", "weights": [[0.2] * 2] * 2, "steps": 10**6},
    ],
    "iterated_kernel": [noise(10**7), KERNEL | {"entry": "heat", "halo": [1, 1], "steps": 10**6}],
    "one_long_call": [noise(1000), KERNEL | {"entry": "slow"}],
    "long_fir": [
        noise(10**6, 10**6),
        {"op": "fir", "taps": {"lowpass": 0.1, "n": 30001}, "axis": 1},
    ],
    "median": [noise(10**13), {"op": "reduce", "by": "median", "every": 10**7}],
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_signal_during_long_work(flowrun, null_device, name):
    flowrun.save("slow.cu", SLOW_CODE)
    job = [*LONG_WORK[name], {"op": "write", "path": null_device, "format": "raw"}]
    with flowrun.start(job, host_memory=1024 * MiB) as process:
        time.sleep(3 if flowrun.device == "cuda" else 0.7)
        process.terminate()
        process.wait(timeout=5)
        flowrun.finish(process).expect(143).says("cancelled")


@pytest.mark.devices("cpu", "test")
def test_closed_output_pipe_ends_the_job(flowrun):
    with flowrun.start(ENDLESS, chunk=64 * KiB) as process:
        assert process.stdout.read(16) == np.arange(2).tobytes()
        process.stdout.close()
        assert process.wait() in (1, 128 + signal.SIGPIPE), process.stderr.read()
    assert flowrun.files() == {"job.yaml"}


@pytest.mark.devices("cpu", "test")
def test_slow_pipe_is_answered_before_a_chunk_fills(flowrun):
    job = [*PIPE_TO_FILE[:2], {"op": "write", "path": "-"}]
    with flowrun.start(job, chunk=1 * MiB) as process:
        for message in (b"abc", b"defgh"):
            process.stdin.write(message)
            process.stdin.flush()
            assert process.stdout.read(len(message)) == bytes(255 - byte for byte in message)
        flowrun.finish(process).expect(0)


@pytest.mark.devices("test")
@pytest.mark.parametrize("pattern, in_flight", [("async", 1), ("async", 3), ("sync", 1)])
def test_failure_of_any_device_operation_ends_the_job(flowrun, pattern, in_flight):
    x = np.random.default_rng(0).integers(-99, 99, 6000, np.int16)
    job = [
        {"op": "read", "path": "-", "dtype": "int16"},
        {"op": "select", "where": "x > 0", "name": "kept"},
        {"op": "write", "path": "kept.npy"},
        {"op": "reduce", "in": "kept", "by": "max", "name": "peak"},
        {"op": "expr", "in": {"x": "kept", "peak": "peak"}, "expr": "peak - x"},
        {"op": "write", "path": "y.npy"},
    ]
    settings = {"pattern": pattern, "in_flight": in_flight, "chunk": 4 * KiB}
    operation = 1
    while True:
        env = {"FLOWRUN_TEST_FAIL_AT": str(operation)}
        result = flowrun.run(job, status=None, stdin=x.tobytes(), env=env, **settings)
        if result.status == 0:
            break
        print(f"operation {operation} failed")
        result.expect(1).says("injected device failure")
        assert flowrun.files() == {"job.yaml"}
        assert operation < 10_000
        operation += 1 + operation // 30
    assert operation > 6
    assert_close(flowrun.load("y.npy"), x.max() - np.int64(x[x > 0]))


@pytest.mark.devices("cpu", "test")
@pytest.mark.parametrize("io", ["buffered", "direct"])
def test_input_that_shrinks_is_named_and_spares_the_earlier_output(flowrun, io):
    source = flowrun.save("x.bin", bytes(32 * MiB))
    flowrun.save("y.npy", b"old")
    job = [
        {"op": "read", "path": "x.bin", "dtype": "uint8"},
        {"op": "write", "path": "-"},
        {"op": "write", "path": "y.npy"},
    ]
    with flowrun.start(job, chunk=64 * KiB, in_flight=2, io=io) as process:
        process.stdout.read(1)  # the job now waits for its pipe, far from the input's end
        source.write_bytes(b"")
        flowrun.finish(process).expect(1).says("x.bin", "shorter")
    assert flowrun.read("y.npy") == b"old"


@pytest.mark.devices("cpu", "test")
def test_full_disk_is_named(flowrun):
    job = [ENDLESS[0], {"op": "write", "path": "/dev/full", "format": "raw"}]
    flowrun.run(job, status=1).says("/dev/full", "No space left")
