"""A study made concrete: its methods, and for each target its outer splits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fusebench.arrays import Ints, Labels, Texts
from fusebench.core.integrator import Integrator
from fusebench.core.learner import Learner
from fusebench.core.seeds import derive
from fusebench.core.splits import Split, partition, stratified
from fusebench.data.cohort import Cohort, Target
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some, suggest
from fusebench.outcomes import Outcome, outcome_of
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available, check_names
from fusebench.study.schema import DEFAULT_PRIMARY, Method, Protocol, Study

CONFOUNDS = "(confounds)"
"""The confounds, as the one modality of the baseline `confounds_only`."""
CONFOUNDS_ONLY = "confounds_only"
CONFOUND_LEARNERS = ("ridge", "kernel_ridge")
SUBSET = "smallest_subset"

Role = Literal["integrator", "baseline", "ablation", "subset"]


def single(modality: str) -> str:
    return f"single:{modality}"


@dataclass(frozen=True)
class Arm:
    """An integrator on some modalities. A baseline is the primary one on a single modality."""

    name: str
    role: Role
    integrator: str
    modalities: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Methods:
    integrators: dict[str, Integrator]
    primary: str
    learners: dict[str, dict[str, Learner]]
    """For each modality. Empty where no integrator uses the bank."""
    of_confounds: Integrator
    """Predicts from the confounds alone. The verdict's strata rest on it, so it is always one that
    can follow a curve, whatever the study's methods are."""
    broken: dict[str, str]
    """Integrators that failed on import, each with its message."""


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

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)

    def integrator(self, arm: Arm) -> Integrator:
        if arm.name == CONFOUNDS_ONLY:
            return self.methods.of_confounds
        return self.methods.integrators[arm.integrator]

    def members(self, arm: Arm) -> list[tuple[str, str]]:
        """The base models that it needs, as (modality, learner)."""
        if not self.integrator(arm).uses_bank:
            return []
        return [(m, name) for m in arm.modalities for name in self.methods.learners[m]]


def resolve(study: Study) -> Methods:
    """Build the study's methods, or refuse it: this needs no data, so it comes first."""
    check_names(study)
    listed = study.integrators
    if isinstance(listed, str):
        listed = [Method.model_validate(name) for name in available("integrator")]
    names = [method.name for method in listed]
    for name in names:
        if name in (CONFOUNDS_ONLY, SUBSET) or ":" in name or "/" in name:
            raise InputError(
                f"The name {name!r} could be taken for a baseline or a base model. Choose another."
            )
    primary = study.primary or (DEFAULT_PRIMARY if DEFAULT_PRIMARY in names else names[0])
    integrators, broken = {}, {}
    for method in listed:
        if shared := {"learners", "inner_folds", "trials"} & {*method.params, *method.space}:
            raise InputError(
                f"{method.name!r} sets {some(sorted(shared))}, which a study sets for all its "
                "methods alike. Move it to `learners` or `protocol`."
            )
        try:
            built = registry.build("integrator", method)
        except registry.BrokenPlugin as error:
            if method.name == primary:
                raise
            broken[method.name] = str(error)
            continue
        if hasattr(built, "device") and "device" not in method.params:
            built = built.having(device=study.device)
        built.check()
        integrators[method.name] = built
    for key, name in [("primary", primary), *(("save", name) for name in study.save)]:
        if name not in names:
            raise InputError(
                f"`{key}` names {name!r}, which is not among the study's integrators. "
                f"{suggest(name, names)}"
            )
    asked = {name: source.learners or study.learners for name, source in study.modalities.items()}
    if CONFOUNDS in asked:
        raise InputError(f"The name {CONFOUNDS!r} is taken. Give that modality another.")
    learners = {name: registry.learners(given) for name, given in asked.items()}
    if not any(integrator.uses_bank for integrator in integrators.values()):
        learners = {name: {} for name in learners}
    learners[CONFOUNDS] = registry.learners(CONFOUND_LEARNERS) | registry.learners(study.learners)
    of_confounds = registry.build("integrator", Method.model_validate(DEFAULT_PRIMARY))
    return Methods(integrators, primary, learners, of_confounds, broken)


def make_plan(study: Study, cohort: Cohort, methods: Methods, save: bool) -> Plan:
    samples, primary = cohort.samples, methods.primary
    modalities = tuple(samples.modalities)
    arms = [Arm(name, "integrator", name, modalities) for name in methods.integrators]
    if len(modalities) > 1:
        arms += [Arm(single(m), "baseline", primary, (m,)) for m in modalities]
        if study.ablations:
            arms.append(Arm(SUBSET, "subset", primary, modalities))
        if (
            study.ablations and len(modalities) > 2
        ):  # of two, each one's ablation is the other's baseline
            rest = {m: tuple(other for other in modalities if other != m) for m in modalities}
            arms += [Arm(f"without:{m}", "ablation", primary, rest[m]) for m in modalities]
    if samples.confounds is not None:
        arms.append(Arm(CONFOUNDS_ONLY, "baseline", DEFAULT_PRIMARY, (CONFOUNDS,)))
        everything = {
            **samples.modalities,
            CONFOUNDS: replace(samples.confounds.filled(), confounds=()),
        }
        samples = Samples(samples.ids, everything, samples.confounds)
    saved = [
        name
        for name in dict.fromkeys([primary, *study.save])
        if save and name in methods.integrators
    ]
    problems = [_problem(target, samples, cohort, study.protocol) for target in cohort.targets]
    return Plan(
        problems,
        methods,
        modalities,
        arms,
        study.protocol,
        study.margin,
        study.explain,
        study.permutations,
        saved,
    )


def _problem(target: Target, samples: Samples, cohort: Cohort, protocol: Protocol) -> Problem:
    rows = np.flatnonzero(target.known)
    y, present = target.y[rows], samples[rows].present()
    groups = None if cohort.groups is None else pd.factorize(cohort.groups[rows], sort=True)[0]
    if cohort.held_out is not None:
        held = cohort.held_out[rows]
        splits, names = (
            [[Split(np.flatnonzero(~held), np.flatnonzero(held))]] * protocol.repeats,
            ["test"],
        )
    elif cohort.folds is not None:
        codes, values = pd.factorize(cohort.folds[rows], sort=True)
        splits, names = [partition(codes)] * protocol.repeats, list(values)
    else:
        seeds = [derive(protocol.seed, "outer", repeat) for repeat in range(protocol.repeats)]
        splits = [stratified(y, present, groups, protocol.folds, seed) for seed in seeds]
        names = [str(fold) for fold in range(protocol.folds)]
    subgroups = {name: values[rows] for name, values in cohort.subgroups.items()}
    return Problem(target, samples, y, groups, splits, names, cohort.recipes, subgroups)
