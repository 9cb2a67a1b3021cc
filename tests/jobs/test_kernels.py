"""op: kernel. On the test device each source goes through both compilers."""

import numpy as np
import pytest

from harness.compare import assert_close

READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}
RNG = np.random.default_rng(7)
X = RNG.standard_normal((1003, 3)).astype(np.float32)


def kernel(**keys):
    return {"op": "kernel", "source": "k.cu", "entry": "f", **keys}


@pytest.fixture
def apply(flowrun):
    def run(text, x=X, before=(), status=0, chunk=1000, **keys):
        flowrun.compile_kernels()
        flowrun.save("x.npy", x)
        flowrun.save("k.cu", text)
        result = flowrun.run([READ, *before, kernel(**keys), WRITE], chunk=chunk, status=status)
        if status == 0:
            return flowrun.load("y.npy")
        assert "y.npy" not in flowrun.files()
        return result

    return run


def test_element_function_with_typed_params(apply):
    source = """#include <cuda_runtime.h>
    #include <math.h>
    #include <stdint.h>
    typedef unsigned long long u64;
    __device__ float f(float x, float limit, int8_t n, bool flip, const char* word, double big) {
      return (flip ? -limit : limit) * tanhf(x / limit) + n + word[3] + (big > 1e300);
    }"""
    params = {"limit": 2.5, "n": -3, "flip": True, "word": '");\n#error', "big": ".inf"}
    assert_close(apply(source, params=params), -2.5 * np.tanh(X / 2.5) - 3 + ord("\n") + 1)


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("name", ["sin", "tan", "tanh", "exp", "log", "log1p"])
def test_library_functions_give_the_same_bits_wherever_a_chunk_ends(apply, name):
    source = f"__device__ float f(float x) {{ return {name}f(x); }}"
    x = np.float32([*RNG.uniform(0, 20, 5000), 0, 1e30, -2, np.inf, np.nan])
    y = apply(source, x, chunk=1 << 20)
    np.testing.assert_array_equal(apply(source, x, chunk=28), y)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(y, np.float32(getattr(np, name)(np.float64(x))), rtol=5e-7)


def test_template_in_a_namespace_with_position_and_another_dtype(apply):
    source = """namespace mine {
    template <class T> __device__ long norm(T x, flowrun::Position at) {
      return x + 1000 * at.frame + at.element;
    }}"""
    x = RNG.integers(-100, 100, X.shape, np.int16)
    want = x + 1000 * np.arange(len(x))[:, None] + np.arange(x.size).reshape(x.shape)
    assert_close(apply(source, x, entry="mine::norm", dtype="int64"), want)


def test_several_inputs_of_which_one_is_scalar_and_one_has_no_stream_axis(apply):
    before = [
        {"op": "expr", "expr": "x[0]", "name": "first"},
        {"op": "reduce", "by": "max", "in": "x", "name": "top"},
    ]
    source = "__device__ float f(float x, float first, float top) { return (x - first) / top; }"
    y = apply(source, before=before, **{"in": ["x", "first", "top"]})
    assert_close(y, (X - X[:, :1]) / X.max(axis=0))


def test_frame_function(apply):
    source = """__device__ void f(const float* v, float2* out) {
      out[0] = make_float2(v[0], v[1]);
      out[1] = make_float2(max(v[0], v[2]), 0);
    }"""
    want = np.stack([X[:, 0] + 1j * X[:, 1], np.maximum(X[:, 0], X[:, 2])], axis=1)
    assert_close(apply(source, dtype="complex64", frame=[2]), want)


def test_function_from_a_frame_to_a_value_of_half_precision(apply):
    x = X.astype(np.float16)
    y = apply(
        "__device__ float f(const float* v) { return v[0] * v[2]; }", x, frame=[], dtype="float16"
    )
    assert np.array_equal(y, x[:, 0] * x[:, 2])


@pytest.mark.parametrize("frames", [0, 2, 1003])
@pytest.mark.parametrize(
    "boundary, mode",
    [("reflect", "symmetric"), ("constant", "constant"), ("nearest", "edge"), ("wrap", "wrap")],
)
def test_halo(apply, boundary, mode, frames):
    source = "__device__ float f(const float* x) { return x[-5 * 3] + 2 * x[0] - x[3 * 3]; }"
    x = X[:frames]
    padded = np.pad(x, ((5, 3), (0, 0)), mode if frames else "constant")
    y = apply(source, x, halo=[5, 3], boundary=boundary, chunk=100)
    assert np.array_equal(y, padded[:-8] + 2 * x - padded[8:])


def test_halo_on_a_pipe(flowrun):
    flowrun.save("k.cu", "__device__ float f(const float* x) { return x[-1] - x[2]; }")
    read = {"op": "read", "path": "-", "dtype": "float32"}
    flowrun.run([read, kernel(halo=[1, 2]), WRITE], stdin=X.tobytes(), chunk=500)
    padded = np.pad(X.ravel(), (1, 2), "symmetric")
    assert np.array_equal(flowrun.load("y.npy"), padded[:-3] - padded[3:])


def test_tables(flowrun, apply):
    lut = RNG.integers(0, 1000, 256).astype(">i2")
    flowrun.save("lut.npy", lut)
    source = """__device__ float f(uint8_t x, const short* lut, flowrun::Table<float> gains) {
      return lut[x] * gains[x % gains.size];
    }"""
    x = RNG.integers(0, 256, 3001, np.uint8)
    y = apply(source, x, dtype="float32", tables={"lut": "lut.npy", "gains": [0.5, 2, 3]})
    assert np.array_equal(y, lut[x] * np.float32([0.5, 2, 3])[x % 3])


