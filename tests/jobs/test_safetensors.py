"""safetensors, against its own library and ml_dtypes."""

import gzip
import json
import struct

import ml_dtypes
import numpy as np
import pytest

from harness.compare import assert_close
from harness.formats import assert_reads, assert_refused, info, noise, reading, writing

safetensors = pytest.importorskip("safetensors")
library = pytest.importorskip("safetensors.numpy")
on_cpu = pytest.mark.devices("cpu")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
NARROW = {"float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2", "bfloat16": "BF16"}


@on_cpu
def test_every_type_both_ways(flowrun):
    tensors = {f"layer.{k}": noise(dtype, 7, 5 + k) for k, dtype in enumerate(DTYPES)}
    tensors |= {"scalar": np.array(2.5), "empty": noise("f4", 0, 3), 'é"': noise("u1", 1100, 1000)}
    library.save_file(tensors, flowrun.folder / "x.safetensors", {"format": "np"})
    job = []
    for name in tensors:
        job += [{"op": "read", "path": "x.safetensors", "dataset": name}]
        job += [{"op": "write", "path": "y.safetensors", "dataset": name}]
    flowrun.run(job)
    with safetensors.safe_open(flowrun.folder / "y.safetensors", "np") as file:
        assert file.metadata() == {"format": "np"} and set(file.keys()) == set(tensors)
        for name, x in tensors.items():
            assert_close(file.get_tensor(name), x, 0)
    assert info(flowrun, "x.safetensors")["datasets"]["layer.1"]["shape"] == [7, 6]
    assert_refused(flowrun, reading("x.safetensors"), "several datasets")
    assert_refused(flowrun, job[:2], "would lose")
    flowrun.save("x.safetensors.gz", gzip.compress(flowrun.read("x.safetensors"), 1))
    assert_reads(flowrun, "x.safetensors.gz", tensors["layer.3"], dataset="layer.3")


@on_cpu
def test_the_framework_outlasts_ops_and_conversions(flowrun):
    facts = {"format": "pt", "checksum": "abc"}
    library.save_file({"w": noise("f4", 4, 4)}, flowrun.folder / "x.safetensors", facts)
    for steps in ([], [{"op": "expr", "expr": "2 * x"}]):
        flowrun.run(writing("y.safetensors", *steps, source="x.safetensors", dtype="float16"))
        with safetensors.safe_open(flowrun.folder / "y.safetensors", "np") as file:
            assert file.metadata() == {"format": "pt"}


@on_cpu
def test_length_and_rate_of_a_pipe(flowrun):
    x = noise("i2", 1234, 3)
    keys = {"dtype": "int16", "frame": [3], "meta": {"sample_rate": 8000}}
    flowrun.run(reading("-", to="y.safetensors", **keys), stdin=x.tobytes())
    assert_close(library.load_file(flowrun.folder / "y.safetensors")["data"], x, 0)
    assert info(flowrun, "y.safetensors")["datasets"]["data"]["meta"]["sample_rate"] == 8000


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


@pytest.mark.parametrize("name", NARROW)
def test_every_narrow_float_is_read(flowrun, name):
    x = every_value(name)
    library.save_file({"x": x}, flowrun.folder / "x.safetensors")
    flowrun.compile_kernels()
    job = reading("x.safetensors")
    job[-1]["dtype"] = "float32"
    flowrun.run(job)
    y, want = flowrun.load("y.npy"), x.astype("f4")
    assert_close(y, want, 0)
    assert (np.signbit(y) == np.signbit(want))[~np.isnan(want)].all()


@pytest.mark.parametrize("name", list(NARROW)[:2])
def test_8_bit_floats_are_rounded_to_even(flowrun, name):
    values = every_value(name)
    exact = np.unique(values.astype("f4")[np.isfinite(values)])
    ties = (exact[1:] + exact[:-1]) / 2
    near = [np.nextafter(ties, way, dtype="f4") for way in (-np.inf, np.inf)]
    beyond = np.float32([1e6, -1e6, np.inf, -np.inf])
    x = np.concatenate([exact, ties, *near, np.float32([-0.0, 1e-40, np.nan]), beyond])
    flowrun.save("x.npy", x)
    flowrun.compile_kernels()
    result = flowrun.run(writing("y.safetensors", dtype=name))
    [(_, tensor)] = safetensors.deserialize(flowrun.read("y.safetensors"))
    assert tensor["dtype"] == NARROW[name]
    has_infinity = name == "float8_e5m2"
    want = (x if has_infinity else x.clip(exact[0], exact[-1])).astype(values.dtype)
    y = np.frombuffer(tensor["data"], values.dtype)
    assert (np.isnan(y) == np.isnan(x)).all()
    assert_close(y.view("u1")[~np.isnan(x)], want.view("u1")[~np.isnan(x)])
    assert ("4 values" in result.stderr) != has_infinity
    assert_refused(flowrun, writing("y.bin", dtype=name), "only a safetensors file")


@on_cpu
@pytest.mark.parametrize(
    "tensors, size, problem",
    [
        ({"a": ("U8", [4], [0, 4])}, 3, "truncated"),
        ({"a": ("U8", [4], [0, 4])}, 5, "longer than it says"),
        ({"a": ("F32", [2**40], [0, 4])}, 4, "don't fit its shape"),
        ({"a": ("U8", [4], [0, 4]), "b": ("U8", [4], [2, 6])}, 6, "overlap"),
        ({"a": ("F4", [8], [0, 4])}, 4, '"F4"'),
    ],
)
def test_refusals(flowrun, tensors, size, problem):
    keys = ("dtype", "shape", "data_offsets")
    table = json.dumps({name: dict(zip(keys, entry)) for name, entry in tensors.items()}).encode()
    flowrun.save("x.safetensors", struct.pack("<Q", len(table)) + table + bytes(size))
    assert_refused(flowrun, reading("x.safetensors", dataset="a"), problem)
