"""Jobs of very many nodes neither overflow the stack nor repeat their work."""

import numpy as np
import pytest

from harness.formats import reading

pytestmark = pytest.mark.devices("cpu")

REVERSAL = {"op": "slice", "step": -1}
X = np.random.default_rng(0).integers(0, 100, (3001, 3)).astype(np.uint64)


@pytest.mark.parametrize(
    "links, want",
    [
        ([REVERSAL] * 1997, X[::-1]),
        ([REVERSAL, {"op": "transpose"}] * 998, X[::-1, ::-1]),
    ],
    ids=["reversals", "turns"],
)
def test_longest_chain_of_nodes_that_seek(flowrun, links, want):
    flowrun.save("x.npy", X)
    flowrun.run(reading("x.npy", *links))
    assert np.array_equal(flowrun.load("y.npy"), want)


def steps_in_plan(flowrun, job):
    return flowrun.command("plan", flowrun.job_file(job)).text.count("  step ")


def test_chain_of_scans_computes_each_a_few_times(flowrun):
    flowrun.save("x.npy", X)
    job = reading("x.npy", *[{"op": "scan"}] * 200)
    assert 200 < steps_in_plan(flowrun, job) < 10 * 200
    flowrun.run(job)
    want = X
    for _ in range(200):
        want = np.cumsum(want, 0)
    assert np.array_equal(flowrun.load("y.npy"), want)


def test_chain_of_passes_computes_each_a_few_times(flowrun):
    flowrun.save("x.npy", want := np.int64(X))
    links = []
    for k in range(200):
        links += [
            {"op": "shift", "by": [0, 1, 0], "name": f"x{k}"},
            {"op": "reduce", "by": "max", "name": f"m{k}"},
            {"op": "expr", "in": {"x": f"x{k}", "m": f"m{k}"}, "expr": "m - x"},
        ]
        want[:, 1] = np.r_[0, want[:-1, 1]]
        want = want.max(0) - want
    job = reading("x.npy", *links)
    assert 200 < steps_in_plan(flowrun, job) < 30 * 200
    flowrun.run(job)
    assert np.array_equal(flowrun.load("y.npy"), want)
