"""Nodes that run a user's code. They take few types and frames, since each of those is compiled."""

import numpy as np

from harness import reference
from harness.reference import wide
from random_graphs.graph import require
from random_graphs.value import rounded, stored

SOURCE = """
__device__ double ramped(double x, flowrun::Position at) { return x + at.element % 7; }

__device__ void ends(const double* row, double* out) {
  out[0] = row[0];
  out[1] = row[36];
}

template <int kWidth>
__device__ double smooth(const double* x) {
  return 0.25 * x[-kWidth] + 0.5 * x[0] - 0.25 * x[2 * kWidth];
}
__device__ double smooth1(const double* x) { return smooth<1>(x); }
__device__ double smooth37(const double* x) { return smooth<37>(x); }
"""


def _as_rows(g, x, frame):
    """`x` in float64, cut into these frames."""
    require(x.is_finite and not x.is_complex and x.data.size >= np.prod(frame))
    value = rounded(wide(x.data), x.error, stored(np.zeros(1)))
    x = g.add("expr", x, value, expr="x", dtype="float64")
    rows = x.moved(lambda a: reference.reframe(a, frame))
    return g.add("reshape", x, rows, frame=frame, flatten=True, tail="drop")


def _add(g, x, value, entry, **keys):
    g.files["kernels.cu"] = SOURCE
    return g.add("kernel", x, value, source="kernels.cu", entry=entry, **keys)


def element_kernel(g, x):
    x = _as_rows(g, x, [37])
    ramp = np.arange(x.data.size).reshape(x.data.shape) % 7
    return _add(g, x, rounded(x.data + ramp, x.error, x, scale=x.magnitude + 7), "ramped")


def frame_kernel(g, x):
    x = _as_rows(g, x, [37])
    return _add(g, x, x.moved(lambda a: a[:, [0, -1]]), "ends", frame=[2])


def kernel_with_halo(g, x):
    width = g.pick([1, 37])
    x = _as_rows(g, x, [width])
    steps = g.pick([1, 1, 2, 5] + [41, 150] * (x.data.size < 12_000))
    boundary = g.pick(["reflect", "constant", "nearest", "wrap"])
    weights = np.array([[0], [0.25], [0.5], [0], [-0.25]])
    error, size = (
        reference.stencil(np.abs(weights), a, boundary, steps) for a in (x.error, x.magnitude)
    )
    data = reference.stencil(weights, x.data, boundary, steps)
    value = rounded(data, error, x, scale=size, roundings=4 * steps)
    return _add(g, x, value, f"smooth{width}", halo=[1, 2], boundary=boundary, steps=steps)


KERNELS = [element_kernel, frame_kernel, kernel_with_halo, kernel_with_halo]
