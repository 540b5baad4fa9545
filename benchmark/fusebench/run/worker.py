"""Where a process performs tasks. It keeps the fold in hand, so that tasks share its work."""

from __future__ import annotations

import gc
import pickle
from dataclasses import replace
from time import process_time

import cloudpickle
import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints
from fusebench.core.explanation import can_explain, explain, member_weights
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.fold import Fold
from fusebench.core.new_rows import NewRows
from fusebench.core.panel import panel_features, standing_alone
from fusebench.core.seeds import derive
from fusebench.core.splits import Split
from fusebench.core.subsets import smallest_subset
from fusebench.core.training import Training, fit_integrator
from fusebench.run.permutation import permuted_labels
from fusebench.run.plan import Arm, Plan, Problem
from fusebench.run.tasks import Answers, Batch, Failure, Place, Task, TaskResult

EXPLAINED_ROWS = 200
"""The most held-out rows of a fold on which attributions are taken."""


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.current: OuterFold | None = None

    def perform(self, batch: Batch) -> Answers:
        return [self._answer(task, members) for task, members in batch.items()]

    def _answer(self, task: Task, members: dict[Task, bytes]) -> TaskResult | Failure:
        try:
            if self.current is None or self.current.place != task.place:
                self.current = None
                if gc.get_freeze_count():  # then this is quick, and frees the last fold's matrices
                    gc.collect()
                self.current = OuterFold(self.plan, task.place)
            if task.kind == "member":
                return self.current.member(task)
            return self.current.arm(task, members)
        except Exception as error:
            return Failure.of(error)


