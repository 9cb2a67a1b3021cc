"""NumPy and SciPy, or CuPy's versions of them, behind one set of names."""

from functools import cached_property
from importlib import import_module
from typing import Any

Array = Any  # NumPy's or CuPy's.


class Library:
    """One for each thread, since a random generator can't be shared."""

    def __init__(self, on_gpu: bool) -> None:
        self.xp: Any = import_module("cupy" if on_gpu else "numpy")
        self.fft: Any = import_module("cupy.fft" if on_gpu else "scipy.fft")
        self._scipy = "cupyx.scipy" if on_gpu else "scipy"

    # These two take a second to import, and few cases need them.
    @cached_property
    def signal(self) -> Any:
        return import_module(f"{self._scipy}.signal")

    @cached_property
    def ndimage(self) -> Any:
        return import_module(f"{self._scipy}.ndimage")

    @cached_property
    def random(self) -> Any:
        return self.xp.random.default_rng()
