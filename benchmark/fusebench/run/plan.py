"""A study made concrete: its methods, and for each target its outer splits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fusebench.arrays import Ints, Labels, Texts
from fusebench.core.integrator import Integrator
from fusebench.core.panel import Panel
from fusebench.core.seeds import derive
from fusebench.core.splits import Split, partition, stratified
from fusebench.data.cohort import Cohort, Target
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.outcomes import Outcome, outcome_of
from fusebench.run.methods import CONFOUNDS, CONFOUNDS_ONLY, REFERENCE, SUBSET, Methods
from fusebench.study.schema import DEFAULT_PRIMARY, Protocol, Study

Role = Literal["integrator", "baseline", "ablation", "subset", "panel"]


def single(modality: str) -> str:
    return f"single:{modality}"


@dataclass(frozen=True)
class Arm:
    """An integrator on some modalities. A baseline is the primary one on a single modality."""

    name: str
    role: Role
    integrator: str
    modalities: tuple[str, ...]
    panel: int = 0
    """For a panel, its number of features."""


@dataclass(frozen=True, eq=False)
class Problem:
    """One target, on the samples that have its label."""

    target: Target
    cohort: Samples
    """Shared by all the targets, so that a worker is sent it once."""
    y: Labels
    groups: Ints | None
    splits: list[list[Split]]
    """For each repeat, the outer splits."""
    fold_names: list[str]
    recipes: Mapping[str, dict[str, Any]]
    subgroups: Mapping[str, Texts]
    unlabelled: list[list[Ints]]
    """For each repeat and outer split, the rows of `cohort` that lack this label and have no tie to
    a held-out row. Empty unless some integrator uses them."""

    @property
    def samples(self) -> Samples:
        return self.cohort[self.target.known]

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.target.kind, len(self.target.classes))

    @property
    def classes(self) -> int:
        return len(self.target.classes)

    @property
    def folds(self) -> Ints:
        """(repeats, samples): the fold that holds each sample out, or -1."""
        folds = np.full((len(self.splits), len(self.y)), -1)
        for repeat, splits in enumerate(self.splits):
            for fold, split in enumerate(splits):
                folds[repeat, split.held] = fold
        return folds


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs."""

    problems: list[Problem]
    methods: Methods
    modalities: tuple[str, ...]
    arms: list[Arm]
    protocol: Protocol
    margin: float
    explain: bool
    permutations: int
    saved: list[str]
    reference: tuple[str, ...] = ()
    """The modalities of the baseline `reference`, where the study has one."""

    @property
    def saved_baselines(self) -> list[str]:
        """Saved inside the primary's model, so that its gain can be measured on another cohort."""
        if self.methods.primary not in self.saved:
            return []
        baselines = (arm.name for arm in self.arms if arm.role == "baseline")
        return [name for name in baselines if name != CONFOUNDS_ONLY]

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)

    def integrator(self, arm: Arm) -> Integrator:
        if arm.panel:
            return Panel.of(arm.panel)
        if arm.name == CONFOUNDS_ONLY:
            return self.methods.of_confounds
        return self.methods.integrators[arm.integrator]

    def members(self, arm: Arm) -> list[tuple[str, str]]:
        """The base models that it needs, as (modality, learner)."""
        if not self.integrator(arm).uses_bank:
            return []
        return [(m, name) for m in arm.modalities for name in self.methods.learners[m]]


def make_plan(study: Study, cohort: Cohort, methods: Methods, save: bool) -> Plan:
    methods = methods.for_kinds(sorted({target.kind for target in cohort.targets}))
    samples, arms = cohort.samples, _arms(study, cohort, methods)
    if samples.confounds is not None:
        as_modality = replace(samples.confounds.filled(), confounds=())
        samples = replace(samples, modalities={**samples.modalities, CONFOUNDS: as_modality})
    saved = [
        name
        for name in dict.fromkeys([methods.primary, *study.save])
        if name in methods.integrators
    ]
    saved += [arm.name for arm in arms if arm.panel]
    return Plan(
        problems=[
            _problem(target, samples, cohort, study.protocol, methods.use_unlabelled)
            for target in cohort.targets
        ],
        methods=methods,
        modalities=tuple(cohort.samples.modalities),
        arms=arms,
        protocol=study.protocol,
        margin=study.margin,
        explain=study.explain,
        permutations=study.permutations,
        # The list of a panel's features comes from its final model, so that is always fitted.
        saved=saved if save else [arm.name for arm in arms if arm.panel],
        reference=tuple(sorted(study.reference)),
    )


def _arms(study: Study, cohort: Cohort, methods: Methods) -> list[Arm]:
    modalities, primary = tuple(cohort.samples.modalities), methods.primary
    arms = [Arm(name, "integrator", name, modalities) for name in methods.integrators]
    if len(modalities) > 1:
        arms += [Arm(single(name), "baseline", primary, (name,)) for name in modalities]
    if study.reference:
        arms.append(Arm(REFERENCE, "baseline", primary, tuple(sorted(study.reference))))
    if study.ablations and len(modalities) > 2:  # of two, each one's ablation is a baseline
        for name in modalities:
            rest = tuple(other for other in modalities if other != name)
            arms.append(Arm(f"without:{name}", "ablation", primary, rest))
    if study.ablations and len(modalities) > 1:  # after those, whose fits it can use
        arms.append(Arm(SUBSET, "subset", primary, modalities))
    if cohort.samples.confounds is not None:
        arms.append(Arm(CONFOUNDS_ONLY, "baseline", DEFAULT_PRIMARY, (CONFOUNDS,)))
    features = sum(len(modality.features) for modality in cohort.samples.modalities.values())
    for size in study.panel:
        if size > features:
            raise InputError(f"`panel` asks for {size} features, but the study has {features}.")
        arms.append(Arm(f"panel:{size}", "panel", "panel", modalities, size))
    return arms


def _problem(
    target: Target, samples: Samples, cohort: Cohort, protocol: Protocol, use_unlabelled: bool
) -> Problem:
    rows = np.flatnonzero(target.known)
    y, present = target.y[rows], samples[rows].present()
    groups = None if cohort.groups is None else pd.factorize(cohort.groups[rows], sort=True)[0]
    if cohort.held_out is not None:
        held = cohort.held_out[rows]
        splits = [[Split(np.flatnonzero(~held), np.flatnonzero(held))]] * protocol.repeats
        names = ["test"]
    elif cohort.folds is not None:
        codes, values = pd.factorize(cohort.folds[rows], sort=True)
        splits, names = [partition(codes)] * protocol.repeats, list(values)
    else:
        strata = outcome_of(target.kind, len(target.classes)).strata(y)
        seeds = [derive(protocol.seed, "outer", repeat) for repeat in range(protocol.repeats)]
        splits = [stratified(strata, present, groups, protocol.folds, seed) for seed in seeds]
        names = [str(fold) for fold in range(protocol.folds)]
    subgroups = {name: values[rows] for name, values in cohort.subgroups.items()}
    unlabelled = [
        [_apart(cohort, target, rows[split.held]) for split in own]
        for own in (splits if use_unlabelled else ())
    ]
    return Problem(target, samples, y, groups, splits, names, cohort.recipes, subgroups, unlabelled)


def _apart(cohort: Cohort, target: Target, held: Ints) -> Ints:
    """The unlabelled rows that are known to share no group, given fold or test set with `held`."""
    usable = ~target.known
    for ties in (cohort.groups, cohort.folds):
        if ties is not None:
            usable &= ~pd.Index(ties).isin([*ties[held], ""])
    if cohort.held_out is not None:
        usable &= ~cohort.held_out
    return np.flatnonzero(usable)
