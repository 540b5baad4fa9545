"""The units of work, and what each leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field
from traceback import format_exception
from typing import Literal, NamedTuple

import pandas as pd

from fusebench.arrays import Floats, Ints
from fusebench.core.tuning import Search
from fusebench.outcomes import Readout
from fusebench.run.plan import Plan


class Place(NamedTuple):
    """An outer fold. Without `fold` it is all samples, to which the saved model is fitted."""

    problem: int
    repeat: int
    fold: int | None


class Task(NamedTuple):
    place: Place
    kind: Literal["member", "arm", "permutation", "model"]
    name: str
    """The learner of a member; else the arm."""
    modality: str = ""
    permutation: int = 0

    @property
    def method(self) -> str:
        return f"{self.modality}/{self.name}" if self.kind == "member" else self.name


class Failure(NamedTuple):
    message: str
    trace: str = ""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        return cls(f"{type(error).__name__}: {error}", "".join(format_exception(error)))


@dataclass(frozen=True, eq=False)
class TaskResult:
    rows: Ints
    """The held-out samples that it predicted, as rows of the problem."""
    predictions: Floats
    """(rows, width), as `fusebench.outcomes` defines them."""
    readout: Readout
    """Fitted to the out-of-fold predictions of the training rows."""
    search: Search
    seconds: float
    """Processor time, not counting the base models that it was given."""
    fitted: bytes = b""
    """A pickled member or model. The driver passes members on unopened."""
    weights: dict[str, float] = field(default_factory=dict)
    curves: list[Floats] = field(default_factory=list)
    attributions: dict[str, Floats] = field(default_factory=dict)
    embeddings: dict[str, pd.DataFrame] = field(default_factory=dict)
    subset: tuple[str, ...] = ()
    """The modalities that it used."""
    panel: tuple[tuple[str, str], ...] = ()
    """A panel's (modality, feature) pairs, in the order in which they were chosen."""
    fault: Failure | None = None
    """In explaining it. The predictions stand, but the result is not stored."""


Batch = dict[Task, dict[Task, bytes]]
"""Tasks for a worker to do in turn, each with the pickled base models that it may use."""
Answers = list[TaskResult | Failure]
"""One for each task of a batch."""


def list_tasks(plan: Plan) -> dict[Task, list[Task]]:
    """Every task, fold by fold, with the members that must be there before it."""
    tasks: dict[Task, list[Task]] = {}

    def add(task: Task) -> None:
        needed = plan.members(plan.arm(task.name))
        members = [Task(task.place, "member", learner, modality) for modality, learner in needed]
        for member in members:
            tasks[member] = []
        tasks[task] = members

    for p, problem in enumerate(plan.problems):
        # With a fixed hold-out, the model that is saved is the one that was scored.
        final = Place(p, 0, 0 if plan.protocol.test_column else None)
        for name in (*plan.saved, *plan.saved_baselines):
            add(Task(final, "model", name))
        for repeat, splits in enumerate(problem.splits):
            for place in (Place(p, repeat, fold) for fold in range(len(splits))):
                for arm in plan.arms:
                    add(Task(place, "arm", arm.name))
                for number in range(plan.permutations if repeat == 0 else 0):
                    add(Task(place, "permutation", plan.methods.primary, permutation=number))
    return tasks
