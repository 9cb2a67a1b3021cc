"""Engines, and the one that plain calls share."""

import os
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping
from ctypes import c_int64, c_void_p
from typing import Any

from numpy.typing import NDArray

from flowrun._call import Call, Result
from flowrun._jobs import Job, word
from flowrun._native import OK, Error, library
from flowrun._plan import Plan, plan_of
from flowrun._progress import Progress
from flowrun._running import Running


def _free_unless_forked(process: int, engine: c_void_p) -> None:
    """A forked child has a copy of its parent's engine, but not the threads that run its jobs."""
    if os.getpid() == process:
        library.flowrun_engine_free(engine)


def _bytes(size: int | str | None) -> int:
    library.flowrun_parse_size(word(size or 0), count := c_int64())
    return count.value


class Engine:
    """Runs jobs, from any number of threads, under caps on all of them together."""

    def __init__(
        self, *, device_memory: int | str | None = None, host_memory: int | str | None = None
    ) -> None:
        self._handle = c_void_p()
        library.flowrun_engine_new(
            _bytes(device_memory), _bytes(host_memory), None, None, self._handle
        )
        weakref.finalize(self, _free_unless_forked, os.getpid(), self._handle).atexit = False

    def run(self, job: Job, /, **keywords: Any) -> Result:
        """Like `flowrun.run`."""
        return self._run(Call(job, **keywords))

    def plan(self, job: Job, /, **keywords: Any) -> Plan:
        """Like `flowrun.plan`."""
        call = Call(job, **keywords)
        call.progress = None
        for name in call.feeds:
            library.flowrun_inlet(call.handle, name)  # so that the engine says why it refuses
        call.feeds.clear()
        plans: list[Plan] = []
        with Running(call, lambda job: plans.append(plan_of(self._handle, job))) as running:
            running.wait()
        return plans[0]

    def stream(
        self, job: Job, output: str, /, **keywords: Any
    ) -> Generator[NDArray[Any], None, Result]:
        """Like `flowrun.stream`."""
        call = Call(job, **keywords)
        library.flowrun_outlet(call.handle, output.encode())
        with self._running(call) as running:
            return (yield from running.blocks(output.encode()))

    def _run(self, call: Call) -> Result:
        # Another thread would take longer to wake than a small job takes.
        try:
            if (
                not call.calls_back
                and library.flowrun_run_if_small(self._handle, call.handle) == OK
            ):
                return call.result()
        except Error as error:
            raise call.explained(error) from None
        with self._running(call) as running:
            running.wait()
        return call.result()

    def _running(self, call: Call) -> Running:
        return Running(call, lambda job: library.flowrun_run(self._handle, job))


_shared = Engine()


def _replace_shared() -> None:
    global _shared
    _shared = Engine()


os.register_at_fork(after_in_child=_replace_shared)


def run(
    job: Job,
    /,
    *,
    inputs: Mapping[str, Any] | None = None,
    outputs: Mapping[str, Any] | Iterable[str] = (),
    runtime: Mapping[str, object] | None = None,
    progress: Callable[[Progress], object] | bool | None = None,
    **params: Any,
) -> Result:
    """Runs a job: a file, YAML of several lines, a mapping or a list of nodes.

    `inputs` binds named `read` nodes to arrays or to iterables of blocks. `outputs` names `write`
    nodes whose results come back as new arrays, or binds them to arrays. Other keywords are the
    job's params; one whose name is taken goes in `params={...}`.
    """
    return _shared._run(
        Call(job, inputs=inputs, outputs=outputs, runtime=runtime, progress=progress, **params)
    )


def plan(job: Job, /, **keywords: Any) -> Plan:
    """How `run` would run the job, with each node's dtype and shape. It takes the same keywords."""
    return _shared.plan(job, **keywords)


def stream(job: Job, output: str, /, **keywords: Any) -> Generator[NDArray[Any], None, Result]:
    """Like `run`, but yields the `write` node `output` in blocks. Closing it stops the job."""
    return _shared.stream(job, output, **keywords)
