"""Ops that pick, rank and accumulate, and the jobs built on them, beside NumPy and SciPy."""

import json
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.stats
import yaml  # type: ignore[import-untyped]

from suite.harness import NOWHERE, Contenders, Harness
from suite.jobs import GRAPHS
from suite.library import Array
from suite.processes import Failure, Sample
from suite.search import CORES, timed
from suite.tables import Table, compare
from suite.units import MiB

PEER_BYTES = 256 * MiB
CHECKED_BYTES = 24 * MiB
CAPTION = """\
{}: GB/s of a cached float32 file, with results discarded. flowrun's is for the whole command.
The peer maps the file, shares pieces out among all cores where the call allows, and is timed on
the first 256 MiB. Results are checked on 24 MiB."""

RANDOM = np.random.default_rng(0)
RADII = np.hypot(*np.ogrid[-512:512, -512:512])
TABLES: dict[str, Array] = {
    "picks": RANDOM.permutation(1024),
    "curve": RANDOM.standard_normal(256, np.float32),
    "mask": RANDOM.random(RADII.shape) < 0.01,
    "rings": RADII.astype(np.int32),
    "queries": RANDOM.standard_normal((1000, 512), np.float32),
}


@dataclass(frozen=True)
class Trial:
    nodes: list[dict[str, Any]] | str  # After the read of `x`; or the name of a graph.
    formula: Callable[[Array], Array]
    frame: tuple[int, ...] = (1024,)
    split: int | None = 0  # The axis along which the peer's threads share the work.
    piece: int = MiB
    params: dict[str, object] = field(default_factory=dict)
    dtype: str = "float32"

    def job(self, read: dict[str, object], tables: Path, output: Path) -> dict[str, Any]:
        """Only its last write goes to `output`."""
        if isinstance(self.nodes, str):
            job: dict[str, Any] = yaml.safe_load((GRAPHS / f"{self.nodes}.yaml").read_text())
            job["params"] |= {"input": "", **self.params}
        else:
            first = {"op": "read", "path": "$input", "name": "x"}
            job = {"nodes": [first, *self.nodes, {"op": "write"}]}
        nodes = job["nodes"] = [dict(node) for node in job["nodes"]]
        for node in nodes:
            node.pop("dataset", None)
            if node["op"] == "write":
                node["path"] = str(output if node is nodes[-1] else NOWHERE)
            elif node.get("path") == "$input":
                node |= read
            elif node["op"] == "read":
                node["path"] = str(tables / f"{node['name']}.npy")
        return job


def table(name: str) -> dict[str, Any]:
    return {"op": "read", "name": name}


def greatest(x: Array, axis: int) -> Array:
    lines = np.ascontiguousarray(np.moveaxis(x, axis, -1))
    return np.moveaxis(np.sort(np.partition(lines, -10)[..., -10:])[..., ::-1], -1, axis)


def shuffled(x: Array) -> Array:
    return x.take(np.arange(len(x)) * 1_000_003 % len(x), 0)


def ring_sums(x: Array) -> Array:
    return np.array([np.bincount(TABLES["rings"].ravel(), frame.ravel()) for frame in x])


def reduction(by: str, **keys: object) -> list[dict[str, Any]]:
    return [{"op": "reduce", "by": by, **keys}]


OPS = {
    "concat, axis 1": Trial(
        [{"op": "concat", "in": ["x", "x"], "axis": 1}], lambda x: np.concatenate([x, x], 1)
    ),
    "pad, axis 1": Trial(
        [{"op": "pad", "width": 16, "axis": 1, "boundary": "reflect"}],
        lambda x: np.pad(x, [(0, 0), (16, 16)], "symmetric"),
    ),
    "take, axis 1": Trial(
        [table("picks"), {"op": "take", "in": "x", "indices": "picks", "axis": 1}],
        lambda x: x.take(TABLES["picks"], 1),
    ),
    "take, axis 0": Trial(
        [
            {"op": "take", "indices": 0, "axis": 1},
            {"op": "expr", "expr": "i * 1000003 % shape(0)", "name": "order"},
            {"op": "take", "in": "x", "indices": "order"},
        ],
        shuffled,
        split=1,
        piece=PEER_BYTES // CORES,
    ),
    "lookup": Trial(
        [table("curve"), {"op": "expr", "in": ["x", "curve"], "expr": "curve[x]"}],
        TABLES["curve"].take,
        dtype="uint8",
        piece=MiB // 16,
    ),
    "top 10, axis 0": Trial([{"op": "top", "k": 10}], partial(greatest, axis=0), (1000,)),
    "top 10, axis 1": Trial([{"op": "top", "k": 10, "axis": 1}], partial(greatest, axis=1)),
    "sort, axis 1": Trial([{"op": "sort", "axis": 1}], np.sort),
    "argsort, axis 1": Trial(
        [{"op": "sort", "axis": 1, "indices": True}], partial(np.argsort, kind="stable")
    ),
    "quantile, all": Trial(
        reduction("quantile", q=0.9, axis="all"), partial(np.quantile, q=0.9), split=None
    ),
    "quantile, axis 0": Trial(
        reduction("quantile", q=0.9), partial(np.quantile, q=0.9, axis=0), (1 << 18,), split=1
    ),
    "quantile, axis 1": Trial(
        reduction("quantile", q=0.9, axis=1), partial(np.quantile, q=0.9, axis=1)
    ),
    "mad, axis 1": Trial(
        reduction("mad", axis=1), partial(scipy.stats.median_abs_deviation, axis=1)
    ),
    "prod, axis 1": Trial(reduction("prod", axis=1), lambda x: x.prod(1), (64,)),
    "count, axis 0": Trial(reduction("count"), lambda x: np.count_nonzero(x == x, 0)),
    "sum by label, in frames": Trial(
        [table("rings"), *reduction("sum", axis=[1, 2], group="rings", **{"in": "x"})],
        ring_sums,
        RADII.shape,
    ),
    "scan, axis 1": Trial([{"op": "scan", "axis": 1}], lambda x: x.cumsum(1)),
    "scan by max, axis 0": Trial([{"op": "scan", "by": "max"}], np.maximum.accumulate),
    "fft, axis 0": Trial(
        [{"op": "fft", "axis": 0}],
        partial(scipy.fft.fft, workers=CORES),
        (),
        None,
        dtype="complex64",
    ),
}

