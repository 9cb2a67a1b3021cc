"""FLAC, against soundfile."""

import numpy as np
import pytest
import soundfile

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, noise, reading

pytestmark = pytest.mark.devices("cpu")


@pytest.mark.parametrize(
    "subtype, dtype, shape",
    [("PCM_16", "int16", (600_001,)), ("PCM_24", "int32", (9000, 3)), ("PCM_S8", "int16", (77, 2))],
)
def test_samples_and_rate(flowrun, subtype, dtype, shape):
    path = flowrun.folder / "x.flac"
    soundfile.write(path, noise("f4", *shape) / 2, 22050, subtype)
    stored = soundfile.read(path, dtype=dtype)[0]
    assert_reads(flowrun, "x.flac", stored, normalize=False)
    flowrun.run(reading("x.flac", {"op": "slice", "step": -1}))
    want = soundfile.read(path, dtype="float32")[0]
    assert_close(flowrun.load("y.npy").astype("f4"), want[::-1], 0)
    flowrun.run(reading("x.flac", to="y.wav"))
    copy, rate = soundfile.read(flowrun.folder / "y.wav", dtype=dtype)
    assert rate == 22050 and np.array_equal(copy, stored)


def test_damage(flowrun):
    soundfile.write(flowrun.folder / "x.flac", noise("i2", 50_000), 8000)
    content = flowrun.read("x.flac")
    for damaged, problem in [
        (content[:-100], "truncated"),
        (content[:30_000] + b"oops" + content[30_004:], "damaged"),
        (content[:22] + bytes(4) + content[26:], "lacks its length"),
    ]:
        flowrun.save("x.flac", damaged)
        assert_refused(flowrun, reading("x.flac"), problem)
