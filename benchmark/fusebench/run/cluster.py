"""Workers on a Dask cluster. Importing this module needs the `dask` extra."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import Any

import dask
from distributed import Client, WorkerPlugin

from fusebench.core.devices import usable_device
from fusebench.errors import InputError, RunError
from fusebench.run.executors import Executor, Parcel, forget, perform, settle_in
from fusebench.run.plan import Plan, Problem
from fusebench.run.processes import common_device
from fusebench.run.tasks import Answers, Batch

SECONDS_BETWEEN_LOOKS = 1.0
"""How often the scheduler is asked which workers it has."""


class Delivery(WorkerPlugin):
    """The scheduler hands this to each worker once, also to one that joins later."""

    def __init__(self, parcel: Parcel, problems: list[Problem]) -> None:
        self.parcel, self.problems = parcel, problems

    def setup(self, worker: Any) -> None:
        # Near its memory limit a worker pauses until Dask has spilled its own data. Ours is not
        # Dask's to spill, so that pause would never end. The limit itself stays in force.
        self.pause = worker.memory_manager.memory_pause_fraction
        worker.memory_manager.memory_pause_fraction = math.inf
        settle_in(self.parcel, self.problems)

    def teardown(self, worker: Any) -> None:
        forget(self.parcel.run)
        if self.pause != math.inf:  # else another run set that, and will undo it
            worker.memory_manager.memory_pause_fraction = self.pause


class Remote:
    """One worker as the executor of one plan. If it leaves, Dask gives its task to another."""

    def __init__(self, client: Client, worker: str, run: str) -> None:
        self._pool = client.get_executor(workers=[worker], allow_other_workers=True, pure=False)
        self._run = run

    def submit(self, batch: Batch) -> Future[Answers]:
        with _plain_loss():
            return self._pool.submit(partial(perform, self._run, batch))


class Roster:
    """The executors of the workers that the cluster has now."""

    def __init__(self, client: Client, run: str) -> None:
        self._client, self._run = client, run
        self._remotes: dict[str, Remote] = {}
        self._looked = -math.inf

    def __iter__(self) -> Iterator[Executor]:
        if time.monotonic() - self._looked > SECONDS_BETWEEN_LOOKS:
            with _plain_loss():
                workers = self._client.nthreads()
            if self._remotes and not workers:
                _say_waiting()
            self._remotes = {
                worker: self._remotes.get(worker) or Remote(self._client, worker, self._run)
                for worker in workers
            }
            self._looked = time.monotonic()
        return iter(self._remotes.values())


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._open = ExitStack()
        self._runs: set[str] = set()
        self._closed = Event()

    @cached_property
    def _client(self) -> Client:
        try:
            client = Client(self._address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(f"No Dask scheduler answers at {self._address}: {error}") from error
        self._open.enter_context(client)
        # Base models travel with the tasks that use them, which Dask would take for a mistake.
        self._open.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})
        )
        if not client.nthreads():
            _say_waiting()
        while not client.nthreads():
            if self._closed.wait(SECONDS_BETWEEN_LOOKS):
                raise RunError("The run was stopped.")
        return client

    def device(self, asked: str) -> str:
        client = self._client
        with _plain_refusal():
            return common_device(client.run(usable_device, asked).values())

    @contextmanager
    def serving(
        self, plan: Plan, parcel: Parcel, scratch: Path, most: int
    ) -> Iterator[Iterable[Executor]]:
        client = self._client
        self._runs.add(parcel.run)
        try:
            with _plain_refusal():
                client.register_plugin(Delivery(parcel, plan.problems), name=parcel.run)
            yield Roster(client, parcel.run)
        finally:
            self._withdraw(parcel.run)

    def _withdraw(self, run: str) -> None:
        self._runs.discard(run)
        with suppress(Exception):  # the scheduler may be gone, and the run's data with it
            self._client.unregister_worker_plugin(run)

    def close(self) -> None:
        self._closed.set()
        for run in list(self._runs):
            self._withdraw(run)
        self._open.close()


def _say_waiting() -> None:
    logging.getLogger("fusebench").warning("Waiting for a worker to join the cluster.")


@contextmanager
def _plain_loss() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RunError(
            "The Dask scheduler no longer answers. Finished work is kept: start the cluster "
            "again, and run the study again."
        ) from error


@contextmanager
def _plain_refusal() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise RunError(
            f"The cluster's workers cannot take the study: {error!r}. "
            "They need the same fusebench, libraries and plugins as this machine."
        ) from error
