"""What the studies of one run share."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import joblib

from fusebench.errors import InputError
from fusebench.plugins.catalogue import available
from fusebench.plugins.registry import DEFAULT_LEARNERS
from fusebench.report.terminal import Terminal
from fusebench.run.executors import Workers
from fusebench.run.process import Process
from fusebench.run.processes import Processes
from fusebench.run.store import Store
from fusebench.study.schema import ALL, Study


@dataclass(frozen=True)
class Options:
    """As `run_study` takes them."""

    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    track: bool = True
    resume: bool = True
    fresh: bool = False
    verbose: bool = False
    fork: bool = False
    """Whether workers may be copies of this process. Only the command line knows that."""
    host: Process | None = None
    """A process that has MLflow loaded, to do the logging."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError("`jobs` must be 1 or more.")

    @property
    def processes(self) -> int:
        """The most worker processes on this machine."""
        return self.jobs or int(joblib.cpu_count())


@dataclass(frozen=True)
class Resources:
    options: Options
    store: Store | None
    terminal: Terminal
    workers: Workers | None
    """`None` where this process does the fitting itself."""
    fitting: ThreadPoolExecutor
    """One thread that keeps the workers busy, with one study after another."""


@contextmanager
def open_resources(options: Options, studies: list[Study]) -> Iterator[Resources]:
    store = Store(fresh=options.fresh) if options.resume else None
    workers = _workers(options, studies)
    fitting = ThreadPoolExecutor(1)
    try:
        yield Resources(options, store, Terminal(options.verbose), workers, fitting)
    finally:
        if workers:
            workers.close()
        fitting.shutdown(cancel_futures=True)


def _workers(options: Options, studies: list[Study]) -> Workers | None:
    if options.scheduler:
        try:
            from fusebench.run.cluster import Cluster
        except ImportError as error:
            raise InputError("--scheduler needs Dask. Install fusebench's `dask` extra.") from error
        return Cluster(options.scheduler)
    if options.processes == 1:
        return None
    processes = Processes(options.processes)
    if options.fork:
        _import_built_in_methods(studies)
        processes.fork()
    return processes


def _import_built_in_methods(studies: list[Study]) -> None:
    """Those that the studies use. Unlike a plugin's, their import is known to start no thread."""
    uses = {*DEFAULT_LEARNERS, *(method.use for study in studies for method in study.methods)}
    if ALL in uses or any(study.integrators == ALL for study in studies):
        uses |= available("integrator").keys()
    for name, module in (available("integrator") | available("learner")).items():
        if name in uses and module.startswith(("fusebench.", "fusebench_integrators.")):
            with suppress(Exception):  # building the method reports it
                import_module(module)
