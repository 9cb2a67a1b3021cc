"""A param's new value is an argument of the kernels, so it compiles nothing."""

import numpy as np
import pytest
from scipy import ndimage

from harness.compare import assert_close

X = np.random.default_rng(5).integers(-99, 99, (3000, 8)).astype(np.float32)
SCALE = "__device__ float f(float x, float k, int n, bool on) { return on ? k * x + n : 0; }"


def smoothed(k, steps):
    y = X.astype(float)
    for _ in range(steps):
        y = ndimage.correlate(y, [[0, k, 0], [k, 0.125, k], [0, k, 0]])
    return y


def stencil(steps):
    weights = [[0, "$k", 0], ["$k", 0.125, "$k"], [0, "$k", 0]]
    return [{"op": "stencil", "weights": weights, "steps": steps}], lambda k, _: smoothed(k, steps)


JOBS = {
    "by name": ([{"op": "expr", "expr": "x/k + n"}], lambda k, n: X / k + n),
    "as text": ([{"op": "expr", "expr": "x*$k + $n"}], lambda k, n: X * k + n),
    "integers": (
        [{"op": "expr", "expr": "x", "dtype": "int16"}, {"op": "expr", "expr": "x*n % 7"}],
        lambda _, n: X * n % 7,
    ),
    "in a fold": (
        [{"op": "expr", "expr": "abs(x)*k"}, {"op": "reduce", "by": "sum"}],
        lambda k, _: (np.abs(X).astype(float) * k).sum(0),
    ),
    "in a histogram": (
        [{"op": "expr", "expr": "x + n"}, {"op": "histogram", "bins": 4, "range": [0, "$n"]}],
        lambda _, n: np.histogram(X + n, 4, (0, n))[0],
    ),
    "select": ([{"op": "select", "where": "x[0] > n"}], lambda _, n: X[X[:, 0] > n]),
    "stencil": stencil(1),
    "stencil steps": stencil(4),
    "kernel": (
        [
            {
                "op": "kernel",
                "source": "f.cu",
                "entry": "f",
                "params": {"k": "$k", "n": "$n", "on": True},
            }
        ],
        lambda k, n: k * X + n,
    ),
}


@pytest.mark.parametrize("name", JOBS)
def test_only_the_first_value_compiles(flowrun, name):
    middle, expected = JOBS[name]
    nodes = [{"op": "read", "path": "x.npy"}, *middle, {"op": "write", "path": "y.npy"}]
    flowrun.save("x.npy", X)
    flowrun.save("f.cu", SCALE)
    flowrun.compile_kernels()
    for run, (k, n) in enumerate([(0.25, 20), (0.1875, 44)]):
        job = {"params": {"k": k, "n": n}, "nodes": nodes}
        log = flowrun.run(job, "--log-level", "debug").stderr
        y = flowrun.load("y.npy")
        assert_close(y, expected(k, n).astype(y.dtype))
        assert run == 0 or "compilation:" not in log
