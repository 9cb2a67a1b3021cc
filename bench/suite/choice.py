"""How well `auto` chooses, in a new process and in one whose GPU is open."""

import json
import math
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from suite import files, jobs, scripts
from suite.cases import CASES
from suite.harness import NOWHERE, Harness
from suite.processes import Sample
from suite.survey import package, timed
from suite.tables import Table, number, quantity
from suite.trials import OPS, Trial, draw

TARGET = 1.15
SOONER_THAN_A_GPU_STARTS = 0.12  # seconds
COLUMNS = ["job", "state", "CPU", "GPU", "auto", "over the better", "verdict"]
CAPTION = f"""\
auto: the time of the device that it chooses, over that of the better one; the target is {TARGET}.
Cold is the command. Warm is a call from Python, on the same file or from an array to a new one."""

Row = list[str]


@dataclass(frozen=True)
class FileJob:
    label: str
    path: Path
    params: dict[str, object] = field(default_factory=dict)


def row(bench: Harness, label: str, state: str, chosen: str, run: Callable[[str], Sample]) -> Row:
    first = run("cpu")["seconds"]
    is_plain = state == "cold" and chosen == "cpu" and first < SOONER_THAN_A_GPU_STARTS
    seconds = {"cpu": first, "cuda": math.inf}
    if not is_plain:
        if state != "cold":
            run("cuda")  # Fills the caches of kernels, for the cold runs too.
        medians = bench.alternate(f"{label}, {state}", {d: partial(run, d) for d in seconds})
        seconds = {device: medians[device]["seconds"] for device in seconds}
    ratio = seconds[chosen] / min(seconds.values())
    times = ["" if math.isinf(one) else quantity(one, "ms") for one in seconds.values()]
    result = [label, state, *times, chosen, number(ratio), "met" if ratio <= TARGET else "MISSED"]
    print(*result, sep=" | ", file=sys.stderr, flush=True)
    return result


def device_in(plan: str) -> str:
    return "cuda" if " on cuda" in plan else "cpu"


def cold(bench: Harness, job: FileJob) -> Row:
    words = [job.path, *(f"{name}={value}" for name, value in job.params.items())]

    def run(device: str) -> Sample:
        with bench.start("flowrun", *words, "--quiet", "--restart", "--device", device) as child:
            return timed(child.finish)

    with bench.start("flowrun", "plan", *words) as child:
        chosen = device_in(child.finish())
    return row(bench, job.label, "cold", chosen, run)


def warm(bench: Harness, label: str, state: str, job: object, **keywords: object) -> Row:
    flowrun = package(bench)
    flowrun.run(Trial("generate", "int64", (1,)).job("cuda", {}, {}), outputs="y")  # Opens the GPU.

    def run(device: str) -> Sample:
        return timed(lambda: flowrun.run(job, runtime={"device": device}, **keywords))

    chosen = device_in(str(flowrun.plan(job, **keywords)))
    return row(bench, label, state, chosen, run)


def saved(bench: Harness, label: str, job: object) -> FileJob:
    path = bench.scratch / f"{label}.yaml"
    path.write_text(json.dumps(job))
    return FileJob(label, path)


def whole_jobs(bench: Harness) -> Iterator[FileJob]:
    source = bench.cached_input()
    cases = {name: CASES[name] for name in ("transform", "stats", "histogram", "spectrometer")}
    cases["cint16 spectrometer"] = replace(CASES["spectrometer"], dtype="cint16")
    for name, case in cases.items():
        yield saved(bench, name, case.job(str(source), bench.size, str(NOWHERE)))
    for name, job in jobs.JOBS.items():
        params = job.params | {"output": NOWHERE if job.is_large else job.output}
        if name == "median_stack":
            params["images"] = files.split(source, scripts.IMAGES) / "*.bin"
        else:
            params["input"] = source
        path = jobs.Runs(bench, name).folder / "job.yaml"
        path.write_text(path.read_text().replace(", live: true", ""))  # So that it may run again.
        yield FileJob(name, path, params)


def trials_by_dtype(bench: Harness) -> Iterator[tuple[Path, list[Trial]]]:
    trials = sorted(draw(bench.seed, bench.size), key=lambda trial: trial.dtype)
    for dtype, alike in groupby(trials, key=lambda trial: trial.dtype):
        yield bench.scratch / f"{dtype}.bin", list(alike)


def from_a_file(bench: Harness, trial: Trial, file: Path) -> FileJob:
    shape = {"frame": trial.shape[1:], "count": trial.shape[0]}
    read = {"path": str(file), "dtype": trial.dtype, **shape}
    return saved(bench, str(trial), trial.job("auto", read, {"path": str(NOWHERE)}))


def all_warm(bench: Harness, whole: list[FileJob]) -> list[Row]:
    def from_file(job: FileJob) -> Row:
        with chdir(job.path.parent):
            return warm(bench, job.label, "warm, file", job.path, params=job.params)

    rows = [from_file(job) for job in whole]
    for file, trials in trials_by_dtype(bench):
        data = Trial("", trials[0].dtype, (max(math.prod(t.shape) for t in trials),)).sample()
        data.tofile(file)
        for trial in trials:
            x = data[: math.prod(trial.shape)].reshape(trial.shape)
            arrays = {"inputs": {"x": x} if OPS[trial.name].reads else {}, "outputs": "y"}
            rows.append(warm(bench, str(trial), "warm, array", trial.job("auto", {}, {}), **arrays))
            rows.append(from_file(from_a_file(bench, trial, file)))
    return rows


def auto(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("auto: skipped, since it needs a GPU", [])
    package(bench)  # So that its errors can come back from the other process.
    whole = list(whole_jobs(bench))
    # In a process of its own, so that nothing keeps the driver up for the cold runs.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, context) as pool:
        rows = pool.submit(all_warm, replace(bench, gpu=None, numpy=None), whole).result()  # type: ignore[arg-type]
    os.sync()
    trials = [from_a_file(bench, t, file) for file, alike in trials_by_dtype(bench) for t in alike]
    for job in whole + trials:
        with chdir(job.path.parent):
            rows.append(cold(bench, job))
    return Table(CAPTION, sorted(rows, key=lambda one: -float(one[-2])), COLUMNS)
