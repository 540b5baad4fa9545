"""A fault in one output is listed with the failures, and does not cost the others."""

from collections.abc import Iterator
from contextlib import contextmanager

from fusebench.run.tasks import Failure

Faults = dict[str, Failure]
"""By the name of the output."""


@contextmanager
def noting(faults: Faults, output: str) -> Iterator[None]:
    """A full disk is not the output's fault, and ends the run."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        faults[output] = Failure.of(error)
