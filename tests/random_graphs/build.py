"""Draws a whole job, and settings to run it with, from a seed."""

import contextlib

import numpy as np

from harness.runner import KiB, MiB
from random_graphs.graph import HUGE_ROW, Graph, Unsuitable
from random_graphs.indexing import INDEXING
from random_graphs.joins import JOINS
from random_graphs.kernels import KERNELS
from random_graphs.ops import OPS
from random_graphs.records import RECORDS
from random_graphs.signals import SIGNALS
from random_graphs.statistics import STATISTICS
from random_graphs.tiled import TILED


def random_graph(seed, devices, more_ops=(), chunked=False):
    """`devices` are those on which single nodes may be placed."""
    g = Graph(seed, devices, chunked)
    size = g.random.randint(2, 4) if g.is_huge else g.random.randint(3, 12)
    while len(g.nodes) < size:
        with contextlib.suppress(Unsuitable), np.errstate(all="ignore"):
            if not g.streams or g.chance(0.04):
                g.add_source()
                continue
            x = g.streams[-1] if g.chance(0.7) else g.pick(g.streams)
            if len(x) < 3 and g.chance(0.7):
                x = g.pick(g.streams)
            g.pick(
                OPS
                + INDEXING
                + STATISTICS
                + SIGNALS
                + TILED
                + KERNELS
                + JOINS
                + RECORDS
                + list(more_ops)
            )(g, x)
    g.add_writes()
    return g


def random_settings(random, elements):
    """Runtime keys that must not change a result. A cap may be too small, and get refused."""
    # The least chunks take long, so a job with many elements seldom gets them.
    is_huge = elements >= HUGE_ROW
    is_quick = elements < 5000 or (not is_huge and random.random() < 0.1)
    least_chunks = [1, 7, 24] if is_quick else []
    small_chunks = [] if is_huge else [100, 333, 1000]
    choices = {
        "chunk": [None, None, *least_chunks, *small_chunks, 4 * KiB, 50_000, 1 * MiB],
        "device_memory": [None, None, None, 1, 16 * KiB, 200 * KiB, 3 * MiB, 64 * MiB],
        "host_memory": [None, None, None, 1, 16 * KiB, 400 * KiB, 8 * MiB, 64 * MiB],
        "threads": [None, 1, 2, 5],
        "in_flight": [None, 1, 2, 4],
        "pattern": [None, "async", "sync"],
        "io": [None, "direct", "buffered"],
        "io_engine": [None, "auto", "threads"],
        "transfer": [None, "pinned"],
    }
    settings = {key: random.choice(options) for key, options in choices.items()}
    return {key: value for key, value in settings.items() if value is not None}
