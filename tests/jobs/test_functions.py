"""The `python` op, with each kind of array that is installed."""

import gc
import threading
import time
import traceback
import weakref

import numpy as np
import pytest
import scipy.ndimage

from harness.runner import HANG_SECONDS, KiB, MiB

pytestmark = pytest.mark.devices("cpu", "cuda")

X = np.random.default_rng(20).integers(-99, 99, (5003, 3)).astype(np.float32)


class Kind:
    """One library's arrays."""

    def __init__(self, name):
        self.name = name
        self.xp = pytest.importorskip("jax.numpy" if name == "jax" else name)

    def host(self, array):
        if self.name == "torch":
            return array.cpu().numpy().copy()
        return array.get() if self.name == "cupy" else np.array(array)

    def address(self, array):
        if self.name == "numpy":
            return array.ctypes.data
        if self.name == "cupy":
            return array.data.ptr
        return array.data_ptr() if self.name == "torch" else array.unsafe_buffer_pointer()


@pytest.fixture(params=["numpy", "cupy", "torch", "jax"])
def kind(request, device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if request.param == "cupy" and device == "cpu":
        pytest.skip("CuPy needs a GPU")
    return Kind(request.param)


def job(*middle):
    return [{"op": "read", "name": "x"}, *middle, {"op": "write", "name": "y"}]


def node(function, **keys):
    return {"op": "python", "function": function, **keys}


@pytest.fixture
def run(package, runtime):
    def run(nodes, x=X, **settings):
        inputs = x if isinstance(x, dict) else {"x": x}
        return package.run(nodes, inputs=inputs, outputs="y", runtime=runtime | settings)["y"]

    return run


@pytest.mark.parametrize("batch", [None, 1001])
def test_a_function_between_two_expressions(run, kind, batch):
    def outer(x, gain):
        assert type(x).__module__.startswith(kind.name)
        return gain * x[:, :, None] > x[:, None, :2]

    middle = node(outer, arrays=kind.name, batch=batch, params={"gain": 2})
    y = run(job({"op": "expr", "expr": "x + 1"}, middle, {"op": "expr", "expr": "~x"}))
    assert y.dtype == bool
    assert np.array_equal(y, ~(2 * (X + 1)[:, :, None] > (X + 1)[:, None, :2]))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float16", "complex64"])
def test_dtypes_pass_through(run, kind, dtype):
    x = np.abs(X).astype(dtype)
    y = run(job(node(lambda x: x, arrays=kind.name, batch=333)), x)
    assert y.dtype == x.dtype and np.array_equal(y, x)


@pytest.mark.parametrize("settings", [{}, {"chunk": 1}, {"chunk": MiB}, {"host_memory": 200 * KiB}])
@pytest.mark.parametrize("streamed", [False, True])
def test_batches_are_exact(run, settings, streamed):
    seen = set()

    def note(x):
        seen.add((int(x[0]), len(x)))
        return x

    x = np.arange(5003)
    assert np.array_equal(
        run(job(node(note, batch=700)), np.array_split(x, 9) if streamed else x, **settings), x
    )
    assert seen == {(first, min(700, 5003 - first)) for first in range(0, 5003, 700)}


@pytest.mark.parametrize("batch", [None, 1, 64])
@pytest.mark.parametrize("frames", [1, 4, 2003])
def test_a_halo_gives_the_result_of_the_whole_array(run, batch, frames):
    keys = {"size": (8, 1), "mode": "nearest"}
    nodes = job(node(scipy.ndimage.maximum_filter, params=keys, halo=[4, 3], batch=batch))
    for x in (X[:frames], np.array_split(X[:frames], 3)):
        assert np.array_equal(run(nodes, x), scipy.ndimage.maximum_filter(X[:frames], **keys))


def test_several_inputs_and_an_operand_for_every_frame(run, kind):
    nodes = [
        {"op": "read", "name": "x"},
        {"op": "reduce", "by": "max", "name": "peak"},
        {"op": "read", "name": "k"},
        node(lambda x, peak, k: (peak - x)[:, 1] * k, arrays=kind.name, batch=1024)
        | {"in": ["x", "peak", "k"]},
        {"op": "write", "name": "y"},
    ]
    k = np.arange(len(X), dtype=np.float32)
    assert np.array_equal(run(nodes, {"x": X, "k": k}), (X.max(0) - X)[:, 1] * k)


@pytest.mark.parametrize(
    "after, expected",
    [
        ([{"op": "reduce", "by": "sum"}], X.sum(0)),
        ([{"op": "scan"}], X.cumsum(0)),
        ([{"op": "fir", "taps": [0, 1]}], np.vstack([0 * X[0], X[:-1]])),
        ([{"op": "expr", "expr": "-x"}, node(abs, batch=70, dtype="float32", frame=[3])], abs(X)),
    ],
)
def test_one_pass_calls_a_function_once_for_each_batch(run, after, expected):
    sizes = []
    counted = node(lambda x: sizes.append(len(x)) or x, batch=1000, dtype="float32", frame=[3])
    assert np.array_equal(run(job(counted, *after)), expected) and sum(sizes) == len(X)


@pytest.mark.parametrize("after", [[], [{"op": "reduce", "by": "max", "axis": 2}]])
def test_a_batch_that_is_too_large_is_refused_with_advice(package, run, after):
    nodes = job(node(lambda x: x[:, :, None], batch=10**6), *after)
    with pytest.raises(package.InputError, match="set host_memory to at least"):
        run(
            [nodes[0], {"op": "expr", "expr": "-x"}, *nodes[1:]],
            np.tile(X, (200, 1)),
            host_memory=MiB,
        )


def test_an_empty_stream_has_the_given_type(run):
    y = run(job(node(lambda x: 1 / 0, dtype=np.int8, frame=[2])), X[:0])
    assert (y.dtype, y.shape) == (np.int8, (0, 2))


def test_a_plan_finds_the_type_with_one_call(package, runtime):
    calls = []
    nodes = job(node(lambda x: calls.append(x) or x[:, 0] > 0, batch=10))
    plan = package.plan(nodes, inputs={"x": X}, outputs="y", runtime=runtime)
    assert (plan["y"].dtype, plan["y"].shape) == ("bool", (len(X),))
    assert len(calls) == 1 and np.array_equal(calls[0], X[:10])


@pytest.mark.parametrize("batch", [None, 600])
@pytest.mark.parametrize("between", [[], [{"op": "sort", "key": 0}]])
def test_an_ordered_function_sees_each_frame_once(run, kind, batch, between):
    """The function after it is tried on its results before the job runs."""
    seen = []

    def note(x):
        seen.append(kind.host(x))
        return -x

    ordered = node(note, ordered=True, batch=batch, arrays=kind.name)
    y = run(job(ordered, *between, node(lambda x: x[:, 0])))
    assert np.array_equal(np.concatenate(seen), X)
    assert np.array_equal(y, np.sort(-X[:, 0]) if between else -X[:, 0])


@pytest.mark.parametrize("halo", [[0, 0], [2, 2]])
@pytest.mark.parametrize("before", [[], [{"op": "expr", "expr": "x * 1"}]])
@pytest.mark.parametrize("read_again", [False, True])
def test_writing_to_the_input_changes_nothing_else(run, kind, halo, before, read_again):
    if kind.name == "jax":
        pytest.skip("its arrays can't be written")

    def doubled(x):
        x *= 2
        return x

    nodes = [{"op": "read", "name": "x"}, *before, {"op": "reshape", "frame": [3], "name": "a"}]
    nodes.append(node(doubled, arrays=kind.name, halo=halo, batch=100, name="b"))
    if read_again:
        nodes.append({"op": "expr", "in": ["a", "b"], "expr": "a + b"})
    x = X.copy()
    assert np.array_equal(run([*nodes, {"op": "write", "name": "y"}], x), (2 + read_again) * X)
    assert np.array_equal(x, X)


def test_inputs_that_are_kept_keep_their_values(package, runtime, kind):
    kept = []

    def keep(x):
        kept.append(x[1:])
        return x[:, 0]

    nodes = job({"op": "expr", "expr": "-x"}, node(keep, arrays=kind.name, batch=500, ordered=True))
    engine = package.Engine()
    for x in (X, 0 * X):
        engine.run(nodes, inputs={"x": x}, outputs="y", runtime=runtime | {"in_flight": 2})
    del engine
    gc.collect()
    for first, array in zip(range(0, len(X), 500), kept):
        assert np.array_equal(kind.host(array), -X[first + 1 : first + 500])


def test_inputs_are_views_of_a_few_buffers(run, kind):
    addresses = []

    def note(x):
        addresses.append(kind.address(x))
        return x[:, 0] + 1

    keys = {"arrays": kind.name, "batch": 64, "dtype": "float32", "frame": []}
    nodes = job({"op": "expr", "expr": "-x"}, node(note, **keys))
    run(nodes, X[:256], chunk=MiB)
    assert np.diff(addresses).tolist() == [64 * 12] * 3


@pytest.mark.devices("cpu")
def test_numpy_functions_run_on_as_many_threads_as_asked(run):
    together, threads, own = threading.Barrier(3, timeout=HANG_SECONDS), set(), threading.local()

    def meet(x):
        if not hasattr(own, "met"):  # which also shows that a thread keeps its state
            own.met = together.wait()
        threads.add(threading.get_ident())
        return x

    run(job(node(meet, dtype="float32", frame=[3])), threads=3, chunk=1000)
    assert len(threads) == 3


def test_params_may_be_any_objects_or_the_jobs_own(package, runtime):
    got, table = {}, np.eye(3)
    params = {"table": table, "text": "1-2", "gain": "$gain", "sizes": "$sizes"}
    whole = {
        "params": {"gain": 1.0, "sizes": [1, "a"]},
        "nodes": job(node(lambda x, **given: got.update(given) or x, params=params)),
    }
    package.run(whole, inputs={"x": X}, outputs="y", runtime=runtime)
    assert got.pop("table") is table
    assert repr(sorted(got.items())) == "[('gain', 1.0), ('sizes', [1, 'a']), ('text', '1-2')]"


def test_a_finished_job_lets_go_of_its_function(run):
    def function(x):
        return x

    alive = weakref.ref(function)
    run(job(node(function)))
    del function
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("first", [0, 3000])
def test_an_exception_comes_back_as_itself(package, runtime, tmp_path, first):
    mine = KeyError("mine")

    def fragile(x):
        if x[0] == first:
            raise mine
        return x

    nodes = [*job(node(fragile, batch=1000))[:-1], {"op": "write", "path": tmp_path / "y.npy"}]
    with pytest.raises(KeyError) as caught:
        package.run(nodes, inputs={"x": np.arange(5000)}, runtime=runtime)
    text = "".join(traceback.format_exception(caught.value))
    assert caught.value is mine and "in fragile" in text
    assert f"frames {first} to {first + 999}" in text and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "function, keys, message",
    [
        (lambda x: x[1:], {}, "returned 99 frames for 100 frames.*length"),
        (lambda x: x.sum(), {}, "returned a scalar"),
        (lambda x: x[:, :2], {"frame": [3]}, r"shape \[2\], but the node's have \[3\]"),
        (lambda x: x[:, : 1 + (len(x) < 100)], {}, r"frames 5000 to 5002.*shape \[2\]"),
        (lambda x: x[:, :0], {}, "frames are empty"),
        (lambda x: x > 0, {"dtype": "float32"}, "dtype bool, but the node's is float32"),
        (lambda x: None, {}, "returned NoneType"),
        (lambda x: (x, x), {}, "returned tuple"),
        (lambda x: ["a"] * len(x), {}, "dtype .*, which flowrun lacks"),
        (3, {}, "3 can't be called"),
        (abs, {"halo": [1]}, r"expected \[before, after\]"),
    ],
)
def test_a_wrong_result_is_named(package, run, kind, function, keys, message):
    with pytest.raises(package.InputError, match=message):
        run(job(node(function, batch=100, arrays=kind.name, **keys)))


