"""Fixed costs: of a process, and of a chunk."""

from functools import partial
from pathlib import Path

from suite import checks
from suite.harness import NOWHERE, Contenders, Harness
from suite.processes import Sample
from suite.tables import Table, compare
from suite.units import MiB

CHUNK_TARGETS = {"cpu": 3e-6, "cuda": 10e-6}


def checked(bench: Harness, name: str, source: Path, device: str, *flags: str) -> Sample:
    output = bench.scratch / "output.bin"
    output.unlink(missing_ok=True)
    sample = bench.flowrun(name, source, output, device, *flags)
    checks.check_elementwise(name, source, output)
    return sample


def overhead(bench: Harness) -> Table:
    small = bench.cached_input(10**6)
    job = partial(checked, bench, "transform", small, "auto")
    seconds = bench.alternate("1 MB", {"auto": job}, 5 * bench.repeats)["auto"]["seconds"]
    label = f"1 MB transform, file to file, auto (chose {bench.chosen_device('1 MB')})"
    rows = [compare(label, seconds, "allowance", 20e-3, "ms", at_most=1)]

    source, tiny = bench.cached_input(64 * MiB), ("--chunk", "4KiB")
    contenders: Contenders = {
        device: partial(bench.flowrun, "add one", source, NOWHERE, device, *tiny)
        for device in bench.devices
        if bench.attempt(
            f"chunks, {device}", partial(checked, bench, "add one", small, device, *tiny)
        )
    }
    results = bench.alternate("chunks", contenders)
    for device in bench.devices:
        cost, target = results[device]["chunk_seconds"], CHUNK_TARGETS[device]
        label = f"x + 1 to /dev/null, per 4 KiB chunk, {device}"
        rows.append(compare(label, cost, "allowance", target, "us", at_most=1))
    return Table("overhead", rows)
