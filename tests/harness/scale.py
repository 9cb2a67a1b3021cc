"""Ways to run one job on several devices or ranks, as keywords for `Flowrun.run`."""

import os
import shlex
import shutil

import pytest

from harness.runner import BIN

HAS_MPI = bool(shutil.which("mpirun")) and (BIN.parent / "lib" / "flowrun" / "mpi.so").exists()
needs_mpi = pytest.mark.skipif(not HAS_MPI, reason="no MPI")
SCHEMES = ["single", "paired", "shared"]

# Tests may run as root and on few cores. Looking for a network would take most of their time, and
# so would the pauses between the signals that follow a failure.
MPIRUN = shlex.split(os.environ.get("FLOWRUN_MPIRUN", "")) or [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader"),
    *("--mca", "odls_base_sigkill_timeout", "0"),
]


def on_ranks(count):
    return {"prefix": [*MPIRUN, "-n", count]}


def on_two_gpus(flowrun, scheme="shared", cpu=False):
    """Two test devices of unequal speed, or two lanes on one real card."""
    gpus = "cuda:all" if flowrun.device == "test" else "cuda:0,cuda:0"
    return {
        "device": gpus + (",cpu" if cpu else ""),
        "scheme": scheme,
        "env": {"FLOWRUN_TEST_LAUNCH_US": "20,100"},
    }


def set_ups(flowrun):
    """All those that must give the same bits as the fixture's one device."""
    ranks = {"cpu": [1, 2, 3], "test": [], "cuda": [2]}[flowrun.device] if HAS_MPI else []
    schemes = [] if flowrun.device == "cpu" else SCHEMES
    # The test device runs the CPU's kernels, so the CPU's help changes no bit there.
    helped = [on_two_gpus(flowrun, cpu=True)] if flowrun.device == "test" else []
    return [*map(on_ranks, ranks), *(on_two_gpus(flowrun, name) for name in schemes), *helped]


def contents(flowrun, names):
    """HMMER's tables end with comments that hold the date."""
    found = {name: flowrun.read(name) for name in names}
    return {name: content.split(b"\n# Date:")[0] for name, content in found.items()}


def run_everywhere(flowrun, job, *args, set_ups=set_ups, **settings):
    """Runs the job alone and in each set-up, with equal outputs. Returns the results in turn."""
    flowrun.job_file(job)
    inputs = flowrun.files()
    results = [flowrun.run(job, *args, **settings)]
    outputs = flowrun.files() - inputs
    want = contents(flowrun, outputs)
    for set_up in set_ups(flowrun):
        for name in outputs:
            (flowrun.folder / name).unlink()
        for store in {name.partition("/")[0] for name in outputs if ".zarr/" in name}:
            shutil.rmtree(flowrun.folder / store)
        results.append(result := flowrun.run(job, *args, **settings, **set_up))
        assert flowrun.files() == inputs | outputs, result.transcript
        differing = [name for name, got in contents(flowrun, outputs).items() if got != want[name]]
        assert not differing, result.transcript
        assert result.stdout == results[0].stdout, result.transcript
    return results


def chunks_of(result):
    """What each device of each rank computed."""
    return [share["chunks"] for share in result.report["shares"]]
