"""Takes hot pixels out of a movie with SciPy's median filter, or with CuPy's if given `cupy`."""

import sys
from importlib import import_module

import numpy as np
import scipy.ndimage

import flowrun

movie = np.random.default_rng(0).poisson(100, (200, 32, 32)).astype(np.uint16)
np.save("movie.npy", movie)

arrays = sys.argv[1] if len(sys.argv) > 1 else "numpy"
ndimage = import_module("cupyx.scipy.ndimage" if arrays == "cupy" else "scipy.ndimage")

# The window reaches two frames each way, so each batch comes with as many.
nodes: list[dict[str, object]] = [
    {"op": "read", "path": "movie.npy"},
    {
        "op": "python",
        "function": ndimage.median_filter,
        "params": {"size": (5, 3, 3)},
        "batch": 64,
        "halo": [2, 2],
        "arrays": arrays,
    },
    {"op": "write", "path": "clean.npy"},
]
flowrun.run(nodes)

clean = np.load("clean.npy")
print(*clean.shape, np.array_equal(clean, scipy.ndimage.median_filter(movie, (5, 3, 3))))
