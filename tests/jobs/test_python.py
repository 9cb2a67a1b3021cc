"""The Python package, over the library in the build folder."""

import gc
import itertools
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.compare import assert_close
from harness.runner import HANG_SECONDS, ROOT, MiB

pytestmark = pytest.mark.devices("cpu", "cuda")

X = np.random.default_rng(11).standard_normal((50_001, 3)).astype(np.float32)
DOUBLE = {"op": "expr", "expr": "2*x"}


def chain(*middle, **read_keys):
    return [{"op": "read", "name": "x", **read_keys}, *middle, {"op": "write", "name": "y"}]


@pytest.fixture
def apply(package, runtime):
    def run(nodes, x, y=None):
        return package.run(nodes, inputs={"x": x}, outputs={"y": y}, runtime=runtime)["y"]

    return run


def test_a_result_of_unknown_length_grows_while_threads_fill_it(package, runtime):
    x = np.random.default_rng(3).integers(0, 100, 12_000_000, np.int32)
    job = chain({"op": "select", "where": "x > 9"})
    settings = {"device": runtime["device"], "threads": 8}
    y = package.run(job, inputs={"x": x}, outputs="y", runtime=settings)["y"]
    assert np.array_equal(y, x[x > 9])


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (DOUBLE, 2 * X),
        ({"op": "slice", "step": -1}, X[::-1]),
        ({"op": "sort", "key": 1}, X[X[:, 1].argsort(kind="stable")]),
        ({"op": "fir", "taps": [0, 1]}, np.vstack([0 * X[0], X[:-1]])),
        ({"op": "stencil", "weights": [1, 0, 0]}, X[:, [0, 0, 1]]),
    ],
)
def test_nothing_is_written_beside_an_output_array(apply, node, expected):
    room = np.full(X.size + 202, 7, np.float32)
    apply(chain(node), X, room[101:-101].reshape(X.shape))
    assert np.array_equal(room, np.pad(expected.ravel(), 101, constant_values=7))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("frames", [0, 1000])
def test_dtypes_and_empty_arrays_pass_through(apply, dtype, frames):
    x = np.abs(9 * X[:frames]).astype(dtype)
    x.flags.writeable = False
    y = apply(chain(), x)
    gc.collect()
    assert y.dtype == x.dtype and np.array_equal(y, x)


def test_given_output_is_written_in_place(apply):
    y = np.empty_like(X)
    assert apply(chain(DOUBLE), X, y) is y
    assert np.array_equal(y, 2 * X)
    kept = apply(chain({"op": "select", "where": "x[0] > 0"}), X, y)
    assert kept.base is y and np.array_equal(kept, X[X[:, 0] > 0])


def test_large_chunks_fill_an_unaligned_array_and_nothing_around_it(package, runtime):
    x = np.random.default_rng(5).integers(0, 256, 7 * MiB + 13, np.uint8)
    room = np.zeros(x.size + 10, np.uint8)
    nodes, settings = chain({"op": "expr", "expr": "~x"}), runtime | {"chunk": 3 * MiB + 1}
    package.run(nodes, inputs={"x": x}, outputs={"y": room[3:-7]}, runtime=settings)
    assert np.array_equal(room, np.pad(~x, (3, 7)))


def test_input_is_not_copied(package, apply):
    x = np.zeros(1_000_000, np.float32)
    blocks = package.stream(chain(DOUBLE), "y", inputs={"x": x}, runtime={"chunk": 1000})
    next(blocks)
    x[-1] = 21
    assert list(blocks)[-1][-1] == 42


def test_record_and_packed_input(apply):
    assert apply(chain({"op": "stats"}), X)["max"] == X.max()
    pairs = np.int8([[1, 2], [-3, 4]])
    assert np.array_equal(apply(chain(dtype="cint8"), pairs), [1 + 2j, -3 + 4j])


