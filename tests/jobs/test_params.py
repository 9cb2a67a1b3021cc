"""Params, `each`, the runtime block, and what paths are relative to."""

import numpy as np
import pytest

from harness.compare import assert_close

pytestmark = pytest.mark.devices("cpu")

RAMP = """\
params: {length: 6, frame: [], gain: 2, output: y.npy}
nodes:
  - {op: generate, frames: $length, frame: $frame, expr: i * gain}
  - {op: write, path: $output}
"""
EACH = """\
each: {input: "night/*.npy"}
nodes:
  - {op: read, path: "${input}"}
  - {op: reduce, by: sum}
  - {op: write, path: "%s"}
"""


@pytest.mark.parametrize(
    "args, want",
    [
        ([], np.arange(6) * 2),
        (["length=4", "gain=-0.5"], np.arange(4) * -0.5),
        (["length=2**3"], np.arange(8) * 2),
        (["frame=[2, 3]"], np.arange(36).reshape(6, 2, 3) * 2),
    ],
)
def test_command_line_overrides_defaults(flowrun, args, want):
    flowrun.run(RAMP, *args)
    assert_close(flowrun.load("y.npy"), want)


@pytest.mark.parametrize("name", ["a, dtype: int8}.npy", "a=b #c.npy", "$length.npy", "größe.npy"])
def test_value_never_becomes_structure(flowrun, name):
    flowrun.run(RAMP, f"output={name}")
    assert_close(flowrun.load(name), np.arange(6) * 2)


def test_value_of_the_wrong_kind_is_refused(flowrun):
    flowrun.run(RAMP, "length=many", status=2).says("many")


def test_flags_beat_the_runtime_block(flowrun):
    flowrun.save("x.bin", bytes(2**20))
    job = {
        "nodes": [
            {"op": "read", "path": "x.bin", "dtype": "uint8"},
            {"op": "write", "path": "y.bin"},
        ],
        "runtime": {"chunk": "64KiB", "device": "cuda:99"},
    }
    assert flowrun.run(job).report["chunks"] == 16
    assert flowrun.run(job, chunk="256KiB").report["chunks"] == 4


def test_each_runs_once_for_each_match(flowrun):
    for length, stem in enumerate(["a", "b.2", "c"], 3):
        flowrun.save(f"night/{stem}.npy", np.arange(length))
    flowrun.run(EACH % "${input.dir}/${input.stem}.json")
    assert [int(flowrun.read(f"night/{stem}.json")) for stem in ["a", "b.2", "c"]] == [3, 6, 10]


def test_each_without_a_match_is_refused(flowrun):
    flowrun.run(EACH % "${input.stem}.json", status=2).says("night/*.npy")


def test_taps_lie_beside_the_job_and_data_in_the_working_directory(flowrun):
    job = flowrun.save(
        "jobs/filter.yaml",
        """nodes:
          - {op: read, path: x.npy}
          - {op: fir, taps: taps.npy}
          - {op: write, path: y.npy}
        """,
    )
    for folder, x, taps in [(".", [1.0, 0, 0], [9.0]), ("jobs", [9.0], [1.0, 2])]:
        flowrun.save(f"{folder}/x.npy", np.array(x))
        flowrun.save(f"{folder}/taps.npy", np.array(taps))
    flowrun.run(job)
    assert flowrun.load("y.npy").tolist() == [1, 2, 0]
