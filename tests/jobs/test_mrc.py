"""MRC, against mrcfile."""

import io
import struct

import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

mrcfile = pytest.importorskip("mrcfile")
on_cpu = pytest.mark.devices("cpu")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def save(flowrun, x, name="x.mrc", voxel_size=0, compression=None, **words):
    with mrcfile.new(flowrun.folder / name, x, compression, overwrite=True) as file:
        file.set_extended_header(np.zeros(25, "V4"))
        file.voxel_size = voxel_size
        for word, value in words.items():
            file.header[word] = value
    return flowrun.folder / name


def opened(flowrun, name):
    assert mrcfile.validate(flowrun.folder / name, report := io.StringIO()), report.getvalue()
    return mrcfile.open(flowrun.folder / name)


@pytest.mark.parametrize(
    "dtype, shape",
    [
        ("i1", (5, 7)),
        (">i2", (3, 5, 7)),
        ("u2", (2, 3, 5, 7)),
        ("f2", (1, 5, 7)),
        (">f4", (20, 15, 17)),
        ("c8", (3, 5, 7)),
    ],
    ids=str,
)
def test_every_mode_both_ways(flowrun, dtype, shape):
    x = noise(dtype, *shape)
    save(flowrun, x)
    assert_reads(flowrun, "x.mrc", x)
    flowrun.run(reading("y.npy", to="y.mrc"))
    with opened(flowrun, "y.mrc") as file:
        assert_close(file.data, flowrun.load("y.npy"), 0)


@on_cpu
def test_gzipped_old_and_imod_files(flowrun):
    x = noise("i1", 3, 5, 8)
    save(flowrun, x, "x.map.gz", compression="gzip")
    assert_reads(flowrun, "x.map.gz", x)
    content = bytearray(save(flowrun, x).read_bytes())
    content[208:216] = bytes(8)  # neither the signature nor the machine stamp
    content[152:160] = struct.pack("<2i", 1146047817, 0)
    flowrun.save("x.mrc", bytes(content))
    assert_reads(flowrun, "x.mrc", x.view("u1"))


@on_cpu
def test_voxels_follow_slices_and_binning(flowrun):
    save(flowrun, noise("f4", 8, 10, 12), voxel_size=(1.5, 2, 2.5), nxstart=-4, nzstart=6)
    assert info(flowrun, "x.mrc")["meta"] == {
        f"voxel_size_{a}": s for a, s in zip("xyz", (1.5, 2, 2.5))
    }
    crop = {"op": "slice", "axis": "x", "start": 1}
    flowrun.run(reading("x.mrc", {"op": "expr", "expr": "2 * x"}, crop, to="y.mrc"))
    with opened(flowrun, "y.mrc") as file:
        assert file.voxel_size.item() == (1.5, 2, 2.5)
        assert file.nstart.item() == (-3, 0, 6)
    flowrun.run(reading("x.mrc", {"op": "reduce", "by": "mean", "every": 2}, to="y.mrc"))
    with opened(flowrun, "y.mrc") as file:
        assert file.voxel_size.item() == (1.5, 2, 5)
        assert file.header.origin.item() == (-6, 0, 16.25)


BIN = {"op": "reduce", "by": "mean", "every": 3}


@on_cpu
@pytest.mark.parametrize(
    "steps, depth, start",
    [
        ([BIN], 9, 33),
        ([BIN | {"every": 20}], 24, 40.5),
        ([BIN, {"op": "slice", "step": -1}], 9, 33),
        ([{"op": "pad", "width": [2, 1]}], 3, 24),
        ([{"op": "pad", "axis": "y", "width": [0, 2]}], 3, 30),
        ([{"op": "slice", "start": 3, "stop": 4}], 3, 39),
        ([{"op": "slice", "axis": "y", "stop": 4}], 3, 30),
        ([{"op": "take", "indices": [2, 4]}], 6, 36),
        ([{"op": "take", "indices": [0, 1, 5]}], 0, 0),
        ([{"op": "concat", "in": ["x", "x"]}], 3, 30),
        ([{"op": "reduce", "by": "max", "keepdims": True}], 0, 0),
    ],
    ids=str,
)
def test_the_cell_stays_true(flowrun, steps, depth, start):
    cell = {"origin": (10, 20, 30), "cellb": (80, 110, 95)}
    save(flowrun, noise("f4", 8, 10, 12), voxel_size=(1, 2, 3), **cell)
    flowrun.run(reading("x.mrc", *steps, to="y.mrc", name="x"))
    with opened(flowrun, "y.mrc") as file:
        assert file.voxel_size.item() == (1, 2, depth)
        assert file.header.origin.item() == (10, 20, start)
        assert file.header.cellb.item() == cell["cellb"]


@on_cpu
def test_stacks_stay_stacks(flowrun):
    x = noise("u1", 4, 5, 6)
    flowrun.save("x.npy", x)
    flowrun.run(writing("y.mrcs", meta={"voxel_size": 0.75}))
    flowrun.run(reading(["y.mrcs", "y.mrcs"], to="z.mrc"))
    with opened(flowrun, "z.mrc") as file:
        assert file.is_image_stack() and file.voxel_size.item() == (0.75,) * 3
        assert_close(file.data, np.tile(x, (2, 1, 1)).astype("u2"), 0)


@on_cpu
def test_refusals(flowrun):
    content = save(flowrun, noise("i2", 3, 5, 8)).read_bytes()
    for damaged, problem in [
        (content[:-1], "truncated"),
        (content + b"x", "longer than it says"),
        (content[:12] + struct.pack("<i", 16) + content[16:], "mode 16"),
        (struct.pack("<3i", *[2**16] * 3) + content[12:], "truncated"),
    ]:
        flowrun.save("x.mrc", damaged)
        assert_refused(flowrun, reading("x.mrc"), problem)
    flowrun.save("x.npy", noise("f8", 3, 5))
    assert_refused(flowrun, writing("y.mrc"), "can't hold float64")


@on_cpu
@pytest.mark.parametrize("first", [1, 3])
def test_a_stack_of_one_stays_a_stack(flowrun, first):
    x = noise("f4", first + 1, 5, 6)
    for name, part in {"0.mrcs": x[:first], "1.mrcs": x[first:]}.items():
        save(flowrun, part, name, ispg=0, mz=1)
    assert_reads(flowrun, "?.mrcs", x)