@pytest.mark.parametrize("shape", [(2, 3), (5, 1, 7, 3), (1500, 1100)])
def test_a_table_in_fortran_order_is_seen_in_c_order(flowrun, apply, shape):
    lut = np.asfortranarray(RNG.integers(0, 1 << 30, shape, np.int32))
    flowrun.save("lut.npy", lut)
    source = "__device__ int f(int x, const int* lut) { return lut[x]; }"
    x = RNG.integers(0, lut.size, 3001, np.int32)
    assert np.array_equal(apply(source, x, tables={"lut": "lut.npy"}), lut.ravel()[x])


def test_a_changed_header_is_compiled_again(flowrun, apply):
    source = """#include "lib/a.cuh"
    #include "lib/b.cuh"  // again
    /* #include "absent.cuh"
       __global__ void f(); */
    __device__ float f(float x) { return x * kGain; }"""
    flowrun.save("lib/a.cuh", '#pragma once\n#include "b.cuh"')
    for gain in (2, 3):
        header = f'#pragma once\n#include "a.cuh"\nconstexpr float kGain = {gain};'
        flowrun.save("lib/b.cuh", header)
        assert np.array_equal(apply(source), X * gain)


@pytest.mark.devices("cpu")
def test_a_cached_kernel_needs_no_compiler(flowrun, apply):
    apply("__device__ float f(float x) { return x + 41; }")
    flowrun.run([READ, kernel(), WRITE], env={"PATH": "/absent"})
    flowrun.save("k.cu", "__device__ float f(float x) { return x + 42; }")
    result = flowrun.run([READ, kernel(), WRITE], env={"PATH": "/absent"}, status=2)
    result.says("needs a C++20 compiler")


@pytest.mark.parametrize(
    "source, keys, place, message",
    [
        ('#include "h.cuh"\n\n__device__ float f(float x) { return y; }', {}, "k.cu:3", "y"),
        ('#include "bad.cuh"\n__device__ float f(float x) { return x; }', {}, "bad.cuh:2", "z"),
        ("\n__device__ float f(float x, float k) { return x; }", {}, "k.cu:2", "float f(float)"),
        (
            "__device__ float f(float x, int k) { return x; }",
            {"params": {"k": 2.5}},
            "k.cu:1",
            "float k",
        ),
        (
            "__device__ float f(float x, char k) { return x; }",
            {"params": {"k": 300}},
            "k.cu:1",
            "int16_t k",
        ),
        ("__device__ float f(float x) { return x; }", {"dtype": "int16"}, "k.cu:1", "fit in int16"),
    ],
)
def test_compile_errors_point_at_the_users_line(flowrun, apply, source, keys, place, message):
    flowrun.save("h.cuh", "// one\n// two\n")
    flowrun.save("bad.cuh", "\nint w = z;")
    said = apply(source, status=2, **keys).says(message).stderr
    assert place in said.replace("(", ":")


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    "keys, message",
    [
        ({"source": "absent.cu"}, "can't open 'absent.cu'"),
        ({"entry": "h"}, "there is no function 'h' in 'k.cu'"),
        ({"entry": "f(x);"}, "is not the name of a function"),
        ({"entry": "g"}, "'g' is a __global__ function, so it runs only on a GPU"),
        ({"halo": 3}, "expected [before, after]"),
        ({"shared_memory": "1KiB"}, "only for a __global__ function"),
        ({"tables": {"t": "absent.npy"}}, "can't open 'absent.npy'"),
        ({"params": {"k": [1, 2]}}, "expected one value"),
        ({"files": {"log": {"write": "log.txt"}}}, "doesn't include <flowrun/stdio.cuh>"),
    ],
)
def test_refusals(apply, keys, message):
    source = "__device__ float f(float x) { return x; }\n__global__ void g() {}"
    apply(source, status=2, **keys).says("job.yaml:3:", message)


SAXPY = """extern "C" __global__ void __launch_bounds__(512)
f(const float* __restrict__ x, float* y, int n, float a) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i];
}"""

BLOCK_FOR_EACH_FRAME = """#include <cuda_fp16.h>
__global__ void f(const float* x, double* y, long n, flowrun::Position chunk) {
  extern __shared__ float row[];
  row[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = double(row[63]) + row[1] + (chunk.frame + blockIdx.x);
}"""
BLOCK_KEYS = {
    "frame": [],
    "dtype": "float64",
    "threads_per_frame": 64,
    "threads_per_block": 64,
    "shared_memory": "60KiB",
}


@pytest.mark.devices("test")
@pytest.mark.parametrize(
    "source, keys", [(SAXPY, {"params": {"a": 3}}), (BLOCK_FOR_EACH_FRAME, BLOCK_KEYS)]
)
def test_global_functions_compile(apply, source, keys):
    apply(source, status=2, **keys).says("runs only on a real GPU")


@pytest.mark.devices("cuda")
def test_global_function_gets_a_thread_for_every_element(apply):
    x = RNG.standard_normal(3_000_001).astype(np.float32)
    assert np.array_equal(apply(SAXPY, x, params={"a": 3}, chunk="8MiB"), 3 * x)


@pytest.mark.devices("cuda")
def test_global_function_with_a_block_for_each_frame(apply):
    x = RNG.standard_normal((1001, 64)).astype(np.float32)
    want = np.float64(x[:, 63]) + x[:, 1] + np.arange(len(x))
    assert np.array_equal(apply(BLOCK_FOR_EACH_FRAME, x, chunk=50_000, **BLOCK_KEYS), want)


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("fault", ["__trap()", "*(volatile float*)8 = x"])
def test_a_fault_names_the_node(apply, fault):
    source = f"""__device__ float f(float x, flowrun::Position at) {{
      if (at.frame == 700) {fault};
      return x;
    }}"""
    apply(source, name="mine", status=1).says("the GPU faulted in kernel mine (job.yaml:3:5)")
