"""Runs a job on a thread of its own, so that the caller's can see Ctrl-C."""

import atexit
import json
import math
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from ctypes import c_void_p
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from numpy.typing import NDArray

from flowrun import _log, _native, _threads
from flowrun._arrays import adopted, borrowed, is_array
from flowrun._jobs import Job, load, word
from flowrun._native import library
from flowrun._plan import Plan, plan_of

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Progress:
    seconds: float
    bytes: int
    fraction: float | None


@dataclass(frozen=True)
class Result:
    report: dict[str, Any]
    arrays: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.arrays[name]


def _unless_forked(process: int, action: Callable[..., object], *arguments: object) -> None:
    """A forked child has copies of its parent's jobs, but not the threads that run them."""
    if os.getpid() == process:
        action(*arguments)


def _free_with(owner: object, free: Callable[..., object], handle: c_void_p) -> None:
    weakref.finalize(owner, _unless_forked, os.getpid(), free, handle).atexit = False


class _Run:
    """One job with what is bound to it. Leaving its context stops it."""

    def __init__(
        self,
        engine: "Engine",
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
        self.handle = load(job)
        # Not before a feeder that is stuck in its iterator has let go.
        _free_with(self, library.flowrun_job_free, self.handle)
        _log.forward(self.handle)
        self.process = os.getpid()
        self._engine = engine
        self._kept: list[object] = []
        self._errors: list[BaseException] = []
        self._feeds: dict[bytes, Iterable[Any]] = {}
        self._done = threading.Event()
        # The job is planned for the first block of each feed, so it starts once all have come.
        self._starting = threading.Lock()
        self._first_blocks: dict[bytes, _native.Array | None] = {}
        self._started = threading.Event()
        self.never_ran = False
        names = [outputs] if isinstance(outputs, str) else outputs
        self._outputs = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)

        for name, value in {**(params or {}), **more_params}.items():
            if value is None:
                raise _native.InputError(
                    f"the param '{name}' is None; give a value, or leave it out"
                )
            library.flowrun_set_param(self.handle, name.encode(), word(value))
        for name, value in (runtime or {}).items():
            if value is not None:
                library.flowrun_set_runtime(self.handle, name.encode(), word(value))
        for name, source in (inputs or {}).items():
            if is_array(source):
                self._bind(library.flowrun_read_from, name, borrowed(source))
            else:
                self._feeds[name.encode()] = source
        for name, array in self._outputs.items():
            if array is None:
                library.flowrun_collect(self.handle, name.encode())
            else:
                self._bind(library.flowrun_write_to, name, borrowed(array, is_output=True))
        self._show = progress

    def __enter__(self) -> Self:
        if not self._feeds:
            self._start()
        atexit.register(self.__exit__)  # for an iteration that is never finished
        for name, blocks in self._feeds.items():
            _threads.start(partial(self._feed, name, blocks))
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() == self.process:
            self._stop()
            self._done.wait()
        atexit.unregister(self.__exit__)

    def has_started(self) -> bool:
        """Whether the job has started or been stopped. It waits a moment for that."""
        if os.getpid() != self.process:
            raise _native.Error("this stream runs in the process that was forked from")
        return self._started.wait(_POLL_SECONDS)

    def wait(self) -> Result:
        while not self._done.wait(_POLL_SECONDS):
            pass
        if self._errors:
            raise self._errors[0]
        report = json.loads(library.flowrun_report(self.handle))
        return Result(report, {name: self._result(name) for name in self._outputs})

    def plan(self) -> Plan:
        for name in self._feeds:
            library.flowrun_inlet(self.handle, name)  # so that the engine says why it refuses
        return plan_of(self._engine._handle, self.handle)

    def _bind(self, bind: Callable[..., int], name: str, view: _native.Array) -> None:
        self._kept.append(view)
        bind(self.handle, name.encode(), view)

    def _result(self, name: str) -> Any:
        library.flowrun_result(self.handle, name.encode(), result := _native.Array())
        given = self._outputs[name]
        if given is None:
            return adopted(result)
        frames = result.shape[0] if result.rank else None
        library.flowrun_array_free(result)
        return given if frames is None or frames == len(given) else given[:frames]

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self._stop()

    def _start(self) -> None:
        for name, block in self._first_blocks.items():
            if block is None:
                library.flowrun_inlet(self.handle, name)
            else:
                library.flowrun_inlet_like(self.handle, name, block)
        self._first_blocks.clear()
        _threads.start(self._run)
        self._started.set()

    def _stop(self) -> None:
        library.flowrun_cancel(self.handle)
        with self._starting:
            if not self._started.is_set():
                self.never_ran = True
                self._done.set()
                self._started.set()

    def _run(self) -> None:
        try:
            callback = _native.ShowProgress(self._report_progress)
            if self._show:
                library.flowrun_on_progress(self.handle, callback, None)
            library.flowrun_run(self._engine._handle, self.handle)
        except BaseException as error:
            self._fail(error)
        finally:
            self._done.set()

    def _report_progress(self, _: object, seconds: float, count: int, fraction: float) -> None:
        try:
            if self._show:
                self._show(Progress(seconds, count, fraction if fraction >= 0 else None))
        except BaseException as error:
            self._fail(error)

    def _feed(self, name: bytes, blocks: Iterable[Any]) -> None:
        try:
            views = map(borrowed, blocks)
            view = None
            for view in views:
                if math.prod(view.shape[: view.rank]) > 0:
                    break  # an empty block's type is often an accident
            with self._starting:
                self._first_blocks[name] = view
                if len(self._first_blocks) == len(self._feeds) and not self.never_ran:
                    self._start()
            self._started.wait()
            while view is not None and not self.never_ran:
                if library.flowrun_push(self.handle, name, view) == _native.ENDED:
                    return
                view = next(views, None)
            if not self.never_ran:
                library.flowrun_close(self.handle, name)
        except BaseException as error:
            self._fail(error)


