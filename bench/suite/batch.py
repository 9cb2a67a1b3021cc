"""Many small files through `each`, from disk to disk, beside one file of their size."""

import json
import os
import shutil
import time
from functools import partial
from pathlib import Path

from suite import checks, files
from suite.cases import CASES
from suite.disk import CAP, capped_transform
from suite.harness import Contenders, Harness
from suite.processes import Failure, Sample
from suite.tables import Table, compare

FILE_BYTES = 10**6


def each(bench: Harness, folder: Path, device: str) -> Sample:
    sources = sorted(folder.iterdir())
    outputs, job = bench.scratch / "outputs", bench.scratch / "each.yaml"
    outputs.mkdir()
    nodes = CASES["transform"].job("${input}", 0, f"{outputs}/${{input.stem}}.bin")
    job.write_text(json.dumps({"each": {"input": f"{folder}/*.bin"}} | nodes))
    for source in sources:
        files.evict(source)
    try:
        start = time.perf_counter()
        with bench.start(
            "flowrun", job, "--quiet", "--device", device, "--device-memory", CAP
        ) as run:
            run.finish()
            seconds = time.perf_counter() - start
        if sorted(os.listdir(outputs)) != [source.name for source in sources]:
            raise Failure("wrong output: the files are not one for each input")
        for k in checks.sampled(len(sources), 8):
            checks.check_elementwise("transform", sources[k], outputs / sources[k].name)
    finally:
        shutil.rmtree(outputs)
        files.remove(outputs)
    return {"rate": sum(source.stat().st_size for source in sources) / seconds}


def batch(bench: Harness) -> Table:
    source, count = bench.input(), round(bench.size / FILE_BYTES)
    folder = files.split(source, count)
    devices = ["auto", *bench.devices[1:]]
    contenders: Contenders = {device: partial(each, bench, folder, device) for device in devices}
    contenders["one file"] = partial(capped_transform, bench, source, "auto")
    results = bench.alternate("batch", contenders)
    whole = results["one file"]["rate"]
    rows = [
        compare(
            f"{count} files, {device}",
            results[device]["rate"],
            "one file",
            whole,
            "GB/s",
            at_least=0.5,
        )
        for device in devices
    ]
    return Table("batch: the transform, inputs evicted, outputs synced", rows)
