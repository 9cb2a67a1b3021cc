"""Machines that lack a library, or keep it somewhere else, and the cache of compiled code."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from harness.compare import assert_close
from harness.runner import BIN, KiB

pytestmark = pytest.mark.devices("cpu")

READ = {"op": "read", "path": "x.npy"}
WRITE = {"op": "write", "path": "y.npy"}
FFTW = ["libfftw3_threads.so.3", "libfftw3f_threads.so.3"]


def hide(flowrun, *libraries):
    """The loader looks no further than a file of that name."""
    for name in libraries:
        (flowrun.notes / name).write_text("broken")
    flowrun.env["LD_LIBRARY_PATH"] = str(flowrun.notes)


def test_devices_says_what_is_missing_and_how_to_get_it(flowrun):
    hide(flowrun, "libblosc.so.1")
    text = flowrun.command("devices").text
    assert re.search(r"^missing +c-blosc .*apt install libblosc1$", text, re.MULTILINE)
    assert re.search(r"^found +HDF5 ", text, re.MULTILINE)
    flowrun.save("x.npy", np.arange(5))
    flowrun.run([READ, {"op": "write", "path": "y.zarr"}], status=1).says("apt install libblosc1")


@pytest.mark.parametrize("size", [1, 2, 7, 360, 1024, 1009, 40_009])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_transforms_without_fftw(flowrun, size, dtype):
    hide(flowrun, *FFTW)
    real = np.random.default_rng(size).standard_normal((2, 5, size)).astype(dtype)
    x = real[0] + 1j * real[1]
    flowrun.save("x.npy", x)
    flowrun.save("real.npy", real[0])
    half = {"op": "slice", "in": "x", "axis": 1, "stop": size // 2 + 1}
    wide = x.astype(complex)
    cases = {
        "fft": ([{"op": "fft", "in": "x"}], np.fft.fft(wide)),
        "ifft": ([{"op": "fft", "in": "x", "inverse": True}], np.fft.ifft(wide)),
        "rfft": (
            [READ | {"path": "real.npy"}, {"op": "fft", "real": True}],
            np.fft.rfft(wide.real),
        ),
        "irfft": (
            [half, {"op": "fft", "real": True, "inverse": True, "n": size}],
            np.fft.irfft(wide[:, : size // 2 + 1], size),
        ),
    }
    job = [READ | {"name": "x"}]
    for name, (nodes, _) in cases.items():
        job += [*nodes, {"op": "write", "path": f"{name}.npy"}]
    flowrun.run(job, log_level="debug").says("faster with FFTW")
    for name, (_, want) in cases.items():
        bound = 32 * np.finfo(dtype).eps * abs(want).max()
        np.testing.assert_allclose(flowrun.load(f"{name}.npy"), want, rtol=0, atol=bound)


def stand_in_for_cufft(folder, name):
    folder.mkdir(parents=True)
    source = '#include <stdio.h>\n__attribute__((constructor)) void say(void) { puts("here"); }'
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / name]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize(
    "variable, folder",
    [
        (None, "lib/python3.12/site-packages/nvidia/cu{major}/lib"),
        (None, "targets/x86_64-linux/lib"),
        ("CUDA_HOME", "lib"),
        ("CUDA_HOME", "targets/sbsa-linux/lib"),
        ("CONDA_PREFIX", "targets/x86_64-linux/lib"),
    ],
)
def test_cuda_is_found_where_pip_and_conda_put_it(flowrun, variable, folder):
    trace = flowrun.command("devices", env={"LD_DEBUG": "files"}).stderr
    wanted = re.search(r"file=(libcufft\.so\.\d+) ", trace)
    if not wanted:
        pytest.skip("built without CUDA")
    major = re.search(r"file=libnvrtc\.so\.(\d+) ", trace)[1]
    prefix = flowrun.folder / "prefix"
    stand_in_for_cufft(prefix / folder.format(major=major), wanted[1])
    flowrun.env["CUDA_HOME"] = ""
    if variable:
        flowrun.env[variable] = str(prefix)
    else:
        (prefix / "bin").mkdir()
        flowrun.program = shutil.copy(flowrun.program, prefix / "bin")
    hide(flowrun, wanted[1])
    assert "here" in flowrun.command("devices").text


def test_a_gpu_newer_than_nvrtc_gets_ptx(flowrun):
    if "NVRTC" not in flowrun.command("devices").text:
        pytest.skip("built without CUDA")
    flowrun.program = BIN / "flowrun-test-device"
    flowrun.device_flags = ["--device", "cuda"]
    flowrun.save("x.npy", np.arange(5))
    job = [READ, {"op": "expr", "expr": "x * 2"}, WRITE]
    cache = flowrun.notes / "cache"
    flowrun.env |= {"FLOWRUN_CACHE": str(cache), "FLOWRUN_TEST_NVRTC": "1"}
    flowrun.run(job, env={"FLOWRUN_TEST_ARCHITECTURE": "990"})
    (code,) = cache.iterdir()
    assert re.search(rb"\.target sm_1\d\d\b", code.read_bytes())
    flowrun.run(job, status=1, env={"FLOWRUN_TEST_ARCHITECTURE": "30"}).says("3.0 is too old")


def test_the_cache_drops_only_its_own_oldest_files(flowrun):
    cache = flowrun.notes / "cache"
    cache.mkdir()
    foreign = cache / ("0" * 32)
    foreign.write_text("not flowrun's")
    os.utime(foreign, (1, 1))
    flowrun.env["FLOWRUN_CACHE"] = str(cache)
    flowrun.save("x.npy", np.arange(5))

    def compile_one(factor, limit):
        before = set(cache.iterdir())
        flowrun.save("k.cu", f"__device__ long f(long x) {{ return {factor} * x; }}")
        kernel = {"op": "kernel", "source": "k.cu", "entry": "f"}
        flowrun.run([READ, kernel, WRITE], env={"FLOWRUN_CACHE_SIZE": str(limit)})
        assert_close(flowrun.load("y.npy"), factor * np.arange(5), 0)
        return set(cache.iterdir()) - before

    first, second = compile_one(2, "1GiB"), compile_one(3, "1GiB")
    for path in first:
        os.utime(path, (2, 2))
    third = compile_one(4, sum(path.stat().st_size for path in second) + KiB)
    assert set(cache.iterdir()) == {foreign} | second | third
