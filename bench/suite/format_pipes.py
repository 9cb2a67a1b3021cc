"""Raw data from `cat` into an array, and from `cat` through a process to another `cat`."""

import fcntl
import os
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from suite import files
from suite import format_peers as peers
from suite.format_rig import Calls, Rig, sync, timed
from suite.format_trials import RAW, draw
from suite.library import Array
from suite.processes import Child
from suite.survey import SMALL_BYTES, require_same
from suite.units import MiB


def from_cat(path: Path, take: Callable[[IO[bytes]], Array]) -> Array:
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, bufsize=0) as cat:
        assert cat.stdout
        fcntl.fcntl(cat.stdout, fcntl.F_SETPIPE_SZ, MiB)
        return take(cat.stdout)


def drain(source: IO[bytes], to: IO[bytes] | None = None) -> None:
    piece = memoryview(bytearray(MiB))
    while count := os.readv(source.fileno(), [piece]):
        if to:
            to.write(piece[:count])


def pass_on(source: IO[bytes]) -> None:
    with subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as cat:
        assert cat.stdin
        fcntl.fcntl(cat.stdin, fcntl.F_SETPIPE_SZ, MiB)
        drain(source, cat.stdin)


def compete(rig: Rig, size: int) -> None:
    trial = draw(rig.bench.seed, "pipe", RAW, size)
    x, path = trial.sample(), rig.bench.scratch / "piped.bin"
    peers.save_raw(path, x)
    sync(path)

    def read(device: str, pipe: IO[bytes]) -> Array:
        return rig.read(RAW.reading(f"/dev/fd/{pipe.fileno()}", x), x, device)

    def peer_reads(device: str, pipe: IO[bytes]) -> Array:
        return rig.place(peers.read_all(pipe, x), device)

    def through(device: str, last: str = "cat > /dev/null") -> None:
        command = rig.command({"nodes": [*RAW.reading("-", x), RAW.writing("-")]}, device)
        line = f'cat "$0" | {shlex.join(command)} | {last}'
        with Child(["bash", "-o", "pipefail", "-c", line, str(path)], rig.bench.timeout) as shell:
            shell.finish()

    for device in rig.bench.devices:
        require_same(rig.fetch(from_cat(path, partial(read, device))), x)
        takers = {"read": partial(read, device), "peer": partial(peer_reads, device)}
        calls: Calls = {
            name: partial(timed, from_cat, path, take)
            for name, take in (takers | {"limit": drain, "peer passes": pass_on}).items()
        }
        if size > SMALL_BYTES:
            through(device, 'cmp - "$0"')
            calls["command"] = partial(timed, through, device)
        took, start = rig.seconds(f"{trial}, {device}", calls, size), rig.start_of(device)
        rig.add((f"read {trial}", device, "Python"), took["read"], took["peer"], took["limit"])
        if size > SMALL_BYTES:
            others = took["peer passes"] + start, took["limit"] + start
            rig.add((f"copy {trial}", device, "command"), took["command"], *others)
    files.remove(path)
