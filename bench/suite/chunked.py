"""Sums over compressed chunks on the CPU, beside the best peer and the codec's library alone."""

import json
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from suite.harness import Contenders, Harness
from suite.library import Array
from suite.processes import Sample
from suite.survey import require_same
from suite.tables import Table, number, quantity
from suite.units import GiB, MiB

CAPTION = """\
chunked: a sum of Poisson(3) uint16 along one axis, in decoded GB/s. flowrun is a whole process; the
peer is warm, with a process (h5py) or a thread (TensorStore) for each core, and sums each chunk
where it was decoded. The codec only decodes chunks that are in memory, on all cores. The target is
2 times the peer or 0.85 times the codec."""
COLUMNS = [
    "array",
    "axis",
    "flowrun",
    "in a tenth",
    "peer",
    "codec",
    "/ peer",
    "/ codec",
    "verdict",
]
NEEDS = ["h5py", "hdf5plugin", "zarr", "tensorstore", "numcodecs", "imagecodecs"]
CORES = len(os.sched_getaffinity(0))

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Layout:
    suffix: str
    codec: str
    by_frames: bool  # or else on zarr-python's default grid

    def __str__(self) -> str:
        grid = "frames" if self.by_frames else "default grid"
        return f"{'HDF5' if self.suffix == '.h5' else 'Zarr'}, {self.codec}, {grid}"


LAYOUTS = [
    Layout(".h5", "deflate", by_frames=True),
    Layout(".h5", "deflate", by_frames=False),
    Layout(".zarr", "zstd", by_frames=True),
    Layout(".zarr", "zstd", by_frames=False),
    Layout(".zarr", "Blosc-LZ4", by_frames=False),
]


def boxes_of(shape: tuple[int, ...], chunks: tuple[int, ...]) -> list[Box]:
    along = [[slice(k, k + c) for k in range(0, n, c)] for n, c in zip(shape, chunks)]
    return list(product(*along))


def save(path: Path, layout: Layout, x: Array) -> tuple[tuple[int, ...], list[bytes]]:
    """Returns the chunks' shape and their bytes."""
    zarr = import_module("zarr")
    default = zarr.create_array({}, shape=x.shape, dtype=x.dtype).chunks
    chunks = (1, *x.shape[1:]) if layout.by_frames else default
    if layout.suffix == ".h5":
        with import_module("h5py").File(path, "w") as file:
            keys = {"chunks": chunks, "compression": "gzip", "compression_opts": 1}
            read = file.create_dataset("x", data=x, **keys).id.read_direct_chunk
            return chunks, [read([s.start for s in box])[1] for box in boxes_of(x.shape, chunks)]
    blosc = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    codec = "auto" if layout.codec == "zstd" else blosc
    zarr.create_array(path, data=x, chunks=chunks, compressors=codec)
    return chunks, [file.read_bytes() for file in path.glob("c/*/*/*")]


def sum_boxes(path: Path, axis: int, boxes: list[Box]) -> Array:
    if path.suffix == ".h5":
        array = import_module("h5py").File(path, rdcc_nbytes=0)["x"]
    else:
        spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
        array = import_module("tensorstore").open(spec).result()
    total = np.zeros(np.delete(array.shape, axis), np.int64)
    for box in boxes:
        within = tuple(slice(s.start, min(s.stop, n)) for s, n in zip(box, array.shape))
        part = np.asarray(array[within])
        total[box[:axis] + box[axis + 1 :]] += part.sum(axis, np.uint32)
    return total


def decode_all(codec: str, size: int, chunks: list[bytes]) -> None:
    decoders = {
        "deflate": import_module("imagecodecs").deflate_decode,  # libdeflate
        "zstd": import_module("numcodecs").Zstd().decode,
        "Blosc-LZ4": import_module("numcodecs").Blosc().decode,
    }
    out = np.empty(size, np.uint8)
    for chunk in chunks:
        decoders[codec](chunk, out=out)


def shares(items: list[Any]) -> list[list[Any]]:
    return [items[k::CORES] for k in range(CORES)]


def compete(bench: Harness, layout: Layout, x: Array, rows: list[list[str]]) -> None:
    path, output = bench.scratch / f"{len(rows)}{layout.suffix}", bench.scratch / "sums.npy"
    chunks, encoded = save(path, layout, x)
    threads = ThreadPoolExecutor(CORES)
    pool = ProcessPoolExecutor(CORES, get_context("spawn")) if layout.suffix == ".h5" else threads

    def timed(call: Callable[[], object]) -> Sample:
        start = time.perf_counter()
        call()
        return {"rate": x.nbytes / (time.perf_counter() - start)}

    def ours(axis: int, want: Array, *flags: str) -> Sample:
        nodes = [
            {"op": "read", "path": str(path)},
            {"op": "reduce", "by": "sum", "axis": axis},
            {"op": "write", "path": str(output)},
        ]
        (job := bench.scratch / "job.yaml").write_text(json.dumps({"nodes": nodes}))

        def run() -> None:
            with bench.start("flowrun", job, "--quiet", "--device", "cpu", *flags) as child:
                child.finish()

        sample = timed(run)
        require_same(np.load(output), want)
        return sample

    def theirs(axis: int, want: Array) -> None:
        parts = pool.map(partial(sum_boxes, path, axis), shares(boxes_of(x.shape, chunks)))
        require_same(sum(parts), want)

    def codec() -> None:
        size = math.prod(chunks) * x.itemsize
        list(threads.map(partial(decode_all, layout.codec, size), shares(encoded)))

    with threads, pool:
        for axis in range(x.ndim):
            want = x.sum(axis, np.int64)
            if axis == 0:
                theirs(axis, want)  # which starts its workers
            tenth = "--host-memory", str(max(x.nbytes // 10, 48 * MiB))
            contenders: Contenders = {
                "flowrun": partial(ours, axis, want),
                "in a tenth": partial(ours, axis, want, *tenth),
                "peer": partial(timed, partial(theirs, axis, want)),
                "codec": partial(timed, codec),
            }
            medians = bench.alternate(f"{layout}, axis {axis}", contenders)
            rates = [medians[name]["rate"] for name in contenders]
            over_peer, over_codec = (min(rates[:2]) / rate for rate in rates[2:])
            verdict = "met" if over_peer >= 2 or over_codec >= 0.85 else "MISSED"
            figures = [quantity(rate, "GB/s") for rate in rates]
            ratios = [number(over_peer), number(over_codec)]
            rows.append([str(layout), str(axis), *figures, *ratios, verdict])


def chunked(bench: Harness) -> Table:
    if missing := [module for module in NEEDS if not find_spec(module)]:
        return Table(f"chunked: skipped, since it needs {', '.join(missing)}", [])
    side = 1024 if bench.size >= 4 * GiB else 512
    frames = bench.size // (2 * side**2)
    noise = np.random.default_rng(0).poisson(3, 2 * side**2).astype(np.uint16)
    starts = np.random.default_rng(1).integers(side**2, size=frames)
    # Drawing every frame would take longer than the timings.
    x = np.stack([noise[k : k + side**2] for k in starts]).reshape(frames, side, side)
    rows: list[list[str]] = []
    for layout in LAYOUTS:
        bench.attempt(str(layout), partial(compete, bench, layout, x, rows))
    return Table(CAPTION, rows, COLUMNS)
