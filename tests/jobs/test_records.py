"""A record keeps each field exactly, in its own type."""

import csv
import io
import json
import statistics

import numpy as np
import pytest

RNG = np.random.default_rng(4)
TIMES = 1_700_000_000_000_000_000 + 99 * RNG.permutation(700)
VALUES = RNG.standard_normal(700).astype(np.float32)
READ = {"op": "read", "path": "x.npy"}


def write(path, **keys):
    return {"op": "write", "path": path, **keys}


def structure(**columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray)


def stacked(flowrun, columns):
    """Nodes that make a record of these arrays."""
    nodes = []
    for k, column in enumerate(columns.values()):
        flowrun.save(f"{k}.npy", column)
        nodes.append({"op": "read", "path": f"{k}.npy", "name": f"n{k}"})
    return [*nodes, {"op": "stack", "in": {name: f"n{k}" for k, name in enumerate(columns)}}]


def assert_same(got, want):
    assert got.dtype.descr == want.dtype.descr
    assert got.tobytes() == want.tobytes()


def test_a_timestamp_beside_a_float_survives(flowrun):
    flowrun.compile_kernels()
    nodes = stacked(flowrun, {"t": TIMES, "v": VALUES})
    flowrun.run([*nodes, write("y.npy"), write("y.csv"), write("y.json")], chunk=1001)
    assert_same(flowrun.load("y.npy"), structure(t=TIMES, v=VALUES))
    rows = [list(row) for row in zip(TIMES.tolist(), VALUES.tolist(), strict=True)]
    assert json.loads(flowrun.read("y.json")) == rows
    head, *lines = csv.reader(io.StringIO(flowrun.read("y.csv").decode()))
    assert head == ["t", "v"] and [[int(t), float(v)] for t, v in lines] == rows


def every_type():
    def integers(dtype):
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, 0, 1, 77], dtype)

    floats = np.array([-np.inf, np.nan, -0.0, 6e-8, 1234.5])
    columns = {name: integers(name) for name in ("i1", "u2", "i4", "u4", "i8", "u8", "i2", "u1")}
    columns |= {name: floats.astype(name) for name in ("f2", "f4", "f8")}
    columns |= {name: (np.arange(5) - 0.1j).astype(name) for name in ("c8", "c16")}
    return columns | {"b": floats > 0}


def test_every_type_is_written_and_read(flowrun):
    flowrun.compile_kernels()
    want = structure(**every_type())
    flowrun.run([*stacked(flowrun, every_type()), {"op": "slice", "step": -1}, write("x.npy")])
    assert_same(flowrun.load("x.npy"), want[::-1])
    flowrun.run([READ, {"op": "slice", "step": -1}, write("y.npy"), write("y.json")])
    assert_same(flowrun.load("y.npy"), want)
    first = json.loads(flowrun.read("y.json"))[1]
    assert first[4:6] == [2**63 - 1, 2**64 - 1] and first[-2:] == [[1, -0.1], False]


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype([("v", "<f4"), ("t", "<i8")], align=True),
        np.dtype([("v", ">f4"), ("t", ">i8")]),
        np.dtype({"names": ["v", "t"], "formats": ["f4", "i8"], "offsets": [1, 7], "itemsize": 17}),
    ],
)
def test_numpys_layouts_are_read(flowrun, dtype):
    x = np.zeros(len(TIMES), dtype)
    x["t"], x["v"] = TIMES, VALUES
    flowrun.save("x.npy", x)
    gap = {"op": "expr", "expr": "x.t - 1700000000000000000"}
    flowrun.run([READ, write("y.npy"), gap, write("t.npy")], chunk=1000)
    assert_same(flowrun.load("y.npy"), structure(v=VALUES, t=TIMES))
    assert_same(flowrun.load("t.npy"), TIMES - 1_700_000_000_000_000_000)


@pytest.mark.parametrize(
    ("node", "index"),
    [
        ({"op": "select", "where": "x.t % 2 == 1"}, lambda v: TIMES % 2 == 1),
        ({"op": "slice", "start": 5, "step": 3}, lambda v: slice(5, None, 3)),
        ({"op": "sort", "key": 0}, lambda v: TIMES.argsort()),
        ({"op": "sort", "key": 1}, lambda v: v.argsort(kind="stable")),
        ({"op": "sort", "key": 1, "descending": True}, lambda v: (-v).argsort(kind="stable")),
        (
            {"op": "sort", "key": 0, "descending": True, "limit": 3},
            lambda v: (-TIMES).argsort()[:3],
        ),
    ],
)
def test_ops_that_move_frames_keep_the_fields(flowrun, node, index):
    values = VALUES.copy()
    values[[3, 9, 20, 30]] = np.nan, 0.0, -0.0, 0.0
    flowrun.run([*stacked(flowrun, {"t": TIMES, "v": values}), node, write("y.npy")], chunk=1000)
    assert_same(flowrun.load("y.npy"), structure(t=TIMES, v=values)[index(values)])


