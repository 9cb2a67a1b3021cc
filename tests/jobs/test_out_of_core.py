"""Sorts and transposes of more than the budgets hold."""

import itertools
import os
import random
import re
import signal
import time

import ml_dtypes
import numpy as np
import pytest

from harness.runner import KiB, MiB, seeds

REAL = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
REAL += ["float16", "bfloat16", "float32", "float64"]


def through(x, *steps, path="x.bin"):
    source = {"op": "read", "path": path, "dtype": x.dtype.name, "frame": list(x.shape[1:])}
    return [source, *steps, {"op": "write", "path": "y.bin"}]


def budgets(size):
    return {"host_memory": size, "device_memory": size}


def any_bits(rng, dtype, shape):
    """Every kind of NaN and both zeros included."""
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    x = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape).copy()
    if dtype.kind not in "iu":
        x[rng.random(shape) < 0.05] = 0.0
        x[rng.random(shape) < 0.05] = -0.0
    return x


def stable_order(keys, descending):
    if keys.dtype.kind in "biu":
        return np.argsort(~keys if descending else keys, kind="stable")
    with np.errstate(invalid="ignore"):
        wide = keys.astype(np.float64)
    return np.argsort(-wide if descending else wide, kind="stable")


def arranged(rng, x, pattern):
    keys = x.reshape(len(x), -1)[:, -1]
    if pattern in ("sorted", "reversed"):
        keys[:] = keys[stable_order(keys, pattern == "reversed")]
    elif pattern != "random":
        keys[rng.random(len(x)) < (1 if pattern == "equal" else 0.9)] = keys[0]
    return x


