"""One target's held-out predictions, gathered by method, and which samples they compare."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusebench.analysis.presenters import Forecast, Presenter, presenter_of
from fusebench.arrays import Bools, Floats, Ints
from fusebench.run.methods import CONFOUNDS, CONFOUNDS_ONLY, REFERENCE
from fusebench.run.plan import Plan, Problem, single
from fusebench.run.schedule import Schedule
from fusebench.run.tally import Tally
from fusebench.run.tasks import Failure, Place, Task, TaskResult
from fusebench.stats.estimate import Scorer
from fusebench.stats.strata import pattern_codes, rare_patterns, strata


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A method that finished every fold."""

    role: str
    folds: dict[Place, TaskResult]
    forecast: Forecast

    @property
    def predictions(self) -> Floats:
        """(repeats, samples, width), NaN where it made no prediction."""
        return self.forecast.values


@dataclass(frozen=True, eq=False)
class Evaluation:
    plan: Plan
    problem: Problem
    presenter: Presenter
    records: dict[str, HeldOut]
    attributions: dict[str, Tally]
    """Of the integrators that were explained."""
    permuted: dict[int, Floats]
    """For each permutation of the labels, the primary's (1, samples, width) predictions."""
    models: dict[str, TaskResult]
    failures: dict[str, Failure]

    @classmethod
    def gather(cls, schedule: Schedule, number: int) -> Evaluation:
        """Target `number` of a schedule that has run."""
        plan, finished = schedule.plan, {task: schedule.results[task] for task in schedule.needs}
        problem = plan.problems[number]
        presenter = presenter_of(problem.target, problem.groups, problem.folds)
        failures = {name: Failure(message) for name, message in plan.methods.broken.items()}
        models: dict[str, TaskResult] = {}
        folds: dict[str, dict[Place, TaskResult]] = defaultdict(dict)
        shape = 1, len(problem.y), presenter.width
        permuted: dict[int, Floats] = defaultdict(lambda: np.full(shape, np.nan))
        for task, done in finished.items():
            if task.place.problem != number:
                continue
            if isinstance(done, Failure):
                failures.setdefault(_failed_name(task), done)
            elif task.kind == "model":
                models[task.name] = done
            elif task.kind == "permutation":
                permuted[task.permutation][0, done.rows] = done.predictions
            elif task.place.fold is not None:
                folds[task.method][task.place] = done
                if done.fault:
                    failures.setdefault(f"{task.method} (explanation)", done.fault)
        if f"{plan.methods.primary} (permuted labels)" in failures:
            permuted.clear()

        roles: dict[str, str] = {arm.name: arm.role for arm in plan.arms}
        roles |= {task.method: "confound model" for task in finished if task.modality == CONFOUNDS}
        records = {
            name: HeldOut(
                roles.get(name, "base model"),
                own,
                presenter.forecast((place.repeat, done) for place, done in own.items()),
            )
            for name, own in folds.items()
            if name not in failures
        }
        tallies = schedule.tallies[number]
        attributions = {name: tallies[name] for name in records if name in tallies}
        return cls(
            plan, problem, presenter, records, attributions, dict(permuted), models, failures
        )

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

    @cached_property
    def present(self) -> Bools:
        """(samples, modalities)."""
        return self.problem.samples.present(self.plan.modalities)

    @cached_property
    def patterns(self) -> Ints:
        return pattern_codes(self.present)

    @cached_property
    def untested(self) -> tuple[str, ...]:
        """The modalities that no held-out sample has."""
        tested = self.present[self._held_out].any(axis=0)
        return tuple(np.array(self.plan.modalities, object)[~tested])

    @cached_property
    def singles(self) -> list[str]:
        """The baselines of the modalities that are tested: all of them, or none if one failed."""
        return self._if_complete(
            [single(m) for m in self.plan.modalities if m not in self.untested]
        )

    @property
    def baselines(self) -> list[str]:
        """What fusion must beat. Empty if a method that the verdict rests on failed."""
        return self._if_complete([REFERENCE]) if self.plan.reference else self.singles

    @cached_property
    def puts_fusion_to_the_test(self) -> bool:
        """Whether some held-out sample has more than the baseline would give it."""
        present = self.present[self._held_out]
        if not self.plan.reference:
            return bool((present.sum(axis=1) > 1).any())
        known = np.isin(self.plan.modalities, self.plan.reference)
        return bool((present[:, known].any(axis=1) & present[:, ~known].any(axis=1)).any())

    @cached_property
    def scorer(self) -> Scorer:
        """Compares samples that are alike in fold, available modalities and confounds."""
        confounds = self.records.get(CONFOUNDS_ONLY)
        if confounds is None:
            return self._unadjusted
        return self._scorer(confounds.predictions)

    def scorer_for(self, method: str) -> Scorer:
        """`confounds_only` defines the confounds' strata, so it cannot be judged within them."""
        return self._unadjusted if method == CONFOUNDS_ONLY else self.scorer

    @cached_property
    def _unadjusted(self) -> Scorer:
        return self._scorer(None)

    def _scorer(self, confounded: Floats | None) -> Scorer:
        folds, width = self.presenter.folds, self.presenter.width
        layers = strata(folds, self.patterns, width, confounded, self._foreseen)
        return self.presenter.scorer(layers, confounded is not None or bool(self.patterns.any()))

    @cached_property
    def _foreseen(self) -> Floats | None:
        """Where most patterns are rare: what they alone predict, fitted to each fold's training
        rows by ridge regression on which modalities a sample has, and on how many."""
        problem = self.problem
        if not rare_patterns(self.presenter.folds, self.patterns).any():
            return None
        columns = np.column_stack([self.present, self.present.sum(axis=1)]).astype(float)
        # As much shrinkage as suits patterns that explain a quarter of the variance.
        penalty = 3 * self.present.var(axis=0).sum() * np.eye(columns.shape[1])
        foreseen = np.full((*self.presenter.folds.shape, self.presenter.width), np.nan)
        for repeat, splits in enumerate(problem.splits):
            for train, held in splits:
                x = columns[train] - columns[train].mean(axis=0)
                targets = problem.outcome.fitted(problem.y[train]).targets(problem.y[train])
                slopes = np.linalg.solve(x.T @ x + penalty, x.T @ targets)
                foreseen[repeat, held] = columns[held] @ slopes
        return foreseen

    @property
    def _held_out(self) -> Bools:
        return np.asarray((self.presenter.folds >= 0).any(axis=0))

    def _if_complete(self, baselines: list[str]) -> list[str]:
        needed = [self.primary, *baselines]
        if CONFOUNDS in self.problem.cohort.modalities:
            needed.append(CONFOUNDS_ONLY)
        return baselines if all(name in self.records for name in needed) else []


def _failed_name(task: Task) -> str:
    if task.kind == "permutation":
        return f"{task.method} (permuted labels)"
    if task.kind == "model" or task.place.fold is None:
        return f"{task.method} (refit)"
    return task.method
