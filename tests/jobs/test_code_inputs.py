"""Headers and libraries are inputs too, and the cache of compiled code is only a cache."""

import os
import subprocess

import numpy as np
import pytest

from harness.runner import BIN, ROOT

on_cpu = pytest.mark.devices("cpu")

X = np.arange(5, dtype=np.int32)
KERNEL = {"op": "kernel", "source": "k.cu", "entry": "f"}
FUNCTION = "\n__device__ int f(int x) { return x + GAIN; }\n"


@pytest.fixture(autouse=True)
def own_cache(flowrun):
    flowrun.env["FLOWRUN_CACHE"] = str(flowrun.notes / "cache")
    flowrun.save("x.npy", X)


def batch(node):
    nodes = [{"op": "read", "path": "$input"}, node, {"op": "write", "path": "y.npy"}]
    return {"nodes": nodes, "each": {"input": "x*.npy"}}


def assert_adds(flowrun, node, gain, skipped=0):
    assert flowrun.run(batch(node)).report["skipped"] == skipped
    assert np.array_equal(flowrun.load("y.npy"), X + gain)


def use_compiler(flowrun, options):
    script = flowrun.save("compiler", f'#!/bin/sh\nexec c++ "$@" {options}\n')
    script.chmod(0o755)
    flowrun.env["CXX"] = str(script)


def build_library(flowrun, name, source, *options):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", name, "-L.", *options]
    command += [f"-I{ROOT}/runtime/include", f"-Wl,-rpath,{flowrun.folder}"]
    environment = {**os.environ, "LD_PRELOAD": ""}
    subprocess.run(command, input=source.encode(), cwd=flowrun.folder, env=environment, check=True)


@on_cpu
@pytest.mark.parametrize("way", ["CPATH", "option", "macro"])
def test_header_found_by_the_host_compiler(flowrun, way):
    folder = flowrun.folder / "my headers"
    flowrun.save("my headers/outer.h", "#include <inner.h>")
    include = (
        "#define TEXT(x) #x\n#include TEXT(outer.h)" if way == "macro" else "#include <outer.h>"
    )
    flowrun.save("k.cu", include + FUNCTION)
    if way == "CPATH":
        flowrun.env["CPATH"] = str(folder)
    else:
        use_compiler(flowrun, f"-I '{folder}'")
    for gain in (2, 3):
        flowrun.save("my headers/inner.h", f"#define GAIN {gain}")
        assert_adds(flowrun, KERNEL, gain)
    assert_adds(flowrun, KERNEL, 3, skipped=1)


@on_cpu
def test_header_that_appears_earlier_on_the_path_and_one_that_goes(flowrun):
    flowrun.env["CPATH"] = "first:second"
    flowrun.save("k.cu", "#include <gain.h>" + FUNCTION)
    headers = []
    for folder, gain in (("second", 2), ("first", 3)):
        headers.append(flowrun.save(f"{folder}/gain.h", f"#define GAIN {gain}"))
        assert_adds(flowrun, KERNEL, gain)
    job = [{"op": "read", "path": "x.npy"}, KERNEL, {"op": "write", "path": "first/gain.h"}]
    job[-1]["format"] = "csv"
    flowrun.run(job, status=2).says("also an input")
    for header in headers:
        header.unlink()
    flowrun.run(batch(KERNEL), status=2).says("gain.h")


@pytest.mark.devices("test", "cuda")
def test_header_found_by_nvrtc(flowrun):
    """The test device runs the CPU's code, so there only a refusal shows what NVRTC read."""
    if "without the CUDA" in subprocess.check_output([BIN / "flowrun", "devices"], text=True):
        pytest.skip("no NVRTC")
    flowrun.compile_kernels()
    flowrun.env["CUDA_HOME"] = str(flowrun.folder / "toolkit")
    flowrun.save("toolkit/include/outer.h", '#define NAME "inner.h"\n#include NAME')
    source = "#ifdef __CUDACC_RTC__\n#include <outer.h>\n#else\n#define GAIN 2\n#endif"
    flowrun.save("k.cu", source + FUNCTION)
    flowrun.save("toolkit/include/inner.h", "#define GAIN 2")
    assert_adds(flowrun, KERNEL, 2)
    flowrun.save("toolkit/include/inner.h", "#error it was read again")
    flowrun.run(batch(KERNEL), status=2).says("it was read again")


