"""A job with what one call binds to it, and what it then gives."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from flowrun import _log, _native
from flowrun._arrays import adopted, borrowed, is_array
from flowrun._jobs import Job, load, word
from flowrun._native import library


@dataclass(frozen=True)
class Progress:
    seconds: float
    bytes: int
    fraction: float | None


class Result:
    """The arrays of a run, by the names of their nodes, and its report."""

    def __init__(self, job: _native.JobHandle, arrays: dict[str, Any]) -> None:
        self._job = job
        self.arrays = arrays

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(library.flowrun_report(self._job))
        return report

    def __getitem__(self, name: str) -> Any:
        return self.arrays[name]

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays, "report": self.report}


class Call:
    def __init__(
        self,
        job: Job,
        /,
        *,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | Iterable[str] = (),
        runtime: Mapping[str, object] | None = None,
        progress: Callable[[Progress], object] | None = None,
        params: Mapping[str, object] | None = None,
        **more_params: object,
    ) -> None:
        self.handle = handle = load(job)
        self.progress = progress
        self.feeds: dict[bytes, Iterable[Any]] = {}
        self._views: list[_native.Array] = []
        logs = _log.forward(handle)

        for name, value in ({**params, **more_params} if params else more_params).items():
            if value is None:
                raise _native.InputError(
                    f"the param '{name}' is None; give a value, or leave it out"
                )
            library.flowrun_set_param(handle, name.encode(), word(value))
        for name, value in runtime.items() if runtime else ():
            if value is not None:
                library.flowrun_set_runtime(handle, name.encode(), word(value))
        for name, source in inputs.items() if inputs else ():
            if is_array(source):
                self._bind(library.flowrun_read_from, name, borrowed(source))
            else:
                self.feeds[name.encode()] = source

        names = [outputs] if isinstance(outputs, str) else outputs
        self._outputs = dict(names.items()) if hasattr(names, "items") else dict.fromkeys(names)
        for name, array in self._outputs.items():
            if array is None:
                library.flowrun_collect(handle, name.encode())
            else:
                self._bind(library.flowrun_write_to, name, borrowed(array, is_output=True))
        # On the main thread, ctypes would swallow a KeyboardInterrupt that met a callback.
        self.calls_back = logs or progress is not None or bool(self.feeds)

    def result(self) -> Result:
        return Result(self.handle, {name: self._array(name) for name in self._outputs})

    def _bind(self, bind: Callable[..., int], name: str, view: _native.Array) -> None:
        self._views.append(view)
        bind(self.handle, name.encode(), view)

    def _array(self, name: str) -> Any:
        library.flowrun_result(self.handle, name.encode(), result := _native.GivenArray())
        given = self._outputs[name]
        if given is None:
            return adopted(result)
        frames = result.shape[0] if result.rank else None
        return given if frames is None or frames == len(given) else given[:frames]
