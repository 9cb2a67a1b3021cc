"""Jobs and params as Python gives them, and their plans."""

import logging

import numpy as np
import pytest
from scipy import signal as scipy_signal

from harness.compare import assert_close

pytestmark = pytest.mark.devices("cpu", "cuda")

X = np.random.default_rng(11).standard_normal((50_001, 3)).astype(np.float32)


def test_plan_has_the_types_that_a_run_gives_and_writes_nothing(package, runtime, tmp_path):
    nodes = [
        {"op": "read", "name": "x"},
        {"op": "select", "where": "x > $least", "name": "kept"},
        {"op": "write", "path": tmp_path / "kept.npy"},
        {"op": "reshape", "in": "x", "frame": (np.int64(8),)},
        {"op": "fft"},
        {"op": "write", "name": "y"},
    ]
    job = {"params": {"least": 0.5}, "nodes": nodes}
    x = np.arange(64, dtype=np.float32)
    keywords = {"outputs": ["y"], "runtime": runtime}
    plan = package.plan(job, inputs={"x": x}, **keywords)
    assert not (tmp_path / "kept.npy").exists()
    assert (plan["kept"].shape, plan.nodes[4].op, plan.passes) == ((None,), "fft", 1)
    assert "pass 1 on" in str(plan)
    y = package.run(job, inputs={"x": x}, **keywords)["y"]
    assert (plan["y"].dtype, plan["y"].shape) == (y.dtype.name, y.shape)
    blocks = iter([x])
    with pytest.raises(package.InputError, match="bind an array"):
        package.plan(job, inputs={"x": blocks}, **keywords)
    assert next(blocks) is x


def test_plan_knows_what_a_write_converts_and_what_a_record_is(package, runtime):
    nodes = [
        {"op": "read", "name": "x"},
        {"op": "write", "name": "narrow", "dtype": np.int16},
        {"op": "write", "name": "same"},
        {"op": "stats"},
        {"op": "write", "name": "summary"},
    ]
    keywords = {"inputs": {"x": X}, "outputs": ["narrow", "same", "summary"]}
    keywords["runtime"] = runtime | {"threads": None}
    plan, result = package.plan(nodes, **keywords), package.run(nodes, **keywords)
    for name, array in result.arrays.items():
        dtype = "record" if array.dtype.names else array.dtype.name
        assert (plan[name].dtype, plan[name].shape) == (dtype, array.shape)
    assert plan["narrow"].dtype == "int16"


def test_param_of_none_names_no_file(package, runtime, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nodes = [{"op": "read", "name": "x"}, {"op": "write", "path": "$to", "format": "npy"}]
    job = {"params": {"to": None}, "nodes": nodes}
    with pytest.raises(package.InputError, match="'to' is None"):
        package.run(job, inputs={"x": X}, runtime=runtime, to=None)
    assert not (tmp_path / "null").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"taps": [1, "a"]}, r"^nodes\[1\] 'smooth': taps: "),
        ({"taps": [1], "decimate": None, "tap": 2}, r"^nodes\[1\] 'smooth': .*'tap'"),
        ({"taps": [1j]}, r"^nodes\[1\]: taps: .*can't hold 1j"),
        ({"taps": np.dtype(">f4")}, "byte order"),
        ({"taps": "a\0.npy"}, "has a NUL"),
    ],
)
def test_error_in_a_list_of_nodes_names_the_node_and_key(package, runtime, keys, message):
    nodes = [{"op": "read", "name": "x"}, {"op": "fir", "name": "smooth", **keys}]
    with pytest.raises(package.InputError, match=message):
        package.run(
            [*nodes, {"op": "write", "name": "y"}], inputs={"x": X}, outputs=["y"], runtime=runtime
        )


def test_job_file_with_params_and_a_binding_in_place_of_a_path(package, runtime, tmp_path, caplog):
    (tmp_path / "job.yaml").write_text("""
      params: {input: null, taps: [1], runtime: 1}
      nodes:
        - {op: read, path: $input}
        - {op: fir, taps: $taps, decimate: $runtime}
        - {op: write, path: /absent/y.npy, name: y}""")
    np.save(tmp_path / "é x.npy", X)
    with caplog.at_level(logging.DEBUG, "flowrun"):
        keywords = {
            "input": tmp_path / "é x.npy",
            "taps": np.array([1, 0.5]),
            "params": {"runtime": 2},
        }
        result = package.run(tmp_path / "job.yaml", outputs=["y"], runtime=runtime, **keywords)
    assert_close(result["y"], np.float32(scipy_signal.lfilter([1, 0.5], 1, X, axis=0)[::2]))
    assert result.report["bytes_written"] == result["y"].nbytes
    levels = {record.getMessage().split()[0]: record.levelno for record in caplog.records}
    assert (levels["done"], levels["chunk:"]) == (logging.INFO, logging.DEBUG)
