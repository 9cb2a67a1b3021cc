"""Runs a job on a thread of its own, so that the caller's can see Ctrl-C."""

import atexit
import math
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from ctypes import c_void_p
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self

from numpy.typing import NDArray

from flowrun import _native, _threads
from flowrun._arrays import adopted, borrowed
from flowrun._call import Call, Result
from flowrun._native import library
from flowrun._progress import Progress
from flowrun._slices import as_array

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 1  # the engine has removed its drafts by then


class Running:
    """Entering its context starts `work` on the job, and leaving it stops the job.

    The caller's thread advances the inputs' iterators, which may be tied to it. So it leaves every
    call that waits to another thread, and takes up what follows from `_inbox`.
    """

    def __init__(self, call: Call, work: Callable[[c_void_p], object]) -> None:
        self._work = work
        self._call = call
        self._job = call.handle
        self._process = os.getpid()
        self._errors: list[BaseException] = []
        self._feeds: dict[bytes, Iterator[_native.Array]] = {}
        self._inbox = SimpleQueue[Callable[[], object]]()
        self._done = threading.Event()

    def __enter__(self) -> Self:
        firsts = {name: self._open(name) for name in self._call.feeds}
        atexit.register(self.__exit__)  # for an iteration that is never finished
        _threads.start(self._run)
        for name, block in firsts.items():
            self._inbox.put(partial(self._push, name, block))
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        atexit.unregister(self.__exit__)
        if os.getpid() != self._process:
            return
        library.flowrun_cancel(self._job)
        functions = self._call.functions if kind is KeyboardInterrupt else None
        # A call that is deep in a library can't be cut short, so the job is left to end after it.
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._done.wait(_POLL_SECONDS):
            if functions and functions.interrupt() and time.monotonic() > deadline:
                return

    def wait(self) -> None:
        while not self._done.is_set():
            self._serve()
        if self._errors:
            raise self._errors[0]

    def blocks(self, outlet: bytes) -> Generator[NDArray[Any], None, Result]:
        while True:
            if os.getpid() != self._process:
                raise _native.Error("this stream runs in the process that was forked from")
            block = _native.GivenArray()
            statuses = [self._pull(outlet, block, 0 if self._feeds else _POLL_SECONDS)]
            if self._feeds and statuses[0] == _native.TIMEOUT:
                self._elsewhere(partial(self._pull, outlet, block, -1), statuses.append)
                while len(statuses) == 1:
                    self._serve()
            if statuses[-1] == _native.ENDED:
                self.wait()
                return self._call.result()
            if statuses[-1] == _native.OK:
                yield adopted(block)

    def _serve(self) -> None:
        try:
            task = self._inbox.get(timeout=_POLL_SECONDS)
        except Empty:
            return
        task()

    def _elsewhere(self, waiting: Callable[[], int], then: Callable[[int], object]) -> None:
        def work() -> None:
            try:
                self._inbox.put(partial(then, waiting()))
            except BaseException as error:
                self._fail(error)

        _threads.start(work)

    def _pull(self, outlet: bytes, block: _native.Array, seconds: float) -> int:
        with suppress(_native.Error):  # `wait` raises the first cause
            return int(library.flowrun_pull(self._job, outlet, seconds, block))
        return _native.ENDED

    def _open(self, name: bytes) -> _native.Array | None:
        """The job is planned for the first block of each feed."""
        self._feeds[name] = (borrowed(as_array(block)) for block in self._call.feeds[name])
        first = None
        for first in self._feeds[name]:
            if math.prod(first.shape[: first.rank]) > 0:
                break  # an empty block's type is often an accident
        if first is None:
            library.flowrun_inlet(self._job, name)
        else:
            library.flowrun_inlet_like(self._job, name, first)
        return first

    def _push(self, name: bytes, block: _native.Array | None) -> None:
        if block is None:
            library.flowrun_close(self._job, name)
            del self._feeds[name]
        else:
            push = partial(library.flowrun_push, self._job, name, block)
            self._elsewhere(push, partial(self._push_next, name))

    def _push_next(self, name: bytes, status: int) -> None:
        if status != _native.ENDED:
            self._push(name, next(self._feeds[name], None))

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        library.flowrun_cancel(self._job)

    def _run(self) -> None:
        try:
            callback = _native.ShowProgress(self._show_part)
            if self._call.progress:
                library.flowrun_on_progress(self._job, callback, None)
            self._work(self._job)
            if self._call.progress:
                report = Result(self._job, {}).report
                stages = [report["stages"].get(name, {}) for name in ("read", "write")]
                count = max(stage.get("bytes", 0) for stage in stages)
                self._call.progress(Progress(report["seconds"], count, 1.0))
        except BaseException as error:
            self._fail(self._call.explained(error))
        finally:
            self._done.set()
            self._inbox.put(lambda: None)

    def _show_part(self, _: object, seconds: float, count: int, fraction: float) -> None:
        """Outputs are still to be committed after the last chunk, so this stays below 1."""
        try:
            if self._call.progress:
                done = min(fraction, 0.999) if fraction >= 0 else None
                self._call.progress(Progress(seconds, count, done))
        except BaseException as error:
            self._fail(error)