@pytest.mark.parametrize("seed", seeds(52))
def test_sort_keeps_every_bit_in_a_stable_order(flowrun, seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    frame = pick([(), (), (), (1,), (2,), (3,), (37,)])
    x = any_bits(rng, REAL[seed % len(REAL)], (pick([70_001, 150_007]) // sum(frame, 1), *frame))
    x = arranged(rng, x, pick(["random", "random", "sorted", "reversed", "equal", "skewed"]))
    sort = {"op": "sort", "descending": pick([False, True])} | ({"key": -1} if frame else {})
    sort |= pick([{}, {}, {}, {"limit": pick([1, 77, 3001])}])
    path = pick(["x.bin", "x.bin", "-"])
    flowrun.save("x.bin", x)
    if seed < len(REAL):
        flowrun.compile_kernels()
    flowrun.run_within(
        through(x, sort, path=path),
        x.tobytes() if path == "-" else b"",
        io=pick(["auto", "direct"]),
        threads=pick([1, 3]),
        **budgets(pick([128 * KiB, 400 * KiB, 1 * MiB, 64 * MiB])),
    )
    want = x[stable_order(x.reshape(len(x), -1)[:, -1], sort["descending"])][: sort.get("limit")]
    assert flowrun.read("y.bin") == want.tobytes()


@pytest.mark.parametrize("seed", seeds(2 * len(REAL)))
def test_sort_of_long_frames_reads_only_keys_and_wanted_frames(flowrun, seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    x = any_bits(rng, REAL[seed % len(REAL)], (pick([1, 61, 130]), 17_001))
    x = arranged(rng, x, pick(["random", "random", "skewed"]))
    sort = {"op": "sort", "key": -1, "descending": pick([False, True])}
    sort |= pick([{}, {}, {"limit": pick([0, 7, 500])}])
    job = through(x, sort)
    is_swapped = x.dtype.kind in "iu" and pick([False, True])
    job[0]["endian"] = "big" if is_swapped else "little"
    flowrun.save("x.bin", x.byteswap() if is_swapped else x)
    report = flowrun.run_within(job, **budgets(pick([1 * MiB, 64 * MiB]))).report
    want = x[stable_order(x[:, -1], sort["descending"])][: sort.get("limit")]
    assert flowrun.read("y.bin") == want.tobytes()
    assert report["stages"]["read"]["bytes"] <= want.nbytes + x[:, -1].nbytes


def test_best_of_huge_frames_that_are_computed(flowrun):
    x = any_bits(np.random.default_rng(2), "uint8", (9, 300_007))
    flowrun.save("x.bin", x)
    flowrun.run(through(x, {"op": "expr", "expr": "~x"}, {"op": "sort", "key": 5, "limit": 3}))
    assert flowrun.read("y.bin") == (~x)[stable_order(~x[:, 5], False)[:3]].tobytes()


@pytest.mark.parametrize("budget, passes", [(64 * MiB, 1), (4 * MiB, 2), (512 * KiB, 3)])
def test_sort_takes_more_passes_only_with_less_memory(flowrun, budget, passes):
    x = any_bits(np.random.default_rng(1), "uint64", (300_007,))
    flowrun.save("x.bin", x)
    report = flowrun.run_within(through(x, {"op": "sort"}), **budgets(budget)).report
    assert report["passes"] == passes
    assert flowrun.read("y.bin") == np.sort(x).tobytes()


def test_sort_of_far_more_than_was_planned_for(flowrun):
    """Only the run shows how much a compressed file holds."""
    x = np.random.default_rng(2).integers(0, 2, 1_000_003).astype(np.uint32)
    flowrun.save("x.bin", x)
    flowrun.run([through(x)[0], {"op": "write", "path": "x.bin.zst"}])
    flowrun.run_within(through(x, {"op": "sort"}, path="x.bin.zst"), **budgets(24 * MiB))
    assert flowrun.read("y.bin") == np.sort(x).tobytes()


SHAPES = [(701, 613), (100_003, 3), (3, 100_003), (67, 71, 73), (5, 211, 307), (307, 2, 1, 499)]
SHAPES += [(19, 23, 29, 31), (7, 11, 5003)]


@pytest.mark.parametrize("seed", seeds(48))
def test_transpose_of_any_shape_in_any_budget(flowrun, seed):
    pick = random.Random(seed).choice
    dtype = pick(["uint8", "int16", "float32", "float32", "float64", "complex128"])
    x = np.nan_to_num(any_bits(np.random.default_rng(seed), dtype, SHAPES[seed % len(SHAPES)]))
    axes = list(pick(list(itertools.permutations(range(x.ndim)))[1:]))
    # After the slice, the data is no longer in a file that can be read in any order.
    steps = pick([[], [], [{"op": "slice", "start": 1}]])
    flowrun.save("x.bin", x)
    if seed < 4:
        flowrun.compile_kernels()
    flowrun.run_within(
        through(x, *steps, {"op": "transpose", "axes": axes}),
        io=pick(["auto", "direct"]),
        **budgets(pick([100 * KiB, 1 * MiB, 3 * MiB, 256 * MiB])),
    )
    assert flowrun.read("y.bin") == x[len(steps) :].transpose(axes).tobytes()


@pytest.mark.parametrize("shape, axes", [((1_500_007, 3), [1, 0]), ((3, 250_007, 5), [0, 2, 1])])
def test_transpose_of_few_columns_takes_one_pass(flowrun, shape, axes):
    x = any_bits(np.random.default_rng(4), "int16", shape)
    flowrun.save("x.bin", x)
    job = through(x, {"op": "transpose", "axes": axes})
    assert flowrun.run_within(job, **budgets(16 * MiB)).report["passes"] == 1
    assert flowrun.read("y.bin") == x.transpose(axes).tobytes()


@pytest.mark.parametrize("op, shape", [("sort", (5_000_011,)), ("transpose", (2203, 2309))])
@pytest.mark.parametrize("budget", [16 * MiB, 512 * MiB])
def test_large_chunks_and_the_steps_around_them(flowrun, op, shape, budget):
    x = np.random.default_rng(3).integers(-40_000, 40_000, shape, np.int32)
    flowrun.save("x.bin", x)
    steps = [{"op": "expr", "expr": "x + 1", "dtype": "int32"}, {"op": op}]
    steps += [{"op": "expr", "expr": "x", "dtype": "int16"}]
    result = flowrun.run_within(through(x, *steps), io="direct", **budgets(budget))
    want = np.sort(x + 1) if op == "sort" else (x + 1).T
    assert flowrun.read("y.bin") == want.clip(-32768, 32767).astype(np.int16).tobytes()
    assert result.report["clipped"] == np.count_nonzero((want < -32768) | (want > 32767))


@pytest.mark.devices("cpu")
def test_plan_shows_passes_traffic_and_scratch(flowrun):
    with open(flowrun.folder / "x.bin", "wb") as file:
        file.truncate(1024 * MiB)
    job = flowrun.job_file(through(np.zeros(1, np.uint64), {"op": "sort"}))
    text = flowrun.command("plan", job, "--device", "cpu", "--host-memory", "256MiB").text
    assert "2 passes" in text
    assert re.search(r"moves 2[.\d]* GiB in and 2[.\d]* GiB out", text)
    assert re.search(r"1[.0]* GiB in scratch", text)


@pytest.mark.devices("cpu")
def test_too_little_scratch_is_refused_at_the_start(flowrun, null_device):
    job = [{"op": "generate", "frames": 2**46, "expr": "i"}, {"op": "sort"}]
    result = flowrun.run([*job, {"op": "write", "path": null_device}], status=2, scratch=".")
    result.says("scratch space", "free")


@pytest.mark.devices("cpu")
def test_spills_vanish_when_the_process_is_killed(flowrun):
    scratch = flowrun.notes / "scratch"
    scratch.mkdir()
    job = through(np.zeros(1, np.uint32), {"op": "sort"}, path="-")
    with flowrun.start(job, scratch=scratch, host_memory=1 * MiB) as process:
        process.stdin.write(bytes(8 * MiB))
        process.stdin.flush()
        descriptors = f"/proc/{process.pid}/fd"
        while not any(
            os.path.realpath(f"{descriptors}/{name}").startswith(str(scratch))
            for name in os.listdir(descriptors)
        ):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert not list(scratch.iterdir())
    assert "y.bin" not in flowrun.files()
