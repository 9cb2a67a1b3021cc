"""Runs a job on a thread of its own, so that the caller's can see Ctrl-C."""

import atexit
import math
import os
import threading
from collections.abc import Generator, Iterable
from ctypes import c_void_p
from functools import partial
from typing import Any, Self

from numpy.typing import NDArray

from flowrun import _native, _threads
from flowrun._arrays import adopted, borrowed
from flowrun._call import Call, Progress, Result
from flowrun._native import library

_POLL_SECONDS = 0.05


class Running:
    """Entering its context starts the job, and leaving it stops the job."""

    def __init__(self, engine: c_void_p, call: Call) -> None:
        self.handle = call.handle
        self.process = os.getpid()
        self._engine = engine
        self._call = call
        self._errors: list[BaseException] = []
        self._feeds = call.feeds
        self._show = call.progress
        self._done = threading.Event()
        # The job is planned for the first block of each feed, so it starts once all have come.
        self._starting = threading.Lock()
        self._first_blocks: dict[bytes, _native.Array | None] = {}
        self._started = threading.Event()
        self.never_ran = False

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
        return self._call.result()

    def blocks(self, outlet: bytes) -> Generator[NDArray[Any], None, Result]:
        while True:
            if not self.has_started():
                continue
            if self.never_ran:
                return self.wait()
            block = _native.GivenArray()
            try:
                status = library.flowrun_pull(self.handle, outlet, _POLL_SECONDS, block)
            except _native.Error:
                status = _native.ENDED  # `wait` raises the first cause
            if status == _native.ENDED:
                return self.wait()
            if status == _native.OK:
                yield adopted(block)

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
            library.flowrun_run(self._engine, self.handle)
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
