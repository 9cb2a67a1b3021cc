"""Runs the flowrun command in a folder of its own.

Environment:
    FLOWRUN_BIN         the folder with the programs (build/bin)
    FLOWRUN_WRAPPER     a command prefix, such as compute-sanitizer; it must keep off stdout
    FLOWRUN_MPIRUN      what starts ranks, before -n; see scripts/check-clusters
    FLOWRUN_SEEDS       how many seeds each random test tries
    FLOWRUN_FIRST_SEED  the first of them (0)
"""

import contextlib
import functools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FLOWRUN_BIN", ROOT / "build" / "bin")).resolve()
WRAPPER = shlex.split(os.environ.get("FLOWRUN_WRAPPER", ""))
PRELOAD_FAULTS = f"{os.environ.get('LD_PRELOAD', '')} {BIN / 'flowrun-test-faults.so'}"
HANG_SECONDS = 900 if WRAPPER else 90

KiB, MiB = 2**10, 2**20
UNITS = {"": 1, "B": 1, "KiB": KiB, "MiB": MiB, "GiB": 2**30}
BUDGET_ADVICE = re.compile(r"set (device_memory|host_memory) to at least (\d+)([KMG]iB|B|)")


def seeds(default):
    first = int(os.environ.get("FLOWRUN_FIRST_SEED", 0))
    return range(first, first + int(os.environ.get("FLOWRUN_SEEDS", default)))


@functools.cache
def has_gpu():
    listing = subprocess.run(
        [BIN / "flowrun", "devices"], capture_output=True, text=True, timeout=HANG_SECONDS
    )
    return any(line.startswith("cuda:0") for line in listing.stdout.splitlines())


def flow_style(value):
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=2**30).strip()


def job_text(job):
    """YAML for a job given as text, a list of nodes or a mapping. Node k is on line k + 2."""
    if isinstance(job, str):
        return job
    if isinstance(job, list):
        job = {"nodes": job}
    lines = ["nodes:", *(f"  - {flow_style(node)}" for node in job["nodes"])]
    lines += [f"{key}: {flow_style(value)}" for key, value in job.items() if key != "nodes"]
    return "\n".join(lines) + "\n"


def flags(settings):
    return [
        word for key, value in settings.items() for word in ("--" + key.replace("_", "-"), value)
    ]


@dataclass
class Result:
    status: int
    stdout: bytes
    stderr: str
    transcript: str
    report: dict | None = None

    @property
    def text(self):
        return self.stdout.decode()

    def expect(self, status):
        __tracebackhide__ = True
        if status is not None and self.status != status:
            raise AssertionError(f"exit status {self.status}, not {status}\n{self.transcript}")
        return self

    def says(self, *phrases):
        __tracebackhide__ = True
        for phrase in phrases:
            if phrase not in self.stderr:
                raise AssertionError(f"stderr lacks {phrase!r}\n{self.transcript}")
        return self

    def advised_caps(self):
        """The runtime keys and the bytes that a refusal asks for."""
        advice = BUDGET_ADVICE.findall(self.stderr)
        return {key: int(count) * UNITS[unit] for key, count, unit in advice}


class Flowrun:
    """One device and one working directory. `notes` holds what a job must not see."""

    def __init__(self, device, folder, notes, cache):
        self.device = device
        self.folder = folder
        self.notes = notes
        self.program = BIN / ("flowrun-test-device" if device == "test" else "flowrun")
        self.program_words = []
        self.device_flags = ["--device", "cpu" if device == "cpu" else "cuda"]
        self.env = {"FLOWRUN_CACHE": str(cache)}

    def compile_kernels(self):
        """Makes the test device also pass each generated kernel through NVRTC."""
        self.env["FLOWRUN_TEST_NVRTC"] = os.environ.get("FLOWRUN_TEST_NVRTC", "1")

    def use_python(self):
        """Runs `python -m flowrun`, which has no test device."""
        self.program, self.program_words = sys.executable, ["-m", "flowrun"]
        paths = [str(ROOT / "apps" / "python"), os.environ.get("PYTHONPATH", "")]
        self.env |= {"PYTHONPATH": os.pathsep.join(paths), "PYTHONDONTWRITEBYTECODE": "1"}

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            path.write_bytes(content.tobytes())
        return path

    def load(self, name):
        return np.load(self.folder / name)

    def read(self, name):
        return (self.folder / name).read_bytes()

    def files(self):
        paths = self.folder.rglob("*")
        return {str(path.relative_to(self.folder)) for path in paths if not path.is_dir()}

    def job_file(self, job):
        return job if isinstance(job, Path) else self.save("job.yaml", job_text(job)).name

    def command(self, *args, status=0, stdin=b"", env=None, prefix=()):
        """Runs the program with exactly these arguments. `status=None` accepts any."""
        __tracebackhide__ = True
        with self._spawn(args, env, prefix) as process:
            return self.finish(process, stdin).expect(status)

    def run(self, job, *args, status=0, stdin=b"", env=None, prefix=(), **settings):
        """Runs a job on this device. Keywords are runtime keys, passed as flags."""
        __tracebackhide__ = True
        report = self.notes / "report.json"
        report.unlink(missing_ok=True)
        args = [self.job_file(job), *args, *self.device_flags, *flags(settings), "--report", report]
        result = self.command(*args, status=status, stdin=stdin, env=env, prefix=prefix)
        if result.status == 0:
            result.report = json.loads(report.read_text())
        return result

    def run_within(self, job, stdin=b"", **settings):
        """Like `run`, but takes the advice of a refusal, and checks that and the peaks."""
        result = self.run(job, status=None, stdin=stdin, **settings)
        if advice := result.status == 2 and result.advised_caps():
            settings |= advice
            for key, size in advice.items():
                self.run(job, status=2, stdin=stdin, **settings | {key: max(1, size // 2 - 1)})
            result = self.run(job, stdin=stdin, **settings)
        result.expect(0)
        for memory in ("device", "host"):
            peak = result.report[f"peak_{memory}_bytes"]
            budget = settings.get(f"{memory}_memory", peak)
            assert peak <= budget, f"{memory} peak of {peak} bytes\n{result.transcript}"
        return result

    def start(self, job, *args, prefix=(), **settings):
        """A context with the running process, whose three streams are pipes."""
        words = [self.job_file(job), *args, *self.device_flags, *flags(settings)]
        return self._spawn(words, prefix=prefix)

    def finish(self, process, stdin=b""):
        stdout, stderr = process.communicate(stdin)
        stderr = stderr.decode(errors="replace")
        job = self.folder / "job.yaml"
        parts = [f"cd {self.folder} && {shlex.join(process.args)}", stderr]
        if job.is_file():
            parts.insert(1, job.read_text(errors="replace")[:20_000])
        if process.returncode == -signal.SIGKILL:
            parts.append(f"killed, as happens to a run that hangs for {HANG_SECONDS} s")
        return Result(process.returncode, stdout, stderr, "\n".join(parts))

    @contextlib.contextmanager
    def _spawn(self, args, env=None, prefix=()):
        process = subprocess.Popen(
            [str(word) for word in (*prefix, *WRAPPER, self.program, *self.program_words, *args)],
            cwd=self.folder,
            env={**os.environ, **self.env, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

        def kill():
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

        # Killing the group ends any read, write or wait on the process that a test is stuck in.
        watchdog = threading.Timer(HANG_SECONDS, kill)
        watchdog.start()
        with process:
            try:
                yield process
            finally:
                watchdog.cancel()
                kill()
