"""Child processes that can't outlast their time limit."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

Sample = dict[str, Any]

PEER_ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    # The loops already use every core.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "NUMEXPR_NUM_THREADS": "1",
    # Otherwise malloc returns NumPy's temporaries to the kernel, and each piece faults them in.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}


class Failure(Exception):
    """A program failed, ran out of time or gave a wrong result."""


class Child:
    """A program and any that it starts, all ended on leaving the `with` block."""

    def __init__(self, command: list[str], timeout: float, env: dict[str, str] | None = None):
        self.name = " ".join([Path(command[0]).name, *command[1:]])
        self.timeout = timeout
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._kill()
        self.process.wait()

    def finish(self) -> str:
        """Waits for a successful exit, and returns the output."""
        with self._deadline():
            output, _ = self.process.communicate()
        if self.process.returncode != 0:
            raise Failure(f"exit status {self.process.returncode} from {self.name}")
        return output

    def read_line(self) -> str:
        assert self.process.stdout
        with self._deadline():
            line: str = self.process.stdout.readline()
        if not line:
            raise Failure(f"no answer from {self.name}")
        return line

    def _kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    # subprocess's own timeout polls, which would add up to 50 ms to a timing.
    @contextmanager
    def _deadline(self) -> Iterator[None]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._kill()

        timer = threading.Timer(self.timeout, expire)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
        if expired.is_set():
            raise Failure(f"over {self.timeout:.0f} s in {self.name}")


class Peer:
    """The process of suite.peer, started when first asked and again after a failure."""

    def __init__(self, library: str, timeout: float) -> None:
        self.command = [sys.executable, "-m", "suite.peer", library]
        self.timeout = timeout
        self.child: Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.child:
            self.child.close()
        self.child = None

    def ask(self, method: str, name: str, path: Path, **arguments: object) -> Sample:
        self.child = self.child or Child(self.command, self.timeout, PEER_ENVIRONMENT)
        request = {"method": method, "name": name, "path": path, **arguments}
        try:
            print(json.dumps(request, default=str), file=self.child.process.stdin, flush=True)
            return dict(json.loads(self.child.read_line()))
        except Exception:
            self.close()
            raise

    def run(self, name: str, path: Path, size: int | None = None, **arguments: object) -> Sample:
        """Times a case on the file, or on its first `size` bytes."""
        size = size or path.stat().st_size
        sample = self.ask("run", name, path, size=size, **arguments)
        return sample | {"rate": size / sample["seconds"]}
