"""The lazy array, against NumPy."""

import gc
import gzip
import runpy
import sys
from functools import partial
from itertools import pairwise

import h5py
import numpy as np
import pytest
import yaml
from scipy import ndimage

from harness import numpy_programs
from harness.runner import ROOT

pytestmark = pytest.mark.devices("cpu", "cuda")

X = np.random.default_rng(5).standard_normal((3000, 6, 4)).astype(np.float32)
close = lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4, strict=True)
equal = lambda a, b: np.testing.assert_array_equal(a, b, strict=True)


@pytest.fixture
def fr(package, runtime, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with package.options(**runtime):
        yield package


@pytest.fixture
def x(fr):
    np.save("x.npy", X)
    return fr.open("x.npy")


@pytest.mark.parametrize("batch", range(4))
def test_random_programs_give_what_numpy_gives(fr, device, batch):
    count = 100 if device == "cpu" else 3  # a GPU compiles each
    for seed in range(batch * count, (batch + 1) * count):
        steps = list(numpy_programs.program(fr, seed))
        computed = fr.compute(*(lazy for _, _, lazy, _ in steps), chunk=[64, 10_000][seed % 2])
        for (story, expected, lazy, is_exact), actual in zip(steps, computed):
            numpy_programs.assert_same(f"seed {seed}\n{story}", expected, lazy, actual, is_exact)


@pytest.mark.parametrize(
    "text",
    [
        "np.clip((x - x.mean(0)) / x.std(0), -3, 3).max(axis=(1, 2))",
        "x[1:] - x[:-1] + x[-1] * x[::-1][1:, :1]",
        "x.T - x[:, 0, 0]",
        "x[:, 0, :1] * x[:400, 1, 1]",
        "x[x > 1].reshape(-1, 1) - x[x[:, 0, 0] > 0].mean((0, 1))",
        "x[np.argsort(x[:, 0, 0]), ::2, [0]]",
        "np.percentile(x, [10, 90], axis=0)",
        "np.unique(np.rint(x * 9).astype('int8'), return_counts=True)[1]",
        "np.histogram(x, 7)[0]",
        "np.histogram(x.astype('int16'), 5, density=True)[0]",
        "np.fft.fftshift(np.fft.fft2(x[:256], axes=(0, 2)))",
        "np.einsum('tij,tik->jk', x, x) / 3000",
    ],
)
def test_a_file_of_many_chunks(x, text):
    close(np.asarray(eval(text, {"np": np, "x": x})), eval(text, {"np": np, "x": X}))


def test_results_and_files_share_their_passes(fr, x):
    z = lambda a: (a - a.mean(0)) / a.std(0)
    saved = z(x).astype("float16").save("z.npy", compute=False)
    peak, nothing, total = fr.compute(z(x).max(axis=(1, 2)), saved, x.sum())
    close(peak, z(X).max(axis=(1, 2)))
    assert nothing is None and type(total) is np.float32
    np.testing.assert_allclose(np.load("z.npy"), z(X), atol=3e-3)
    nodes = yaml.safe_load((z(x) + z(x)).to_yaml())["nodes"]
    assert sorted(node["by"] for node in nodes if "by" in node) == ["mean", "std"]


@pytest.mark.parametrize("by", [np.nanmean, np.argmax, np.median, partial(np.std, ddof=1)])
def test_a_loop_over_equal_runs_is_one_node(x, by):
    edges = [0, 3, *range(10, 2000, 7), 2400, 2403, 2406]
    pooled = lambda a: np.stack([by(a[start:stop], axis=0) for start, stop in pairwise(edges)])
    close(np.asarray(pooled(x) + 1), pooled(X) + 1)
    assert pooled(x).to_yaml().count("reduce") == 4


def test_its_yaml_runs_as_a_job_and_its_plan_is_shown(fr, x):
    y = x[[3, 1]] * 2 - x.mean(0)
    fr.run(y.to_yaml("a $b.npy"))
    close(np.load("a $b.npy"), X[[3, 1]] * 2 - X.mean(0))
    assert "reduce" in y.explain()
    with pytest.raises(fr.Unsupported, match="in memory"):
        (x + X[0]).to_yaml()


def test_ops_and_functions_take_part(fr, x):
    smooth = x.op("filter", by="mean", size=3)
    close(np.asarray(smooth - x), ndimage.uniform_filter1d(X, 3, 0) - X)
    close(np.asarray(x - x.op("reduce", by="mean")), X - X.mean(0))
    close(np.asarray(x.op("top", k=6)[:, 0] + x[:6, 0]), -np.sort(-X, 0)[:6, 0] + X[:6, 0])
    equal(np.asarray(x.op("select", where="x[0, 0] > 0")), X[X[:, 0, 0] > 0])
    sums = x.map_batches(lambda a, b, k: (a * b).sum(1) * k, x + 1, params={"k": 2})
    assert (sums.shape, sums.dtype) == ((3000, 4), np.float32)
    close(np.asarray(sums), (X * (X + 1)).sum(1) * 2)


def test_sources(fr, x, tmp_path, monkeypatch):
    with h5py.File("x.h5", "w") as file:
        file["x"] = X
    with gzip.open("x.raw.gz", "wb") as file:
        file.write(X.tobytes())
    np.save("one.npy", np.float32(3))
    with h5py.File("x.h5") as file:
        arrays = [
            fr.open("x.h5", dataset="x"),
            fr.open("x.raw.gz", dtype="float32", frame=[6, 4]),
            fr.open(["x.npy", tmp_path / "x.npy"])[3000:],
            fr.open("x.n*y", stack=True)[0],
            fr.asarray(file["x"]),
            fr.asarray(np.asfortranarray(X).astype(">f4")),
            x * (fr.open("one.npy") - 2),
        ]
        monkeypatch.chdir("/")
        for array in fr.compute(*(array + x for array in arrays)):
            equal(array, 2 * X)


def test_results_fill_given_arrays_and_pass_to_other_libraries(fr, x):
    room = np.empty_like(X)
    assert (x + 1).compute(out=room) is room
    equal(room, X + 1)
    room -= x
    equal(room, X + 1 - X)
    equal(np.from_dlpack(x[0]), X[0])
    assert f"{x.max():.3f}" == f"{X.max():.3f}" and bool(x.max() > 0) and int(x[0, 0].argmax()) < 4


@pytest.mark.parametrize("cap", ["1GiB", "16MiB"])
def test_a_persisted_array_outlives_its_file_and_frees_its_room(fr, tmp_path, cap):
    np.save("big.npy", big := np.arange(3_000_000, dtype=np.float32))
    kept = (fr.open("big.npy") + 1).persist(host_memory=cap, scratch=tmp_path, chunk=None)
    (tmp_path / "big.npy").unlink()
    equal(kept.compute(chunk=None), big + 1)
    is_mapped = lambda: str(tmp_path) in open("/proc/self/maps").read()  # noqa: SIM115
    assert is_mapped() == (cap == "16MiB")
    del kept
    gc.collect()
    assert not is_mapped() and not list(tmp_path.iterdir())


def test_nothing_is_loaded_silently(fr, x):
    huge = np.broadcast_to(x, (10**9, *X.shape))
    assert repr(huge) == "<flowrun.Array float32 (1000000000, 3000, 6, 4), 261.9 TiB>"
    with pytest.raises(MemoryError, match="261.9 TiB"):
        np.asarray(huge)
    for lacking, name in [
        (lambda: np.linalg.svd(x), "numpy.linalg.svd"),
        (lambda: np.nextafter(x, 1), "nextafter"),
        (lambda: x.sum(where=True), "where"),
        (lambda: np.add.at(x, 0, 1), "add.at"),
    ]:
        with pytest.raises(fr.Unsupported, match=rf"{name}.*compute\(\).*map_batches"):
            lacking()


@pytest.mark.parametrize(
    "text",
    [
        "x + x[:, :2]",
        "x.reshape(7, -1)",
        "x[3000]",
        "x[:, [6]]",
        "x[0, 0, 0, 0]",
        "x[np.ones(5, bool)]",
        "x[0.5]",
        "x.sum(3)",
        "x[:0].max()",
        "x @ x",
        "np.concatenate([x, x[:, 1:]])",
        "x.astype('uint8') + 256",
        "x & 1",
        "np.add(x.astype(int), 0.5, out=x.astype(int))",
        "bool(x)",
    ],
)
def test_a_mistake_raises_numpys_error_at_its_line(x, text):
    with pytest.raises(Exception) as expected:  # noqa: B017
        eval(text, {"np": np, "x": X})
    kind = TypeError if issubclass(expected.type, TypeError) else expected.type
    with pytest.raises(kind):
        eval(text, {"np": np, "x": x})


def test_a_lazy_index_out_of_range_fails_the_job(fr, x):
    for picked in (x[fr.asarray([6]) * 500], x[:, fr.asarray([0]) + 0, fr.asarray([2]) * 2]):
        with pytest.raises(fr.Error, match="range"):
            picked.compute()


def test_operands_keep_the_values_that_they_had(x):
    offset = np.ones(4, np.float32)
    y, total = x + offset, x.max()
    before = total
    offset[:], x[0], total = 0, 9, total.__iadd__(1)
    equal(np.asarray(y), X + 1)
    assert float(before) == X.max() and float(x.max()) == 9


def test_what_numpy_would_change_through_a_view_is_refused(fr, x):
    row, copied = x[0], x[0].copy()
    x -= 1
    equal(np.asarray(copied), X[0])
    with pytest.raises(fr.Unsupported, match="share memory"):
        row + 1
    x.T[0] = 0
    with pytest.raises(fr.Unsupported, match="share memory"):
        x.compute()


def test_a_graph_of_ten_thousand_nodes(fr):
    y = fr.asarray(X[:5, 0, 0].astype(float))
    for _ in range(10_000):
        y += 1
    close(y.compute(device="cpu"), X[:5, 0, 0].astype(float) + 10_000)


def test_the_standards_namespace(x):
    xp = x.__array_namespace__()
    ranks = xp.argsort(xp.round(x[:, 0, 0]), descending=True)
    equal(np.asarray(ranks), np.argsort(-np.round(X[:, 0, 0]), stable=True))
    totals = xp.cumulative_sum(xp.ones((3, 2), dtype=xp.int8), axis=0, include_initial=True)
    equal(np.asarray(totals + xp.arange(2)), np.arange(4)[:, None] + np.arange(2))
    equal(np.asarray(xp.unique_counts(xp.asarray([3, 1, 3])).counts), np.array([1, 2]))


def test_files_that_have_changed_are_refused(fr, x):
    x.save("x.zarr")
    opened = [x, fr.open("*.npy"), fr.open("x.zarr")]
    for path in ("x.npy", "x.zarr"):
        fr.asarray(X + 1).save(path)
    for array in opened:
        with pytest.raises(fr.InputError, match="changed since it was opened"):
            array[-1].compute()


@pytest.mark.parametrize(
    "name, shape",
    [
        ("zscore", (5000, 8)),
        ("pca", (5000, 8)),
        ("kmeans", (5000, 8)),
        ("spectrogram", (50_000,)),
        ("climatology", (120, 9, 18)),
    ],
)
def test_a_ported_script_differs_only_in_its_opening_line(fr, monkeypatch, tmp_path, name, shape):
    rng = np.random.default_rng(1)
    np.save("in.npy", rng.standard_normal(shape) * rng.uniform(1, 9, shape[-1]))
    script = ROOT / "apps" / "examples" / "python" / "ported" / f"{name}.py"
    original = tmp_path / "original.py"
    original.write_text(script.read_text().replace("fr.open(", "np.load("))
    for path, output in ((script, "lazy"), (original, "eager")):
        monkeypatch.setattr(sys, "argv", [name, "in.npy", output])
        runpy.run_path(str(path))
    np.testing.assert_allclose(np.load("lazy.npy"), np.load("eager.npy"), 1e-9, 1e-9, strict=True)