def test_blocks_in_and_out(package, runtime):
    blocks = [X[:7], X[7:].tobytes()[:5], X[7:].tobytes()[5:]]
    nodes = chain(DOUBLE, dtype="float32", frame=[3])
    parts = list(package.stream(nodes, "y", inputs={"x": blocks}, runtime=runtime))
    assert len(parts) > 10 and np.array_equal(np.concatenate(parts), 2 * X)


@pytest.mark.parametrize("keys", [{}, {"dtype": "float32"}])
def test_the_first_block_gives_the_dtype_and_frame(apply, keys):
    blocks = [np.array([]), X[:4], X[4:4], X[4:]]
    assert_close(apply(chain({"op": "reduce", "by": "max"}, **keys), iter(blocks)), X.max(0), 0)
    assert apply(chain(**keys), [X[:0]]).shape == (0, 3)


def test_bytes_in_an_array_are_read_as_raw_data_if_asked(apply):
    assert np.array_equal(apply(chain(dtype="float32", format="raw"), X.view(np.uint8)), X.ravel())


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan, True, np.float32(0.1)])
def test_any_number_is_a_param(package, runtime, value):
    job = {"params": {"a": 0}, "nodes": chain({"op": "expr", "expr": "x * a"})}
    y = package.run(job, inputs={"x": np.ones(2)}, outputs="y", runtime=runtime, a=value)["y"]
    np.testing.assert_array_equal(y, np.ones(2) * value)


def test_masked_floats_are_nan(package, apply):
    x = np.ma.masked_greater(X, 1)
    nodes = chain({"op": "reduce", "by": "max", "skip_nan": True, "axis": None})
    assert apply(nodes, x) == apply(nodes, [x[:9], x[9:]]) == x.max()
    with pytest.raises(package.InputError, match="has a mask"):
        apply(chain(), X, x.copy())


def test_an_output_that_shares_only_a_copy_is_refused(package, apply):
    class Copying:
        def __dlpack_device__(self):
            return X.__dlpack_device__()

        def __dlpack__(self, **keys):
            return X.__dlpack__(**keys | {"copy": True})

    assert np.array_equal(apply(chain(), Copying()), X)
    with pytest.raises(package.InputError, match="only a copy"):
        apply(chain(), X, Copying())


def test_an_integer_table_keeps_its_type(apply, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("__device__ int f(uint8_t x, const int* t) { return t[x]; }")
    table = np.int32([16_777_217, -5])
    node = {
        "op": "kernel",
        "source": source,
        "entry": "f",
        "dtype": "int32",
        "tables": {"t": table},
    }
    assert apply(chain(node), np.uint8([1, 0])).tolist() == [-5, 16_777_217]


@pytest.mark.parametrize("times", [2**60 + np.arange(5), np.arange(5, dtype=np.int16)])
def test_each_field_of_a_record_has_its_own_type(package, runtime, times):
    nodes = [{"op": "read", "name": name} for name in "tv"]
    nodes += [{"op": "stack", "in": {"time, ns": "t", "v": "v"}}, {"op": "write", "name": "y"}]
    keywords = {"inputs": {"t": times, "v": X[0:5, 0].copy()}, "runtime": runtime}
    streamed = np.concatenate(list(package.stream(nodes, "y", **keywords)))
    for y in (package.run(nodes, outputs="y", **keywords)["y"], streamed):
        assert y.dtype == [("time, ns", times.dtype), ("v", np.float32)]
        assert y.tolist() == list(zip(times.tolist(), X[:5, 0].tolist(), strict=True))


@pytest.mark.parametrize("first", [2**60, 7])
def test_stats_of_integers_are_exact(apply, first):
    record = apply(chain({"op": "stats"}), first + np.int64([1, 100]))
    assert (int(record["min"]), int(record["max"]), record["std"]) == (first + 1, first + 100, 49.5)


def test_leaving_an_iteration_stops_an_endless_job(package, runtime, tmp_path):
    nodes = [*chain(DOUBLE), {"op": "write", "path": tmp_path / "y.npy"}]
    blocks = package.stream(nodes, "y", inputs={"x": itertools.repeat(X)}, runtime=runtime)
    next(blocks)
    blocks.close()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "nodes, x, message",
    [
        (chain({"op": "fft", "windw": 1}), X, "did you mean 'window'"),
        (chain(dtype="float32"), [X.astype(np.float64)], "holds float64, but the node's dtype is"),
        (chain(dtype="float32"), [1.0, 2.0], "supports DLPack, not float"),
        (chain(dtype="float32"), [b"12345"], "don't make whole elements"),
        (chain(), [X.tobytes()], "needs the key 'dtype'"),
        (chain(), [X, X[:, :2].copy()], r"have the shape \[2\], but the stream's have \[3\]"),
        (chain(), [X, X.astype(np.float64)], "holds float64"),
        (chain(frame=[4]), [X[:4]], r"have the shape \[3\], but the stream's have \[4\]"),
        (chain(frame=[4]), X[:4], r"have the shape \[3\], but the stream's have \[4\]"),
        (chain(dtype="float32"), np.arange(8, dtype=np.uint8), "holds uint8.*format: raw"),
        (chain(dtype="int8"), [np.arange(8, dtype=np.uint8)], "holds uint8.*format: raw"),
        (chain(), np.ma.masked_equal([1, 2], 2), "masked array of int64"),
    ],
)
def test_bad_input_is_an_input_error(package, apply, nodes, x, message):
    with pytest.raises(package.InputError, match=message):
        apply(nodes, x)


