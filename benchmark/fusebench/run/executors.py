"""What performs a task, wherever that is, and how a plan gets there.

An executor runs one call at a time, on one thread. The schedule keeps it on one fold for as long as
it can, since the worker behind it holds that fold's prepared data.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import cloudpickle
from threadpoolctl import threadpool_limits

from fusebench.errors import RunError
from fusebench.plugins.catalogue import find_plugins_like, plugin_folders
from fusebench.run.fingerprint import of_plugins
from fusebench.run.plan import Plan, Problem
from fusebench.run.tasks import Answers, Batch
from fusebench.run.worker import Worker

_WORKERS: dict[str, Worker] = {}
"""In a worker process: a `Worker` for each run that it serves."""
_BUSY = threading.Lock()
"""Seeding torch is global to a process, so a Dask worker's threads take turns."""


class Executor(Protocol):
    def submit(self, batch: Batch) -> Future[Answers]:
        """The future raises only if the worker was lost, or is unfit (`RunError`)."""


class Workers(Protocol):
    """Local processes or a cluster. They serve one plan after another, and start when needed."""

    def device(self, asked: str) -> str:
        """What `device: asked` comes to on these workers: `cpu` or `cuda`."""

    def serving(
        self, plan: Plan, parcel: Parcel, scratch: Path, most: int
    ) -> AbstractContextManager[Iterable[Executor]]:
        """Executors that hold `plan`, to be iterated again for those that came or went since.

        `most` is the number of local processes that the memory allows.
        """

    def close(self) -> None:
        """Stop at once, also in the middle of a task."""


class Here:
    """The driver itself."""

    def __init__(self, plan: Plan) -> None:
        self.worker = Worker(plan)

    def submit(self, batch: Batch) -> Future[Answers]:
        future: Future[Answers] = Future()
        future.set_result(self.worker.perform(batch))
        return future


@dataclass(frozen=True)
class Parcel:
    """A plan without its data, packed for another process."""

    plan: bytes
    folders: list[Path]
    """Where its plugins' modules lie."""
    code: str
    """The digest of those modules, as the driver loaded them."""
    run: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, plan: Plan) -> Parcel:
        light = cloudpickle.dumps(replace(plan, problems=[]))
        return cls(light, plugin_folders(), of_plugins(plan))


def settle_in(parcel: Parcel, problems: list[Problem]) -> None:
    """In a worker process: get ready to perform the tasks of `parcel.run`."""
    find_plugins_like(parcel.folders)  # first, since the plan names the plugins' classes
    plan = cloudpickle.loads(parcel.plan)
    plan.problems.extend(problems)
    threadpool_limits(1)
    if of_plugins(plan) == parcel.code:
        _WORKERS[parcel.run] = Worker(plan)


def perform(run: str, batch: Batch) -> Answers:
    if run not in _WORKERS:  # its results would be stored under another code's key
        raise RunError(
            "A worker has loaded other code than this process: a plugin was edited after one of "
            "them imported it. Restart Python and the cluster's workers, if any, and run again."
        )
    with _BUSY:
        return _WORKERS[run].perform(batch)


def forget(run: str) -> None:
    _WORKERS.pop(run, None)
