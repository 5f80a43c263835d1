"""Ending a worker process whose decoder hangs.

Only the decoder's own calls are timed, so a long recording or a slow model is never cut short.
"""

import faulthandler
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TIMEOUT = 15.0
"""The default for the seconds that one call to the decoder may take."""

LAST_WORDS = b"Timeout "
"""How `faulthandler` begins its report."""

_SECONDS_A_BYTE = 5e-6  # some formats must be read from end to end when they are opened

_report: int | None = None
_allowed = 0.0
_watching = False


def start(report: int) -> None:
    """A worker calls this before each task, with the pipe that is to hear its last words."""
    global _report, _allowed
    _report, _allowed = report, 0.0


def allow(source: object, seconds: float = TIMEOUT) -> None:
    """Time the decoder for the rest of this task. It does nothing outside a worker."""
    global _allowed
    if _report is not None and seconds and isinstance(source, Path):
        _allowed = seconds
        with suppress(OSError, ValueError):
            _allowed += os.stat(source).st_size * _SECONDS_A_BYTE  # noqa: PTH116


@contextmanager
def watched() -> Iterator[None]:
    global _watching
    if _report is None or not _allowed or _watching:
        yield
        return
    # This timer is a thread in C, so it fires even if the decoder holds the GIL.
    faulthandler.dump_traceback_later(_allowed, exit=True, file=_report)
    _watching = True
    try:
        yield
    finally:
        _watching = False
        faulthandler.cancel_dump_traceback_later()
