import contextlib
import importlib
import os
import stat
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness.runner")

from harness.runner import BIN, Flowrun, has_gpu  # noqa: E402

os.environ.setdefault("FLOWRUN_LIBRARY", str(BIN.parent / "lib" / "libflowrun.so"))

# netCDF4 points HDF5_PLUGIN_PATH at its own filters, which h5py would take in place of these.
with contextlib.suppress(ImportError):
    importlib.import_module("hdf5plugin")

DEVICES = [
    pytest.param("cpu", marks=pytest.mark.on_cpu),
    pytest.param("test", marks=pytest.mark.on_test),
    pytest.param("cuda", marks=pytest.mark.on_cuda),
]


def pytest_collection_modifyitems(config, items):
    def applies(item):
        limit = item.get_closest_marker("devices")
        return limit is None or item.callspec.params["device"] in limit.args

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(params=DEVICES)
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture(scope="session")
def gpu():
    if not has_gpu():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def kernel_cache(tmp_path_factory):
    """Shared by all workers, and never the user's own cache unless $FLOWRUN_CACHE says so."""
    if "FLOWRUN_CACHE" in os.environ:
        return Path(os.environ["FLOWRUN_CACHE"]).resolve()
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "kernels"


@pytest.fixture
def flowrun(device, tmp_path, kernel_cache):
    folder = tmp_path / "job"
    folder.mkdir()
    return Flowrun(device, folder, tmp_path, kernel_cache)


@pytest.fixture
def package():
    return importlib.import_module("flowrun")


@pytest.fixture
def runtime(device, kernel_cache, monkeypatch):
    monkeypatch.setenv("FLOWRUN_CACHE", str(kernel_cache))
    return {"device": device, "chunk": 10_000}


@pytest.fixture
def null_device(tmp_path):
    """A private /dev/null where one can be made, since root could rename over the real one."""
    path = tmp_path / "null"
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
        path.write_bytes(b"")
    except OSError:
        return os.devnull
    return str(path)
