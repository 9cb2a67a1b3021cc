"""Runs apps/examples, and the code in the manual."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.io import wavfile

from harness.compare import assert_close
from harness.runner import BIN, HANG_SECONDS, ROOT

EXAMPLES = ROOT / "apps" / "examples"
LIBRARIES = BIN.parent / "lib"
PAGES = ["../README.md", *sorted(path.name for path in (ROOT / "docs").glob("*.md"))]
QUOTING_PAGES = ["kernels.md", "plugins.md", "embedding.md"]
X = np.random.default_rng(2).standard_normal((300, 64)).astype(np.float32)


def blocks(page, language=r"\w+"):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def output_of(command, folder):
    environment = os.environ | {
        "PYTHONPATH": str(ROOT / "apps" / "python"),
        "FLOWRUN_CACHE": str(folder / "cache"),
        "PATH": os.pathsep.join([str(BIN), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "DATA": str(ROOT / "tests" / "data"),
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


@pytest.mark.parametrize(
    "words, needs, printed",
    [
        (["embed_images.py"], "torch", b"1000 64 True"),
        (["median_filter.py"], "scipy", b"200 32 32 True"),
        (["median_filter.py", "cupy"], "cupy", b"200 32 32 True"),
        (["onnx_model.py"], "onnxruntime", b"10000 True"),
    ],
)
def test_python_function(words, needs, printed, tmp_path):
    if not find_spec(needs):
        pytest.skip(f"no {needs}")
    command = [sys.executable, EXAMPLES / "python" / words[0], *words[1:]]
    assert output_of(command, tmp_path).strip() == printed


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
    public = r"Array|Setting|Inlet|Outlet|Job|JobPlan|NodeType|Engine|Report|Location|version"
    public += r"|\w*Error|Cancelled"
    for line in symbols.decode().splitlines():
        assert re.match(rf"\w+ \w (flowrun_|([a-z ]+ for )?flowrun::({public})\b)", line)


@pytest.mark.parametrize("page", QUOTING_PAGES)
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
    for page in PAGES
    if page not in [*QUOTING_PAGES, "tutorial.md"]
    for number, block in enumerate(blocks(page, "yaml"))
]


def save_inputs(flowrun, block):
    """The files that the manual names."""
    flowrun.save("capture.bin", np.zeros(2**16, np.int8))
    tables = {"order": np.array([3, 0]), "trials": np.arange(128).reshape(2, 64)}
    for name, array in {"a": X, "b": X.T.copy(), "delays": np.arange(64), **tables}.items():
        flowrun.save(f"{name}.npy", array)
    (flowrun.folder / "night").mkdir()
    for name in ("speech.wav", "night/1.wav"):
        wavfile.write(flowrun.folder / name, 8000, X.ravel())
    if "era5" in block:
        air = pytest.importorskip("harness.labelled").temperatures().rename("t2m")
        (flowrun.folder / "era5").mkdir()
        air.to_netcdf(flowrun.folder / "era5" / "2000.nc")
        air.to_zarr(flowrun.folder / "era5-2000.zarr", consolidated=False)
    if "movie.zarr" in block:
        pytest.importorskip("zarr").create_array(flowrun.folder / "movie.zarr", data=X)
    if ".safetensors" in block:
        tensors = {"lm_head.weight": X}
        pytest.importorskip("safetensors.numpy").save_file(
            tensors, flowrun.folder / "model.safetensors"
        )
    if ".fits" in block:
        fits = pytest.importorskip("astropy.io.fits")
        fits.ImageHDU(X, name="SCI").writeto(flowrun.folder / "night" / "1.fits")
    if "guppi" in block:
        recording = Path(pytest.importorskip("baseband.data").SAMPLE_PUPPI)
        flowrun.save("guppi_58132_J1810.0000.raw", recording.read_bytes())


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("block", JOBS)
def test_job_in_the_manual_writes_its_outputs(flowrun, block):
    """A list of nodes alone is a part of a job."""
    job = yaml.safe_load(block)
    if isinstance(job, list):
        last = [] if job[-1]["op"] == "write" else [{"op": "write", "path": "y.npy"}]
        job = {"params": {"input": "a.npy"}, "nodes": job + last}
    save_inputs(flowrun, block)
    before = flowrun.files() | {"job.yaml"}
    flowrun.run(job if block.startswith("-") else block)
    outputs = {node["path"] for node in job["nodes"] if node["op"] == "write"}
    made = {re.sub(r"\.zarr/.*", "", name) for name in flowrun.files() - before}
    assert len(made) == len(outputs)


@pytest.mark.parametrize("page", ["python.md", "array.md", "../README.md"])
def test_python_in_the_manual(page, tmp_path):
    np.save(tmp_path / "movie.npy", X.reshape(-1, 8, 8))
    output_of([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


def test_the_python_pages_model(gpu, tmp_path):
    pytest.importorskip("torchvision")
    np.save(tmp_path / "images.npy", np.zeros((300, 3, 224, 224), np.uint8))
    output_of([sys.executable, "-c", *blocks("python.md", "py")], tmp_path)
    assert np.load(tmp_path / "scores.npy").shape == (300, 1000)


def test_tutorial(tmp_path):
    for block in blocks("tutorial.md", "(?:yaml|cuda|python)"):
        (tmp_path / block.split()[1]).write_text(block)
    printed = output_of(["bash", "-e", "-c", "".join(blocks("tutorial.md", "sh"))], tmp_path)
    assert b"shape: [349, 256]" in printed and b"first_frequency: 1089000000" in printed
    assert Image.open(tmp_path / "radio.png").width > 256
    x = np.frombuffer(b"AAAA", np.float32)
    assert_close(np.load(tmp_path / "soft.npy"), np.repeat(3 * np.tanh(x / 3), 2**23))
    assert json.loads((tmp_path / "report.json").read_text())["peak_host_bytes"] <= 2**23
    assert re.search(rb"^sp\|\S+ \w+", printed, re.MULTILINE)


def test_stdio_page(tmp_path):
    """Its program needs a GPU to run, so this only compiles it."""
    if not (BIN / "stdio-find-hang").exists():
        pytest.skip("built without CUDA")
    nvcc = shutil.which("nvcc") or os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin/nvcc"
    (tmp_path / "hello.cu").write_text(blocks("device-stdio.md", "cuda")[0])
    output_of([nvcc, "--ptx", "-I", ROOT / "runtime" / "include", "hello.cu"], tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = ROOT / "docs" / page
    text = re.sub(r"```.*?```|`[^`\n]*`", "", path.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / name if name else path
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
