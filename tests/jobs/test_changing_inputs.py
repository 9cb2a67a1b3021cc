"""An input that changes while a job reads it fails the job, unless it only grew."""

import gzip
import os

import h5py
import numpy as np
import pytest

from harness.formats import noise, npy_bytes, reading
from harness.runner import KiB

pytestmark = pytest.mark.devices("cpu")

X = noise("i4", 1_000_000)


def run_while(flowrun, change, path, *steps, **keys):
    """Standard output holds the job back, far from its input's end, until the change is made."""
    job = [
        {"op": "read", "path": path, **keys},
        *steps,
        {"op": "write", "path": "-"},
        {"op": "write", "path": "y.npy"},
    ]
    flowrun.save("y.npy", b"old")
    with flowrun.start(job, chunk=64 * KiB, in_flight=2) as process:
        process.stdout.read(1)
        change()
        return flowrun.finish(process)


def assert_fails(flowrun, result, *phrases):
    result.expect(1).says(*phrases, "during the job")
    assert flowrun.read("y.npy") == b"old"
    assert not any(name.startswith(".") for name in flowrun.files())


def assert_gives(flowrun, result, want):
    result.expect(0)
    assert np.array_equal(flowrun.load("y.npy"), want)


def overwrite(path, at, content):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(content)


def edit_and_backdate(path):
    before = path.stat()
    overwrite(path, 1_234_567, b"edit")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    other = path.with_name("other")
    other.write_bytes(path.read_bytes())
    other.rename(path)


CHANGES = {
    "edited": (lambda path: overwrite(path, 1_234_567, b"edit"), "was written to"),
    "backdated": (edit_and_backdate, "was written to"),
    "longer": (lambda path: overwrite(path, 0, npy_bytes(np.tile(~X, 2))), "was written to"),
    "replaced": (replace, "was replaced"),
    "removed": (os.unlink, "was removed"),
}


@pytest.mark.parametrize("how", CHANGES)
def test_any_change(flowrun, how):
    path = flowrun.save("x.npy", X)
    change, phrase = CHANGES[how]
    assert_fails(flowrun, run_while(flowrun, lambda: change(path), "x.npy"), "x.npy", phrase)


def test_late_file_of_a_glob(flowrun):
    paths = [flowrun.save(f"x{k}.npy", part) for k, part in enumerate(X.reshape(50, -1))]
    result = run_while(flowrun, lambda: replace(paths[-1]), "x*.npy")
    assert_fails(flowrun, result, "x49.npy", "was replaced")


def test_compressed_file(flowrun):
    path = flowrun.save("x.npy.gz", gzip.compress(npy_bytes(X), 1))
    assert_fails(flowrun, run_while(flowrun, lambda: replace(path), "x.npy.gz"), "x.npy.gz")


def test_table(flowrun):
    flowrun.save("x.npy", X)
    taps = flowrun.save("taps.txt", "1 2 1")
    fir = {"op": "fir", "taps": "taps.txt"}
    result = run_while(flowrun, lambda: taps.write_text("1 3 1"), "x.npy", fir)
    assert_fails(flowrun, result, "taps.txt")


def test_source_of_a_virtual_dataset(flowrun):
    with h5py.File(flowrun.folder / "source.h5", "w") as file:
        file.create_dataset("x", data=X, chunks=(50_000,))
        layout = h5py.VirtualLayout(X.shape, X.dtype)
        layout[:] = h5py.VirtualSource(file["x"])
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    result = run_while(flowrun, lambda: replace(flowrun.folder / "source.h5"), "x.h5")
    assert_fails(flowrun, result, "source.h5", "was replaced")


def test_a_recording_may_grow_and_have_its_header_updated(flowrun):
    path = flowrun.save("x.npy", X)
    longer = npy_bytes(np.concatenate([X, X[:5]]))
    assert_gives(flowrun, run_while(flowrun, lambda: overwrite(path, 0, longer), "x.npy"), X)


def test_new_permissions_and_links_are_no_change(flowrun):
    path = flowrun.save("x.npy", X)

    def change():
        path.chmod(0o400)
        (flowrun.folder / "backup").hardlink_to(path)

    assert_gives(flowrun, run_while(flowrun, change, "x.npy"), X)


@pytest.mark.parametrize("compression", [None, "lzf"])
@pytest.mark.parametrize("way", ["direct", "linked"])
def test_swmr_writer_may_append_but_not_rewrite(flowrun, compression, way):
    with h5py.File(flowrun.folder / "linked.h5", "w") as file:
        file["x"] = h5py.ExternalLink("direct.h5", "x")
    with h5py.File(flowrun.folder / "direct.h5", "w", libver=("v110", "v110")) as file:
        x = file.create_dataset(
            "x", data=X, chunks=(30_000,), maxshape=(None,), compression=compression
        )
        file.swmr_mode = True

        def append():
            x.resize((len(X) + 100,))
            x[-100:] = 7
            x.flush()

        def rewrite():
            x[:] = 0
            x.flush()

        assert_gives(flowrun, run_while(flowrun, append, f"{way}.h5"), X)
        if compression is None:
            assert_fails(flowrun, run_while(flowrun, rewrite, f"{way}.h5"), "direct.h5")


@pytest.mark.parametrize("paths", [["x.bin", "fifo"], ["fifo", "x.bin"], ["x.bin", "-"]])
def test_pipe_in_a_list_is_refused_without_waiting_for_it(flowrun, paths):
    flowrun.save("x.bin", X)
    os.mkfifo(flowrun.folder / "fifo")
    flowrun.run(reading(paths, dtype="int32"), status=2).says("one of several inputs")
