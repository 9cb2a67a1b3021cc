"""Filters beside SciPy, and dedispersion."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from suite.analysis import PEER_BYTES, Trial, compete
from suite.harness import NOWHERE, Contenders, Harness
from suite.library import Array
from suite.processes import Failure, Sample
from suite.search import CORES, timed
from suite.tables import Table, compare
from suite.units import MiB

IMAGE, PROBE = (512, 512), (384,)
BAND = {"sos": {"butter": 3, "band": [300, 6000]}, "rate": 30000}
SECTIONS = signal.butter(3, [300, 6000], "band", fs=30000, output="sos")
FUNCTIONS = {
    "mean": ndimage.uniform_filter,
    "median": ndimage.median_filter,
    "max": ndimage.maximum_filter,
    "gaussian": ndimage.gaussian_filter,
}


def running(by: str, frame: tuple[int, ...], axes: list[int], **window: float) -> Trial:
    nodes = [{"op": "filter", "by": by, "axes": axes, **window}]
    return Trial(nodes, partial(FUNCTIONS[by], axes=axes, **window), frame, piece=8 * MiB)


FILTERS = {
    "mean of 1,001": running("mean", (), [0], size=1001),
    "mean of 1,001, 384 channels": running("mean", PROBE, [0], size=1001),
    "max of 15 x 15": running("max", IMAGE, [1, 2], size=15),
    "gaussian, sigma 2 x 2": running("gaussian", IMAGE, [1, 2], sigma=2),
    "median of 9": running("median", (), [0], size=9),
    "median of 1,001": running("median", (), [0], size=1001),
    "median of 3 x 3": running("median", IMAGE, [1, 2], size=3),
    "resample by 160/441": Trial(
        [{"op": "resample", "up": 160, "down": 441}],
        partial(signal.resample_poly, up=160, down=441),
        (),
    ),
    "zero phase, 384 channels": Trial(
        [{"op": "iir", **BAND, "zero_phase": True}],
        partial(signal.sosfiltfilt, SECTIONS, axis=0),
        PROBE,
        split=1,
        piece=PEER_BYTES // 24,
    ),
}

MEGAHERTZ = np.linspace(1550, 1250, 4096)
SECONDS_AT_DM_1 = 4148.808 * (MEGAHERTZ**-2 - 1550.0**-2)


def filters(bench: Harness) -> Table:
    return compete(bench, "filters", FILTERS, 2)


def one_trial(channels: Array, count: int, delays: Array) -> Array:
    total = np.zeros(count, np.int32)
    for channel, delay in zip(channels, delays):
        total += channel[delay : delay + count]
    return total


def dedisperse(bench: Harness) -> Table:
    source, output = bench.cached_input(), bench.scratch / "sums.npy"
    x = np.memmap(source, np.uint8, "r", shape=(bench.size // len(MEGAHERTZ), len(MEGAHERTZ)))
    channels = np.ascontiguousarray(x.T)
    delays = np.rint(np.outer(np.linspace(0, 1000, 2048), SECONDS_AT_DM_1) / 64e-6).astype("i4")
    np.save(table := bench.scratch / "delays.npy", delays)
    longest = int(delays.max())

    def ours(device: str, frames: int, target: Path) -> Sample:
        read = {"path": str(source), "dtype": "uint8", "frame": x.shape[1:], "count": frames}
        nodes = [
            {"op": "read", **read},
            {"op": "delay_sum", "by": str(table)},
            {"op": "write", "path": str(target)},
        ]
        (job := bench.scratch / "job.yaml").write_text(json.dumps({"nodes": nodes}))
        return timed(bench, "flowrun", job, "--quiet", "--device", device)

    def theirs() -> Sample:
        some = delays[:: len(delays) // (4 * CORES)]
        start = time.perf_counter()
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(partial(one_trial, channels, len(x) - longest), some))
        return {"seconds": (time.perf_counter() - start) * len(delays) / len(some)}

    want = [one_trial(channels, 1000, trial) for trial in delays[::89]]
    for device in bench.devices:
        ours(device, longest + 1000, output)
        if not np.array_equal(np.load(output).T[::89], want):
            raise Failure("the results differ")
    contenders: Contenders = {one: partial(ours, one, len(x), NOWHERE) for one in bench.devices}
    times = bench.alternate("dedisperse", contenders | {"NumPy": theirs})
    peer = times["NumPy"]["seconds"]
    return Table(
        f"dedisperse: 2,048 trials over {len(x):,} x 4,096 uint8. flowrun's time is the command's, "
        "with its result discarded. NumPy's is scaled from a few trials on all cores, "
        "with the channels already transposed.",
        [
            compare(one, times[one]["seconds"], "NumPy", peer, "s", at_most=0.5)
            for one in contenders
        ],
    )
