"""How a command ends: one plain message, and an exit status."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from fusebench.errors import InputError, RunError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with 2 on bad input, 1 when the machine fails us, and 130 on Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("fusebench").addHandler(logging.StreamHandler())
    try:
        yield
    except (InputError, RunError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished work is kept.", err=True)
        raise typer.Exit(130) from None
