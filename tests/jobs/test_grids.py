"""Plans follow the stored grid: each chunk is decoded once, and only if it is wanted."""

import math
import zlib

import h5py
import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_refused, info, noise, reading
from harness.runner import PRELOAD_FAULTS, KiB, MiB
from harness.scale import needs_mpi, on_ranks

on_cpu = pytest.mark.devices("cpu")

SHAPE, GRID = (70, 100, 150), (30, 12, 70)
CHUNKS = 3 * 9 * 3
# A band of 1.8 MB doesn't fit in this, and one row of chunks along any axis does.
TIGHT = {"host_memory": 5 * MiB, "chunk": 64 * KiB}


def save(flowrun, x, chunks=GRID, name="x.h5", **attributes):
    with h5py.File(flowrun.folder / name, "w") as file:
        dataset = file.create_dataset("x", data=x, chunks=chunks, shuffle=True)
        dataset.attrs.update(attributes)
        return dataset.id.get_storage_size()


def decoded(result):
    assert result.report["chunks_decoded"]["device"] == 0
    return result.report["chunks_decoded"]["cpu"]


def slicing(*parts):
    return [
        {"op": "slice", "axis": axis, "start": part.start, "stop": part.stop, "step": part.step}
        for axis, part in enumerate(parts)
    ]


@pytest.mark.parametrize("axis", [0, 1, 2, [0, 1], [0, 2], [1, 2], None])
@pytest.mark.parametrize("by", ["sum", "std", "median", "argmax"])
def test_reduction_has_the_bits_of_a_flat_file(flowrun, axis, by):
    x = noise("f8", *SHAPE)
    stored = save(flowrun, x)
    flowrun.save("x.npy", x)
    steps = [{"op": "expr", "expr": "x * 3"}, {"op": "reduce", "by": by, "axis": axis}]
    flowrun.run(reading("x.npy", *steps))
    want = flowrun.load("y.npy")
    if by != "argmax":
        axes = tuple(axis) if isinstance(axis, list) else axis
        np.testing.assert_allclose(want, getattr(np, by)(x * 3, axes), atol=1e-9)
    for settings in ({"chunk": 64 * KiB}, TIGHT | {"host_memory": 8 * MiB}):
        result = flowrun.run_within(reading("x.h5", *steps), **settings)
        assert np.array_equal(flowrun.load("y.npy"), want)
        assert decoded(result) <= CHUNKS * result.report["passes"]
        if by != "median":
            assert (decoded(result), result.report["stored_bytes_read"]) == (CHUNKS, stored)


@on_cpu
@pytest.mark.parametrize(
    "step, compute",
    [
        *(({"op": "reduce", "by": "max", "axis": k}, lambda x, k=k: x.max(k)) for k in range(3)),
        ({"op": "expr", "expr": "x * 2"}, lambda x: x * 2),
        ({"op": "slice", "step": -1}, lambda x: x[::-1]),
    ],
)
def test_band_that_does_not_fit_needs_no_second_pass(flowrun, step, compute):
    save(flowrun, x := noise("f4", *SHAPE))
    result = flowrun.run_within(reading("x.h5", step), **TIGHT)
    assert_close(flowrun.load("y.npy"), compute(x), 0)
    assert (decoded(result), result.report["passes"]) == (CHUNKS, 1)


@on_cpu
@pytest.mark.parametrize("axis", [(1, 2), None])
@pytest.mark.parametrize("by", ["sum", "min", "all"])
def test_exact_reduction_of_several_axes_needs_no_second_pass(flowrun, by, axis):
    save(flowrun, x := noise("i4", *SHAPE))
    step = {"op": "reduce", "by": by, "axis": axis and list(axis)}
    result = flowrun.run_within(reading("x.h5", step), **TIGHT)
    assert_close(flowrun.load("y.npy"), np.asarray(getattr(np, by)(x, axis)))
    assert (decoded(result), result.report["passes"]) == (CHUNKS, 1)


