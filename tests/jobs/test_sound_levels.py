"""A .wav file has the level of the samples that it was computed from."""

import numpy as np
import pytest
import soundfile

pytestmark = pytest.mark.devices("cpu")

X = np.int16([30000, -20000, 2, 0])


def job(flowrun, expr, x=X, **keys):
    flowrun.save("x.npy", x)
    write = {"op": "write", "path": "y.wav", "meta": {"sample_rate": 8000}, **keys}
    return [{"op": "read", "path": "x.npy"}, {"op": "expr", "expr": expr}, write]


@pytest.mark.parametrize("dtype", ["float32", "int16", "int24", "int32"])
@pytest.mark.parametrize(
    ("expr", "gain"), [("x", 1), ("x // 2", 0.5), ("-x", -1), ("x/65536", 0.5)]
)
def test_arithmetic_keeps_the_scale(flowrun, expr, gain, dtype):
    flowrun.run(job(flowrun, expr, dtype=dtype))
    assert soundfile.read(flowrun.folder / "y.wav")[0].tolist() == (gain * (X / 32768)).tolist()


@pytest.mark.parametrize("dtype", ["int24", "int32"])
def test_samples_that_were_widened_by_hand_are_not_scaled_again(flowrun, dtype):
    flowrun.run(job(flowrun, "x << 16", dtype=dtype))
    assert soundfile.read(flowrun.folder / "y.wav")[0].tolist() == (X / 32768).tolist()


def test_gain_on_the_way_to_a_wider_type(flowrun):
    flowrun.run(job(flowrun, "x * 64", np.int8([100, -7]), dtype="int16"))
    assert soundfile.read(flowrun.folder / "y.wav", dtype="int16")[0].tolist() == [6400, -448]
    flowrun.run(job(flowrun, "x * 4", dtype="int32"), status=2).says("normalize: true")


def test_taps_may_scale_samples_to_floats(flowrun):
    read, _, write = job(flowrun, "x")
    flowrun.run([read, {"op": "fir", "taps": [2**-16]}, write])
    assert soundfile.read(flowrun.folder / "y.wav")[0].tolist() == (X / 65536).tolist()


@pytest.mark.parametrize(
    ("x", "expr"), [(X, "x * 0.5"), (X, "x << 16"), (np.uint8([200, 3]), "x - 128")]
)
def test_a_scale_that_is_in_doubt_is_refused(flowrun, x, expr):
    flowrun.run(job(flowrun, expr, x), status=2).says(x.dtype.name, "normalize: true")
