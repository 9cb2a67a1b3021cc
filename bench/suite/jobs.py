"""The everyday jobs of graphs/, on noise in the page cache, beside scripts and the limit."""

import json
import math
import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from suite import checks, files, scripts
from suite.harness import NOWHERE, SMALL, Contenders, Harness, Medians
from suite.library import Array, Library
from suite.processes import Child, Failure, Peer, Sample
from suite.scripts import SCRIPTS
from suite.tables import Table, number
from suite.units import GiB, MiB

GRAPHS = Path(__file__).resolve().parents[2] / "graphs"
NUMPY = Library(on_gpu=False)
CUPY_SETTINGS = [{"threads": 12, "piece": 32 * MiB}, {"threads": 6, "piece": 64 * MiB}]
SCIPY_BYTES = GiB  # Scripts on the CPU are timed on no more than this.
DRAIN = """import fcntl, os
fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 2**20)
room = bytearray(2**20)
while os.readv(0, [room]): pass"""


def standard(series: Array) -> Array:
    return (series - series.mean()) / series.std()


def whitened(x: Array) -> Array:
    gain = (
        scripts.TABLES["band"] * (3 / 8 * scripts.WHITENING / scripts.noise_power(NUMPY, x)) ** 0.5
    )
    halves = np.fft.irfft(scripts.long_spectra(NUMPY, x) * gain).reshape(
        -1, 2, scripts.WHITENING // 2
    )
    return np.concatenate([halves[0, 0], (halves[1:, 0] + halves[:-1, 1]).ravel(), halves[-1, 1]])


def means(x: Array) -> Array:
    sums = scripts.kmeans(NUMPY, x)
    return sums[:, :-1] / sums[:, -1:]


@dataclass(frozen=True)
class Job:
    output: str
    params: dict[str, object] = field(default_factory=dict)
    expected: Callable[[Array], Array] | None = None  # Of a whole input. By default, the script's.
    passes: tuple[str, ...] = ()  # Scripts that come before its own.
    is_large: bool = False  # The output is then discarded, but for the check.


JOBS = {
    "fm_radio": Job("out.wav"),
    "spectrogram": Job("out.npy", {"every": scripts.EVERY}),
    "dedisperse": Job(
        "out.npy", {"dm": scripts.DM}, lambda x: standard(scripts.dedisperse(NUMPY, x))
    ),
    "whiten": Job("out.npy", {"dataset": "none"}, whitened, ("noise power",), is_large=True),
    "events": Job("out.csv", {"threshold": scripts.THRESHOLD}),
    "median_stack": Job("out.npy"),
    "nearest": Job(
        "out.csv", {"query": "query.npy"}, lambda x: scripts.best_of([scripts.nearest(NUMPY, x)])
    ),
    "kmeans": Job("out.npy", {"centres": "centres.npy", "k": scripts.CENTRES}, means),
    "quantize": Job("out.bin", {"scales": NOWHERE}, is_large=True),
}


def job_text(name: str) -> str:
    """The job, with what a header would say written into it, so that it reads raw noise."""
    text, case = (GRAPHS / f"{name}.yaml").read_text(), SCRIPTS[name]
    if name == "fm_radio":
        return text
    raw = f"dtype: {case.dtype}, frame: {list(case.frame)}"
    for old, new in {
        "path: $input": f"path: $input, {raw}",
        "path: $images": "path: $images, dtype: float32",
        ", dataset: $dataset": "",
        "x.fch1": scripts.FCH1,
        "x.foff": scripts.FOFF,
        "x.tsamp": scripts.TSAMP,
    }.items():
        text = text.replace(old, str(new))
    return text


def load(path: Path) -> Array:
    if path.suffix == ".csv":
        return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
    if path.suffix == ".wav":
        return wavfile.read(path)[1]
    return np.load(path) if path.suffix == ".npy" else np.fromfile(path, np.uint8)


def require_alike(actual: Array, expected: Array) -> None:
    """A few values may differ much, where rounding moves an angle across π or a point's label."""
    if actual.shape != expected.shape:
        raise Failure(f"wrong output: its shape is {actual.shape}, not {expected.shape}")
    expected = expected.astype(np.float64)
    allowed = 1e-3 * (np.abs(expected) + np.median(np.abs(expected)))
    if np.mean(~(np.abs(actual - expected) <= allowed)) > 0.001:
        checks.require_close(actual, expected, 1e-3)


