"""flowrun tune."""

import re

import numpy as np
import pytest
import yaml

from harness import hmmer
from harness.runner import job_text

ENDLESS = [
    {"op": "generate", "frames": 10**13, "expr": "i % 251", "dtype": "uint8"},
    {"op": "write", "path": "-"},
    {"op": "reduce", "by": "max"},
    {"op": "write", "path": "y.npy"},
]
X = np.arange(2**18, dtype=np.float32)
SMALL = [
    {"op": "read", "path": "x.npy"},
    {"op": "expr", "expr": "x + 1"},
    {"op": "write", "path": "y.npy"},
]


def tune(flowrun, job, *args, **keywords):
    return flowrun.command("tune", flowrun.job_file(job), *args, **keywords)


@pytest.mark.devices("cpu", "cuda")
def test_a_sample_is_enough_and_outputs_are_left_alone(flowrun):
    """Beside other tests, a GPU can take seconds to start."""
    kept = {
        "y.npy": b"old",
        ".y.npy.flowrun-draft": b"draft",
        ".y.npy.flowrun-checkpoint": b"state",
    }
    for name, content in kept.items():
        flowrun.save(name, content)
    result = tune(
        flowrun, ENDLESS, "--seconds", 2 if flowrun.device == "cpu" else 12, *flowrun.device_flags
    )
    assert re.match(r"# gain \d+\.\d\d: .* on the job's start\n", result.text)
    assert "runtime" in yaml.safe_load(result.text)
    assert {name: flowrun.read(name) for name in flowrun.files() - {"job.yaml"}} == kept


@pytest.mark.devices("test")
def test_it_mends_a_bad_chunk_and_its_block_runs(flowrun):
    """Each launch takes 2 ms, so 64 of them are far worse than a few."""
    flowrun.save("x.npy", X)
    own = {"chunk": "16KiB", "device": ["cuda:0"], "scratch": ".", "io": "direct"}
    result = tune(
        flowrun,
        {"nodes": SMALL, "runtime": own},
        *("--seconds", 20, "--threads", 2),
        env={"FLOWRUN_TEST_LAUNCH_US": "2000"},
    )
    assert float(re.match(r"# gain (\S+):", result.text)[1]) > 1.5
    result.says("chunk:", "transfer:", "threads_per_block:", "items_per_thread:")
    assert "threads:" not in result.stderr and flowrun.files() == {"job.yaml", "x.npy"}
    block = yaml.safe_load(result.text)["runtime"]
    assert block["chunk"] != "16KiB" and block["threads"] == 2
    assert all(block[key] == own[key] for key in ("device", "scratch", "io"))
    flowrun.run(job_text(SMALL) + result.text)
    assert np.array_equal(flowrun.load("y.npy"), X + 1)


@pytest.mark.devices("cpu")
def test_a_search_is_timed_on_its_first_records(flowrun):
    flowrun.save("many.fa.gz", 400 * hmmer.PROTEINS.read_bytes())
    flowrun.save("family.hmm", hmmer.models("CBM_48"))
    search = {"op": "hmmsearch", "models": "family.hmm", "tblout": "hits"}
    job = [{"op": "read", "path": "many.fa.gz"}, search]
    result = tune(flowrun, job, "--seconds", 1, *flowrun.device_flags)
    assert re.match(r"# gain .* on its first \S+ .iB of records\nruntime:", result.text)
    assert flowrun.files() == {"job.yaml", "many.fa.gz", "family.hmm"}


@pytest.mark.devices("cpu")
def test_refusals(flowrun):
    piped = [{"op": "read", "path": "-", "dtype": "uint8"}, *SMALL[1:]]
    tune(flowrun, piped, status=2).says("a pipe can be read only once", "can't be tuned")
    tune(flowrun, ENDLESS, "--seconds", 0, status=2).says("--seconds")
    flowrun.run(ENDLESS, "--seconds", 5, status=2).says("goes with tune")