@pytest.mark.devices("cuda")
def test_a_result_on_the_wrong_device_is_named(package, run, kind):
    on_gpu = pytest.importorskip("cupy").asarray
    with pytest.raises(package.InputError, match="wrong device"):
        run(job(node(on_gpu if kind.name == "numpy" else kind.host, arrays=kind.name)))


SLOW_KERNEL = """__device__ float slow(float x, flowrun::Position at) {
  for (long start = clock64(); at.element % 65536 == 0 && clock64() - start < 20000000;) {}
  return x + 1;
}"""


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("devices", ["cuda", "cuda:0,cuda:0"])
def test_a_function_is_ordered_with_the_nodes_around_it(run, kind, tmp_path, devices):
    """The kernel before it is slow to write its input, and the function is slow to read that."""
    (tmp_path / "slow.cu").write_text(SLOW_KERNEL)
    slow = {"op": "kernel", "source": tmp_path / "slow.cu", "entry": "slow"}

    def busy(x):
        early = x + 0
        square = kind.xp.tile(0 * x[:1, :1], (8, 8) if kind.name == "numpy" else (4096, 4096))
        for _ in range(3):
            square = square @ square
        return early + (x + square[0, 0])

    x = np.arange(24 * 65536, dtype=np.float32).reshape(-1, 64)
    nodes = job(slow, node(busy, arrays=kind.name, batch=1024), {"op": "expr", "expr": "x - 2"})
    assert np.array_equal(run(nodes, x, chunk=256 * KiB, in_flight=3, device=devices), 2 * x)


