"""printf, files and assertions in a job's kernels."""

import signal
from pathlib import Path

import numpy as np
import pytest

from harness.runner import MiB

WRITE = {"op": "write", "path": "y.npy"}
PRINTER = """#include <flowrun/stdio.cuh>
__device__ float f(float x) {
  flowrun::printf("saw %.0f\\n", x);
  return x;
}"""


def job(flowrun, source, frames=5000, after=(WRITE,), **keys):
    flowrun.compile_kernels()
    flowrun.save("k.cu", source)
    count = {"op": "generate", "frames": frames, "expr": "i", "dtype": "float32"}
    return [count, {"op": "kernel", "source": "k.cu", "entry": "f", "name": "mine", **keys}, *after]


def seen(text):
    return sorted(int(line.split()[1]) for line in text.splitlines() if line.startswith("saw "))


def test_each_frame_prints_once_though_its_reader_overlaps(flowrun):
    after = [{"op": "fir", "taps": [1] * 9}, WRITE]
    result = flowrun.run(job(flowrun, PRINTER, after=after), chunk=1000)
    assert seen(result.text) == list(range(5000))


def test_printf_goes_to_stderr_when_data_goes_to_stdout(flowrun):
    result = flowrun.run(job(flowrun, PRINTER, after=[{"op": "write", "path": "-"}]), chunk=1000)
    assert result.stdout == np.arange(5000, dtype=np.float32).tobytes()
    assert seen(result.stderr) == list(range(5000))


def test_only_listed_files_open(flowrun):
    source = """#include <flowrun/stdio_names.cuh>
    __device__ float f(float x) {
      assert(fopen("secret.bin", "r") == NULL && errno == EACCES);
      assert(fopen("gains", "w") == NULL);
      FILE* gains = fopen("gains", "r");
      float gain = 0;
      pread(gains, &gain, 4, 4 * long(x));
      fclose(gains);
      FILE* log = fopen("log.txt", "a");
      fprintf(log, "saw %d\\n", int(x));
      fclose(log);
      return gain;
    }"""
    gains = np.linspace(1, 2, 20, dtype=np.float32)
    flowrun.save("gains.bin", gains)
    flowrun.save("secret.bin", b"hidden")
    files = {"gains": {"read": "gains.bin"}, "log": {"write": "log.txt"}}
    flowrun.run(job(flowrun, source, frames=20, files=files))
    assert np.array_equal(flowrun.load("y.npy"), gains)
    assert seen(flowrun.read("log.txt").decode()) == list(range(20))


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    "entry, message",
    [
        ({"write": "y.npy"}, "is written twice"),
        ({"write": "k.cu"}, "is also an input"),
        ({"append": "a.txt"}, "has no key 'append'"),
        ("a.txt", "expected {read: PATH} or {write: PATH}"),
    ],
)
def test_bad_files_are_refused(flowrun, entry, message):
    flowrun.run(job(flowrun, PRINTER, files={"log": entry}), status=2).says(message)


def test_assertion_gives_the_absolute_frame_and_keeps_what_was_printed(flowrun):
    source = """#include <flowrun/stdio.cuh>
    __device__ float f(float x) {
      if (x == 4321) flowrun::printf("last words\\n");
      FLOWRUN_ASSERT(x != 4321);
      return x;
    }"""
    result = flowrun.run(job(flowrun, source), chunk=1000, status=1)
    result.says("kernel mine (job.yaml:3:5): k.cu:4: assertion 'x != 4321' failed", "frame 4321")
    assert result.text == "last words\n"
    assert "y.npy" not in flowrun.files()


def test_only_a_job_that_uses_stdio_pays_for_it(flowrun):
    silent = job(flowrun, "__device__ float f(float x) { return x; }", frames=10)
    without = flowrun.run(silent, host_memory=2 * MiB).report
    printing = job(flowrun, PRINTER, frames=10)
    assert (
        flowrun.run(printing, host_memory=2 * MiB, status=2).advised_caps()["host_memory"] > 4 * MiB
    )
    report = flowrun.run_within(printing, host_memory=2 * MiB).report
    if flowrun.device != "cpu":
        assert report["peak_device_bytes"] >= without["peak_device_bytes"] + MiB


def endless(flowrun, source=PRINTER, **keys):
    return job(flowrun, source, frames=10**12, after=[{"op": "reduce", "by": "max"}, WRITE], **keys)


def test_a_closed_pipe_ends_the_job(flowrun):
    with flowrun.start(endless(flowrun)) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 1
        assert b"Broken pipe" in process.stderr.read()
    assert "y.npy" not in flowrun.files()


def test_ctrl_c_ends_a_job_whose_reader_has_stalled(flowrun):
    with flowrun.start(endless(flowrun)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
    assert "y.npy" not in flowrun.files()


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="no /dev/full")
def test_a_full_disk_ends_the_job(flowrun):
    to_full_disk = ["sh", "-c", 'exec "$@" >/dev/full', "sh"]
    flowrun.run(endless(flowrun), prefix=to_full_disk, status=1).says("kernel mine", "No space")
    assert "y.npy" not in flowrun.files()