class OuterFold:
    """The training side, on which all is fitted, and the held-out samples without their labels."""

    def __init__(self, plan: Plan, place: Place) -> None:
        self.plan, self.place = plan, place
        self.problem = problem = plan.problems[place.problem]
        self.split, unlabelled = self._split(problem)
        train, protocol = self.split.train, plan.protocol
        self.fold = Fold(
            samples=problem.samples[train],
            y=problem.y[train],
            outcome=problem.outcome.fitted(problem.y[train]),
            learners=plan.methods.learners,
            groups=None if problem.groups is None else problem.groups[train],
            inner_folds=protocol.inner_folds,
            trials=protocol.trials,
            seed=derive(protocol.seed, place.repeat, place.fold),
            unlabelled=unlabelled,
        )
        self.held = NewRows(problem.samples[self.split.held])
        self.explained = self.held
        if len(self.held) > EXPLAINED_ROWS:
            chosen = np.random.default_rng(self.fold.seed).permutation(len(self.held))
            self.explained = NewRows(self.held.samples[chosen[:EXPLAINED_ROWS]])
        self._parts = {np.ones(len(self.held), bool).tobytes(): self.held}
        self._primaries: dict[tuple[str, ...], Training] = {}
        """The primary's fits by their modalities, which the search for a subset would repeat."""

    def _split(self, problem: Problem) -> tuple[Split, NewRows | None]:
        """This place's rows, and the unlabelled samples that it may learn from."""
        _, repeat, fold = self.place
        rows: Ints
        if fold is None:
            split = Split(np.arange(len(problem.y)), np.arange(0))
            rows = np.flatnonzero(~problem.target.known) if problem.unlabelled else np.arange(0)
        else:
            split = problem.splits[repeat][fold]
            rows = problem.unlabelled[repeat][fold] if problem.unlabelled else np.arange(0)
        return split, NewRows(problem.cohort[rows]) if len(rows) else None

    def _held_among(self, rows: Bools) -> NewRows:
        key = rows.tobytes()
        if key not in self._parts:
            self._parts[key] = NewRows(self.held.samples[rows])
        return self._parts[key]

    def member(self, task: Task) -> TaskResult:
        fold, modality = self.fold, task.modality
        fit, prepared = fold.member(modality, task.name), fold.prepared(modality)
        trained = fold.samples.modalities[modality].present
        return TaskResult(
            rows=self.split.held[self.held.samples.modalities[modality].present],
            predictions=self.held.vote(fit.member, prepared.preparation, prepared.values),
            readout=fold.outcome.readout(fit.oof, fold.y[trained]),
            search=fit.search,
            seconds=fit.seconds,
            fitted=cloudpickle.dumps(fit),
        )

    def _fold_for(self, task: Task, arm: Arm, members: dict[Task, bytes]) -> Fold:
        """With the arm's modalities. A base model that failed is left out of the bank."""
        fold = self.fold.only(arm.modalities)
        if self.plan.members(arm):
            given = {(member.modality, member.name): fit for member, fit in members.items()}
            learners = {}
            for modality, own in fold.learners.items():
                learners[modality] = {k: v for k, v in own.items() if (modality, k) in given}
                if not learners[modality]:
                    raise RuntimeError(f"every base model of {modality!r} failed")
            fold = replace(fold, learners=learners)
            for name in given.keys() - fold.work.members.keys():
                fold.work.members[name] = pickle.loads(given[name])
        if task.kind == "permutation":
            y = permuted_labels(self.problem, self.plan.protocol.seed, task.permutation)
            return fold.relabelled(y[self.split.train])
        return fold

    def _training(self, task: Task, arm: Arm, fold: Fold) -> Training:
        integrator = self.plan.integrator(arm)
        if arm.role == "subset":
            return smallest_subset(
                lambda part: (
                    self._primaries.get(part.modalities) or fit_integrator(integrator, part)
                ),
                fold,
                self.plan.margin,
            )
        training = fit_integrator(integrator, fold)
        if task.kind == "arm" and arm.integrator == self.plan.methods.primary:
            self._primaries[fold.modalities] = training
        return training

    def arm(self, task: Task, members: dict[Task, bytes]) -> TaskResult:
        arm = self.plan.arm(task.name)
        fold, started = self._fold_for(task, arm, members), process_time()
        model, oof = self._training(task, arm, fold)
        able = np.asarray(self.held.samples.present(model.modalities).any(axis=1))
        predictions: Floats = np.zeros((0, fold.outcome.width))
        if able.any():
            predictions = model.predict(self._held_among(able))
        if len(predictions) != able.sum() or not fold.outcome.are_valid(predictions):
            raise ValueError(
                "its predictions are not one finite row for each sample, which for classes must "
                "be probabilities that sum to 1"
            )
        known = ~np.isnan(oof[:, 0])
        done = TaskResult(
            rows=self.split.held[able],
            predictions=predictions,
            readout=fold.outcome.readout(oof[known], fold.y[known]),
            search=model.search,
            seconds=process_time() - started,
            curves=getattr(model.method, "curves_", []),
            subset=model.modalities,
            panel=panel_features(model) if arm.panel else (),
        )
        if task.kind == "model":
            done = replace(
                done, fitted=cloudpickle.dumps(standing_alone(model) if arm.panel else model)
            )
        if task.kind == "arm" and arm.role == "integrator":
            try:
                return self._described(model, done)
            except Exception as error:
                return replace(done, fault=Failure.of(error))
        return done

    def _described(self, model: FittedIntegrator, done: TaskResult) -> TaskResult:
        """With its base models' weights and, where asked for, its attributions and embeddings."""
        if model.members:
            weights = member_weights(model, model.inputs(self.held))
            names = (member.name for member in model.members)
            done = replace(done, weights=dict(zip(names, map(float, weights), strict=True)))
        if not self.plan.explain:
            return done
        if can_explain(model):
            done = replace(done, attributions=explain(model, self.explained))
        # One fitted model only: the spaces of different folds are not comparable.
        if self.place.repeat == self.place.fold == 0 and (held := model.embeddings(self.held)):
            train = model.embeddings(self.fold.own_rows())
            tables = {
                space: pd.concat({"training": train[space], "held-out": held[space]}, names=["set"])
                for space in held
            }
            done = replace(done, embeddings=tables)
        return done
