"""Classifies every row of a file with an ONNX Runtime model. It needs onnx and onnxruntime."""

from typing import Any

import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

import flowrun

random = np.random.default_rng(0)
np.save("features.npy", features := random.integers(-9, 9, (10_000, 64)).astype(np.float32))
weights = random.integers(-9, 9, (64, 10)).astype(np.float32)

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 17]>
    classify (float[N, 64] x) => (float[N, 10] scores) { scores = MatMul(x, weights) }""")
model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))

# flowrun calls the session from all its threads, so the session needs none of its own.
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model.SerializeToString(), options)


def scores(x: NDArray[np.float32]) -> Any:
    return session.run(None, {"x": x})[0]


nodes: list[dict[str, object]] = [
    {"op": "read", "path": "features.npy"},
    {"op": "python", "function": scores, "batch": 512},
    {"op": "reduce", "by": "argmax", "axis": 1},
    {"op": "write", "name": "labels"},
]
labels = flowrun.run(nodes, outputs="labels")["labels"]
print(*labels.shape, np.array_equal(labels, (features @ weights).argmax(1)))
