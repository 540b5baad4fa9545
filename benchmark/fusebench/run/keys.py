"""The key under which a task's result is stored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from fusebench.data.samples import Samples
from fusebench.run.fingerprint import NOT_FITTING, digest, engine, of_method, of_modality
from fusebench.run.plan import Arm, Plan, Problem
from fusebench.run.tasks import Place, Task


class Keys:
    """A task's key covers just what its result depends on, so it outlives other changes."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._integrators = {arm.name: of_method(plan.integrator(arm)) for arm in plan.arms}
        self._learners = {
            (modality, name): of_method(learner)
            for modality, own in plan.methods.learners.items()
            for name, learner in own.items()
        }
        # Rows without any label are read only for some integrators, and must not rekey the others.
        self._labelled = np.any([problem.target.known for problem in plan.problems], axis=0)
        labelled = self._cohort[self._labelled]
        self.modalities = {name: of_modality(own) for name, own in labelled.modalities.items()}
        """The digest of each one's values."""
        self._samples = digest(labelled.ids, labelled.confounds and of_modality(labelled.confounds))
        self._problems = [self._of_problem(problem) for problem in plan.problems]
        self._places: dict[Place, str] = {}

    @property
    def _cohort(self) -> Samples:
        """Not kept here, since the plan lets go of its copy once the workers have mapped one."""
        return self.plan.problems[0].cohort

    def data(self, problem: int) -> str:
        """The digest of one target's samples, features and labels."""
        target = self.plan.problems[problem].target
        return digest(self._samples, target.y[self._labelled], target.classes, self.modalities)

    def __call__(self, task: Task, members: Iterable[Task]) -> str:
        """`members` are those that the task is given: one that failed is not among them."""
        where = self._of_place(task.place), task.kind
        if task.kind == "member":
            method = task.modality, task.name
            return digest(*where, method, self.modalities[task.modality], self._learners[method])
        arm = self.plan.arm(task.name)
        used = [(member.modality, member.name) for member in members]
        return digest(
            *where,
            astuple(arm),
            self._integrators[arm.name],
            [self.modalities[name] for name in arm.modalities],
            [(member, self._learners[member]) for member in used],
            self._particulars(task, arm),
        )

    def _particulars(self, task: Task, arm: Arm) -> dict[str, Any]:
        """What only some tasks depend on."""
        problem, integrator = self.plan.problems[task.place.problem], self.plan.integrator(arm)
        found: dict[str, Any] = {}
        if task.kind == "permutation":
            found["permutation"] = digest(task.permutation, problem.folds[0])
        if task.kind == "arm" and arm.role in ("integrator", "panel"):
            found["explain"] = self.plan.explain
        if arm.role == "subset":
            found["margin"] = self.plan.margin
        if integrator.reads == "table":
            found["columns"] = self._columns
        if integrator.uses_unlabelled and problem.unlabelled:
            _, repeat, fold = task.place
            rows = None if fold is None else problem.unlabelled[repeat][fold]
            found["unlabelled"] = digest(self._unlabelled, rows)
        return found

    def _of_problem(self, problem: Problem) -> str:
        protocol, target = self.plan.protocol, problem.target
        settings = protocol.inner_folds, protocol.trials, protocol.seed
        labels = target.kind, target.y[self._labelled]
        design = problem.samples.present(), problem.groups
        return digest(engine(NOT_FITTING), self._samples, *labels, *design, settings)

    def _of_place(self, place: Place) -> str:
        if place not in self._places:
            number, repeat, fold = place
            split = () if fold is None else self.plan.problems[number].splits[repeat][fold]
            self._places[place] = digest(self._problems[number], repeat, fold, *split)
        return self._places[place]

    @cached_property
    def _columns(self) -> str:
        return digest(
            *((name, digest(own.features)) for name, own in self._cohort.modalities.items())
        )

    @cached_property
    def _unlabelled(self) -> str:
        rest = self._cohort[~self._labelled]
        tables = [*rest.modalities.values(), *([rest.confounds] if rest.confounds else [])]
        return digest(self._cohort.ids, self.modalities, [of_modality(table) for table in tables])