class Engine:
    """Runs jobs, from any number of threads, under caps in bytes on all of them together."""

    def __init__(self, *, device_memory: int | None = None, host_memory: int | None = None) -> None:
        self._handle = c_void_p()
        library.flowrun_engine_new(device_memory or 0, host_memory or 0, None, None, self._handle)
        _free_with(self, library.flowrun_engine_free, self._handle)

    def run(self, job: Job, /, **keywords: Any) -> Result:
        """Like `flowrun.run`."""
        with _Run(self, job, **keywords) as running:
            return running.wait()

    def plan(self, job: Job, /, **keywords: Any) -> Plan:
        """Like `flowrun.plan`."""
        return _Run(self, job, **keywords).plan()

    def stream(
        self, job: Job, output: str, /, **keywords: Any
    ) -> Generator[NDArray[Any], None, Result]:
        """Like `flowrun.stream`."""
        running = _Run(self, job, **keywords)
        library.flowrun_outlet(running.handle, output.encode())
        with running:
            while True:
                if not running.has_started():
                    continue
                if running.never_ran:
                    return running.wait()
                block = _native.Array()
                try:
                    status = library.flowrun_pull(
                        running.handle, output.encode(), _POLL_SECONDS, block
                    )
                except _native.Error:
                    status = _native.ENDED  # `wait` raises the first cause
                if status == _native.ENDED:
                    return running.wait()
                if status == _native.OK:
                    yield adopted(block)


def run(
    job: Job,
    /,
    *,
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | Iterable[str] = (),
    runtime: Mapping[str, object] | None = None,
    progress: Callable[[Progress], object] | None = None,
    **params: Any,
) -> Result:
    """Runs a job: a file, YAML of several lines, a mapping or a list of nodes.

    `inputs` binds named `read` nodes to arrays or to iterables of blocks. `outputs` names `write`
    nodes whose results come back as new arrays, or binds them to arrays. Other keywords are the
    job's params; one whose name is taken goes in `params={...}`.
    """
    return Engine().run(
        job, inputs=inputs, outputs=outputs, runtime=runtime, progress=progress, **params
    )


def plan(job: Job, /, **keywords: Any) -> Plan:
    """How `run` would run the job, with each node's dtype and shape. It takes the same keywords."""
    return Engine().plan(job, **keywords)


def stream(job: Job, output: str, /, **keywords: Any) -> Generator[NDArray[Any], None, Result]:
    """Like `run`, but yields the `write` node `output` in blocks. Closing it stops the job."""
    return Engine().stream(job, output, **keywords)
