"""Who performs the tasks: this process, worker processes, or a Dask cluster.

An executor runs one call at a time, on one thread. The schedule keeps it on one fold for as long as
it can, since the worker behind it holds that fold's prepared data.
"""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

import cloudpickle
import joblib
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from fusebench.errors import InputError, RunError
from fusebench.plugins.catalogue import find_plugins_in
from fusebench.run.fingerprint import of_plugins
from fusebench.run.plan import Plan, Problem
from fusebench.run.startup import start_worker
from fusebench.run.tasks import Failure, Task, TaskResult
from fusebench.run.worker import Worker

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
TIDY_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(2**21), "MALLOC_TRIM_THRESHOLD_": str(2**23)}
"""Left to itself, glibc keeps freed arrays of up to 32 MB, which add up in a wide study."""

_WORKERS: dict[str, Worker] = {}
"""In a worker: a `Worker` for each run that it serves."""
_BUSY = threading.Lock()
"""Seeding torch is global to a process, so a Dask worker's threads take turns."""


class Executor(Protocol):
    def submit(self, task: Task, members: dict[Task, bytes]) -> Future[TaskResult | Failure]:
        """The future raises only if the worker was lost, or is unfit (`RunError`)."""


class Here:
    def __init__(self, plan: Plan) -> None:
        self.worker = Worker(plan)

    def submit(self, task: Task, members: dict[Task, bytes]) -> Future[TaskResult | Failure]:
        future: Future[TaskResult | Failure] = Future()
        future.set_result(self.worker.perform(task, members))
        return future


def _settle_in(
    run: str, folder: Path, plan: bytes, code: str, problems: list[Problem] | Path
) -> None:
    find_plugins_in(folder)  # before the plan is opened, since it names the plugins' classes
    opened = cloudpickle.loads(plan)
    opened.problems.extend(
        joblib.load(problems, mmap_mode="r") if isinstance(problems, Path) else problems
    )
    threadpool_limits(1)
    if of_plugins(opened) == code:
        _WORKERS[run] = Worker(opened)


def _perform(run: str, task: Task, members: dict[Task, bytes]) -> TaskResult | Failure:
    if run not in _WORKERS:  # its results would be stored under another code's key
        raise RunError(
            "A worker has loaded other code than this process: a plugin was edited after one of "
            "them imported it. Restart Python and the cluster's workers, if any, and run again."
        )
    with _BUSY:
        return _WORKERS[run].perform(task, members)


class Process:
    """A worker process, started when first needed and again if it dies."""

    def __init__(self, run: str, start: Callable[[], None]) -> None:
        self.run, self.start = run, start
        self.pool: ProcessPoolExecutor | None = None
        self.last: Future[TaskResult | Failure] | None = None

    def submit(self, task: Task, members: dict[Task, bytes]) -> Future[TaskResult | Failure]:
        if self.last and self.last.exception():
            self.stop()
        self.pool = self.pool or ProcessPoolExecutor(
            1, initializer=self.start, env=ONE_THREAD | TIDY_HEAP
        )
        try:
            self.last = self.pool.submit(_perform, self.run, task, members)
        except RuntimeError as error:  # it died while idle
            self.last = Future()
            self.last.set_exception(error)
        return self.last

    def stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = None


@contextmanager
def open_executors(
    plan: Plan, folder: Path, jobs: int, scheduler: str | None, scratch: Path
) -> Iterator[list[Executor]]:
    """Executors that hold `plan`; `folder` is where the study's own plugins lie."""
    code = of_plugins(plan)  # now, in any case: the files may be edited before the next run
    if not scheduler and jobs == 1:
        yield [Here(plan)]
        return
    run, light = uuid4().hex, cloudpickle.dumps(replace(plan, problems=[]))
    settle_in = partial(_settle_in, run, folder, light, code)
    if scheduler:
        with _cluster(scheduler, run, partial(settle_in, plan.problems)) as executors:
            yield executors
        return
    joblib.dump(plan.problems, data := scratch / "problems")
    # The driver too reads the one copy that the workers map.
    plan.problems[:] = joblib.load(data, mmap_mode="r")
    start = partial(start_worker, os.getpid(), cloudpickle.dumps(partial(settle_in, data)))
    processes = [Process(run, start) for _ in range(jobs)]
    try:
        yield [*processes]
    finally:
        for process in processes:
            process.stop()


@contextmanager
def _cluster(address: str, run: str, settle_in: Callable[[], None]) -> Iterator[list[Executor]]:
    try:
        import dask
        from distributed import Client, WorkerPlugin
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install fusebench's `dask` extra.") from error

    class Data(WorkerPlugin):
        """The scheduler hands this to each worker once, also to one that joins later."""

        def setup(self, worker: Any) -> None:
            settle_in()

        def teardown(self, worker: Any) -> None:
            _forget(run)

    class Remote:
        def __init__(self, worker: str) -> None:
            self.pool = client.get_executor(workers=[worker], allow_other_workers=True, pure=False)

        def submit(self, task: Task, members: dict[Task, bytes]) -> Future[TaskResult | Failure]:
            return self.pool.submit(partial(_perform, run, task, members))

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"No Dask scheduler answers at {address}: {error}") from error
    # Base models travel with the tasks that use them, which Dask would take for a mistake.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        if not client.nthreads():
            logging.getLogger("fusebench").warning("Waiting for a worker to join the cluster.")
            client.wait_for_workers(1)
        try:
            client.register_plugin(Data(), name=run)
        except Exception as error:
            client.unregister_worker_plugin(run)
            raise RunError(
                f"The cluster's workers cannot take the study: {error!r}. "
                "They need the same fusebench, libraries and plugins as this machine."
            ) from error
        try:
            yield [Remote(worker) for worker in client.nthreads()]
        finally:
            client.unregister_worker_plugin(run)


def _forget(run: str) -> None:
    _WORKERS.pop(run, None)
