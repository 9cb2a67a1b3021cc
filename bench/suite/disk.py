"""Workloads that go from disk to disk: the input evicted, the output synced."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from suite import checks, files
from suite.cached import CachedJob, auto_row
from suite.harness import Contenders, Harness
from suite.processes import Failure, Sample
from suite.tables import Table, compare
from suite.units import GiB, MiB

CAP = 256 * MiB
COPY_METHODS = [("direct", 4, 16 * MiB), ("direct", 16, 4 * MiB), ("buffered", 8, 4 * MiB)]


def capped_transform(bench: Harness, source: Path, device: str) -> Sample:
    output = bench.scratch / "output.bin"
    flags = ["--device-memory", str(CAP // MiB) + "MiB"] if device == "cuda" else []
    files.evict(source)
    try:
        sample = bench.flowrun("transform", source, output, device, *flags)
        checks.check_elementwise("transform", source, output)
    finally:
        files.remove(output)
    return sample


def copy(bench: Harness, source: Path, size: int, method: tuple[str, int, int]) -> Sample:
    output = bench.scratch / "copy.bin"
    files.evict(source)
    try:
        return {"seconds": size / bench.limit("copy", source, output, size, *method)["rate"]}
    finally:
        files.remove(output)


def fastest_copy_method(bench: Harness, source: Path) -> tuple[str, int, int]:
    seconds = {}
    for method in COPY_METHODS:
        try:
            seconds[method] = copy(bench, source, min(bench.size, GiB), method)["seconds"]
        except Failure:
            if method[0] != "direct":  # Some file systems refuse direct I/O.
                raise
    return min(seconds, key=lambda method: seconds[method])


def transform(bench: Harness) -> Table:
    job = CachedJob(bench, "transform")
    auto = auto_row(bench, "transform", job.on_every_device(with_peers=False))
    auto[0] = f"cached to /dev/null, {auto[0]}"

    device = bench.devices[-1]
    method = fastest_copy_method(bench, job.source)
    contenders: Contenders = {
        device: partial(capped_transform, bench, job.source, device),
        "copy": partial(copy, bench, job.source, bench.size, method),
    }
    results = bench.alternate("transform on disk", contenders)
    ours, theirs = results[device]["seconds"], results["copy"]["seconds"]
    against = f"fastest copy ({method[0]}, {method[1]} threads)"
    row = compare(f"disk to disk, {device}, time", ours, against, theirs, "s", at_most=1.05)
    return Table("transform: input evicted, output synced, 256 MiB of GPU memory", [row, auto])


def cap(bench: Harness) -> Table:
    gpu = bench.gpu
    if not gpu:
        return Table("cap: skipped, since it needs a GPU", [])
    source = bench.input(10 * GiB)

    before = gpu.used_bytes()
    with bench.start("flowrun-limits", "idle") as context:
        context.read_line()
        idle = gpu.used_bytes()
        context.finish()
    deadline = time.monotonic() + 5
    while gpu.used_bytes() > before and time.monotonic() < deadline:
        time.sleep(0.01)

    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(capped_transform, bench, source, "cuda")
        while wait([running], timeout=0.005).not_done:
            peak = max(peak, gpu.used_bytes())
    sample = running.result()
    sample.update(bytes_before=before, idle_bytes=idle, peak_bytes=peak)
    bench.samples["cap, cuda"] = [sample]
    if peak <= idle:
        raise Failure("the driver's count never rose above that of an idle context")

    counted = sample["report"]["peak_device_bytes"]
    rows = [
        compare(
            "peak by the driver, less an idle context", peak - idle, "cap", CAP, "MiB", at_most=1
        ),
        compare("peak by flowrun's report", counted, "cap", CAP, "MiB", at_most=1),
    ]
    caption = (
        f"cap: one transform of 10 GiB, disk to disk, in {sample['seconds']:.1f} s; "
        f"an idle context holds {(idle - before) / MiB:.0f} MiB"
    )
    return Table(caption, rows)
