"""Passes a job's messages on to `logging`."""

import logging
from ctypes import c_void_p

from flowrun._native import Log, library

_logger = logging.getLogger("flowrun")
_LEVELS = {1: logging.DEBUG, 2: logging.INFO, 3: logging.WARNING, 4: logging.ERROR}


def _write(_: object, level: int, text: bytes) -> None:
    _logger.log(_LEVELS[level], "%s", text.decode(errors="replace").rstrip())


_sink = Log(_write)


def forward(job: c_void_p) -> bool:
    """Asks for the levels that the logger shows now, so that no others are even formatted.

    Returns whether every job will then log something.
    """
    for own, level in _LEVELS.items():
        if _logger.isEnabledFor(level):
            library.flowrun_on_log(job, own, _sink, None)
            return level <= logging.INFO
    return False
