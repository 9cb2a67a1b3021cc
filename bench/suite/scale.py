"""Several devices, several ranks, and the defaults beside what `flowrun tune` finds."""

import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from suite import checks, formulas
from suite.cases import CASES, Node
from suite.harness import NOWHERE, SMALL, Contenders, Harness
from suite.processes import Child, Failure, Sample
from suite.search import Collection
from suite.tables import Table, compare
from suite.units import GiB, KiB

SCHEMES = ["single", "paired", "shared"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
ONE_HOST = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
DISCARD: Node = {"op": "write", "path": str(NOWHERE)}


def save(bench: Harness, name: str, nodes: Sequence[Node], **runtime: Any) -> Path:
    path = bench.scratch / f"{name}.yaml"
    path.write_text(json.dumps({"nodes": nodes, "runtime": runtime}))
    return path


def run(
    bench: Harness,
    job: Path,
    *flags: str,
    ranks: int = 1,
    program: str = "flowrun",
    env: dict[str, str] | None = None,
) -> Sample:
    report_file = bench.scratch / "report.json"
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, str(bench.programs / program), str(job), "-q", *flags]
    start = time.perf_counter()
    with Child([*command, f"--report={report_file}"], bench.timeout, ONE_HOST | (env or {})) as one:
        one.finish()
        seconds = time.perf_counter() - start
    report = json.loads(report_file.read_text())
    return {"seconds": seconds, "streaming": report["streaming_seconds"], "report": report}


def lanes(bench: Harness) -> Table:
    if not bench.gpu:
        return Table("lanes: needs a GPU", [])
    source, output = bench.cached_input(), bench.scratch / "spectra.npy"
    job = save(bench, "lanes", CASES["spectrometer"].job(str(source), 0, str(output))["nodes"])

    def checked(*flags: str, ranks: int = 1) -> Sample:
        output.unlink(missing_ok=True)
        sample = run(bench, job, *flags, ranks=ranks)
        checks.check_spectra(source, output)
        return sample | {"rate": bench.size / sample["streaming"]}

    contenders: Contenders = {"one lane": partial(checked, "--device=cuda")}
    for scheme in SCHEMES:
        flags = "--device=cuda:0,cuda:0", f"--scheme={scheme}"
        contenders[f"two lanes, {scheme}"] = partial(checked, *flags)
    if shutil.which("mpirun"):
        contenders["two ranks"] = partial(checked, "--device=cuda", ranks=2)
    results = bench.alternate("lanes", contenders)
    rows = [
        compare(name, results[name]["rate"], "one lane", results["one lane"]["rate"], "GB/s")
        for name in list(contenders)[1:]
    ]
    return Table("lanes: the spectrometer on one card, streaming", rows)


def unequal(bench: Harness) -> Table:
    """The test devices only wait, so their rates add up whatever the host."""
    source, rows = bench.cached_input(1000 * 32 * KiB), []
    read: Node = {"op": "read", "path": str(source), "dtype": "float32"}
    x, output = np.fromfile(source, np.float32), bench.scratch / "unequal.npy"
    jobs: dict[str, tuple[list[Node], Any]] = {
        "x + 1, in any order": ([{"op": "expr", "expr": "x + 1"}], x + 1),
        "max, merged in order": ([{"op": "reduce", "by": "max"}], x.max()),
    }

    def checked(job: Path, want: Any, *flags: str) -> Sample:
        env = {"FLOWRUN_TEST_LAUNCH_US": "500,1500"}
        sample = run(bench, job, *flags, program="flowrun-test-device", env=env)
        if not np.array_equal(np.load(output), want):
            raise Failure(f"{job.name} gave a wrong result")
        return sample

    for name, (nodes, want) in jobs.items():
        write: Node = {"op": "write", "path": str(output)}
        job = partial(checked, save(bench, "unequal", [read, *nodes, write], chunk="32KiB"), want)
        contenders: Contenders = {
            gpu: partial(job, f"--device={gpu}") for gpu in ("cuda:0", "cuda:1")
        }
        for scheme in SCHEMES:
            contenders[scheme] = partial(job, "--device=cuda:all", f"--scheme={scheme}")
        results = bench.alternate(f"unequal, {name}", contenders)
        ideal = 1 / sum(1 / results[gpu]["streaming"] for gpu in ("cuda:0", "cuda:1"))
        for scheme in SCHEMES:
            times = results[scheme]["streaming"], "their rates' sum", ideal
            rows.append(compare(f"{name}, {scheme}", *times, "s", at_most=1.11))
    return Table("unequal: two test devices, one three times as fast as the other", rows)


