"""How a command ends: one plain message, and an exit status."""

import _thread
import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from fusebench.errors import InputError, RunError

STOPPED = 130


def status_of(error: Exception) -> int:
    """2 for bad input, and 1 when the machine or a method fails us."""
    return 2 if isinstance(error, InputError) else 1


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with `status_of` an error, or with 130 on Ctrl-C or SIGTERM."""
    logging.getLogger("fusebench").addHandler(logging.StreamHandler())
    stop = _Stop()
    try:
        try:
            yield
        finally:
            stop.heeded = True
    except (KeyboardInterrupt, Exception) as error:
        # A library may have turned the interruption into an error of its own.
        if stop.asked or isinstance(error, KeyboardInterrupt):
            typer.echo("Stopped. Finished work is kept.", err=True)
            raise typer.Exit(STOPPED) from None
        if not isinstance(error, InputError | RunError | OSError | MemoryError):
            raise
        message = "The memory ran out." if isinstance(error, MemoryError) else error
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(status_of(error)) from None


class _Stop:
    """Raises `KeyboardInterrupt` on a signal, and again until one gets through.

    Python drops an exception that is raised in a finaliser or in a callback from C, and some
    libraries catch every kind.
    """

    def __init__(self) -> None:
        self.asked = False
        self.heeded = False
        self._reminding = False
        signal.signal(signal.SIGTERM, self._on_signal)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGINT, self._on_signal)
        sys.unraisablehook = self._on_dropped

    def _on_signal(self, number: int, frame: object) -> None:
        is_reminder, self._reminding = self._reminding, False
        if self.heeded or (is_reminder and _is_stopping()):
            return
        if not self.asked:
            self.asked = True
            _thread.start_new_thread(self._remind, ())  # `threading` takes locks that may be held
        raise KeyboardInterrupt

    def _remind(self) -> None:
        while not self.heeded:
            time.sleep(0.2)
            self._reminding = True
            _thread.interrupt_main(signal.SIGTERM)

    def _on_dropped(self, dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(dropped)


def _is_stopping() -> bool:
    """Whether the main thread is cleaning up after an interruption."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
