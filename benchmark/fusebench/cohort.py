"""A cohort as the engine sees it: aligned samples, their labels and the study design."""

from __future__ import annotations

from dataclasses import dataclass

from fusebench.arrays import Bools, Ints, Texts
from fusebench.samples import Samples


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    classes: tuple[str, ...]
    """Sorted."""
    y: Ints
    """For each sample of the cohort, its index into `classes`, or -1 where it has no label."""
    positive: int | None = None
    """The class of interest, for a binary target."""


@dataclass(frozen=True, eq=False)
class Cohort:
    samples: Samples
    """Sorted by id. Each has at least one modality, and a label for at least one target."""
    targets: tuple[Target, ...]
    groups: Texts | None = None
    """For each sample, the subject whose rows must stay in one fold."""
    folds: Texts | None = None
    """For each sample, its value of `fold_column`."""
    held_out: Bools | None = None
    """For each sample, whether `test_column` puts it in the test set."""
