"""Up to 10,000 small .npy files: as a glob into one array, and through `each` into as many."""

import os
import shutil
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from suite import checks
from suite.cases import Node
from suite.format_rig import Calls, Rig, timed
from suite.format_trials import RAW, draw
from suite.library import Array
from suite.processes import Child
from suite.search import CORES
from suite.survey import SMALL_BYTES, require_same
from suite.trials import floats

MOST_FILES = 10_000
LEAST_BYTES = 10_000


def load_all(sources: list[Path], like: Array) -> Array:
    """Trusts that all have the first one's header, which a general reader couldn't."""
    x = np.empty((len(sources), *like.shape), like.dtype)
    start = sources[0].stat().st_size - like.nbytes
    for source, part in zip(sources, x.reshape(len(x), -1)):
        with open(source, "rb", buffering=0) as file:
            os.preadv(file.fileno(), [part.data], start)
    return x


def halve_all(sources: list[Path], outputs: Path) -> None:
    """In as many processes as are worth starting, with one sync for all the files."""
    count = min(CORES, 1 + len(sources) // 500)

    def halve(first: int) -> None:
        for source in sources[first::count]:
            np.save(outputs / source.name, floats(np.load(source)) * 0.5)

    others = [get_context("fork").Process(target=halve, args=[k]) for k in range(1, count)]
    for process in others:
        process.start()
    halve(0)
    for process in others:
        process.join()
    os.sync()


def compete(rig: Rig, size: int) -> None:
    count = min(MOST_FILES, size // LEAST_BYTES)
    trial = draw(rig.bench.seed, "files", RAW, size // count)
    one = trial.sample()
    x = np.stack([np.roll(one, k) for k in range(count)])
    folder, outputs = rig.bench.scratch / "small", rig.bench.scratch / "outputs"
    sources = [folder / f"{k}.npy" for k in range(count)]
    glob: Node = {"op": "read", "path": f"{folder}/*.npy", "stack": True}
    job: dict[str, object] = {
        "each": {"input": f"{folder}/*.npy"},
        "nodes": [
            {"op": "read", "path": "${input}"},
            {"op": "expr", "expr": "x * 0.5"},
            {"op": "write", "path": f"{outputs}/${{input.stem}}.npy"},
        ],
    }

    def each(device: str) -> None:
        if size <= SMALL_BYTES:
            rig.engine.run(job, runtime={"device": device})
            return
        with Child(rig.command(job, device), rig.bench.timeout) as child:
            child.finish()

    def checked(write: partial[None]) -> float:
        outputs.mkdir()
        try:
            os.sync()
            seconds = timed(write)
            for k in checks.sampled(count, 8):
                require_same(np.load(outputs / sources[k].name), floats(x[k]) * 0.5)
        finally:
            shutil.rmtree(outputs)
        return seconds

    calls: Calls = {"peer writes": partial(checked, partial(halve_all, sources, outputs))}
    folder.mkdir()
    try:
        for source, part in zip(sources, x):
            np.save(source, part)
        for device in rig.bench.devices:
            require_same(rig.fetch(rig.read([glob], x, device)), x)
            calls[f"glob, {device}"] = partial(timed, rig.read, [glob], x, device)
            calls[f"peer, {device}"] = partial(
                timed, lambda to: rig.place(load_all(sources, one), to), device
            )
            calls[f"each, {device}"] = partial(checked, partial(each, device))
            if size <= SMALL_BYTES:
                calls[f"each, {device}"]()
        took = rig.seconds(f"{count} {trial}", calls, size)
    finally:
        shutil.rmtree(folder)
    for device in rig.bench.devices:
        case = f"glob of {count} {trial}", device, "Python"
        rig.add(
            case, took[f"glob, {device}"], took[f"peer, {device}"], rig.read_limit(x.nbytes, device)
        )
        start, through = (rig.start_of(device), "command") if size > SMALL_BYTES else (0, "Python")
        limit = rig.write_limit(count * floats(one).nbytes) + start
        case = f"each of {count} {trial}", device, through
        rig.add(case, took[f"each, {device}"], took["peer writes"] + start, limit)
