"""R², the share of a quantity's variance that the predictions explain."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.stats.estimate import (
    NEGLIGIBLE,
    Estimate,
    Part,
    Scorer,
    centred_within,
    combined,
    distinct,
)
from fusebench.stats.information import covariance


@dataclass(frozen=True, eq=False)
class RSquared(Scorer):
    """Pooled over all samples, as scikit-learn's `r2_score`. Strata serve only to level a gain."""

    chance = 0.0
    lowest = -np.inf
    counts_pairs = False

    def above_chance(self, predictions: Floats) -> Estimate:
        """Their covariance with the outcome within strata, or their gain over its mean.

        The gain alone is a weak test, as noise pulls it below zero, so it adds next to no false
        passes. But it is the clearer one for a good model of a few samples.
        """
        made, parts = ~np.isnan(predictions[:, :, 0]), []
        for rows, own, strata in zip(made, predictions, self.strata, strict=True):
            y = (self.y[rows, None] - self.y.mean()) / (self.y.std() or 1)
            parts.append((rows, covariance(y, own[rows] / (self.y.std() or 1), [], strata[rows])))
        together = combined(parts, np.asarray(made.any(axis=0)), self.groups)
        gain = self.score(predictions, np.full(predictions.shape, self.y.mean()))
        return max(together, gain, key=lambda estimate: estimate.z)

    def _parts(
        self, repeat: int, rows: Bools, predictions: Floats, baseline: Floats | None
    ) -> Iterator[Part]:
        y = self.y[rows].astype(float)
        if y.min() == y.max():
            return
        deviations = y - y.mean()
        own, other = predictions[:, 0], y.mean() if baseline is None else baseline[:, 0]
        strata = np.zeros(len(y), int)
        if baseline is not None and self.levelled:
            strata = self.strata[repeat, rows, 0]
            saved = _saved_within(y, own, baseline[:, 0], strata)
        else:
            saved = (y - other) ** 2 - (y - own) ** 2
        total = deviations @ deviations
        value = saved.sum() / total
        influence = (saved - value * deviations**2) / total
        count = distinct(self.groups[rows])
        correction = np.sqrt(count / (count - 1)) if count > 1 else np.nan
        sizes = np.bincount(strata)
        yield Part(float(value), influence * correction, float(sizes @ (sizes - 1) / 2))


def _saved_within(y: Floats, own: Floats, baseline: Floats, strata: Ints) -> Floats:
    """(samples,): the squared error that `own` saves, without what knowing the stratum gives.

    That is the stratum's mean, and how steeply to follow the baseline within it. A slope that is
    worse than the baseline's still counts against `own`.
    """
    y, own, baseline = (centred_within(values, strata) for values in (y, own, baseline))
    squares = np.bincount(strata, baseline**2)
    varies = squares > NEGLIGIBLE * (y @ y)
    slopes = np.bincount(strata, own * baseline) / np.where(varies, squares, np.inf)
    sizes = np.bincount(strata)[strata]

    def saved(other: Floats, fitted: Ints | int) -> Floats:
        """Each mean or slope that is `fitted` uses up a sample, which is made good."""
        scale = np.where(sizes > fitted, sizes / np.maximum(sizes - fitted, 1), 0)
        return scale * ((y - other) ** 2 - (y - own) ** 2)

    as_it_is, rescaled = saved(baseline, 1), saved(slopes[strata] * baseline, 1 + varies[strata])
    return as_it_is if as_it_is.sum() < rescaled.sum() else rescaled
