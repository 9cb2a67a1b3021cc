"""Which argument of a kernel gets which input, param and table."""

import numpy as np
import pytest

X = np.float32([1, 2, 3])
READ = {"op": "read", "path": "x.npy", "name": "x"}
WRITE = {"op": "write", "path": "y.npy"}


def run(flowrun, source, *before, status=0, **keys):
    flowrun.save("x.npy", X)
    flowrun.save("k.cu", source)
    kernel = {"op": "kernel", "source": "k.cu", "entry": "f", **keys}
    result = flowrun.run([READ, *before, kernel, WRITE], status=status)
    return flowrun.load("y.npy") if status == 0 else result


@pytest.mark.parametrize(
    "params",
    [
        {"offset": 100, "gain": 2},
        {"b": 100, "gain": 2},
        {"offset": 100, "g": 2},
        {"a": 2, "b": 100},
    ],
)
def test_params_go_to_the_arguments_of_their_names(flowrun, params):
    source = """__device__ float f(float, float, float);
    __device__ float f(float x, const float gain, float offset) { return gain * x + offset; }"""
    assert run(flowrun, source, params=params).tolist() == [102, 104, 106]


def test_the_names_are_those_of_the_function_that_is_called(flowrun):
    first = "__device__ float f(float x, float a, float b) { return x + 10 * a + b; }\n"
    second = first.replace("float a, float b", "float b, float a")
    keys = {"params": {"b": 1, "a": 2}}
    source = f"namespace v1 {{ {first} }}\nnamespace v2 {{ {second} }}"
    for entry in ("v1::f", "v2::f"):
        assert run(flowrun, source, entry=entry, **keys).tolist() == [22, 23, 24]
    source = f"#if 0\n{first}#else\n{second}#endif\n"
    run(flowrun, source, status=2, **keys).says("several definitions")


def test_inputs_and_tables_do_too(flowrun):
    source = """__device__ void f(const float* a, const float* b, float* out, const float up[],
        float gain, flowrun::Table<float> down, flowrun::Position at) {
      *out = gain * (*a - *b) * up[0] / down[0];
    }"""
    keys = {"in": {"b": "x", "a": "square"}, "tables": {"down": [4], "up": [2]}}
    square = {"op": "expr", "expr": "x * x", "name": "square"}
    assert run(flowrun, source, square, params={"gain": 3}, **keys).tolist() == [0, 3, 9]


def test_a_table_of_integers_keeps_every_digit(flowrun):
    source = "__device__ long f(float x, const int64_t* t) { return t[int(x) - 1]; }"
    values = [2**63 - 1, -16_777_217, 0]
    table = {"dtype": "int64", "values": values}
    assert run(flowrun, source, dtype="int64", tables={"t": table}).tolist() == values


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ([1, 16_777_217], "float32 would round whole numbers such as 16777217"),
        ({"dtype": "int8", "values": [200]}, "200"),
    ],
)
def test_a_table_is_not_rounded_or_wrapped(flowrun, table, problem):
    source = "template <class T> __device__ float f(float x, flowrun::Table<T> t) { return t[0]; }"
    run(flowrun, source, tables={"t": table}, status=2).says(problem)