@pytest.mark.parametrize("settings", [{"chunk": 64 * KiB}, TIGHT])
def test_halos_and_several_readers_share_one_decoding(flowrun, settings):
    save(flowrun, x := noise("i4", *SHAPE) >> 20)
    job = [
        {"op": "read", "path": "x.h5", "name": "x"},
        *reading("", {"op": "fir", "taps": [1, 2]}, to="fir.npy")[1:],
        *reading("", {"op": "reduce", "in": "x", "by": "sum", "axis": 0}, to="0.npy")[1:],
        *reading("", {"op": "reduce", "in": "x", "by": "sum", "axis": 2}, to="2.npy")[1:],
        *reading("", {"op": "transpose", "in": "x"}, to="t.npy")[1:],
    ]
    assert decoded(flowrun.run_within(job, **settings)) == CHUNKS
    assert np.array_equal(flowrun.load("fir.npy")[1:], x[1:] + 2 * x[:-1])
    for name, want in {"0.npy": x.sum(0), "2.npy": x.sum(2), "t.npy": x.T}.items():
        assert np.array_equal(flowrun.load(name), want)


def test_anomalies_take_two_passes_and_no_spill(flowrun):
    save(flowrun, x := noise("f4", *SHAPE))
    job = [
        {"op": "read", "path": "x.h5", "name": "x"},
        {"op": "reduce", "by": "max", "name": "peak"},
        {"op": "expr", "in": {"x": "x", "peak": "peak"}, "expr": "peak - x"},
        {"op": "write", "path": "y.npy"},
    ]
    assert decoded(flowrun.run_within(job, **TIGHT)) == 2 * CHUNKS
    assert_close(flowrun.load("y.npy"), x.max(0) - x, 0)


