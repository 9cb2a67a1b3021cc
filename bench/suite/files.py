"""Input files, and their place in the page cache."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from suite.units import MiB


def noise_file(folder: Path, size: int) -> Path:
    """Normal float32 values, made once and kept. Cases of other dtypes reinterpret the bytes."""
    path = folder / f"noise-{size}.bin"
    if path.exists():
        return path
    partial = path.with_suffix(".partial")
    piece = 8 * MiB
    with open(partial, "wb") as file:

        def fill(start: int) -> None:
            random = np.random.Generator(np.random.SFC64(start))
            values = random.standard_normal(min(piece, size - start) // 4, dtype=np.float32)
            if os.pwrite(file.fileno(), values.data, start) != values.nbytes:
                raise OSError(f"no room for {path}")

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(fill, range(0, size, piece)))
        # Write-back would otherwise run during the first timings.
        os.fsync(file.fileno())
    return partial.rename(path)


def split(source: Path, count: int) -> Path:
    """A folder of `count` equal parts of a file, in whole float32 values, made once and kept."""
    folder = source.with_name(f"{source.stem}-in-{count}")
    if folder.exists():
        return folder
    partial = folder.with_suffix(".partial")
    partial.mkdir(exist_ok=True)
    size = source.stat().st_size // count // 4 * 4

    def copy(k: int) -> None:
        np.fromfile(source, np.uint8, size, offset=k * size).tofile(partial / f"{k}.bin")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(copy, range(count)))
    os.sync()
    return partial.rename(folder)


def evict(path: Path) -> None:
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def remove(path: Path) -> None:
    """Also waits for the blocks to be freed, so that the next timing doesn't pay for it."""
    path.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