def together(bench: Harness) -> Table:
    """The bus limits the GPU here, which leaves the cores free."""
    if not bench.gpu:
        return Table("together: needs a GPU", [])

    def tone(size: int, write: Node) -> Path:
        source: Node = {"op": "generate", "frames": size // 8, "expr": "sin(0.001 * i)"}
        return save(bench, "tone", [source, write])

    output = bench.scratch / "tone.npy"
    run(bench, tone(8 * SMALL, DISCARD | {"path": str(output)}), "--device=cuda:0,cpu")
    if not np.allclose(np.load(output), np.sin(0.001 * np.arange(SMALL)), 0, 1e-12):
        raise Failure("the tone is wrong")
    size = 8 * bench.size
    job = tone(size, DISCARD)
    devices = ["cpu", "cuda:0", "cuda:0,cpu"]
    results = bench.alternate(
        "together", {name: partial(run, bench, job, f"--device={name}") for name in devices}
    )
    rates = {name: size / results[name]["seconds"] for name in devices}
    rows = [
        compare("cuda:0,cpu", rates["cuda:0,cpu"], name, rates[name], "GB/s", at_least=1)
        for name in devices[:2]
    ]
    return Table("together: a float64 tone to /dev/null, whole process", rows)


def ranks(bench: Harness) -> Table:
    """A lone process does less work. Unrelated processes show what the cores themselves allow."""
    if not shutil.which("mpirun"):
        return Table("ranks: needs mpirun", [])
    count = min(8, len(os.sched_getaffinity(0)))
    output, little = bench.scratch / "noise.json", bench.size // 64

    def job(frames: int, write: Node) -> Path:
        noise: Node = {"op": "generate", "frames": frames, "expr": "normal()"}
        return save(bench, "noise", [noise, {"op": "stats"}, write], device="cpu", threads=1)

    def rates(frames: int, sample: Sample) -> Sample:
        return sample | {key: 8 * frames / sample[key] for key in ("seconds", "streaming")}

    def checked(frames: int, processes: int) -> Sample:
        sample = run(bench, job(frames, DISCARD | {"path": str(output)}), ranks=processes)
        stats = json.loads(output.read_text())
        if stats["count"] != frames or abs(stats["std"] - 1) > 5 / frames**0.5:
            raise Failure(f"{stats} are not the statistics of {frames} normal values")
        return rates(frames, sample)

    def unrelated() -> Sample:
        path, start = job(little, DISCARD), time.perf_counter()
        with ExitStack() as stack:
            for child in [
                stack.enter_context(bench.start("flowrun", path, "-q")) for _ in range(count)
            ]:
                child.finish()
        return {"seconds": 8 * count * little / (time.perf_counter() - start)}

    contenders: Contenders = {
        "one": partial(checked, little, 1),
        "ranks": partial(checked, 5 * count * little, count),
        "unrelated": unrelated,
    }
    results = bench.alternate("ranks", contenders)
    ours = results["ranks"]
    rows = [
        compare(label, ours[key], "linear", count * results["one"][key], "GB/s", at_least=0.85)
        for label, key in (("streaming", "streaming"), ("whole, with mpirun", "seconds"))
    ]
    limit = "unrelated processes", results["unrelated"]["seconds"]
    rows.append(compare("streaming", ours["streaming"], *limit, "GB/s"))
    return Table(f"ranks: stats of generated noise on {count} ranks of one thread", rows)


def tunable_jobs(bench: Harness) -> dict[str, Path]:
    """A file of at most 2 GiB is read several times over, which keeps the setting-up short."""
    size = min(bench.size, 2 * GiB)
    source = str(bench.cached_input(size))
    side = int((min(size, GiB) // 4) ** 0.5)
    read: Node = {"op": "read", "path": source, "dtype": "float32"}
    square = read | {"frame": [side], "count": side, "name": "a"}

    def long(name: str, target: Path = NOWHERE) -> list[Node]:
        first, *rest = CASES[name].job(source, 0, str(target))["nodes"]
        return [first | {"path": [source] * (bench.size // size)}, *rest]

    jobs = {}

    def add(name: str, nodes: Sequence[Node], **runtime: Any) -> None:
        if bench.gpu or runtime["device"] == "cpu":
            label = f"{name}, {runtime['device']}"
            jobs[label] = save(bench, label, nodes, **runtime)

    for name in ("spectrometer", "stats", "histogram"):
        for device in ("cuda", "cpu"):
            add(name, long(name), device=device)
    add("transform", long("transform"), device="cpu")
    stencil: Node = {"op": "stencil", "weights": formulas.FIVE_POINT, "steps": 200}
    add("stencil", [square, stencil, DISCARD], device="cuda", device_memory="512MiB")
    keys = read | {"dtype": "uint64"}
    add("sort", [keys, {"op": "sort"}, DISCARD], device="cuda", device_memory="1GiB")
    product: Node = {"op": "matmul", "in": ["a", "a"]}
    add("matmul", [square, product, DISCARD], device="cuda", device_memory="1GiB")
    samples = Collection(bench)
    search: Node = {"op": "hmmsearch", "models": str(samples.all_models().path)}
    targets: Node = {"op": "read", "path": str(samples.targets_for_cells(2e11).path)}
    add("search", [targets, search | {"output": str(NOWHERE)}], device="cuda")
    copy = long("transform", bench.scratch / "never written.bin")
    add("disk to disk", copy, device="cuda", device_memory="256MiB", io="direct")
    return jobs


def tune(bench: Harness) -> Table:
    """The gain is the one that `tune` measures last, in alternating runs. Near 1, it reports 1."""
    rows = []

    def measure(label: str, job: Path) -> None:
        seconds = min(30, bench.timeout / 3)
        with bench.start("flowrun", "tune", job, "--seconds", seconds) as child:
            headline, _, *block = child.finish().splitlines()
        own = json.loads(job.read_text())["runtime"]
        found = [line.strip() for line in block if line.split(":")[0].strip() not in own]
        gain, trials = re.findall(r"gain (\S+):.* (\d+) trials", headline)[0]
        verdict = "met" if float(gain) <= 1.1 else "MISSED"
        rows.append([label, ", ".join(found) or "the defaults", trials, gain, "<= 1.1", verdict])

    for label, job in tunable_jobs(bench).items():
        bench.attempt(f"tune, {label}", partial(measure, label, job))
    columns = ["job", "best settings", "trials", "gain", "target", "verdict"]
    return Table("tune: the defaults beside what it finds", rows, columns)
