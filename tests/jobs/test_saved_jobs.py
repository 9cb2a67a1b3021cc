"""Job files as editors save them, and names that must stay text wherever they are written."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.devices("cpu")

JOB = """nodes:
  - op: read
    path: mesures d'été.NPY
  - {op: slice, stop: 1e3}
  - {op: write, path: résultat.Npy}
runtime: {host_memory: 512 MiB, chunk: 1kib}
"""
AWKWARD = 'a"b\\ */ \n#error é;$$(x)'


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_give_the_same_result(flowrun, encoding, ending):
    x = np.arange(1500)
    flowrun.save("x.npy", x).rename(flowrun.folder / "mesures d'été.NPY")
    flowrun.run(flowrun.save("saved.yaml", JOB.replace("\n", ending).encode(encoding)))
    assert np.array_equal(flowrun.load("résultat.Npy"), x[:1000])


@pytest.mark.devices("test")
def test_names_stay_out_of_generated_source(flowrun):
    flowrun.compile_kernels()
    flowrun.save("twice.cu", "__device__ float twice(float x) { return 2 * x; }")
    job = [
        {"op": "generate", "frames": 4, "expr": "i", "dtype": "float32", "name": AWKWARD},
        {"op": "kernel", "source": "twice.cu", "entry": "twice", "name": AWKWARD + "2"},
        {"op": "write", "path": "y.json"},
    ]
    flowrun.run(job)
    assert json.loads(flowrun.read("y.json")) == [0, 2, 4, 6]
