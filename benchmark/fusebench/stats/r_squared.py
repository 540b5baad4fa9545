"""R², the share of a quantity's variance that the predictions explain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Bools, Floats
from fusebench.stats.estimate import Part, Scorer, centred_within, distinct


@dataclass(frozen=True, eq=False)
class RSquared(Scorer):
    """Pooled over all samples, as scikit-learn's `r2_score`. Strata serve only to level a gain."""

    chance = 0.0
    lowest = -np.inf
    counts_pairs = False

    def _parts(
        self, repeat: int, rows: Bools, predictions: Floats, baseline: Floats | None
    ) -> Iterator[Part]:
        y = self.y[rows].astype(float)
        if y.min() == y.max():
            return
        deviations = y - y.mean()
        strata = np.zeros(len(y), int)
        if baseline is None:
            residuals, change = deviations, predictions[:, 0] - y.mean()
        else:
            residuals, change = y - baseline[:, 0], predictions[:, 0] - baseline[:, 0]
            if self.levelled:
                strata = self.strata[repeat, rows, 0]
                change = centred_within(change, strata)
                # This leaves the sum below as it is, and gives each sample its true share in it.
                residuals = centred_within(residuals, strata)
        saved = residuals**2 - (residuals - change) ** 2
        total = deviations @ deviations
        value = saved.sum() / total
        influence = (saved - value * deviations**2) / total
        count = distinct(self.groups[rows])
        correction = np.sqrt(count / (count - 1)) if count > 1 else np.nan
        sizes = np.bincount(strata)
        yield Part(float(value), influence * correction, float(sizes @ (sizes - 1) / 2))
