"""xarray's backend and chunk manager for lazy arrays, which it finds by their entry points.

xarray loads this in any program, so the lazy array itself isn't loaded until it is used.
"""

import math
import os
import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendEntrypoint
from xarray.core.indexing import CopyOnWriteArray, MemoryCachedArray
from xarray.namedarray.parallelcompat import ChunkManagerEntrypoint

import flowrun as fr

_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
_DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "decode_coords",
    "concat_characters",
    "use_cftime",
)


def _is_lazy(data: Any) -> bool:
    return type(data).__module__.startswith("flowrun.")


class _Opened(xr.Variable):
    """It declines the caches that xarray puts around a backend's arrays, which would hide them."""

    __slots__ = ()

    def _set_data(self, data: Any) -> None:
        if not (_is_lazy(self._data) and isinstance(data, CopyOnWriteArray | MemoryCachedArray)):
            vars(xr.Variable)["data"].fset(self, data)

    data = property(vars(xr.Variable)["data"].fget, _set_data)


def _read(path: str, name: str, own: xr.Variable) -> Any:
    """By the engine if it decodes the variable as xarray does, and otherwise through xarray."""
    is_left_packed = not own.attrs.keys().isdisjoint(_PACKING)
    stored = np.dtype(own.encoding.get("dtype", own.dtype))
    # The engine rounds a marker to the stored type, and xarray then finds nothing equal to it.
    markers = np.asarray(own.encoding.get("missing_value", ()))
    is_rounded = stored.kind == "f" and not np.array_equal(markers.astype(stored), markers, True)
    if not is_left_packed and not is_rounded:
        array = fr.open(path, dataset=name)
        if (array.shape, array.dtype) == (own.shape, own.dtype):
            return array
    return fr.asarray(own)


class Backend(BackendEntrypoint):
    """xarray reads the names, attributes and coordinates, and flowrun the variables of numbers."""

    description = "Open NetCDF and Zarr as flowrun's lazy arrays"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "group", *_DECODERS)

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: Any = None,
        group: str | None = None,
        **decoders: Any,
    ) -> xr.Dataset:
        path = os.path.expanduser(filename_or_obj)
        dataset = xr.open_dataset(
            path,
            engine="zarr" if os.path.isdir(path) else None,
            drop_variables=drop_variables,
            group=group,
            **decoders,
        )
        for name, own in dataset.data_vars.variables.items():
            if own.dtype.kind not in "biufc" or not own.ndim or not own.size:
                continue
            array = _read(path, f"{group or ''}/{name}".strip("/"), own)
            dataset[name] = _Opened(own.dims, array, own.attrs, own.encoding)
        return dataset


class _Region:
    """The part of a stored array that a result fills."""

    def __init__(self, target: Any, region: Any, like: Any) -> None:
        self._target, self.shape, self.dtype = target, like.shape, like.dtype
        self._region = region or (slice(None),) * like.ndim
        # So that whole chunks are assigned.
        stored = target if hasattr(target, "chunks") else None
        self.chunks = getattr(stored, "shards", None) or getattr(stored, "chunks", None)

    def _box(self, frames: Any) -> Any:
        if not self.shape:
            return ...
        first = self._region[0].start or 0
        first += self._target.shape[0] if first < 0 else 0
        return (slice(first + frames.start, first + frames.stop), *self._region[1:])

    def __getitem__(self, frames: slice) -> Any:
        return self._target[self._box(frames)]

    def __setitem__(self, frames: slice, values: Any) -> None:
        self._target[self._box(frames)] = values


