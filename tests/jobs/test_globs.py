"""The order in which a glob's files are joined."""

import pytest

from harness.formats import reading

pytestmark = pytest.mark.devices("cpu")


@pytest.mark.parametrize(
    "names",
    [
        [f"part{k:02x}" for k in range(200)],
        [f"data{k:03X}.dat" for k in range(150, 300)],
        [f"run{run}/x{k:02x}" for run in (9, 10) for k in range(40)],
        [f"face{k}.bin" for k in range(120)],
        [f"b{beam}_c{k}" for beam in (2, 10) for k in (2, 10)],
    ],
    ids=["split -x", "upper case", "in folders", "decimal", "two numbers"],
)
def test_files_are_joined_in_the_order_that_they_were_numbered(flowrun, names):
    for k, name in enumerate(names):
        flowrun.save(f"in/{name}", bytes([k]))
    flowrun.run(reading("in/*/*" if "/" in names[0] else "in/*", dtype="uint8"))
    assert flowrun.load("y.npy").tolist() == list(range(len(names)))
