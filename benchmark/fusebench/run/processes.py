"""Worker processes on this machine. They import the libraries once, for all a run's studies."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import joblib

from fusebench.core.devices import usable_device
from fusebench.errors import RunError
from fusebench.run.executors import Executor, Parcel, forget, perform, settle_in
from fusebench.run.plan import Plan
from fusebench.run.process import Process
from fusebench.run.startup import ONE_THREAD
from fusebench.run.tasks import Answers, Batch


class Serving:
    """A process as the executor of one plan, whose problems are in the file `data`."""

    def __init__(self, process: Process, parcel: Parcel, data: Path) -> None:
        self._process, self._run = process, parcel.run
        self._settle_in = partial(_settle_in, parcel, data)
        self._last: Future[Answers] | None = None

    def submit(self, batch: Batch) -> Future[Answers]:
        call: Callable[[], Answers] = partial(perform, self._run, batch)
        if self._last is None or self._last.exception():  # the process may be a new one
            call = partial(self._settle_in, then=call)
        self._last = self._process.call(call)
        return self._last

    def release(self) -> None:
        """Have the process let go of the plan's data."""
        if self._last:
            with suppress(RuntimeError):  # it is closed already
                self._process.call(partial(forget, self._run))


def _settle_in(parcel: Parcel, data: Path, then: Callable[[], Answers]) -> Answers:
    settle_in(parcel, joblib.load(data, mmap_mode="r"))
    gc.freeze()
    return then()


class Processes:
    def __init__(self, count: int) -> None:
        self._processes = [
            Process(ONE_THREAD | {"CUDA_VISIBLE_DEVICES": gpu})
            for gpu in islice(cycle(visible_gpus()), count)
        ]
        self._devices: dict[str, str] = {}

    def fork(self) -> None:
        """Start them now, where `Process.fork` is safe."""
        gc.freeze()
        for process in self._processes:
            process.fork()

    def device(self, asked: str) -> str:
        torch = sys.modules.get("torch")
        if asked == "auto" and torch and not torch.cuda.device_count():  # this opens no GPU
            return "cpu"
        if asked not in self._devices:
            one_for_each_gpu = self._processes[: len(visible_gpus())]
            asking = [process.call(partial(usable_device, asked)) for process in one_for_each_gpu]
            try:
                self._devices[asked] = common_device([answer.result() for answer in asking])
            except (EOFError, OSError) as error:
                raise RunError("A worker died on trying the GPU. Set `device: cpu`.") from error
        return self._devices[asked]

    @contextmanager
    def serving(
        self, plan: Plan, parcel: Parcel, scratch: Path, most: int
    ) -> Iterator[Iterable[Executor]]:
        data = scratch / "problems"
        joblib.dump(plan.problems, data)
        # The driver too reads the one copy that the workers map.
        plan.problems[:] = joblib.load(data, mmap_mode="r")
        executors = [Serving(process, parcel, data) for process in self._processes[:most]]
        try:
            yield executors
        finally:
            for executor in executors:
                executor.release()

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
