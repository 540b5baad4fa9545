"""Worker processes on this machine. They import the libraries once, for all a run's studies."""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky.backend import get_context

from fusebench.core.devices import usable_device
from fusebench.errors import RunError
from fusebench.run.executors import Executor, Parcel, forget, perform, settle_in
from fusebench.run.plan import Plan
from fusebench.run.startup import ONE_THREAD, serve
from fusebench.run.tasks import Failure, Task, TaskResult


class Process:
    """A worker process, started when first needed and again if it dies."""

    def __init__(self, gpu: str) -> None:
        self._environment = ONE_THREAD | {"CUDA_VISIBLE_DEVICES": gpu}
        self._talker = ThreadPoolExecutor(1)
        self._starting = threading.Lock()
        self._closed = False
        self._child: Any = None
        self._pipe: Connection | None = None
        self._holds: Parcel | None = None

    def start(self, fork: bool = False) -> Connection:
        with self._starting:
            if self._closed:
                raise RunError("The run was stopped.")
            self._pipe, theirs = multiprocessing.Pipe()
            arguments = os.getpid(), theirs, self._environment
            if fork:
                child = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
            else:  # unlike multiprocessing's spawn, loky's does not run the user's script again
                child = get_context("loky").Process(
                    target=serve, args=arguments, env=self._environment
                )
            child.start()
            self._child = child
            theirs.close()
            return self._pipe

    def call(self, function: Callable[[], Any]) -> Future[Any]:
        return self._talker.submit(self._ask, function)

    def perform(
        self, parcel: Parcel, data: Path, task: Task, members: dict[Task, bytes]
    ) -> Future[TaskResult | Failure]:
        def settle_and_perform() -> Any:
            if self._holds is not parcel:
                self._ask(partial(_settle_in, parcel, data))
                self._holds = parcel
            return self._ask(partial(perform, parcel.run, task, members))

        return self._talker.submit(settle_and_perform)

    def release(self, parcel: Parcel) -> None:
        """Have it let go of that plan's data."""
        if self._holds is parcel and not self._closed:
            self.call(partial(forget, parcel.run))

    def _ask(self, function: Callable[[], Any]) -> Any:
        try:
            pipe = self._pipe or self.start()
            pipe.send_bytes(pickle.dumps(function, pickle.HIGHEST_PROTOCOL))
            value, error = pickle.loads(pipe.recv_bytes())
        except BaseException:  # it died, or this side ran out of memory in mid-message
            self._kill()
            self._pipe = self._holds = None
            raise
        if error:
            raise error
        return value

    def _kill(self) -> None:
        with self._starting:
            if self._child and self._child.is_alive():
                os.kill(self._child.pid, 9)
                self._child.join()

    def close(self) -> None:
        self._closed = True
        self._kill()
        self._talker.shutdown(wait=False, cancel_futures=True)


def _settle_in(parcel: Parcel, data: Path) -> None:
    settle_in(parcel, joblib.load(data, mmap_mode="r"))
    gc.freeze()


class Serving:
    """A process as the executor of one plan."""

    def __init__(self, process: Process, parcel: Parcel, data: Path) -> None:
        self.process, self.parcel, self.data = process, parcel, data

    def submit(self, task: Task, members: dict[Task, bytes]) -> Future[TaskResult | Failure]:
        return self.process.perform(self.parcel, self.data, task, members)


class Processes:
    def __init__(self, count: int) -> None:
        gpus = visible_gpus()
        self._processes = [Process(gpus[number % len(gpus)]) for number in range(count)]
        self._devices: dict[str, str] = {}

    def fork(self) -> None:
        """Start them now as copies of this process, which spares each the seconds of its imports.

        This is safe only on Linux, and in a process that has so far run no thread, OpenMP or CUDA.
        """
        gc.freeze()
        for process in self._processes:
            process.start(fork=True)

    def device(self, asked: str) -> str:
        torch = sys.modules.get("torch")
        if asked == "auto" and torch and not torch.cuda.device_count():  # this opens no GPU
            return "cpu"
        if asked not in self._devices:
            one_for_each_gpu = self._processes[: len(visible_gpus())]
            asking = [process.call(partial(usable_device, asked)) for process in one_for_each_gpu]
            self._devices[asked] = common_device(answer.result() for answer in asking)
        return self._devices[asked]

    @contextmanager
    def serving(
        self, plan: Plan, parcel: Parcel, scratch: Path, most: int
    ) -> Iterator[Iterable[Executor]]:
        data = scratch / "problems"
        joblib.dump(plan.problems, data)
        # The driver too reads the one copy that the workers map.
        plan.problems[:] = joblib.load(data, mmap_mode="r")
        try:
            yield [Serving(process, parcel, data) for process in self._processes[:most]]
        finally:
            for process in self._processes:
                process.release(parcel)

    def close(self) -> None:
        for process in self._processes:
            process.close()


def common_device(answers: Iterable[str]) -> str:
    """A GPU only if every worker has one, so that all the folds are fitted alike."""
    return "cuda" if set(answers) == {"cuda"} else "cpu"


def visible_gpus() -> list[str]:
    """The values of CUDA_VISIBLE_DEVICES to deal out, one GPU each. There is at least one."""
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu.strip() for gpu in chosen.split(",")]
    found = len(list(Path("/dev").glob("nvidia[0-9]*")))
    return [str(number) for number in range(max(found, 1))]