class Runs:
    def __init__(self, bench: Harness, name: str) -> None:
        self.bench, self.name, self.job = bench, name, JOBS[name]
        self.folder = bench.scratch / name
        self.folder.mkdir()
        (self.folder / "job.yaml").write_text(job_text(name))
        np.save(self.folder / "centres.npy", scripts.TABLES["centres"])
        np.save(self.folder / "query.npy", scripts.TABLES["centres"][0])

    def shell(self, command: str) -> float:
        start = time.perf_counter()
        script = f"cd {shlex.quote(str(self.folder))} && {command}"
        with Child(["sh", "-c", script], self.bench.timeout) as child:
            child.finish()
        return time.perf_counter() - start

    def flowrun(self, source: Path, device: str, keep: bool = False) -> Sample:
        size = source.stat().st_size
        output = NOWHERE if self.job.is_large and not keep else f"{device}-{self.job.output}"
        params = self.job.params | {"output": output}
        pipe = ""
        if self.name == "fm_radio":
            pipe = f"cat {shlex.quote(str(source))} | "
        elif self.name == "median_stack":
            params["images"] = files.split(source, scripts.IMAGES) / "*.bin"
        else:
            params["input"] = source
        words = [self.bench.programs / "flowrun", "job.yaml", "--device", device, "--quiet"]
        words += ["--restart", "--report", "report.json", *(f"{k}={v}" for k, v in params.items())]
        seconds = self.shell(pipe + shlex.join(map(str, words)))
        report = json.loads((self.folder / "report.json").read_text())
        # A job of two passes has two inputs' worth to feed.
        passes = round(report["bytes_read"] / size)
        streaming = passes * size / report["streaming_seconds"]
        return {"rate": size / seconds, "streaming_rate": streaming, "report": report}

    def output(self, device: str) -> Array:
        return load(self.folder / f"{device}-{self.job.output}")

    def rehearse(self, device: str) -> None:
        source, case = self.bench.input(SMALL), SCRIPTS[self.name]
        self.flowrun(source, device, keep=True)
        x = case.view(np.fromfile(source, np.uint8))
        expected = self.job.expected or partial(case.formula, NUMPY)
        require_alike(self.output(device), expected(x))

    def script(self, peer: Peer, size: int, extra: float = 0, **settings: int) -> Sample:
        names = [*self.job.passes, self.name]
        seconds = sum(peer.run(n, self.bench.input(), size, **settings)["seconds"] for n in names)
        return {"rate": size / (seconds + extra)}

    def pipe_limit(self) -> Sample:
        reader = shlex.join([sys.executable, "-S", "-c", DRAIN])
        seconds = self.shell(f"cat {shlex.quote(str(self.bench.input()))} | {reader}")
        return {"rate": self.bench.size / seconds}

    def contenders(self, cupy: Peer, context_seconds: float) -> Contenders:
        bench, source = self.bench, self.bench.cached_input()
        contenders: Contenders = {}
        for device in bench.devices:
            if bench.attempt(f"{self.name}, {device}", partial(self.rehearse, device)):
                contenders[device] = partial(self.flowrun, source, device)
        self.script(bench.numpy, min(bench.size, 8 * SMALL))  # Warms the workers.
        contenders["SciPy"] = partial(self.script, bench.numpy, min(bench.size, SCIPY_BYTES))
        best: dict[str, int] = {}

        def on_gpu() -> Sample:
            if not best:
                trial = partial(self.script, cupy, min(bench.size, GiB))
                trial(0, **CUPY_SETTINGS[0])  # Compiles the kernels.
                best.update(max(CUPY_SETTINGS, key=lambda one: trial(0, **one)["rate"]))
            return self.script(cupy, bench.size, context_seconds, **best)

        if bench.gpu:
            contenders["CuPy"] = on_gpu
            contenders["limit"] = partial(bench.limit, "feed", source)
        if self.name == "fm_radio":
            contenders["limit"] = self.pipe_limit
        return contenders

    def measure(self, cupy: Peer, context_seconds: float) -> list[str]:
        bench = self.bench
        results = bench.alternate(self.name, self.contenders(cupy, context_seconds))
        chosen = "cpu"
        if bench.gpu:
            chosen = self.flowrun(bench.input(), "auto")["report"]["device"].split(":")[0]
            if not self.job.is_large:
                agree = partial(require_alike, self.output("cuda"), self.output("cpu"))
                bench.attempt(f"{self.name}, the devices' outputs", agree)
        return [self.name, chosen, *figures(results)]


def figures(results: Medians) -> list[str]:
    def best(key: str, *names: str) -> float:
        rates = [results[name][key] for name in names]
        return max((rate for rate in rates if not math.isnan(rate)), default=math.nan)

    over_script = best("rate", "cpu", "cuda") / best("rate", "SciPy", "CuPy")
    of_limit = best("streaming_rate", "cpu", "cuda") / results["limit"]["rate"]
    rates = [results[name]["rate"] for name in ("cpu", "cuda", "SciPy", "CuPy")]
    rates += [results[name]["streaming_rate"] for name in ("cpu", "cuda")]
    rates += [results["limit"]["rate"]]
    verdict = "met" if over_script >= 2 or of_limit >= 0.9 else "MISSED"
    return [*(number(rate / 1e9) for rate in rates), number(over_script), number(of_limit), verdict]


def everyday(bench: Harness) -> Table:
    """$FLOWRUN_JOBS may name some of the jobs."""
    rows: list[list[str]] = []
    with bench.cupy() as cupy:
        # One process serves all the scripts, which also keeps the driver up for flowrun. They are
        # charged what a context takes to make beside that one, as flowrun's is.
        context_seconds = 0.0
        if bench.gpu:
            cupy.ask("start", "", NOWHERE)
            context_seconds = bench.context_seconds()

        def measure(name: str) -> None:
            rows.append(Runs(bench, name).measure(cupy, context_seconds))
            print(*rows[-1], file=sys.stderr, flush=True)

        for name in os.environ.get("FLOWRUN_JOBS", " ".join(JOBS)).split():
            bench.attempt(name, partial(measure, name))
    columns = ["job", "auto", "CPU whole", "GPU whole", "SciPy", "CuPy", "CPU streaming"]
    columns += ["GPU streaming", "limit", "whole / script", "streaming / limit", "verdict"]
    caption = (
        "everyday: GB/s; the target is 2 times the best script, or 0.9 of the feed or the pipe"
    )
    caption += f"; CuPy's times include {context_seconds:.2f} s for a context"
    return Table(caption, rows, columns)
