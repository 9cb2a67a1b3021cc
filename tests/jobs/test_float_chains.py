"""Runs of float arithmetic, which the CPU fuses, round after each operator as NumPy does."""

import numpy as np
import pytest

from harness.runner import seeds

pytestmark = pytest.mark.devices("cpu")

FORMS = ["{0} + {1}", "{0} - {1}", "{1} - {0}", "{0} * {1}", "{0} / {1}", "{1} / {0}"]
FORMS += ["-{0}", "abs({0})", "{0} * {0}", "{0} - {0} * {1}"]


def formula(rng, length):
    if length == 0:
        return "x"
    other = rng.choice(["x", "0.375", "3.5", formula(rng, length // 8)])
    forms = FORMS if length < 4 else FORMS[:-2]  # the text would double each time
    return "(" + rng.choice(forms).format(formula(rng, length - 1), other) + ")"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("seed", seeds(3))
def test_bits(flowrun, seed, dtype):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rng.integers(3000, 9000)).astype(dtype)
    flowrun.save("x.npy", x)
    texts = [formula(rng, length) for length in (1, 2, 3, 5, 9, 20, 40)]
    job = [{"op": "read", "path": "x.npy", "name": "x"}]
    for k, text in enumerate(texts):
        job += [{"op": "expr", "in": "x", "expr": text}, {"op": "write", "path": f"{k}.npy"}]
    flowrun.run(job)
    for k, text in enumerate(texts):
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(flowrun.load(f"{k}.npy"), eval(text), text, strict=True)