class ChunkManager(ChunkManagerEntrypoint[Any]):
    """The planner chooses how arrays are cut, so the chunks that xarray asks for are ignored."""

    def __init__(self) -> None:
        pass

    @property
    def array_cls(self) -> type:  # type: ignore[override]
        return fr.Array

    @property
    def array_api(self) -> Any:
        """xarray asks it only for `full`, and passes the chunks that it would like."""
        full = fr.asarray(0).__array_namespace__().full
        return SimpleNamespace(full=lambda shape, fill, dtype, **_: full(shape, fill, dtype=dtype))

    def is_chunked_array(self, data: Any) -> bool:
        return _is_lazy(data)

    def chunks(self, data: Any) -> Any:
        return self.normalize_chunks(None, data.shape)

    def normalize_chunks(self, chunks: Any, shape: Any = None, *_: Any, **__: Any) -> Any:
        return tuple((size,) for size in shape)

    def from_array(self, data: Any, chunks: Any, **_: Any) -> Any:
        return fr.asarray(data) if data.dtype.kind in "biufc" else np.asarray(data)

    def rechunk(self, data: Any, chunks: Any, **_: Any) -> Any:
        return data

    def compute(self, *data: Any, **runtime: Any) -> tuple[Any, ...]:
        results = iter(fr.compute(*filter(_is_lazy, data), **runtime))
        return tuple(np.asarray(next(results)) if _is_lazy(x) else x for x in data)

    def persist(self, *data: Any, **runtime: Any) -> tuple[Any, ...]:
        return tuple(x.persist(**runtime) if _is_lazy(x) else x for x in data)

    def store(self, sources: Any, targets: Any, **keywords: Any) -> None:
        if not keywords.get("compute", True):
            raise fr.Unsupported("xarray's compute=False isn't supported; see flowrun.Array.save")
        regions = keywords.get("regions") or [None] * len(sources)
        fr.compute(*sources, out=list(map(_Region, targets, regions, sources)))

    def apply_gufunc(
        self,
        func: Callable[..., Any],
        signature: str,
        *args: Any,
        axes: Any = None,
        keepdims: bool = False,
        output_dtypes: Sequence[Any] | None = None,
        vectorize: bool | None = None,
        **keywords: Any,
    ) -> Any:
        """The axes that aren't the function's own become one, which is cut into batches.

        The function sees each argument with the rank that it has, so its axes keep their numbers.
        """
        if axes is not None or keepdims:
            raise fr.Unsupported("a function's `axes` and `keepdims` aren't supported")
        for key in ("output_sizes", "allow_rechunk", "meta"):  # a first call finds the shapes
            keywords.pop(key, None)
        inputs, outputs = (re.findall(r"\((.*?)\)", side) for side in signature.split("->"))
        shapes = list(map(np.shape, args))
        ranks = [len(own) - len(re.findall(r"\w+", core)) for own, core in zip(shapes, inputs)]
        loop = np.broadcast_shapes(*(shape[:rank] for shape, rank in zip(shapes, ranks)))
        # The others, such as Python's numbers, reach the function as they are.
        rows: dict[int, Any] = {
            k: np.broadcast_to(fr.asarray(x), loop + shape[rank:]).reshape(
                math.prod(loop), *shape[rank:]
            )
            for k, (x, shape, rank) in enumerate(zip(args, shapes, ranks))
            if rank or _is_lazy(x)
        }
        call = np.vectorize(func, output_dtypes, signature=signature) if vectorize else func

        def arguments(batch: Sequence[Any]) -> list[Any]:
            given = list(args)
            for k, part in zip(rows, batch):
                given[k] = part[(None,) * (ranks[k] - 1)] if ranks[k] else part[0]
            return given

        def output(k: int) -> Any:
            def of_batch(*batch: Any) -> Any:
                results = call(*arguments(batch), **keywords)
                dtype = output_dtypes[k] if output_dtypes else None
                result = np.asarray(results[k] if len(outputs) > 1 else results, dtype)
                return result.reshape(len(batch[0]), *result.shape[len(loop) :])

            first, *others = rows.values()
            result = first.map_batches(of_batch, *others)
            return result.reshape(loop + result.shape[1:])

        return tuple(map(output, range(len(outputs)))) if len(outputs) > 1 else output(0)
