"""Writing Zarr and rechunking it, beside TensorStore and Dask with the same codecs."""

import json
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from suite.harness import Contenders, Harness
from suite.processes import Failure, Sample
from suite.tables import Table, compare

FRAME = (512, 512)
SLAB = (4, *FRAME)  # 2 MiB
PATCH = (32, 32)
BLOSC = {"clevel": 5, "shuffle": "shuffle", "typesize": 2, "blocksize": 0}
CODECS = {
    "zstd": {"name": "zstd", "configuration": {"level": 3, "checksum": False}},
    "blosc-lz4": {"name": "blosc", "configuration": {"cname": "lz4", **BLOSC}},
}

Shape = tuple[int, ...]


def counts_file(bench: Harness) -> Path:
    """Poisson(3) counts as uint16, made once and kept."""
    path = bench.inputs / f"counts-frames-{bench.size}.npy"
    if not path.exists():
        shape = (bench.size // (2 * FRAME[0] * FRAME[1]), *FRAME)
        draft = path.with_suffix(".partial")
        counts: Any = import_module("numpy.lib.format").open_memmap(draft, "w+", np.uint16, shape)
        random = np.random.default_rng(0)
        pool = random.poisson(3, 2**24).astype(np.uint16)
        for frame in counts:
            frame.flat = pool[random.integers(pool.size - frame.size) :][: frame.size]
        counts.flush()
        draft.rename(path)
    return path


def open_store(path: Path, **more: object) -> Any:
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}, **more}
    return import_module("tensorstore").open(spec).result()


def create_store(path: Path, shape: Shape, chunks: Shape, codec: str) -> Any:
    metadata = {
        "shape": shape,
        "data_type": "uint16",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "codecs": ["bytes", CODECS[codec], "crc32c"],
    }
    # One sync at the end, as flowrun has, is faster than TensorStore's own for each chunk.
    return open_store(path, metadata=metadata, create=True, context={"file_io_sync": False})


class Contest:
    """Each contender writes the counts to a new store, which is then synced and checked."""

    def __init__(self, bench: Harness, chunks: Shape, codec: str) -> None:
        self.bench, self.codec = bench, codec
        self.counts = np.load(counts_file(bench), "r")
        self.chunks = tuple(n if c < 0 else c for c, n in zip(chunks, self.counts.shape))
        self.output = bench.scratch / "written.zarr"

    def timed(self, write: Callable[..., object], *arguments: object) -> Sample:
        os.sync()
        start = time.perf_counter()
        write(*arguments)
        os.sync()
        seconds = time.perf_counter() - start
        written = open_store(self.output)
        for some in (np.s_[:, 7, 500], np.s_[len(self.counts) - 1]):
            if not np.array_equal(written[some].read().result(), self.counts[some]):
                raise Failure("a store holds wrong values")
        shutil.rmtree(self.output)
        return {"rate": self.counts.nbytes / seconds}

    def create(self) -> Any:
        return create_store(self.output, self.counts.shape, self.chunks, self.codec)

    def flowrun(self, source: Path, *flags: str) -> None:
        job = self.bench.scratch / "job.yaml"
        keys = {"path": str(self.output), "chunks": self.chunks, "codec": self.codec}
        nodes = [{"op": "read", "path": str(source)}, {"op": "write", **keys}]
        job.write_text(json.dumps({"nodes": nodes}))
        with self.bench.start("flowrun", job, "--quiet", "--device", "cpu", *flags) as child:
            child.finish()

    def tensorstore(self) -> None:
        self.create().write(self.counts, can_reference_source_data_indefinitely=True).result()

    def tensorstore_in_passes(self, source: Path, memory: int) -> None:
        """Each pass holds as many rows of patches as the memory allows."""
        slabs, series = open_store(source), self.create()
        rows = max(1, memory // self.counts[:, : PATCH[0]].nbytes) * PATCH[0]
        for first in range(0, FRAME[0], rows):
            some = np.s_[:, first : min(first + rows, FRAME[0])]
            held = slabs[some].read().result()
            series[some].write(held, can_reference_source_data_indefinitely=True).result()

    def dask(self, source: Path) -> None:
        """Its threads keep the whole array in memory, so it has more than the others."""
        self.create()
        series = import_module("zarr").open_array(self.output)
        slabs = import_module("dask.array").from_zarr(str(source))
        slabs.rechunk((-1, PATCH[0], -1)).store(series, lock=False)


def write(bench: Harness) -> Table:
    if not find_spec("tensorstore"):
        return Table("zarr_write: skipped, since it needs TensorStore", [])
    source = counts_file(bench)
    capped = ("--host-memory", str(bench.size // 10))
    rows = []
    for codec in CODECS:
        for grid, chunks in {"slabs": SLAB, "boxes": (64, 128, 128)}.items():
            contest = Contest(bench, chunks, codec)
            contenders: Contenders = {
                "no cap": partial(contest.timed, contest.flowrun, source),
                "a tenth": partial(contest.timed, contest.flowrun, source, *capped),
                "peer": partial(contest.timed, contest.tensorstore),
            }
            got = bench.alternate(f"{codec}, {grid}", contenders)
            for cap in ("no cap", "a tenth"):
                ours, theirs = got[cap]["rate"], got["peer"]["rate"]
                label = f"{codec}, {grid}, {cap}"
                rows.append(compare(label, ours, "TensorStore", theirs, "GB/s", at_least=1))
    return Table("zarr_write: cached counts to a synced store, on the CPU", rows)


def rechunk(bench: Harness) -> Table:
    if not all(map(find_spec, ("tensorstore", "dask", "zarr"))):
        return Table("rechunk: skipped, since it needs TensorStore, Dask and zarr-python", [])
    source, memory = bench.scratch / "slabs.zarr", bench.size // 8
    rows = []
    for codec in CODECS:
        contest = Contest(bench, (-1, *PATCH), codec)
        create_store(source, contest.counts.shape, SLAB, codec).write(contest.counts).result()
        peers: Contenders = {
            "TensorStore": partial(contest.timed, contest.tensorstore_in_passes, source, memory),
            "Dask": partial(contest.timed, contest.dask, source),
        }
        ours = partial(contest.timed, contest.flowrun, source, "--host-memory", str(memory))
        got = bench.alternate(f"rechunk {codec}", {"flowrun": ours, **peers})
        rows += [
            compare(codec, got["flowrun"]["rate"], peer, got[peer]["rate"], "GB/s", at_least=2)
            for peer in peers
        ]
        shutil.rmtree(source)
    return Table("rechunk: time slabs to time series in an eighth of their size, synced", rows)
