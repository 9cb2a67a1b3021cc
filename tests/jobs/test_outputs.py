"""An output appears whole or not at all, and harms nothing else."""

import os
import stat
import subprocess

import numpy as np
import pytest

from harness.compare import assert_close
from harness.runner import HANG_SECONDS

pytestmark = pytest.mark.devices("cpu")

X = np.arange(100_000, dtype=np.int32)


def copy(source="x.bin", *targets):
    read = {"op": "read", "path": source, "dtype": "int32", "name": "x"}
    return [read, *({"op": "write", "in": "x", "path": path} for path in targets or ["y.bin"])]


def in_shell(setup):
    return ["sh", "-c", f'{setup}; exec "$@"', "sh"]


@pytest.fixture(autouse=True)
def input_file(flowrun):
    flowrun.save("x.bin", X)


def test_existing_file_is_replaced_and_keeps_its_permissions(flowrun):
    path = flowrun.save("y.bin", bytes(10**6))
    path.chmod(0o604)
    with path.open("rb") as reader:
        flowrun.run(copy())
        assert reader.read() == bytes(10**6)
    assert flowrun.read("y.bin") == X.tobytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o604
    assert flowrun.files() == {"job.yaml", "x.bin", "y.bin"}


def test_new_file_follows_the_umask(flowrun):
    flowrun.run(copy(), prefix=in_shell("umask 027"))
    assert stat.S_IMODE((flowrun.folder / "y.bin").stat().st_mode) == 0o640


def test_longest_file_name(flowrun):
    name = "y" * (os.pathconf(flowrun.folder, "PC_NAME_MAX") - 4) + ".bin"
    flowrun.run(copy("x.bin", name))
    assert flowrun.read(name) == X.tobytes()


def test_late_failure_keeps_every_old_output(flowrun):
    flowrun.save("a.bin", b"old")
    job = [
        *copy("x.bin", "a.bin", "b.bin"),
        {"op": "expr", "in": "x", "expr": "(x // 99999) * 2**62 * 2"},
        {"op": "write", "path": "c.bin"},
    ]
    flowrun.run(job, status=1, chunk=4096).says("overflow")
    assert flowrun.read("a.bin") == b"old"
    assert flowrun.files() == {"job.yaml", "x.bin", "a.bin"}


@pytest.mark.parametrize("io_engine", ["auto", "threads"])
def test_file_size_limit_is_a_failure_that_leaves_nothing(flowrun, io_engine):
    result = flowrun.run(copy(), status=1, prefix=in_shell("ulimit -f 100"), io_engine=io_engine)
    result.says("y.bin")
    assert flowrun.files() == {"job.yaml", "x.bin"}


def test_output_is_absent_until_the_job_ends(flowrun):
    data = X.tobytes() * 20
    with flowrun.start(copy("-"), chunk=4096) as process:
        process.stdin.write(data)
        process.stdin.flush()
        assert "y.bin" not in flowrun.files()
        flowrun.finish(process).expect(0)
    assert flowrun.read("y.bin") == data


@pytest.mark.parametrize("alias", ["x.bin", "./sub/../x.bin", "symbolic.bin", "hard.bin"])
def test_input_is_refused_as_an_output(flowrun, alias):
    (flowrun.folder / "sub").mkdir()
    (flowrun.folder / "symbolic.bin").symlink_to("x.bin")
    (flowrun.folder / "hard.bin").hardlink_to(flowrun.folder / "x.bin")
    job = [copy()[0], {"op": "expr", "expr": "x + 1"}, {"op": "write", "path": alias}]
    flowrun.run(job, status=2).says("job.yaml:4:", "input")
    assert flowrun.read("x.bin") == X.tobytes()


def test_input_matched_by_a_glob_is_refused_as_an_output(flowrun):
    flowrun.save("y.bin", b"keep")
    flowrun.run(copy("*.bin", "y.bin"), status=2).says("input")
    assert flowrun.read("y.bin") == b"keep"


@pytest.mark.parametrize("target_exists", [True, False])
def test_symlink_stays_and_its_target_is_written(flowrun, target_exists):
    target = flowrun.save("elsewhere/target.bin", b"old")
    if not target_exists:
        target.unlink()
    (flowrun.folder / "y.bin").symlink_to("elsewhere/target.bin")
    flowrun.run(copy())
    assert (flowrun.folder / "y.bin").is_symlink()
    assert target.read_bytes() == X.tobytes()


@pytest.mark.parametrize("path", ["absent/y.bin", "folder.bin"])
def test_unwritable_path_is_refused_before_any_output(flowrun, path):
    (flowrun.folder / "folder.bin").mkdir()
    flowrun.run(copy("x.bin", "first.bin", path), status=2).says(path)
    assert flowrun.files() == {"job.yaml", "x.bin"}


@pytest.mark.parametrize("io", ["auto", "direct"])
def test_null_device_is_written_in_place(flowrun, null_device, io):
    assert flowrun.run(copy("x.bin", null_device), io=io).report["bytes_written"] == X.nbytes
    assert stat.S_ISCHR(os.stat(null_device).st_mode)


def test_named_pipes_in_and_out(flowrun):
    os.mkfifo(flowrun.folder / "in")
    os.mkfifo(flowrun.folder / "out")
    peers = [
        subprocess.Popen(["sh", "-c", script], cwd=flowrun.folder)
        for script in ("exec cat x.bin > in", "exec cat out > y.bin")
    ]
    try:
        flowrun.run(copy("in", "out"), chunk=4096)
        assert [peer.wait(HANG_SECONDS) for peer in peers] == [0, 0]
    finally:
        for peer in peers:
            peer.kill()
            peer.wait()
    assert flowrun.read("y.bin") == X.tobytes()
    assert (flowrun.folder / "out").is_fifo()


def test_redirected_streams(flowrun):
    flowrun.save("y.bin", b"head")
    flowrun.run(copy("-", "-"), prefix=in_shell("exec < x.bin >> y.bin"), chunk=4096)
    assert flowrun.read("y.bin") == b"head" + X.tobytes()


def test_npy_on_standard_output(flowrun):
    job = [copy()[0], {"op": "write", "path": "-", "format": "npy"}]
    flowrun.save("y.npy", flowrun.run(job).stdout)
    assert_close(flowrun.load("y.npy"), X)


def test_empty_pipe_replaces_no_file(flowrun):
    flowrun.save("y.bin", b"old")
    assert flowrun.run(copy("-", "y.bin", "z.npy"), status=2).stderr
    assert flowrun.read("y.bin") == b"old"
    assert flowrun.files() == {"job.yaml", "x.bin", "y.bin"}


def test_empty_pipe_may_go_to_a_pipe(flowrun):
    assert flowrun.run(copy("-", "-")).stdout == b""
