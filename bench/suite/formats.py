"""Seeded trials of every format, of many small files and of pipes, with the worst ratio first."""

import re
import shutil
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from suite import files, format_batches, format_pipes
from suite.format_rig import Calls, Rig, sync, timed
from suite.format_trials import FORMATS, Format, draw
from suite.harness import Harness
from suite.library import Array
from suite.processes import Child, Failure
from suite.survey import SMALL_BYTES, require_same, worst_first
from suite.tables import Table
from suite.trials import Trial

CAPTION = """\
formats: inputs are cached, and outputs synced. `read` and `write` are warm calls from Python, with
the array on the device, where CuPy moves it for the peer. `copy` is a whole process that copies the
file, or makes a .npy of one that can't be written; its peer reads and then writes, and both pay
for starting CUDA. Formats take a share of --size, as their shapes show. The limit is the time to
read as many plain bytes into new memory or the GPU, or to write the file's bytes directly; it
leaves out all decoding and encoding."""


class Contest:
    """One file of one format, which the peer makes and both sides read."""

    def __init__(self, rig: Rig, trial: Trial, form: Format, folder: Path) -> None:
        self.rig, self.trial, self.form = rig, trial, form
        self.x = form.values(trial.sample())
        self.copy_as = form if form.writes else FORMATS["npy"]
        self.theirs = folder / f"peer{form.suffix}"
        self.ours = folder / "flowrun"
        self.loaded = self.x  # What reading gives, once the peer has read.
        self.sizes: dict[str, int] = {}

    def run(self) -> None:
        rig, form, large = self.rig, self.form, self.x.nbytes > SMALL_BYTES
        calls: Calls = {}
        if form.writes:
            calls["peer writes"] = partial(self.peer_writes, form, self.theirs, self.x)
        else:
            self.peer_writes(form, self.theirs, self.x)
        if form.reads:
            calls["peer reads"] = self.peer_reads
        if large and not form.writes:
            calls["peer writes"] = lambda: self.peer_writes(
                self.copy_as, self.theirs.with_name("copy.npy"), self.loaded
            )
        ways = ["read"] * form.reads + ["write"] * form.writes
        ways += ["command"] * (form.reads and large)
        for device in rig.bench.devices:
            calls |= {f"{way}, {device}": partial(getattr(self, way), device) for way in ways}
        if rig.bench.gpu:
            calls["upload"] = lambda: timed(rig.place, self.loaded, "cuda")
            calls["download"] = lambda: timed(rig.fetch, rig.place(self.x, "cuda"))
        # A first call loads libraries and compiles kernels, and the peer's make the file.
        for name, call in calls.items():
            if not large or (form.computes and rig.bench.gpu and not name.endswith("cpu")):
                call()
        seconds = rig.seconds(str(self.trial), calls, self.x.nbytes)
        for device in rig.bench.devices:
            for way in ways:
                verb, through = ("copy", way) if way == "command" else (way, "Python")
                case = f"{verb} {self.trial}", device, through
                rig.add(
                    case, seconds[f"{way}, {device}"], *self.peer_and_limit(way, device, seconds)
                )

    def peer_and_limit(self, way: str, device: str, took: dict[str, float]) -> tuple[float, float]:
        rig, on_gpu = self.rig, device != "cpu"
        if way == "read":
            size = max(self.theirs.stat().st_size, self.loaded.nbytes)
            return took["peer reads"] + (on_gpu and took["upload"]), rig.read_limit(size, device)
        moving = max(rig.write_limit(self.sizes.get(way, 0)), rig.read_limit(self.x.nbytes, device))
        if way == "write":
            return took["peer writes"] + (on_gpu and took["download"]), moving
        start = rig.start_of(device)
        return took["peer reads"] + took["peer writes"] + start, moving + start

    def peer_writes(self, form: Format, path: Path, x: Array) -> float:
        files.remove(path)
        seconds = timed(form.save, path, x)
        return seconds + timed(sync, *path.parent.glob(f"{path.stem}.*"), path.parent)

    def peer_reads(self) -> float:
        start = time.perf_counter()
        loaded = self.form.load(self.theirs, self.x)
        seconds = time.perf_counter() - start
        self.loaded = loaded
        return seconds

    def read(self, device: str) -> float:
        start = time.perf_counter()
        y = self.rig.read(self.form.reading(self.theirs, self.x), self.loaded, device)
        seconds = time.perf_counter() - start
        require_same(self.rig.fetch(y), self.loaded)
        return seconds

    def write(self, device: str) -> float:
        path, x = self.ours.with_suffix(self.form.suffix), self.rig.place(self.x, device)
        write = partial(self.rig.write, x, self.form.writing(path), device)
        return self.checked("write", write, self.form, self.x)

    def command(self, device: str) -> float:
        path = self.ours.with_suffix(self.copy_as.suffix)
        nodes = [*self.form.reading(self.theirs, self.x), self.copy_as.writing(path)]
        command = self.rig.command({"nodes": nodes}, device)

        def run() -> None:
            with Child(command, self.rig.bench.timeout) as child:
                child.finish()

        return self.checked("command", run, self.copy_as, self.loaded)

    def checked(self, way: str, write: Callable[[], None], form: Format, x: Array) -> float:
        path = self.ours.with_suffix(form.suffix)
        seconds = timed(write)
        self.sizes[way] = path.stat().st_size
        written = form.load(path, x)
        files.remove(path)
        if form.suffix != ".png":
            require_same(written, x)
        elif len(np.unique(written[::5, ::5])) < 50:
            raise Failure("the picture shows nothing")
        return seconds


def compete(rig: Rig, trial: Trial, form: Format) -> None:
    folder = rig.bench.scratch / "formats"
    folder.mkdir()
    try:
        Contest(rig, trial, form, folder).run()
    finally:
        shutil.rmtree(folder)
        files.remove(folder)


def formats(bench: Harness) -> Table:
    rig = Rig(bench)
    for name, form in FORMATS.items():
        if not re.search(bench.only, name):
            continue
        if missing := [module for module in form.needs if not find_spec(module)]:
            print(f"{name}: skipped, since it needs {', '.join(missing)}", flush=True)
            continue
        for size in sorted({SMALL_BYTES, max(SMALL_BYTES, int(bench.size * form.share))}):
            trial = draw(bench.seed, name, form, size)
            bench.attempt(str(trial), partial(compete, rig, trial, form))
    for size in (SMALL_BYTES, bench.size // 8):
        for name, trials in (("pipes", format_pipes), ("small files", format_batches)):
            if re.search(bench.only, name):
                bench.attempt(name, partial(trials.compete, rig, size))
    return worst_first(CAPTION, rig.rows)