USED_RINGS = np.where(TABLES["mask"] | (RADII >= 500), 500, TABLES["rings"]).ravel()
RING_SIZES = np.bincount(USED_RINGS)[:500]
DIRECTIONS = (TABLES["queries"] / np.linalg.norm(TABLES["queries"], axis=1, keepdims=True)).T


def ring_means(x: Array) -> Array:
    return np.array([np.bincount(USED_RINGS, frame.ravel())[:500] / RING_SIZES for frame in x])


def high_anomalies(x: Array) -> Array:
    normal = np.array([x[month::12].mean(0) for month in range(12)])
    return np.quantile(x - normal[np.arange(len(x)) % 12], 0.9, 0)


def neighbours(x: Array) -> Array:
    cosines = DIRECTIONS.T @ x.T / np.sqrt(np.einsum("ij,ij->i", x, x))
    rows = np.argpartition(cosines, -10)[:, -10:]
    return np.take_along_axis(rows, np.argsort(-np.take_along_axis(cosines, rows, 1)), 1)


def visibilities(x: Array) -> Array:
    blocks = x[: len(x) // (128 * 256) * 128 * 256].reshape(-1, 128, 256, 64)
    spectra = scipy.fft.fftshift(scipy.fft.fft(blocks, axis=2, workers=CORES), 2)
    series = np.ascontiguousarray(spectra.transpose(0, 2, 1, 3))
    return series.swapaxes(2, 3) @ series.conj() / 128


# Where there is a product, the threads are BLAS's.
JOBS = {
    "azimuthal": Trial(
        "azimuthal",
        ring_means,
        RADII.shape,
        params={"mask": "", "row": 512, "column": 512, "rings": 500},
    ),
    "anomalies": Trial("anomalies", high_anomalies, (180, 360), 1, params={"variable": ""}),
    "neighbours": Trial("neighbours", neighbours, (512,), None, params={"queries": ""}),
    "correlator": Trial(
        "correlator", visibilities, (64,), None, params={"spectra": 128}, dtype="complex64"
    ),
}


def mapped(trial: Trial, source: Path, size: int) -> Array:
    frames = size // (np.dtype(trial.dtype).itemsize * math.prod(trial.frame))
    return np.asarray(np.memmap(source, trial.dtype, "r", shape=(frames, *trial.frame)))


def ours(
    bench: Harness, trial: Trial, source: Path, size: int, output: Path, device: str
) -> Sample:
    x = mapped(trial, source, size)
    read = {"path": str(source), "dtype": trial.dtype, "frame": trial.frame, "count": len(x)}
    job = bench.scratch / "job.yaml"
    job.write_text(json.dumps(trial.job(read, bench.scratch, output)))
    sample = timed(bench, "flowrun", job, "--quiet", "--device", device)
    return sample | {"rate": x.nbytes / sample["seconds"]}


def theirs(trial: Trial, source: Path, size: int) -> Sample:
    start = time.perf_counter()
    x = mapped(trial, source, min(size, PEER_BYTES))
    pieces = [x]
    if trial.split is not None:
        count = min(x.shape[trial.split], max(CORES, x.nbytes // trial.piece))
        pieces = np.array_split(x, count, trial.split)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda piece: trial.formula(piece).size, pieces))
    return {"rate": x.nbytes / (time.perf_counter() - start)}


def check(bench: Harness, trial: Trial, source: Path, device: str) -> None:
    output, size = bench.scratch / "checked.npy", min(bench.size, CHECKED_BYTES)
    ours(bench, trial, source, size, output, device)
    got, want = np.load(output), trial.formula(mapped(trial, source, size))
    output.unlink()
    # Rounding may swap two neighbours that are nearly as close.
    differs = got.shape != want.shape or np.abs(got - want) > 1e-4 * np.abs(want).mean()
    if np.mean(differs) > 1e-3:
        raise Failure("the results differ")


def compete(bench: Harness, title: str, trials: dict[str, Trial], target: float | None) -> Table:
    source = bench.cached_input()
    for name, array in TABLES.items():
        np.save(bench.scratch / f"{name}.npy", array)
    rows = []
    for name, trial in trials.items():
        contenders: Contenders = {
            device: partial(ours, bench, trial, source, bench.size, NOWHERE, device)
            for device in bench.devices
            if bench.attempt(f"{name}, {device}", partial(check, bench, trial, source, device))
        }
        contenders["NumPy"] = partial(theirs, trial, source, bench.size)
        rates = bench.alternate(name, contenders)
        for device in bench.devices:
            figures = rates[device]["rate"], "NumPy", rates["NumPy"]["rate"]
            rows.append(compare(f"{name}, {device}", *figures, "GB/s", at_least=target))
    return Table(CAPTION.format(title), rows)


def ops(bench: Harness) -> Table:
    return compete(bench, "axes", OPS, 2)


def jobs(bench: Harness) -> Table:
    return compete(bench, "analyses", JOBS, None)
