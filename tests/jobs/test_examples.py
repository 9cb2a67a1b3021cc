"""Runs apps/examples, and the code in the manual."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scipy.io import wavfile

from harness.compare import assert_close
from harness.runner import BIN, HANG_SECONDS, ROOT

EXAMPLES = ROOT / "apps" / "examples"
LIBRARIES = BIN.parent / "lib"
X = np.random.default_rng(2).standard_normal((300, 64)).astype(np.float32)


def blocks(page, language=r"\w+"):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def output_of(command, folder):
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "apps" / "python"),
        "FLOWRUN_CACHE": str(folder / "cache"),
    }
    return subprocess.check_output(command, cwd=folder, env=environment, timeout=HANG_SECONDS)


@pytest.mark.parametrize(
    "command, printed",
    [
        ([BIN / "example-cpp-arrays"], b"1 5 14 30"),
        ([BIN / "example-cpp-push-pull"], b"1 2 3"),
        ([BIN / "example-c-arrays"], b"10 20 30 40"),
        ([sys.executable, EXAMPLES / "python" / "arrays.py"], b"1 3 5 7"),
    ],
)
def test_program(command, printed, tmp_path):
    assert output_of(command, tmp_path).split() == printed.split()


def test_kernel(flowrun):
    flowrun.save("x.npy", x := np.float32([1, -2, 3e6]))
    assert flowrun.run(EXAMPLES / "kernel" / "soften.yaml").text == "spike 3e+06\n"
    assert_close(flowrun.load("y.npy"), 3 * np.tanh(x / 3))


def test_plugin_on_host_memory(flowrun):
    flowrun.save("x.npy", X)
    flowrun.run(EXAMPLES / "plugin" / "legacy.yaml", f"library={LIBRARIES / 'liblegacy.so'}")
    assert np.array_equal(flowrun.load("y.npy"), 2 * X)


@pytest.mark.devices("cuda")
def test_plugin_around_cub(flowrun):
    flowrun.save("x.npy", X)
    library = f"library={LIBRARIES / 'librow_sums.so'}"
    flowrun.run(EXAMPLES / "plugin" / "row_sums.yaml", library, chunk=10_000)
    assert_close(flowrun.load("y.npy"), np.float32(X.sum(axis=1, dtype=np.float64)))


def test_the_library_exports_only_its_api():
    symbols = subprocess.check_output(["nm", "-DC", "--defined-only", LIBRARIES / "libflowrun.so"])
    public = r"Array|Setting|Inlet|Outlet|Job|Engine|Report|Location|version|\w*Error|Cancelled"
    for line in symbols.decode().splitlines():
        assert re.match(rf"\w+ \w (flowrun_|([a-z ]+ for )?flowrun::({public})\b)", line)


@pytest.mark.parametrize("page", ["kernels.md", "plugins.md", "embedding.md"])
def test_pages_quote_the_examples(page):
    examples = [path.read_text() for path in EXAMPLES.rglob("*.*") if path.suffix != ".pyc"]
    for block in blocks(page, "(?:c|cpp|yaml)"):
        assert any(block in example for example in examples), block


@pytest.mark.parametrize(
    "block", blocks("kernels.md", "cuda"), ids=lambda text: re.search(r"entry: (\w+)", text)[1]
)
def test_kernels_page(flowrun, block):
    """Each block ends with its node."""
    node = yaml.safe_load(block.splitlines()[-1].removeprefix("//"))
    flowrun.compile_kernels()
    flowrun.save(node["source"], block)
    flowrun.save("x.npy", X)
    nodes = [{"op": "read", "path": "x.npy"}, node, {"op": "write", "path": "y.npy"}]
    if "__global__" in block and flowrun.device != "cuda":
        flowrun.run(nodes, status=2).says("runs only on a")
    else:
        flowrun.run(nodes)


JOBS = [
    pytest.param(block, id=f"{page}-{number}")
    for page in ["../README.md", "jobs.md", "formats.md", "out-of-core.md"]
    for number, block in enumerate(blocks(page, "yaml"))
]


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("block", JOBS)
def test_job_in_the_manual_writes_its_outputs(flowrun, block):
    """A list of nodes alone is a part of a job."""
    job = yaml.safe_load(block)
    if isinstance(job, list):
        last = [] if job[-1]["op"] == "write" else [{"op": "write", "path": "y.npy"}]
        job = {"params": {"input": "a.npy"}, "nodes": job + last}
    flowrun.save("capture.bin", np.zeros(2**16, np.int8))
    for name, array in {"a": X, "b": X.T.copy(), "delays": np.arange(64)}.items():
        flowrun.save(f"{name}.npy", array)
    (flowrun.folder / "night").mkdir()
    for name in ("speech.wav", "night/1.wav"):
        wavfile.write(flowrun.folder / name, 8000, X.ravel())
    before = flowrun.files() | {"job.yaml"}
    flowrun.run(job if block.startswith("-") else block)
    assert len(flowrun.files() - before) == sum(node["op"] == "write" for node in job["nodes"])


def test_python_page(tmp_path):
    output_of([sys.executable, "-c", "\n".join(blocks("python.md", "python"))], tmp_path)