@on_cpu
@pytest.mark.parametrize(
    "parts",
    [
        np.s_[31:59, 13:14, 140:],
        np.s_[::65, ::-25, 69:71],
        np.s_[64:3:-2, 5:90:3, ::-1],
        np.s_[-1:, :, 100::7],
    ],
)
def test_slice_reads_only_the_chunks_that_it_touches(flowrun, parts):
    save(flowrun, x := noise("i2", *SHAPE) >> 8, scale_factor=np.float32(0.5))
    touched = [np.unique(np.arange(n)[p] // c).size for n, p, c in zip(SHAPE, parts, GRID)]
    steps = [{"op": "expr", "expr": "-x"}, *slicing(*parts)]
    for more, want in (([], -x[parts] / 2), ([{"op": "scan"}], (-x[parts] / 2).cumsum(0))):
        result = flowrun.run(reading("x.h5", *steps, *more), chunk=1000)
        assert np.array_equal(flowrun.load("y.npy"), want)
        assert decoded(result) == math.prod(touched)


@pytest.mark.parametrize("stack", [False, True])
def test_list_of_files_that_end_within_chunks(flowrun, stack):
    x = noise("u1", 4, 25, 40, 150)
    for k, part in enumerate(x):
        save(flowrun, part, (10, 12, 70), f"{k}.h5", add_offset=np.float64(k))
    values = x + np.arange(4.0).reshape(4, 1, 1, 1)
    values = values if stack else values.reshape(-1, 40, 150)
    for axis in range(3):
        job = reading("?.h5", {"op": "reduce", "by": "sum", "axis": axis}, stack=stack)
        assert decoded(flowrun.run(job, chunk=16 * KiB)) == 4 * 3 * 4 * 3
        assert np.array_equal(flowrun.load("y.npy"), values.sum(axis))


@on_cpu
@pytest.mark.parametrize("arrangement", ["joined", "stacked", "interleaved"])
def test_virtual_dataset_is_read_from_its_sources_chunks(flowrun, arrangement):
    x = noise("i2", 3, 7, 8, 6)
    shape = (4, 7, 8, 6) if arrangement == "stacked" else (24, 8, 6)
    layout = h5py.VirtualLayout(shape, x.dtype)
    depth = 1 if arrangement == "interleaved" else 3
    for k, part in enumerate(x):
        save(flowrun, part, (depth, 4, 6), f"{k}.h5")
        places = {"joined": np.s_[8 * k : 8 * k + 7], "stacked": k, "interleaved": np.s_[k:21:3]}
        layout[places[arrangement]] = h5py.VirtualSource(f"{k}.h5", "x", part.shape)
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=-7)
    with h5py.File(flowrun.folder / "x.h5") as file:
        want = file["x"][:]
    result = flowrun.run(reading("x.h5"), chunk=100)
    assert_close(flowrun.load("y.npy"), want)
    assert decoded(result) == 3 * math.ceil(7 / depth) * 2
    assert result.report["stored_bytes_read"] >= x.nbytes


@on_cpu
@pytest.mark.parametrize("size", [399, 401, 100_000])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_chunk_of_the_wrong_size_is_named(flowrun, size, compression):
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        x = file.create_dataset("x", (3, 100), "i4", chunks=(1, 100), compression=compression)
        content = noise("u1", size).tobytes()
        x.id.write_direct_chunk((2, 0), zlib.compress(content) if compression else content)
    assert_refused(flowrun, reading("x.h5"), "x.h5", "/x at [2, 0]")
    flowrun.run(reading("x.h5", {"op": "slice", "stop": 2}))


@on_cpu
def test_info_lists_chunks_and_codecs_in_the_given_format(flowrun):
    with h5py.File(flowrun.folder / "x.h5", "w") as file:
        file.create_dataset("x", (9, 9), "i4", chunks=(2, 3), shuffle=True, compression="gzip")
    described = info(flowrun, "x.h5")["datasets"]["/x"]
    assert (described["chunks"], described["codecs"]) == ([2, 3], ["shuffle", "zlib"])
    flowrun.save("x.npy", np.ones((4, 5))).rename(flowrun.folder / "x.odd")
    assert "shape: [4, 5]" in flowrun.command("info", "x.odd", "--format", "npy").text


STEPS = [{"op": "reduce", "by": "sum", "axis": 1}, {"op": "fir", "taps": [1, 2]}]


@on_cpu
@pytest.mark.parametrize("steps", [STEPS, STEPS[::-1]])
def test_killed_job_resumes(flowrun, steps):
    save(flowrun, noise("f4", 900, 20, 150), (30, 12, 70))
    job, settings = reading("x.h5", *steps), {"chunk": 16 * KiB, "checkpoint": "200us"}
    whole = decoded(flowrun.run(job, **settings))
    want = flowrun.read("y.npy")
    env = {"LD_PRELOAD": PRELOAD_FAULTS, "FLOWRUN_TEST_IO_DELAY": "300"}
    for call in range(40, 2000, 40):
        flowrun.run(job, status=None, env=env | {"FLOWRUN_TEST_IO_KILL_AT": str(call)}, **settings)
        result = flowrun.run(job, **settings)
        assert flowrun.read("y.npy") == want
        if result.report["resumed"] and decoded(result) < whole:
            return
    pytest.fail("no run resumed")


@needs_mpi
@on_cpu
@pytest.mark.parametrize("steps", [STEPS, STEPS[::-1]])
def test_ranks_share_the_decoding(flowrun, steps):
    save(flowrun, noise("f4", *SHAPE))
    job = reading("x.h5", *steps)
    flowrun.run(job)
    want = flowrun.read("y.npy")
    assert decoded(flowrun.run(job, chunk=64 * KiB, **on_ranks(2))) == CHUNKS
    assert flowrun.read("y.npy") == want


@pytest.mark.parametrize("engine", ["auto", "threads"])
@pytest.mark.parametrize("width", [1, 5, 3000])
def test_picked_frames_are_read_asynchronously(flowrun, width, engine):
    x = noise("i2", 600_000 // width, width + 2)
    flowrun.save("x.bin", x)
    keys = {"dtype": "int16", "frame": [width], "frame_header": 4}
    for step in (1, -1, -3, 1500):
        job = reading("x.bin", {"op": "slice", "step": step}, **keys)
        flowrun.run(job, "--log-level", "debug", io="direct", io_engine=engine).says("asynchronous")
        assert np.array_equal(flowrun.load("y.npy"), x[::step, 2:])


@on_cpu
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("by", ["sum", "max", "any"])
def test_exact_reductions_go_tile_by_tile(flowrun, axis, by):
    shape, grid = [10, 11], [4, 5]
    shape.insert(axis, 192)
    grid.insert(axis, 64)
    x = noise("i2", *shape)
    save(flowrun, x, tuple(grid))
    formula = "x > 32700" if by == "any" else "x - 40000"
    steps = [{"op": "expr", "expr": formula}, {"op": "reduce", "by": by, "axis": axis}]
    result = flowrun.run(reading("x.h5", *steps), chunk=4 * KiB)
    want = getattr(np, by)(eval(formula, {"x": x.astype("i8")}), axis)
    np.testing.assert_array_equal(flowrun.load("y.npy"), want, strict=True)
    assert decoded(result) == 27
