"""Run the tasks that the store lacks, each as soon as its base models are there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property

from fusebench.errors import RunError
from fusebench.run.executors import Executor
from fusebench.run.fingerprint import Keys, digest
from fusebench.run.plan import Plan
from fusebench.run.store import Store
from fusebench.run.tasks import Failure, Place, Task, TaskResult, list_tasks

TaskResults = dict[Task, TaskResult | Failure]


class Schedule:
    def __init__(self, plan: Plan, store: Store | None) -> None:
        self.plan, self.store = plan, store
        self.needs = list_tasks(plan)
        self.results: TaskResults = {}
        self.waiting: dict[Place, list[Task]] = defaultdict(list)
        self.members: dict[Place, list[Task]] = defaultdict(list)
        for task, members in self.needs.items():  # members come before those that need them
            if task.kind == "member":
                self.members[task.place].append(task)
            if store and (stored := store.get(self.keys(task, members))):
                self.results[task] = stored
            else:
                self.waiting[task.place].append(task)
        self.reused = len(self.results)
        for place in self.members.keys() - self.waiting.keys():
            self._release(place)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.plan)

    def digest(self) -> str:
        """Of all the tasks together."""
        return digest([self.keys(task, members) for task, members in self.needs.items()])

    def _members(self, task: Task) -> dict[Task, bytes]:
        found = ((member, self.results[member]) for member in self.needs[task])
        return {member: done.fitted for member, done in found if isinstance(done, TaskResult)}

    def _next(self, own: Place | None, taken: set[Place]) -> Task | None:
        """A task of the executor's own fold, else of one that no executor holds, else of any."""
        for place in sorted(self.waiting, key=lambda place: (place != own, place in taken)):
            for task in self.waiting[place]:
                if all(member in self.results for member in self.needs[task]):
                    self.waiting[place].remove(task)
                    if not self.waiting[place]:
                        del self.waiting[place]
                    return task
        return None

    def run(
        self, executors: list[Executor], finished: Callable[[Task], None] = lambda task: None
    ) -> TaskResults:
        running: dict[Future[TaskResult | Failure], tuple[Executor, Task]] = {}
        places: dict[Executor, Place] = {}
        idle, losses = list(executors), Counter[Task]()
        while self.waiting or running:
            while idle and (task := self._next(places.get(idle[-1]), set(places.values()))):
                executor = idle.pop()
                places[executor] = task.place
                running[executor.submit(task, self._members(task))] = executor, task
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                executor, task = running.pop(future)
                idle.append(executor)
                try:
                    done = future.result()
                except RunError:
                    raise
                except Exception as error:
                    losses[task] += 1
                    if losses[task] < 2:
                        self.waiting[task.place].insert(0, task)
                        continue
                    message = (
                        "its worker died, twice. If memory ran out, run again with fewer --jobs"
                    )
                    done = Failure(message, repr(error))
                if self.store and isinstance(done, TaskResult) and not done.fault:
                    self.store.put(self.keys(task, list(self._members(task))), done)
                self.results[task] = done
                finished(task)
                if task.place not in {*self.waiting, *(t.place for _, t in running.values())}:
                    self._release(task.place)
        return {task: self.results[task] for task in self.needs}  # in the plan's order

    def _release(self, place: Place) -> None:
        """Let go of the base models of a fold that is done."""
        for task in self.members[place]:
            if isinstance(done := self.results[task], TaskResult):
                self.results[task] = replace(done, fitted=b"")
