"""One target's held-out predictions, gathered by method."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.splits import patterns
from fusebench.run.plan import CONFOUNDS, CONFOUNDS_ONLY, Plan, Problem, single
from fusebench.run.tasks import Failure, Place, Task, TaskResult
from fusebench.stats.auroc import Auroc
from fusebench.stats.verdict import strata


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A method that finished every fold."""

    role: str
    folds: dict[Place, TaskResult]
    probabilities: Floats
    """(repeats, samples, classes), NaN where it made no prediction."""
    thresholds: Floats
    """Likewise: those of the fold that held the sample out."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    plan: Plan
    problem: Problem
    records: dict[str, HeldOut]
    permuted: list[HeldOut]
    models: dict[str, TaskResult]
    failures: dict[str, Failure]

    @classmethod
    def gather(
        cls, plan: Plan, number: int, finished: Mapping[Task, TaskResult | Failure]
    ) -> Evaluation:
        problem = plan.problems[number]
        failures = {name: Failure(message) for name, message in plan.methods.broken.items()}
        models: dict[str, TaskResult] = {}
        folds: dict[str, dict[Place, TaskResult]] = defaultdict(dict)
        permuted: dict[int, dict[Place, TaskResult]] = defaultdict(dict)
        for task, done in finished.items():
            if task.place.problem != number:
                continue
            if isinstance(done, Failure):
                side = " (permuted labels)" * (task.kind == "permutation") + " (refit)" * (
                    task.place.fold is None
                )
                failures.setdefault(task.method + side, done)
            elif task.kind == "model":
                models[task.name] = done
            elif task.kind == "permutation":
                permuted[task.permutation][task.place] = done
            elif task.place.fold is not None:
                folds[task.method][task.place] = done
                if done.fault:
                    failures.setdefault(f"{task.method} (explanation)", done.fault)

        def record(role: str, own: dict[Place, TaskResult]) -> HeldOut:
            shape = 2, len(problem.splits), len(problem.y), problem.classes
            probabilities, thresholds = np.full(shape, np.nan)
            for place, done in own.items():
                probabilities[place.repeat, done.rows] = done.predictions
                thresholds[place.repeat, done.rows] = done.readout.values  # type: ignore[attr-defined]
            return HeldOut(role, own, probabilities, thresholds)

        roles: dict[str, str] = {arm.name: arm.role for arm in plan.arms}
        roles |= {task.method: "confound model" for task in finished if task.modality == CONFOUNDS}
        records = {
            name: record(roles.get(name, "base model"), own)
            for name, own in folds.items()
            if name not in failures
        }
        complete = f"{plan.methods.primary} (permuted labels)" not in failures
        null = [record("permutation", own) for own in permuted.values() if complete]
        return cls(plan, problem, records, null, models, failures)

    @property
    def primary(self) -> str:
        return self.plan.methods.primary

    def having(self, *roles: str) -> dict[str, HeldOut]:
        return {
            name: record
            for role in roles
            for name, record in self.records.items()
            if record.role == role
        }

    @property
    def singles(self) -> list[str]:
        """The single-modality baselines, if a verdict can rest on them: all of them, or none."""
        names = [single(modality) for modality in self.plan.modalities]
        needed = [
            self.primary,
            *names,
            *[CONFOUNDS_ONLY] * (CONFOUNDS in self.problem.samples.modalities),
        ]
        return names if all(name in self.records for name in needed) else []

    @cached_property
    def patterns(self) -> Ints:
        return patterns(self.problem.samples.present(self.plan.modalities))

    def design(self, confounds: bool = True) -> Auroc:
        """Pairs within fold, availability pattern and, where asked for, like confounds."""
        problem, confounded = self.problem, self.records.get(CONFOUNDS_ONLY) if confounds else None
        groups = np.arange(len(problem.y)) if problem.groups is None else problem.groups
        layers = strata(
            problem.folds,
            self.patterns,
            problem.classes,
            confounded.probabilities if confounded else None,
        )
        return Auroc(problem.y, groups, layers, bool(confounded or self.patterns.any()))
