"""A job with what one call binds to it, and what it then gives."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import c_int
from typing import Any

import numpy as np

from flowrun import _log, _native, _overlap, _slices
from flowrun._arrays import adopted, borrowed, is_array, lies_plainly, plainly_borrowed, unmasked
from flowrun._functions import OP, Functions
from flowrun._jobs import Job, load, word
from flowrun._native import InputError, library
from flowrun._progress import Progress, show_bar
from flowrun._words import brief, suggestion

_KEYWORDS = ("inputs", "outputs", "runtime", "progress", "params")


def _type_of(array: Any) -> str:
    return f"{array.dtype} {list(array.shape)}" if _slices.is_sliceable(array) else brief(array)


class Result(Mapping[str, Any]):
    """The arrays of a run, by the names of their nodes, and its report."""

    def __init__(self, job: _native.JobHandle, arrays: dict[str, Any]) -> None:
        self._job = job
        self.arrays = arrays

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(library.flowrun_report(self._job))
        return report

    def __getitem__(self, name: str) -> Any:
        if name not in self.arrays:
            raise KeyError(f"no output is named {brief(name)}{suggestion(str(name), self.arrays)}")
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)

    def __bool__(self) -> bool:
        return True  # the job has succeeded, even if it wrote only files

    def __repr__(self) -> str:
        shown = [f"{name}: {_type_of(array)}" for name, array in self.arrays.items()]
        shown.append(f"{self.report['seconds']:.3g} s on {self.report['device']}")
        return f"<Result {'; '.join(shown)}>"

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
        progress: Callable[[Progress], object] | bool | None = None,
        params: Mapping[str, object] | None = None,
        **more_params: object,
    ) -> None:
        self.errors: list[BaseException] = []  # of the user's code that the engine calls
        self.functions: Functions | None = None
        self.handle = handle = load(job, self._as_data)
        self.progress = show_bar if progress is True else progress or None
        self.feeds: dict[bytes, Iterable[Any]] = {}
        self._views: list[_native.Array] = []
        self._slicer: _slices.Slicer | None = None
        self._writers: dict[str, _slices.SliceWriter] = {}
        self._params = more_params
        logs = _log.forward(handle)
        if not isinstance(job, (list, dict)):  # whose functions `load` has met
            library.flowrun_has_op(handle, OP, has_functions := c_int())
            if has_functions:
                self.functions = self.functions or Functions(self.errors)
        if self.functions:
            library.flowrun_define(handle, OP, self.functions.interpreter)

        for name, value in ({**params, **more_params} if params else more_params).items():
            if value is None:
                raise InputError(f"the param '{name}' is None; give a value, or leave it out")
            try:
                library.flowrun_set_param(handle, name.encode(), word(value))
            except InputError as error:
                raise InputError(
                    f"the param '{name}': {error}{suggestion(name, _KEYWORDS)}"
                ) from None
        for name, value in runtime.items() if runtime else ():
            if value is not None:
                library.flowrun_set_runtime(handle, name.encode(), word(value))
        for name, source in inputs.items() if inputs else ():
            if (view := plainly_borrowed(source)) is not None:
                self._bind(library.flowrun_read_from, name, view)
            else:
                self._read(name, source)

        names = [outputs] if isinstance(outputs, str) else outputs
        self._outputs = dict(names.items()) if hasattr(names, "items") else dict.fromkeys(names)
        for name, array in self._outputs.items():
            if array is None:
                library.flowrun_collect(handle, name.encode())
            elif (view := plainly_borrowed(array)) is not None:
                self._bind(library.flowrun_write_to, name, view)
            else:
                self._write(name, array)
        for name, array in self._outputs.items():
            if array is not None:
                _overlap.keep_apart(name, array, [*(inputs or {}).items(), *self._outputs.items()])
        # On the main thread, ctypes would swallow a KeyboardInterrupt that met a callback.
        self.calls_back = bool(logs or progress or self.feeds or self.functions or self._slicer)

    def explained(self, error: BaseException) -> BaseException:
        """What to raise for the engine's error. What it took for a param may be a typo."""
        if self.errors and not isinstance(error, _native.Cancelled):
            return self.errors[0]
        for name in self._params:
            unknown, hint = f"the job has no param '{name}'", suggestion(name, _KEYWORDS)
            if hint and unknown in str(error) and "did you mean" not in str(error):
                return InputError(unknown + hint)
        return error

    def result(self) -> Result:
        return Result(self.handle, {name: self._array(name) for name in self._outputs})

    def _as_data(self, node: Mapping[str, Any]) -> Mapping[str, Any]:
        self.functions = self.functions or Functions(self.errors)
        return self.functions.as_data(node)

    def _sliced(self) -> _slices.Slicer:
        self._slicer = self._slicer or _slices.Slicer(self.handle, self.errors)
        return self._slicer

    def _read(self, name: str, source: Any) -> None:
        source = _slices.as_array(source)
        if is_array(source) and lies_plainly(source):
            self._bind(library.flowrun_read_from, name, borrowed(source))
        elif not _slices.is_sliceable(source) and not isinstance(source, np.generic):
            if isinstance(source, str | bytes) or not hasattr(source, "__iter__") | hasattr(
                source, "__getitem__"
            ):
                raise InputError(f"the input '{name}' is {brief(source)}, not an array or blocks")
            self.feeds[name.encode()] = source
        elif len(source.shape) == 0:
            self._bind(library.flowrun_read_from, name, borrowed(np.asanyarray(source[()])))
        else:
            self._sliced().read(name, source)

    def _write(self, name: str, array: Any) -> None:
        if is_array(array) and lies_plainly(array):
            self._bind(library.flowrun_write_to, name, borrowed(array, is_output=True))
        elif not hasattr(array, "__setitem__"):
            raise InputError(f"the output '{name}' is {brief(array)}, which takes no slices")
        elif isinstance(array, np.ndarray) and not array.flags.writeable:
            raise InputError(f"the output array for '{name}' is read-only")
        else:
            self._writers[name] = self._sliced().write(name, unmasked(array, is_output=True))

    def _bind(self, bind: Callable[..., int], name: str, view: _native.Array) -> None:
        self._views.append(view)
        bind(self.handle, name.encode(), view)

    def _array(self, name: str) -> Any:
        if name in self._writers:
            return self._writers[name].finish()
        library.flowrun_result(self.handle, name.encode(), result := _native.GivenArray())
        given = self._outputs[name]
        if given is None:
            return adopted(result)
        frames = result.shape[0] if result.rank else None
        return given if frames is None or frames == len(given) else given[:frames]
