"""An output appears whole or not at all, and harms nothing else."""

import json
import os
import stat
import struct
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


@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/7", "/proc/self/fd/7", "link"])
def test_descriptor_is_a_stream_though_a_file_is_behind_it(flowrun, path):
    (flowrun.folder / "link").symlink_to("/dev/fd/7")
    script = 'exec 7> log; echo before >&7; "$@" -q 2>&7 && echo after >&7'
    flowrun.run(copy("x.bin", path), prefix=["sh", "-c", script, "sh"])
    assert flowrun.read("log") == b"before\n" + X.tobytes() + b"after\n"


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_report_and_trace_join_a_log(flowrun, flag):
    flowrun.save("log", "before\n")
    job = flowrun.job_file(copy())
    flowrun.command(job, "-q", flag, "/dev/stderr", prefix=in_shell("exec 2>> log"))
    before, text = flowrun.read("log").split(b"\n", 1)
    assert before == b"before" and json.loads(text)


def test_kernel_s_file_joins_a_log(flowrun):
    source = """#include <flowrun/stdio_names.cuh>
    __device__ int f(int x) {
      if (x == 7) { FILE* log = fopen("log", "w"); fprintf(log, "seven\\n"); fclose(log); }
      return x;
    }"""
    flowrun.save("k.cu", source)
    flowrun.save("log", "before\n")
    kernel = {"op": "kernel", "source": "k.cu", "entry": "f"}
    kernel["files"] = {"log": {"write": "/dev/fd/7"}}
    job = [copy()[0], kernel, {"op": "write", "path": "y.bin"}]
    flowrun.run(job, prefix=in_shell("exec 7>> log"))
    assert flowrun.read("log") == b"before\nseven\n"


@pytest.mark.parametrize("setup", ["exec 7< kept", "exec 7>&-"])
def test_descriptor_that_is_not_open_for_writing_is_refused(flowrun, setup):
    flowrun.save("kept", "kept")
    flowrun.run(copy("x.bin", "/dev/fd/7"), prefix=in_shell(setup), status=2).says("/dev/fd/7")
    assert flowrun.read("kept") == b"kept"


def test_file_behind_a_stream_is_not_also_replaced(flowrun):
    flowrun.save("y.bin", "kept")
    job = copy("x.bin", "/dev/fd/7", "y.bin")
    flowrun.run(job, prefix=in_shell("exec 7>> y.bin"), status=2).says("written twice")
    assert flowrun.read("y.bin") == b"kept"


ACL = "system.posix_acl_access"


def acl(group, others=0):
    """The owner and the user 1234 may read and write."""
    entries = [(1, 6, -1), (2, 6, 1234), (4, group, -1), (16, 6, -1), (32, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip(f"this file system has no {name}")


def access_to(path):
    found = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return found.st_mode, found.st_uid, found.st_gid, attributes


@pytest.mark.parametrize("live", [False, True])
def test_replaced_file_keeps_its_acl_owner_and_attributes(flowrun, live):
    path = flowrun.save("y.bin", b"old")
    set_attribute(path, ACL, acl(group=0))
    set_attribute(path, "user.origin", b"field trip")
    if os.geteuid() == 0:
        os.chown(path, 1235, 1236)
    before = access_to(path)
    flowrun.run([copy()[0], {"op": "write", "path": "y.bin", "live": live}], "--restart")
    assert flowrun.read("y.bin") == X.tobytes()
    assert access_to(path) == before


def test_folder_s_default_acl_goes_only_to_new_files(flowrun):
    old = flowrun.save("old.bin", b"old")
    old.chmod(0o640)
    before = access_to(old)
    set_attribute(flowrun.folder, "system.posix_acl_default", acl(group=4))
    flowrun.run(copy("x.bin", "old.bin", "new.bin"))
    assert access_to(old) == before
    assert access_to(flowrun.folder / "new.bin") == access_to(flowrun.save("plain", b""))


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a file of another group")
def test_group_that_cannot_be_kept_passes_nothing_on(flowrun):
    path = flowrun.save("y.bin", b"old")
    set_attribute(path, ACL, acl(group=4, others=6))
    os.chown(path, 0, 1236)
    flowrun.run(copy(), prefix=["setpriv", "--bounding-set", "-chown"])
    assert path.stat().st_gid != 1236
    assert os.getxattr(path, ACL) == acl(group=0, others=4)


def test_permissions_withdrawn_during_the_job_stay_so(flowrun):
    path = flowrun.save("y.bin", b"old")
    with flowrun.start(copy("-"), chunk=4096) as process:
        process.stdin.write(X.tobytes() * 20)
        path.chmod(0o600)
        flowrun.finish(process).expect(0)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