@pytest.mark.devices("cuda")
def test_an_input_that_is_dropped_later_outlasts_the_work_on_it(run):
    cupy, last = pytest.importorskip("cupy"), []

    def check_earlier(x):
        square = cupy.zeros((4096, 4096), cupy.float32)
        late = (square @ square)[0, 0]
        changed = ((last[0] + late) != last[1]).any() if last else late > 0
        last[:] = x, x.copy()
        time.sleep(0.001)
        return cupy.tile(changed, len(x))

    x = np.arange(40 * 65536, dtype=np.float32)
    assert not run(job(node(check_earlier, arrays="cupy", batch=65536)), x, chunk=256 * KiB).any()


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("keys", [{}, {"batch": 1000}, {"ordered": True}])
def test_auto_chooses_the_gpu_and_the_result_stays_there(package, runtime, kind, keys):
    nodes = job(node(lambda x: x + 1, arrays=kind.name, **keys), {"op": "reduce", "by": "max"})
    result = package.run(nodes, inputs={"x": X}, outputs="y")
    assert np.array_equal(result["y"], X.max(0) + 1)
    assert result.report["device"] == ("cpu" if kind.name == "numpy" else "cuda:0")
    assert result.report["stages"].get("download", {}).get("bytes", 0) < X.nbytes / 10


@pytest.mark.devices("cuda")
def test_an_array_on_the_gpu_is_left_as_it_was(run):
    cupy = pytest.importorskip("cupy")
    x = cupy.asarray(X)
    assert np.array_equal(run(job(node(lambda x: cupy.negative(x, x), arrays="cupy")), x), -X)
    assert np.array_equal(x.get(), X)


@pytest.mark.devices("cuda")
def test_reserve_counts_against_the_cap(package, runtime):
    pytest.importorskip("cupy")
    nodes = job(node(abs, arrays="cupy", reserve="60MiB"))
    keywords = {"inputs": {"x": X}, "outputs": "y"}
    report = package.run(nodes, runtime=runtime | {"device_memory": "64MiB"}, **keywords).report
    assert 60 * MiB < report["peak_device_bytes"] <= 64 * MiB
    with pytest.raises(package.InputError, match="set device_memory to at least"):
        package.run(nodes, runtime=runtime | {"device_memory": "32MiB"}, **keywords)