def test_the_callers_own_exception_comes_back(package, runtime):
    def blocks():
        yield X
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        list(package.stream(chain(dtype="float32"), "y", inputs={"x": blocks()}, runtime=runtime))
    endless = {"x": itertools.repeat(X)}
    with pytest.raises(ZeroDivisionError):
        nodes = chain({"op": "stats"}, dtype="float32")
        package.run(nodes, inputs=endless, outputs="y", runtime=runtime, progress=lambda _: 1 / 0)


def test_threads_share_an_engine(package, runtime):
    engine = package.Engine(device_memory=4 * MiB, host_memory=4 * MiB)

    def scaled(gain):
        nodes = chain({"op": "expr", "expr": f"{gain}*x"})
        return engine.run(nodes, inputs={"x": X}, outputs="y", runtime=runtime | {"chunk": MiB})[
            "y"
        ]

    with ThreadPoolExecutor(4) as pool:
        for gain, y in enumerate(pool.map(scaled, range(8))):
            assert np.array_equal(y, gain * X)


def test_concurrent_jobs_with_one_kernel_keep_their_own_files(package, runtime, tmp_path):
    source = tmp_path / "k.cu"
    source.write_text("""#include <flowrun/stdio_names.cuh>
    __device__ float f(float x) {
      FILE* log = fopen("log", "a");
      fprintf(log, "%g\\n", x);
      fclose(log);
      return x;
    }""")
    both_running = threading.Barrier(2, timeout=HANG_SECONDS)

    def log(number):
        def blocks():
            for _ in range(2):
                yield np.full(10, number, np.float32)
                both_running.wait()

        path = tmp_path / f"{number}.txt"
        kernel = {"op": "kernel", "source": source, "entry": "f", "files": {"log": {"write": path}}}
        nodes = chain(kernel, dtype="float32")
        package.run(nodes, inputs={"x": blocks()}, outputs="y", runtime=runtime)
        return path.read_text()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(log, [1, 2])) == ["1\n" * 20, "2\n" * 20]


