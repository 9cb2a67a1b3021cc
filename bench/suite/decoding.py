"""Compressed chunks decoded on the GPU: in a whole job, and by each decoder alone."""

import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, files
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from suite.harness import Contenders, Harness
from suite.library import Array
from suite.processes import Failure, Sample
from suite.tables import Table, compare
from suite.units import GiB, KiB, MiB

CHUNK = 2 * MiB
DISTINCT = 16  # frames, which an input repeats, since compressing all would outlast the timings
NEEDS = ["h5py", "hdf5plugin", "zarr"]


@cache
def frames_of(kind: str) -> Array:
    """Each is one chunk."""
    random = np.random.default_rng(0)
    if kind == "field":
        t, y, x = np.ogrid[:DISTINCT, :512, :1024]
        smooth = 280 + 5 * np.sin(x / 300 + t) * np.cos(y / 200)
        return (smooth + random.normal(0, 0.05, smooth.shape)).astype(np.float32)
    shape = (DISTINCT, 1024, 1024)
    if kind == "noise":
        return random.integers(2**16, size=shape, dtype=np.uint16)
    return random.poisson({"counts": 3, "sparse": 0.2}[kind], shape).astype(np.uint16)


@dataclass(frozen=True)
class Input:
    data: str
    codec: str
    over_feed: float | None = None  # the target, if it is more than to match the CPU

    def __str__(self) -> str:
        return f"{self.data}, {self.codec}"


INPUTS = [
    Input("sparse", "bitshuffle-LZ4", 4),
    Input("counts", "Blosc-LZ4", 2),
    Input("counts", "zstd", 1),
    Input("counts", "shuffle and deflate", 0.6),
    Input("field", "Blosc-zstd"),
    Input("noise", "zstd"),
]


def save_hdf5(path: Path, codec: str, frames: Array, count: int) -> None:
    filters = {"shuffle": True, "compression": "gzip"}
    if codec == "bitshuffle-LZ4":
        filters = import_module("hdf5plugin").Bitshuffle(cname="lz4")
    shape = frames.shape[1:]
    with import_module("h5py").File(path, "w") as file:
        x = file.create_dataset("x", (count, *shape), frames.dtype, chunks=(1, *shape), **filters)
        x[:DISTINCT] = frames
        stored = [x.id.read_direct_chunk((k, 0, 0))[1] for k in range(DISTINCT)]
        for k in range(DISTINCT, count):
            x.id.write_direct_chunk((k, 0, 0), stored[k % DISTINCT])


def save_zarr(path: Path, codec: str, frames: Array, count: int) -> None:
    zarr = import_module("zarr")
    compressor = "auto"
    if codec.startswith("Blosc-"):
        compressor = zarr.codecs.BloscCodec(cname=codec[6:].lower(), shuffle="shuffle")
    shape = frames.shape[1:]
    keys = {"dtype": frames.dtype, "chunks": (1, *shape), "compressors": compressor}
    zarr.create_array(path, shape=(count, *shape), **keys)[:DISTINCT] = frames

    def repeat(k: int) -> None:
        shutil.copytree(path / "c" / str(k % DISTINCT), path / "c" / str(k))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(repeat, range(DISTINCT, count)))