@pytest.fixture
def node(flowrun):
    """A plugin that adds 2, which it has from a library behind another."""
    plugin = """#include <flowrun/plugin.h>
    int outer(void);
    static const char* run(const flowrun_chunk* c) {
      for (long k = 0; k < c->elements; ++k) ((int*)c->out)[k] = c->first + k + outer();
      return 0;
    }
    FLOWRUN_PLUGIN(p) = {.version = FLOWRUN_PLUGIN_VERSION, .run = run};"""
    build_library(flowrun, "libinner.so", "int inner(void) { return 2; }")
    outer = "int inner(void); int outer(void) { return inner(); }"
    build_library(flowrun, "libouter.so", outer, "-linner")
    build_library(flowrun, "p.so", plugin, "-louter")
    return {"op": "plugin", "library": "p.so", "entry": "p", "memory": "host"}


@on_cpu
def test_library_that_a_plugin_links_through_another(flowrun, node):
    assert_adds(flowrun, node, 2)
    assert_adds(flowrun, node, 2, skipped=1)
    build_library(flowrun, "libinner.so", "int inner(void) { return 3; }")
    assert_adds(flowrun, node, 3)
    (flowrun.folder / "libinner.so").unlink()
    flowrun.run(batch(node), status=2).says("libinner.so")


@on_cpu
def test_a_process_does_not_run_a_library_that_was_rebuilt(flowrun, node):
    """The first job of the batch holds its output back until the library has changed."""
    flowrun.save("x1.npy", np.zeros(1 << 20, np.int32))
    flowrun.save("x.npy", np.zeros(1 << 20, np.int32))
    job = batch(node)
    job["nodes"][-1] = {"op": "write", "path": "-"}
    with flowrun.start(job) as process:
        process.stdout.read(1)
        build_library(flowrun, "libinner.so", "int inner(void) { return 3; }")
        flowrun.finish(process).expect(1).says("libinner.so", "start the program again")


@on_cpu
def test_cached_fft_plan_that_will_not_load_is_measured_again(flowrun):
    cache = flowrun.notes / "cache"
    flowrun.save("k.cu", "#define GAIN 2" + FUNCTION)
    assert_adds(flowrun, KERNEL, 2)
    (kernel,) = cache.iterdir()
    job = [
        {"op": "generate", "frames": 1 << 20, "frame": [64], "expr": "1", "dtype": "float32"},
        {"op": "fft"},
        {"op": "reduce", "by": "mean"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.run(job)
    (wisdom,) = set(cache.iterdir()) - {kernel}
    wisdom.write_bytes(kernel.read_bytes())
    flowrun.run(job)
    assert b"fftwf_wisdom" in wisdom.read_bytes()
    assert np.allclose(flowrun.load("y.npy"), np.fft.fft(np.ones(64)))


@on_cpu
def test_cached_kernel_that_will_not_load_is_built_again(flowrun):
    flowrun.save("k.cu", "#define GAIN 2" + FUNCTION)
    build_library(flowrun, "libgone.so", "int gone;")
    use_compiler(flowrun, f"-L. -Wl,--no-as-needed,-rpath,{flowrun.folder} -lgone")
    assert_adds(flowrun, KERNEL, 2)
    (flowrun.folder / "libgone.so").unlink()
    (flowrun.folder / "y.npy").unlink()
    use_compiler(flowrun, "")
    assert_adds(flowrun, KERNEL, 2)


@pytest.mark.devices("cuda")
def test_cached_gpu_code_that_will_not_load_is_built_again(flowrun):
    """A whole entry of another kind, a CPU's kernel, stands in for code that a driver refuses."""
    flowrun.save("k.cu", "#define GAIN 2" + FUNCTION)
    cache = flowrun.notes / "cache"
    flowrun.run(batch({**KERNEL, "device": "cpu"}))
    host_code = max((entry.read_bytes() for entry in cache.iterdir()), key=len)
    assert_adds(flowrun, KERNEL, 2)
    for entry in cache.iterdir():
        entry.write_bytes(host_code)
    (flowrun.folder / "y.npy").unlink()
    assert_adds(flowrun, KERNEL, 2)


@on_cpu
def test_a_compiler_of_several_words_and_empty_variables(flowrun, monkeypatch):
    monkeypatch.delenv("FLOWRUN_CACHE", raising=False)
    home = flowrun.notes / "home"
    flowrun.env = {"CXX": "env c++ -DGAIN=7", "TMPDIR": "", "XDG_CACHE_HOME": "", "HOME": str(home)}
    flowrun.save("k.cu", FUNCTION)
    assert_adds(flowrun, KERNEL, 7)
    assert any((home / ".cache" / "flowrun").iterdir())
    assert not (flowrun.folder / "flowrun").exists()
