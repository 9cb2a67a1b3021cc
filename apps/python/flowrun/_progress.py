"""How far a job has come, and a bar that shows it."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    seconds: float
    bytes: int
    fraction: float | None


def show_bar(progress: Progress) -> None:
    """Redraws one line, as terminals and notebooks both do. A log gets only the last."""
    width, done = 24, progress.fraction
    in_notebook = "ipykernel" in sys.modules
    to = sys.stdout if in_notebook else sys.stderr  # a notebook shows stderr as an error
    if done != 1 and not in_notebook and not to.isatty():
        return
    rate = progress.bytes / max(progress.seconds, 1e-9)
    line = f"{progress.bytes / 2**20:,.1f} MiB  {rate / 1e9:.2f} GB/s"
    if done is not None:
        line = f"[{'#' * int(done * width):<{width}}] {done:4.0%}  {line}"
    if done and done < 1:
        line += "  {}:{:02} left".format(*divmod(int(progress.seconds * (1 - done) / done), 60))
    print(f"\r{line:<78}", end="\n" if done == 1 else "", file=to, flush=True)
