"""GPUs, containers and file systems unlike those that flowrun was written on."""

import os
import re
import subprocess

import numpy as np
import pytest

from harness.runner import PRELOAD_FAULTS, MiB

X = np.arange(300_000, dtype=np.int32)
READ = {"op": "read", "path": "x.npy"}
WRITE = {"op": "write", "path": "y.npy"}
ENDLESS = [{"op": "generate", "frames": 10**15, "expr": "i"}, {"op": "reduce", "by": "max"}]
# A stream of unknown length is worth starting a GPU for.
THERE_AND_BACK = [
    {"op": "read", "path": "-", "dtype": "float64", "frame": [len(X)]},
    {"op": "fft"},
    {"op": "fft", "inverse": True},
    WRITE,
]

on_cpu = pytest.mark.devices("cpu")
on_test = pytest.mark.devices("test")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs a file of another user")
UNPRIVILEGED = ["setpriv", "--bounding-set", "-fowner,-dac_override"]


def with_mounts(script):
    """A prefix that runs the command after these mounts, which no other process sees."""
    prefix = ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$0" "$@"']
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
        pytest.skip("no mount namespace")
    return prefix


@on_test
@pytest.mark.parametrize(
    "trouble, reason",
    [("NO_KERNELS", "too old"), ("FAIL_AT", "injected"), ("CROWDED_AT", "to spare")],
)
def test_auto_leaves_a_gpu_that_cannot_be_used(flowrun, trouble, reason):
    job, x = THERE_AND_BACK, np.float64(X % 7)
    flowrun.device_flags = []
    assert flowrun.run(job, stdin=x.tobytes()).report["device"] == "cuda:0"
    result = flowrun.run(job, stdin=x.tobytes(), env={f"FLOWRUN_TEST_{trouble}": "1"})
    assert result.says(reason).stderr.count("running on the CPU") == 1
    assert result.report["device"] == "cpu"
    np.testing.assert_allclose(flowrun.load("y.npy")[0], x, atol=1e-9)


@on_test
def test_memory_that_a_gpu_shares_with_the_host_counts_once(flowrun):
    flowrun.save("x.npy", X)
    job = [READ, {"op": "expr", "expr": "x + 1"}, WRITE]
    flowrun.run(job, host_memory="1000GiB")
    flowrun.env["FLOWRUN_TEST_INTEGRATED"] = "1"
    flowrun.run(job, host_memory="1000GiB", status=2).says("to spare")
    flowrun.run(job)


@on_cpu
@pytest.mark.parametrize("version", [1, 2])
def test_a_quota_of_cpu_time_bounds_the_threads(flowrun, version):
    with open("/proc/self/cgroup") as groups:
        if not re.search(r"[:,]cpu[:,]" if version == 1 else "^0::", groups.read(), re.MULTILINE):
            pytest.skip("no such cgroup")
    files = {
        1: "mkdir cpu; echo 40000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us",
        2: "echo 100000 100000 >cpu.max",
    }
    prefix = with_mounts(
        f"mount -t tmpfs none /sys/fs/cgroup; (cd /sys/fs/cgroup; {files[version]})"
    )
    assert " 1 threads" in flowrun.command("devices", prefix=prefix).text
    flowrun.save("k.cu", "#include <pthread.h>\n__device__ long f(long) { return pthread_self(); }")
    kernel = {"op": "kernel", "source": "k.cu", "entry": "f"}
    flowrun.run([ENDLESS[0] | {"frames": 10**6}, kernel, WRITE], prefix=prefix, chunk=4096)
    assert len(np.unique(flowrun.load("y.npy"))) == 1


@on_cpu
def test_direct_transfers_that_are_refused_go_on_buffered(flowrun):
    flowrun.save("x.npy", X)
    env = {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_NO_DIRECT": "1"}
    result = flowrun.run([READ, WRITE], env=env, io="direct", io_engine="threads")
    assert np.array_equal(flowrun.load("y.npy"), X)
    if "upset" not in result.stderr:
        pytest.skip("this file system has no direct I/O")


@as_root
@on_cpu
def test_an_uncached_input_that_may_only_be_read_bypasses_the_cache(flowrun):
    path = flowrun.save("x.npy", np.ones(65 * MiB, np.uint8))
    job = [READ, {"op": "reduce", "by": "sum"}, WRITE]

    def comes_from_disk(prefix):
        result = flowrun.run(job, prefix=prefix, log_level="debug")
        assert flowrun.load("y.npy") == 65 * MiB
        return "comes from a disk" in result.stderr

    os.chown(path, 1234, 1234)
    assert not comes_from_disk(UNPRIVILEGED)
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if not comes_from_disk([]):
        pytest.skip("this file system is all in memory")
    assert comes_from_disk(UNPRIVILEGED) and comes_from_disk(UNPRIVILEGED)


@as_root
@on_cpu
@pytest.mark.parametrize("name", ["y.npy", "y.h5", "y.zarr"])
def test_an_output_that_cannot_be_replaced_is_refused_before_the_work(flowrun, name):
    write = {"op": "write", "path": name}
    flowrun.save("x.npy", X)
    flowrun.run([READ, write])
    for path in (flowrun.folder, flowrun.folder / name):
        os.chown(path, 1234, 1234)
        path.chmod(0o1777)
    flowrun.run([*ENDLESS, write], prefix=UNPRIVILEGED, status=2).says(name, "sticky")
    mounted = with_mounts(f"mount --bind {name} {name}")
    flowrun.run([*ENDLESS, write], prefix=mounted, status=2).says(name, "mount point")
    flowrun.run([READ, write])