def test_ctrl_c_interrupts_and_leaves_no_output(device, runtime, tmp_path):
    program = f"""import flowrun, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
nodes = [{{"op": "generate", "frames": 1e14, "expr": "i"}}, {{"op": "stats"}}]
try:
    flowrun.run([*nodes, {{"op": "write", "path": "y.json"}}], runtime={{"device": "{device}"}},
                progress=lambda _: print("running", flush=True))
except KeyboardInterrupt:
    raise SystemExit(77)"""
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path[0] = {str(ROOT / 'apps/python')!r}\n{program}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(HANG_SECONDS) == 77
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.devices("cpu")
def test_a_forked_child_has_threads_and_ends(runtime, tmp_path):
    """Each call of the kernel waits for a second thread to enter it."""
    (tmp_path / "k.cu").write_text("""__device__ long f(long x) {
      static long entered[2];
      __atomic_add_fetch(&entered[x], 1, __ATOMIC_SEQ_CST);
      while (__atomic_load_n(&entered[x], __ATOMIC_SEQ_CST) < 2) {}
      return x;
    }""")
    program = f"""import os, sys
sys.path[0] = {str(ROOT / "apps/python")!r}
import flowrun
def meet(number):
    nodes = [{{"op": "generate", "frames": 100000, "expr": f"{{number}} + 0*i"}},
             {{"op": "kernel", "source": "k.cu", "entry": "f"}}, {{"op": "write", "name": "y"}}]
    return flowrun.run(nodes, outputs="y", runtime=settings)["y"].sum()
settings = {{"device": "cpu", "threads": 2, "chunk": 1000}}
meet(0)
endless = [{{"op": "generate", "frames": 1e14, "expr": "i"}}, {{"op": "write", "name": "y"}}]
blocks = flowrun.stream(endless, "y", runtime={{"device": "cpu"}})
next(blocks)
if os.fork() == 0:
    sys.exit(0 if meet(1) == 100000 else 3)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    command = ["timeout", "-s", "KILL", str(HANG_SECONDS), sys.executable, "-c", program]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


@pytest.mark.devices("cpu")
def test_a_host_may_plan_ffts_meanwhile(runtime, tmp_path):
    program = f"""import ctypes, sys, threading
sys.path[0] = {str(ROOT / "apps/python")!r}
fftw = ctypes.CDLL("libfftw3f.so.3")
import flowrun, numpy as np
fftw.fftwf_plan_dft_1d.restype = ctypes.c_void_p
def plan():
    data = np.zeros(4000, np.complex64).ctypes.data_as(ctypes.c_void_p)
    while not done:
        for size in range(1000, 1100):
            made = fftw.fftwf_plan_dft_1d(size, data, data, 1, 64)
            fftw.fftwf_destroy_plan(ctypes.c_void_p(made))
done = False
(host := threading.Thread(target=plan)).start()
nodes = [{{"op": "read", "name": "x"}}, {{"op": "fft"}}, {{"op": "write", "name": "y"}}]
try:
    for size in range(1000, 1150):
        x = np.ones((2, size), np.complex64)
        y = flowrun.run(nodes, inputs={{"x": x}}, outputs="y", runtime={{"device": "cpu"}})["y"]
        assert np.allclose(y, np.fft.fft(x), atol=0.01)
finally:
    done = True"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, timeout=HANG_SECONDS)


def test_cupy_arrays(package, gpu, apply):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        y = apply(chain(DOUBLE), cupy.asarray(X) + 1, cupy.empty_like(cupy.asarray(X)))
    assert np.array_equal(y.get(), 2 * (X + 1))
    assert package.run(chain(DOUBLE), inputs={"x": y}, outputs="y").report["device"] == "cuda:0"


def test_torch_tensors(gpu, apply):
    torch = pytest.importorskip("torch")
    x = torch.from_numpy(X)
    for given in (x, x.pin_memory(), x.cuda(), x.cuda().bfloat16()):
        for y in (torch.zeros_like(x).pin_memory(), torch.zeros_like(x).cuda()):
            assert torch.equal(apply(chain(DOUBLE), given, y).cpu(), 2 * given.cpu().float())
