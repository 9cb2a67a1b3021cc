"""A job from one array to another."""

import numpy as np

import flowrun

nodes: list[dict[str, object]] = [
    {"op": "read", "name": "x"},
    {"op": "fir", "taps": [1, 1]},
    {"op": "write", "name": "y"},
]
result = flowrun.run(nodes, inputs={"x": np.arange(1.0, 5.0)}, outputs=["y"])
print(*result["y"].astype(int), sep="\n")  # 1 3 5 7
