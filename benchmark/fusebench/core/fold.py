"""The training rows of one outer fold, and all that its integrators share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fusebench.arrays import Floats, Ints, Labels
from fusebench.core.bank import MemberFit, fit_member
from fusebench.core.confounds import ConfoundBasis, confound_scores
from fusebench.core.learner import Learner
from fusebench.core.new_rows import NewRows
from fusebench.core.preparation import Preparation
from fusebench.core.response import Response
from fusebench.core.seeds import derive
from fusebench.core.splits import Split, stratified
from fusebench.core.tuning import Validation
from fusebench.core.view import Prepared, View
from fusebench.data.samples import Samples
from fusebench.outcomes import Outcome

Confounds = tuple[str, ...]


@dataclass(eq=False)
class UnlabelledWork:
    """What a fold has computed without reading a label."""

    prepared: dict[str, Prepared] = field(default_factory=dict)
    bases: dict[Confounds, tuple[ConfoundBasis, Floats]] = field(default_factory=dict)


@dataclass(eq=False)
class LabelledWork:
    """What a fold has computed from its labels. A split is a number, or `None` for all rows."""

    inner: list[Split] | None = None
    offsets: dict[tuple[Confounds, int | None], Floats] = field(default_factory=dict)
    views: dict[tuple[str, int | None], View] = field(default_factory=dict)
    members: dict[tuple[str, str], MemberFit] = field(default_factory=dict)
    """The bank: base models by modality and learner."""
    guidance: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """For each modality, what `guides` makes of its linear models."""


@dataclass(frozen=True, eq=False)
class Fold:
    """It holds no test row, so nothing that is fitted on it can leak."""

    samples: Samples
    y: Labels
    outcome: Outcome
    learners: Mapping[str, Mapping[str, Learner]]
    """The modalities in use, each with its base learners by name."""
    groups: Ints | None = None
    inner_folds: int = 5
    trials: int = 20
    seed: int = 0
    unlabelled: NewRows | None = None
    """Samples without a label that share no group with a test row."""
    shared: UnlabelledWork = field(default_factory=UnlabelledWork)
    work: LabelledWork = field(default_factory=LabelledWork)

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(self.learners)

    def only(self, modalities: Iterable[str]) -> Fold:
        """The same rows, splits and bank, for some of the modalities."""
        return replace(self, learners={name: self.learners[name] for name in modalities})

    def relabelled(self, y: Labels) -> Fold:
        """The same rows with other labels. Only work that read no label is shared."""
        return replace(self, y=y, work=LabelledWork())

    @property
    def inner(self) -> list[Split]:
        if self.work.inner is None:
            strata, seed = self.outcome.strata(self.y), derive(self.seed, "inner")
            present = self.samples.present()
            self.work.inner = stratified(strata, present, self.groups, self.inner_folds, seed)
        return self.work.inner

    def split(self, number: int | None) -> Split:
        """An inner split, or with `None` all rows for training."""
        return Split(np.arange(len(self.y)), np.arange(0)) if number is None else self.inner[number]

    def usable(self, rows: Ints) -> Ints:
        """Those of `rows` that have any of the modalities in use."""
        return rows[self.samples.present(self.modalities)[rows].any(axis=1)]

    def positions(self, modality: str, rows: Ints) -> Ints:
        """Where those of `rows` that have a modality stand among all that have it."""
        present = self.samples.modalities[modality].present
        return (np.cumsum(present) - 1)[rows[present[rows]]]

    def prepared(self, modality: str) -> Prepared:
        if modality not in self.shared.prepared:
            self.shared.prepared[modality] = Prepared(*Preparation.fit(self.samples, modality))
        return self.shared.prepared[modality]

    def own_rows(self) -> NewRows:
        """The training samples as samples to predict, with the values that are prepared already."""
        ready = {own.preparation: own.values for own in self.shared.prepared.values()}
        return NewRows(self.samples, ready)

    @property
    def confounds(self) -> Confounds:
        """Those that are removed from any modality in use."""
        used = (self.samples.modalities[name].confounds for name in self.modalities)
        return tuple(sorted(set().union(*used)))

    def confound_basis(self) -> ConfoundBasis | None:
        return self._basis()[0] if self.confounds else None

    def _basis(self) -> tuple[ConfoundBasis, Floats]:
        names = self.confounds
        if names not in self.shared.bases:
            basis = ConfoundBasis.fit(self.samples, names)
            self.shared.bases[names] = basis, basis(self.samples)
        return self.shared.bases[names]

    def response(self, rows: Ints, number: int | None) -> Response:
        """The labels of `rows`, with offsets that are fitted on the training side of a split."""
        key, train = (self.confounds, number), self.split(number).train
        if not self.confounds or not self.outcome.can_learn(self.y[train]):
            return Response(self.outcome, self.y[rows])
        if key not in self.work.offsets:
            self.work.offsets[key] = confound_scores(self.outcome, self._basis()[1], self.y, train)
        return Response(self.outcome, self.y[rows], self.work.offsets[key][rows])

    def validation(self) -> Validation:
        """The held-out sides of the inner splits, on which settings are chosen."""
        held = [self.usable(split.held) for split in self.inner]
        bases = [self._basis()[1][rows] for rows in held] if self.confounds else None
        return Validation(self.outcome, [self.y[rows] for rows in held], bases, self.trials)

    def view(self, modality: str, number: int | None) -> View:
        if (modality, number) not in self.work.views:
            alone, (train, held) = self.only([modality]), self.split(number)
            self.work.views[modality, number] = View(
                self.prepared(modality),
                self.positions(modality, train),
                self.positions(modality, held),
                alone.response(alone.usable(train), number),
            )
        return self.work.views[modality, number]

    def member(self, modality: str, name: str) -> MemberFit:
        if (modality, name) not in self.work.members:
            learner = self.learners[modality][name]
            self.work.members[modality, name] = self._fit(modality, name, learner)
        return self.work.members[modality, name]

    def guide(self, modality: str, name: str, learner: Learner) -> MemberFit:
        """A base model that need not be in the bank. Where it is, it is fitted only once."""
        own = self.learners[modality].get(name)
        if type(own) is type(learner) and vars(own) == vars(learner):
            return self.member(modality, name)
        return self._fit(modality, name, learner)

    def _fit(self, modality: str, name: str, learner: Learner) -> MemberFit:
        alone = self.only([modality])
        return fit_member(
            name,
            learner.having(seed=derive(self.seed, modality, name)),
            [self.view(modality, number) for number in range(len(self.inner))],
            self.view(modality, None),
            alone.validation(),
            alone.confound_basis(),
        )

    def bank(self) -> list[MemberFit]:
        return [self.member(m, name) for m, learners in self.learners.items() for name in learners]