def test_a_record_that_one_dtype_holds_stays_a_plain_array(flowrun):
    counts = np.arange(700, dtype=np.int32) + 2**30
    pick = {"op": "select", "where": "x.v > 0"}
    nodes = [*stacked(flowrun, {"n": counts, "v": VALUES}), pick, write("y.npy"), write("y.bin")]
    flowrun.run([*nodes, {"op": "expr", "expr": "x.n"}, write("n.npy")])
    want = np.stack([counts, VALUES], 1)[VALUES > 0]
    assert_same(flowrun.load("y.npy"), want)
    assert flowrun.read("y.bin") == want.tobytes()
    assert_same(flowrun.load("n.npy"), counts[VALUES > 0])


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("path", ["y.bin", "y.h5", "y.fil"])
def test_other_binary_formats_refuse_what_they_would_round(flowrun, path):
    nodes = stacked(flowrun, {"v": VALUES, "when": TIMES})
    flowrun.run([*nodes, write(path)], status=2).says("'when'", "dtype: float64")
    flowrun.run([*nodes, write("y.bin", dtype="float64")])
    assert flowrun.read("y.bin") == np.stack([VALUES, TIMES], 1).tobytes()


@pytest.mark.devices("cpu")
@pytest.mark.parametrize(
    ("dtype", "problem"),
    [
        ([("name", "U3")], "'name'"),
        ([("xy", "f4", (2,))], "an array in its field 'xy'"),
        ([("at", [("x", "f4")])], "a structure in its field 'at'"),
    ],
)
def test_fields_that_are_no_numbers_are_refused(flowrun, dtype, problem):
    flowrun.save("x.npy", np.zeros(3, dtype))
    flowrun.run([READ, write("y.npy")], status=2).says(problem)


@pytest.mark.parametrize("x", [TIMES, -TIMES, np.uint64(TIMES) + np.uint64(2**63), TIMES[:7]])
def test_stats_of_large_integers(flowrun, x):
    flowrun.compile_kernels()
    flowrun.save("x.npy", x)
    flowrun.run([READ, {"op": "stats"}, write("y.json"), write("y.npy")], chunk=1000)
    exact = x.tolist()
    for record in (json.loads(flowrun.read("y.json")), flowrun.load("y.npy")):
        assert (int(record["min"]), int(record["max"])) == (min(exact), max(exact))
        assert record["mean"] == pytest.approx(statistics.mean(exact), rel=1e-15)
        assert record["std"] == pytest.approx(statistics.pstdev(exact), rel=1e-12)
    flowrun.run([READ, {"op": "stats"}, write("y.bin")], status=2).says(
        "round the record's field 'm"
    )
    assert "y.bin" not in flowrun.files()


def test_deviation_of_large_integers_in_each_column(flowrun):
    flowrun.save("x.npy", x := TIMES.reshape(-1, 5))
    flowrun.run([READ, {"op": "reduce", "by": "std"}, write("y.npy")], chunk=1000)
    want = [statistics.pstdev(column) for column in x.T.tolist()]
    assert flowrun.load("y.npy") == pytest.approx(want, rel=1e-12)


@pytest.mark.parametrize("x", [np.int64([3, -4, 10]), np.int64([])])
def test_stats_of_small_integers_stay_a_plain_array(flowrun, x):
    flowrun.save("x.npy", x)
    flowrun.run([READ, {"op": "stats"}, write("y.npy"), write("y.bin"), write("y.json")])
    want = [3, 0, -4, 10, 3, x.std()] if len(x) else [0, 0, *[np.nan] * 4]
    from_json = np.array(list(json.loads(flowrun.read("y.json")).values()), float)
    for got in (flowrun.load("y.npy"), np.frombuffer(flowrun.read("y.bin")), from_json):
        assert got.dtype == np.float64
        np.testing.assert_allclose(got, want, rtol=1e-15)


@pytest.mark.devices("cpu")
def test_names_stay_text(flowrun):
    names = ["power, dB", 'size "in"', "=1+1", "-3 dB", "two\nlines", "it's \\ µ", "shape", "温度"]
    nodes = stacked(flowrun, {name: TIMES[k].reshape(()) for k, name in enumerate(names)})
    flowrun.run([*nodes, write("y.csv"), write("y.json")])
    assert list(json.loads(flowrun.read("y.json"))) == names
    head, _ = csv.reader(io.StringIO(flowrun.read("y.csv").decode(), newline=""))
    assert head == [f"'{name}" if name[0] in "=-" else name for name in names]


@pytest.mark.devices("cpu")
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("name", ["shape", "'shape': (1,)", 'it\'s "µ"\\\t', "温度"])
def test_names_in_a_npy_file(flowrun, name):
    flowrun.save("x.npy", x := structure(**{name: TIMES, "v": VALUES}))
    flowrun.run([READ, write("y.npy")])
    assert_same(flowrun.load("y.npy"), x)
