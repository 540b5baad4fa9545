"""A cohort as the engine sees it: aligned samples, their labels and the study design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusebench.arrays import Bools, Kind, Labels, Texts
from fusebench.data.samples import Samples


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    classes: tuple[str, ...]
    """Sorted. Empty for a quantity and for survival."""
    y: Labels
    """One label for each sample of the cohort. A missing one is -1 for classes, and else NaN."""
    positive: int | None = None
    """The class of interest, for a binary target."""
    kind: Kind = "classification"
    times: tuple[float, ...] = ()
    """For survival, the times at which the study asks for survival probabilities."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How the labels were read, as JSON: enough to read those of another cohort likewise."""

    @property
    def known(self) -> Bools:
        """Which samples have a label."""
        if self.kind == "classification":
            return self.y >= 0
        return ~np.isnan(self.y["time"] if self.kind == "survival" else self.y)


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
    subgroups: Mapping[str, Texts] = field(default_factory=dict)
    """For each column of the study's `subgroups`, each sample's value; empty where it has none."""
    recipes: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """For each modality, how it was read, as JSON: a saved model reads new samples likewise."""
