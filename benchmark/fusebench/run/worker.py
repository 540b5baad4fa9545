"""Where a worker performs tasks. It keeps the fold in hand, so that tasks share its preparation."""

from __future__ import annotations

import gc
import pickle
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from time import process_time

import cloudpickle
import numpy as np
import pandas as pd

from fusebench.core.explanation import explain, member_weights
from fusebench.core.fold import Fold
from fusebench.core.integrator import Integrator
from fusebench.core.seeds import derive
from fusebench.core.splits import Split, patterns
from fusebench.run.permutation import permuted_labels
from fusebench.run.plan import Arm, Plan
from fusebench.run.tasks import Failure, Place, Task, TaskResult
from fusebench.stats.auroc import independent

EXPLAINED_ROWS = 200
"""The most held-out rows of a fold on which attributions are taken."""
ALL_SUBSETS = 4
"""With more modalities than this, the smallest subset is grown greedily."""


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.place: Place | None = None

    def perform(self, task: Task, members: dict[Task, bytes]) -> TaskResult | Failure:
        """`members` are the pickled base models that the task may use."""
        try:
            self._move_to(task.place)
            if task.kind == "member":
                return self._member(task)
            arm = self.plan.arm(task.name)
            if task.kind == "permutation":
                y = permuted_labels(self.problem, self.plan.protocol.seed, task.permutation)
                return self._arm(
                    task,
                    arm,
                    self.fold.relabelled(y[self.split.train]).only(arm.modalities),
                )
            return self._arm(task, arm, self._fold_with(arm, members))
        except Exception as error:
            return Failure.of(error)

    def _move_to(self, place: Place) -> None:
        if place == self.place:
            return
        self.problem = problem = self.plan.problems[place.problem]
        everyone = Split(np.arange(len(problem.y)), np.arange(0))
        self.split = train, held = (
            everyone if place.fold is None else problem.splits[place.repeat][place.fold]
        )
        protocol = self.plan.protocol
        self.fold = Fold(
            problem.samples[train],
            problem.y[train],
            problem.classes,
            self.plan.methods.learners,
            None if problem.groups is None else problem.groups[train],
            protocol.inner_folds,
            protocol.trials,
            derive(protocol.seed, place.repeat, place.fold),
        )
        self.held, self.place = problem.samples[held], place
        if gc.get_freeze_count():  # in a worker this is quick, and frees the last fold's matrices
            gc.collect()

    def _fold_with(self, arm: Arm, members: dict[Task, bytes]) -> Fold:
        """The fold for an arm. A base model that failed is left out of its bank."""
        fold = self.fold.only(arm.modalities)
        if not self.plan.members(arm):
            return fold
        for task, pickled in members.items():
            if (task.modality, task.name) not in fold.entries:
                fold.entries[task.modality, task.name] = pickle.loads(pickled)
        given = {(task.modality, task.name) for task in members}
        learners = {
            m: {k: v for k, v in own.items() if (m, k) in given} for m, own in fold.learners.items()
        }
        for modality, own in learners.items():
            if not own:
                raise RuntimeError(f"every base model of {modality!r} failed")
        return replace(fold, learners=learners)

    def _member(self, task: Task) -> TaskResult:
        entry = self.fold.entry(task.modality, task.name)
        prepared = self.fold.prepared(task.modality)
        z = prepared.preparation.shared_transform(self.held)
        trained, present = (
            s.modalities[task.modality].present for s in (self.fold.samples, self.held)
        )
        return TaskResult(
            self.split.held[present],
            self.held.memo(entry.member, lambda: entry.member.predict(z, prepared.values)),
            self.problem.outcome.readout(entry.oof, self.fold.y[trained]),
            entry.search,
            entry.seconds,
            cloudpickle.dumps(entry),
        )

    def _fit(self, arm: Arm, fold: Fold) -> Integrator:
        return self.plan.integrator(arm).having().fit_fold(fold)

    def _arm(self, task: Task, arm: Arm, fold: Fold) -> TaskResult:
        started = process_time()
        model = self._smallest_subset(arm, fold) if arm.role == "subset" else self._fit(arm, fold)
        able = self.held.present(model.modalities_).any(axis=1)
        held = (
            self.held.memo(able.tobytes(), lambda: self.held[able]) if not able.all() else self.held
        )
        probabilities = model.predict_proba(held) if able.any() else np.zeros((0, fold.classes))
        if probabilities.shape != (len(held), fold.classes) or not np.allclose(
            probabilities.sum(axis=1), 1, atol=1e-4
        ):
            raise ValueError(
                "its predictions are not one row of probabilities, summing to 1, for each sample"
            )
        done = TaskResult(
            self.split.held[able],
            probabilities,
            self.problem.outcome.readout(model.oof_, fold.y),
            model.search_,
            process_time() - started,
            curves=getattr(model, "curves_", []),
            subset=model.modalities_,
        )
        if task.kind == "model":
            # The driver has the training rows already; sending them back would triple their memory.
            model.rows_ = dict.fromkeys(model.rows_, np.zeros(0))
            del model.oof_
            return replace(done, fitted=cloudpickle.dumps(model))
        if task.kind == "arm" and arm.role == "integrator":
            try:
                return self._describe(model, done)
            except Exception as error:
                return replace(done, fault=Failure.of(error))
        return done

    def _describe(self, model: Integrator, done: TaskResult) -> TaskResult:
        weights = member_weights(model, model.inputs(self.held))
        done = replace(
            done,
            weights={m.name: float(w) for m, w in zip(model.members_, weights, strict=True)},
        )
        if not self.plan.explain:
            return done
        some = self.held
        if len(some) > EXPLAINED_ROWS:
            chosen = np.random.default_rng(self.fold.seed).permutation(len(some))[:EXPLAINED_ROWS]
            some = self.held.memo("explained", lambda: self.held[chosen])
        done = replace(done, attributions=explain(model, some))
        assert self.place is not None
        if self.place[1:] == (0, 0) and (held := model.embeddings(self.held)):
            # One fitted model only: the spaces of different folds are not comparable.
            train = model.embeddings(self.fold.samples)
            tables = {
                k: pd.concat({"training": train[k], "held-out": held[k]}, names=["set"])
                for k in held
            }
            done = replace(done, embeddings=tables)
        return done

    def _smallest_subset(self, arm: Arm, fold: Fold) -> Integrator:
        """The best of the smallest sets of modalities whose inner AUROC is within the margin."""
        design = independent(fold.y, fold.classes, patterns(fold.samples.present()))

        def attempt(names: Iterable[str]) -> tuple[float, Integrator]:
            model = self._fit(arm, fold.only(sorted(names)))
            # A sample left with no modality gets the prior: that is the price of dropping an assay.
            oof = np.where(np.isnan(model.oof_), model.prior_, model.oof_)
            return design.auroc(oof[None]).value, model

        (goal, whole), kept = attempt(fold.modalities), set[str]()
        for size in range(1, len(fold.modalities)):
            sets = (c for c in combinations(fold.modalities, size))
            if len(fold.modalities) > ALL_SUBSETS:
                sets = ((*kept, name) for name in fold.modalities if name not in kept)
            score, model = max(map(attempt, sets), key=lambda pair: pair[0])
            if score >= goal - self.plan.margin:
                return model
            kept = set(model.modalities_)
        return whole
