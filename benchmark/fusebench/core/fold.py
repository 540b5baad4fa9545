"""The training rows of one outer fold, and all that its integrators share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.bank import MemberFit, fit_member
from fusebench.core.inputs import Inputs
from fusebench.core.learner import Learner
from fusebench.core.preparation import Preparation
from fusebench.core.readers import Reader
from fusebench.core.seeds import derive
from fusebench.core.splits import Split, stratified
from fusebench.core.view import Prepared, Reads, View
from fusebench.data.samples import Samples

Labelled = tuple[Inputs, Ints]


@dataclass(frozen=True, eq=False)
class Fold:
    """It holds no test row, so nothing that is fitted on it can leak."""

    samples: Samples
    y: Ints
    classes: int
    learners: Mapping[str, Mapping[str, Learner]]
    """The modalities in use, each with its base learners by name."""
    groups: Ints | None = None
    inner_folds: int = 5
    trials: int = 20
    seed: int = 0
    entries: dict[tuple[str, str], MemberFit] = field(default_factory=dict)
    """The bank: base models fitted so far, by modality and learner."""
    _prepared: dict[str, Prepared] = field(default_factory=dict)

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(self.learners)

    def only(self, modalities: Iterable[str]) -> Fold:
        """The same rows, splits and bank, for some of the modalities."""
        return replace(self, learners={name: self.learners[name] for name in modalities})

    def relabelled(self, y: Ints) -> Fold:
        """The same rows with other labels. Only the preparation, which reads none, is shared."""
        return replace(self, samples=self.samples[:], y=y, entries={})

    @property
    def inner(self) -> list[Split]:
        def split() -> list[Split]:
            seed = derive(self.seed, "inner")
            return stratified(self.y, self.samples.present(), self.groups, self.inner_folds, seed)

        return self.samples.memo("inner", split)

    def prepared(self, modality: str) -> Prepared:
        if modality not in self._prepared:
            self._prepared[modality] = prepared = Prepared(*Preparation.fit(self.samples, modality))
            self.samples.memo(prepared.preparation, lambda: prepared.values)
        return self._prepared[modality]

    def split(self, number: int | None) -> Split:
        """An inner split, or with `None` all rows for training."""
        return Split(np.arange(len(self.y)), np.arange(0)) if number is None else self.inner[number]

    def view(self, modality: str, number: int | None) -> View:
        def build() -> View:
            train, held = (self._positions(modality, rows) for rows in self.split(number))
            y = self.y[self.samples.modalities[modality].present]
            return View(self.prepared(modality), train, held, y[train])

        return self.samples.memo(("view", modality, number), build)

    def entry(self, modality: str, learner: str) -> MemberFit:
        if (modality, learner) not in self.entries:
            self.entries[modality, learner] = fit_member(
                modality,
                learner,
                self.learners[modality][learner].having(seed=derive(self.seed, modality, learner)),
                [self.view(modality, number) for number in range(len(self.inner))],
                self.view(modality, None),
                self.classes,
                self.trials,
            )
        return self.entries[modality, learner]

    def bank(self) -> list[MemberFit]:
        return [self.entry(m, name) for m, learners in self.learners.items() for name in learners]

    def usable(self, rows: Ints) -> Ints:
        """Those of `rows` that have any of the modalities in use."""
        return rows[self.samples.present(self.modalities)[rows].any(axis=1)]

    def show(
        self, number: int | None, reads: Reads | None, top: int | None, votes: bool
    ) -> tuple[Labelled, Labelled, dict[str, Reader]]:
        """The training and the held-out side of a split, and how to read new rows likewise."""
        present, bank = self.samples.present(self.modalities), self.bank() if votes else []
        readings = (
            {m: self.view(m, number).read(reads, top) for m in self.modalities} if reads else {}
        )

        def side(rows: Ints, blocks: list[Floats]) -> Labelled:
            rows = self.usable(rows)
            oof = [entry.oof[self._positions(entry.member.modality, rows)] for entry in bank]
            members = [entry.member for entry in bank]
            return Inputs.assemble(
                self.modalities, present[rows], blocks, members, oof, self.classes
            ), self.y[rows]

        train, held = self.split(number)
        return (
            side(train, [reading.train for reading in readings.values()]),
            side(held, [reading.held for reading in readings.values()]),
            {name: reading.reader for name, reading in readings.items()},
        )

    def _positions(self, modality: str, rows: Ints) -> Ints:
        """Where those of `rows` that have a modality stand among all that have it."""
        present = self.samples.modalities[modality].present
        return (np.cumsum(present) - 1)[rows[present[rows]]]