def compete(bench: Harness, case: Input, rows: list[list[str]]) -> None:
    frames = frames_of(case.data)
    repeats = max(1, bench.size // frames.nbytes)
    count = repeats * DISTINCT
    is_hdf5 = "shuffle" in case.codec
    folder = bench.scratch / str(case)
    folder.mkdir()
    path = folder / ("x.h5" if is_hdf5 else "x.zarr")
    (save_hdf5 if is_hdf5 else save_zarr)(path, case.codec, frames, count)
    job, output, report_file = (folder / name for name in ("job.yaml", "y.npy", "report.json"))
    of_frames = repeats * frames.sum(0, np.float64)
    of_each = np.tile(frames.sum((1, 2), np.float64), repeats)

    def ours(device: str, decoder: str, axes: list[int], want: Array) -> Sample:
        nodes = [
            {"op": "read", "path": str(path)},
            {"op": "reduce", "by": "sum", "axis": axes},
            {"op": "write", "path": str(output)},
        ]
        job.write_text(json.dumps({"nodes": nodes}))
        flags = ["--device", device, "--decode", decoder, "--device-memory", "8GiB"]
        with bench.start("flowrun", job, "--quiet", *flags, "--report", report_file) as child:
            child.finish()
        report = json.loads(report_file.read_text())
        if not np.allclose(np.load(output), want, 1e-5 if frames.dtype.kind == "f" else 0, 0):
            raise Failure("the sum is wrong")
        if report["chunks_decoded"][decoder] != count:
            raise Failure(f"chunks were decoded elsewhere: {report['chunks_decoded']}")
        return {"rate": count * CHUNK / report["streaming_seconds"], "report": report}

    contenders: Contenders = {
        "ours": partial(ours, "cuda", "device", [0], of_frames),
        "each frame": partial(ours, "cuda", "device", [1, 2], of_each),
        "cpu": partial(ours, "cpu", "cpu", [0], of_frames),
        "feed": partial(bench.limit, "feed", bench.cached_input(min(bench.size, 4 * GiB))),
    }
    medians = bench.alternate(f"decode {case}", contenders)
    rate, each, on_cpu, feed = (medians[name]["rate"] for name in contenders)
    if case.over_feed:
        rows.append(compare(str(case), rate, "feed limit", feed, "GB/s", at_least=case.over_feed))
        rows.append(compare(f"{case}, each frame's sum", each, "feed limit", feed, "GB/s"))
    rows.append(compare(str(case), rate, "all on the CPU", on_cpu, "GB/s", at_least=1))
    shutil.rmtree(folder)


def decode(bench: Harness) -> Table:
    if not bench.gpu or not all(map(find_spec, NEEDS)):
        return Table(f"decode: skipped, since it needs a GPU, {', '.join(NEEDS)}", [])
    rows: list[list[str]] = []
    for case in INPUTS:
        bench.attempt(f"decode {case}", partial(compete, bench, case, rows))
    return Table(
        "decode: a sum over chunks of 2 MiB that the GPU decodes, streaming, in 8 GiB of its\n"
        "memory. The targets are set for --size 32GiB. Each frame's sum sends almost nothing back.",
        rows,
    )


def in_planes(data: Array, planes: str, stream_bytes: int) -> Array:
    items = data.view(np.uint8).reshape(-1, stream_bytes // data.itemsize, data.itemsize)
    if planes == "bit-shuffled":
        bits = np.unpackbits(items, axis=2, bitorder="little")
        return np.packbits(bits.swapaxes(1, 2), axis=2, bitorder="little")
    return items.swapaxes(1, 2) if planes == "shuffled" else items


def nvcomp_library() -> list[str]:
    try:
        found = files("nvidia-libnvcomp-cu13") or []
    except PackageNotFoundError:
        return []
    return [str(file.locate()) for file in found if file.name == "libnvcomp.so.6"]


def decoders(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("decoders: skipped, since it needs a GPU", [])
    source = bench.scratch / "streams.bin"
    peer = nvcomp_library()

    def both(*words: object) -> Sample:
        with bench.start("flowrun-decoder-bench", *words, *peer) as child:
            return dict(json.loads(child.finish()))

    rows = []
    for data, planes, stream_bytes in [
        ("counts", "shuffled", 128 * KiB),
        ("counts", "shuffled", 2 * MiB),
        ("counts", "plain", 2 * MiB),
        ("sparse", "bit-shuffled", 8 * KiB),
        ("field", "shuffled", 2 * MiB),
    ]:
        source.write_bytes(in_planes(frames_of(data), planes, stream_bytes).tobytes())
        for codec in ("lz4", "zstd", "deflate"):
            for batch in sorted({min(bench.size, 256 * MiB), min(bench.size, 4 * GiB)}):
                streams = f"{batch // stream_bytes} x {stream_bytes // KiB} KiB"
                label = f"{codec}: {data}, {planes}, {streams}"
                run = partial(both, codec, source, stream_bytes, batch)
                rates = bench.alternate(label, {"both": run}, repeats=1)["both"]
                theirs = rates["nvcomp"] if peer else math.inf
                goal = 1 if peer else None
                rows.append(compare(label, rates["ours"], "nvCOMP", theirs, "GB/s", at_least=goal))
    return Table(
        "decoders: streams that are already on the GPU, the best of three launches. The peer\n"
        "needs nvidia-libnvcomp-cu13, version 6.",
        rows,
    )
