"""What the command line can do before it loads any library, and `run_study` cannot."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager

from fusebench.run.process import Process
from fusebench.run.startup import take_over_process
from fusebench.tracking.calls import preload


@contextmanager
def head_start() -> Iterator[Process | None]:
    """A process that imports MLflow while this one imports the engine, and then does the logging.

    It is `None` where this process may not be forked.
    """
    if not take_over_process():
        yield None
        return
    with closing(Process()) as host:
        host.fork(_prepare)
        yield host


def _prepare() -> None:
    # SLURM signals every process of a job, and this one must live to mark the runs as killed.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    preload()
