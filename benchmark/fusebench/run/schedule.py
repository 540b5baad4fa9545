"""Run the tasks that the store lacks, each as soon as its base models are there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property
from math import inf
from threading import Event

from fusebench.errors import RunError
from fusebench.run.executors import Executor
from fusebench.run.fingerprint import digest
from fusebench.run.keys import Keys
from fusebench.run.plan import Plan
from fusebench.run.store import Store
from fusebench.run.tally import Tally
from fusebench.run.tasks import Answers, Batch, Failure, Place, Task, TaskResult, list_tasks

PATIENCE = 0.2
"""Seconds between looks for new workers, and for the order to stop."""
BATCH_SECONDS = 0.2
"""Tasks that proved quick on another fold go to a worker together, up to this much work. A trip to
a cluster's worker can take longer than such a task."""
LOST = "its worker died, twice. If memory ran out, run again with fewer --jobs or more memory"


class Schedule:
    def __init__(self, plan: Plan, store: Store | None) -> None:
        self.plan, self.store = plan, store
        self.needs = list_tasks(plan)
        self.results: dict[Task, TaskResult | Failure] = {}
        self.tallies: list[dict[str, Tally]] = [{} for _ in plan.problems]
        """For each target, each integrator's attributions, which are taken out of `results`."""
        self.waiting: dict[Place, list[Task]] = defaultdict(list)
        self.finished = Counter[str]()
        """The number of tasks of each kind that have a result."""
        self.reused = 0
        self.stop = Event()
        """Set it to end `run` from another thread."""
        self._running: dict[Future[Answers], tuple[Executor, list[Task]]] = {}
        self._seconds: dict[tuple[int, str, str], float] = {}
        self._places: dict[Executor, Place] = {}
        self._losses = Counter[Task]()
        self._members: dict[Place, list[Task]] = defaultdict(list)
        for task, members in self.needs.items():  # members come before those that need them
            if task.kind == "member":
                self._members[task.place].append(task)
            if not self._reuse(task, members):
                self.waiting[task.place].append(task)
        for place in self._members:
            self._release_if_done(place)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.plan)

    def digest(self) -> str:
        """Of all the tasks, once they have run. Their times tell apart two fits of one task."""
        keys = [self.keys(task, list(self._given(task))) for task in self.needs]
        ends = (self.results[task] for task in self.needs)
        return digest(
            keys, [end if isinstance(end, Failure) else (end.seconds, end.fault) for end in ends]
        )

    def run(self, executors: Iterable[Executor]) -> None:
        """Until every task has a result. `executors` may change while it runs."""
        while self.waiting or self._running:
            if self.stop.is_set():
                raise RunError("The run was stopped.")
            busy = {executor for executor, _ in self._running.values()}
            for executor in executors:
                if executor not in busy:
                    self._employ(executor)
            if self.waiting and not self._running:  # a cluster that has no workers just now
                self.stop.wait(PATIENCE)
            for future in wait(self._running, PATIENCE, FIRST_COMPLETED).done:
                self._collect(future)

    def _employ(self, executor: Executor) -> None:
        batch: Batch = {}
        room = BATCH_SECONDS
        for task in self._ready(self._places.get(executor)):
            room -= self._expected_seconds(task)
            if batch and (room < 0 or task.place != self._places[executor]):
                break
            self.waiting[task.place].remove(task)
            if not self.waiting[task.place]:
                del self.waiting[task.place]
            given = self._given(task)
            # Without a base model that fails every time, the task has another key than at first.
            if len(given) < len(self.needs[task]) and self._reuse(task, list(given)):
                if not batch:
                    self._release_if_done(task.place)
                continue
            batch[task], self._places[executor] = given, task.place
        if batch:
            self._running[executor.submit(batch)] = executor, list(batch)

    def _ready(self, own: Place | None) -> Iterator[Task]:
        """Those of the executor's own fold, then of folds that no executor holds, then of any."""
        taken = set(self._places.values())
        for place in sorted(self.waiting, key=lambda place: (place != own, place in taken)):
            for task in list(self.waiting[place]):
                if all(member in self.results for member in self.needs[task]):
                    yield task

    def _expected_seconds(self, task: Task) -> float:
        """Infinite for the first of its sort, and for one that was lost: those go alone."""
        return inf if self._losses[task] else self._seconds.get(_sort_of(task), inf)

    def _collect(self, future: Future[Answers]) -> None:
        _, tasks = self._running.pop(future)
        try:
            answers = dict(zip(tasks, future.result(), strict=True))
        except RunError:
            raise
        except Exception as error:
            self._losses.update(tasks)
            answers = {task: Failure(LOST, repr(error)) for task in tasks if self._losses[task] > 1}
            if not answers:
                self.waiting[tasks[0].place][:0] = tasks
        for task, answer in answers.items():
            if isinstance(answer, TaskResult):
                self._seconds[_sort_of(task)] = answer.seconds
                if self.store and not answer.fault:
                    self.store.put(self.keys(task, list(self._given(task))), answer)
            self._keep(task, answer)
        self._release_if_done(tasks[0].place)

    def _keep(self, task: Task, result: TaskResult | Failure) -> None:
        if isinstance(result, TaskResult) and result.attributions:
            tallies = self.tallies[task.place.problem]
            tally = tallies.setdefault(task.name, Tally(self.plan.modalities))
            tally.add(task.place, result.attributions)
            result = replace(result, attributions={})
        self.results[task] = result
        self.finished[task.kind] += 1

    def _given(self, task: Task) -> dict[Task, bytes]:
        """The pickled base models for a task: those of its members that did not fail."""
        found = ((member, self.results[member]) for member in self.needs[task])
        return {member: own.fitted for member, own in found if isinstance(own, TaskResult)}

    def _reuse(self, task: Task, members: list[Task]) -> bool:
        """Take a task's result from the store, if it is there."""
        stored = self.store.get(self.keys(task, members)) if self.store else None
        if stored is None:
            return False
        self._keep(task, stored)
        self.reused += 1
        return True

    def _release_if_done(self, place: Place) -> None:
        """Let go of the base models of a fold that no task needs any more."""
        running = (tasks[0].place for _, tasks in self._running.values())
        if place in self.waiting or place in running:
            return
        for task in self._members[place]:
            if isinstance(result := self.results[task], TaskResult):
                self.results[task] = replace(result, fitted=b"")


def _sort_of(task: Task) -> tuple[int, str, str]:
    """Tasks of one sort differ only in their fold, or their permutation."""
    return task.place.problem, task.kind, task.method
