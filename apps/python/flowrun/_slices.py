"""Inputs and outputs that can't be used where they lie, and so pass through slices."""

import contextlib
import ctypes
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowrun import _native
from flowrun._arrays import adopted, dtype_name, sizes, unmasked, view_of
from flowrun._native import Array, InputError, library

_Box = tuple[slice, ...]
_THREAD_SAFE = {"dask", "numpy", "xarray", "zarr"}
_MOST_HELD_BACK = 64 * 2**20


def as_array(value: Any) -> Any:
    """A table or its column, whose slices go by other rules and whose dtypes may be its own."""
    is_tabular = hasattr(value, "iloc") or not isinstance(getattr(value, "dtype", None), np.dtype)
    return value.to_numpy() if is_tabular and hasattr(value, "to_numpy") else value


def is_sliceable(value: object) -> bool:
    has_type = hasattr(value, "shape") and hasattr(value, "dtype")
    return has_type and (hasattr(value, "__getitem__") or hasattr(value, "aszarr"))


def _chunks_of(array: Any) -> list[int] | None:
    """Dask lists every chunk's size, and xarray keeps a file's in `encoding`."""
    encoding = getattr(array, "encoding", None) or {}
    chunks = getattr(array, "chunks", None) or encoding.get("chunksizes") or encoding.get("chunks")
    if callable(chunking := getattr(array, "chunking", None)):  # netCDF4
        chunks = chunking()
    if not isinstance(chunks, tuple | list) or len(chunks) != len(array.shape):
        return None
    return [max(1, max(size) if isinstance(size, tuple) else int(size)) for size in chunks]


def dtype_of(array: Any) -> Any:
    """netCDF4 states the stored type, but its slices are unpacked."""
    is_unpacked = hasattr(array, "set_auto_scale") and all(array.shape)
    return array[(slice(1),) * len(array.shape)].dtype if is_unpacked else array.dtype


class _Pages:
    """A series or a page of tifffile's, whose own slices are lists of pages."""

    def __init__(self, tiff: Any) -> None:
        self._tiff, self.shape, self.dtype = tiff, tuple(tiff.shape), tiff.dtype
        pages = len(tiff) if hasattr(tiff, "__len__") else 1
        self._per_frame = pages // self.shape[0] if pages % self.shape[0] == 0 else 0
        self.chunks = (1, *self.shape[1:]) if self._per_frame else self.shape

    def __getitem__(self, box: _Box) -> Any:
        if not self._per_frame or self.shape[0] == 1:
            return self._tiff.asarray()[box]
        pages = range(box[0].start * self._per_frame, box[0].stop * self._per_frame)
        return self._tiff.asarray(key=pages).reshape(-1, *self.shape[1:])


def _like(shape: Any, dtype: Any) -> Array:
    if not all(isinstance(size, int | np.integer) for size in shape):
        raise InputError(f"the array's shape {shape} isn't known; compute its chunks' sizes first")
    return Array(None, dtype_name(dtype), len(shape), sizes(shape))


def _on_host(part: Any) -> Any:
    return part.get() if hasattr(part, "__cuda_array_interface__") else np.asanyarray(part)


class SliceWriter:
    """Assigns whole chunks where it can, since a part of one is read and compressed again."""

    def __init__(self, array: Any, turn: contextlib.AbstractContextManager[object]) -> None:
        self._array, self._turn = array, turn
        self._held: list[NDArray[Any]] = []
        self._assigned = self._taken = 0
        self._band = 1
        if is_sliceable(array) and (chunks := getattr(array, "shards", None) or _chunks_of(array)):
            frame_bytes = np.dtype(array.dtype).itemsize * math.prod(array.shape[1:])
            self._band = chunks[0] if chunks[0] * frame_bytes <= _MOST_HELD_BACK else 1

    def take(self, given: Any) -> None:
        frames = adopted(given.contents).copy()
        if frames.ndim == 0:
            return self._assign(..., frames)
        self._held.append(frames)
        self._taken += len(frames)
        self._assign_until(self._taken - self._taken % self._band)

    def finish(self) -> Any:
        """Returns the part that was written."""
        self._assign_until(self._taken)
        shape = getattr(self._array, "shape", ())
        return self._array[: self._taken] if shape and self._taken < shape[0] else self._array

    def _assign_until(self, end: int) -> None:
        if (count := end - self._assigned) == 0:
            return
        frames = self._held[0] if len(self._held) == 1 else np.concatenate(self._held)
        self._held = [frames[count:].copy()] if count < len(frames) else []
        self._assign(slice(self._assigned, end), frames[:count])
        self._assigned = end

    def _assign(self, index: object, frames: NDArray[Any]) -> None:
        with self._turn:
            self._array[index] = frames


class Slicer:
    """One job's callbacks. `errors` gets what the arrays raise."""

    def __init__(self, job: ctypes.c_void_p, errors: list[BaseException]) -> None:
        self._job, self._errors = job, errors
        self._kept: list[object] = []
        self._lock = threading.Lock()  # one for all arrays, which may share a file or a library

    def read(self, name: str, array: Any) -> None:
        if hasattr(array, "aszarr"):
            array = _Pages(array)
        chunks, turn = _chunks_of(array), self._turn_for(array)

        def load(origin: Any, to: Any) -> None:
            shape = tuple(to.contents.shape[: to.contents.rank])
            box = tuple(slice(origin[k], origin[k] + size) for k, size in enumerate(shape))
            with turn:
                part = unmasked(_on_host(array[box if len(box) > 1 else box[0]]))
            if part.shape != shape:
                raise InputError(f"a slice of '{name}' has the shape {part.shape}, not {shape}")
            if part.dtype.name == "bfloat16":
                part = part.view(np.uint16)
            # The view has no name, since a traceback would outlast its memory.
            np.copyto(view_of(to.contents, None), part, "safe")

        like, callback = (
            _like(array.shape, dtype_of(array)),
            self._callback(_native.Load, load, name),
        )
        grid = sizes(chunks) if chunks else None
        library.flowrun_read_slices(self._job, name.encode(), like, grid, callback, None)

    def write(self, name: str, array: Any) -> SliceWriter:
        writer = SliceWriter(array, self._turn_for(array))
        like = _like(array.shape, array.dtype) if is_sliceable(array) else None
        callback = self._callback(_native.Take, writer.take, name)
        library.flowrun_write_slices(self._job, name.encode(), like, callback, None)
        return writer

    def _turn_for(self, array: Any) -> contextlib.AbstractContextManager[object]:
        is_safe = type(array).__module__.partition(".")[0] in _THREAD_SAFE
        return contextlib.nullcontext() if is_safe else self._lock

    def _callback(self, kind: Any, action: Callable[..., None], name: str) -> object:
        errors = self._errors

        def guarded(_: object, *arguments: Any) -> int:
            try:
                action(*arguments)
            except BaseException as error:
                error.add_note(f"Raised by a slice of the array for '{name}'.")
                errors.append(error)
                return -1
            return 0

        self._kept.append(callback := kind(guarded))
        return callback
