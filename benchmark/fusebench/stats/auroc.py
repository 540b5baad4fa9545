"""The area under the ROC curve, with each sample's influence from DeLong's placements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.stats.estimate import Part, Scorer, distinct, stratum_weights


def placements(scores: Floats, positive: Bools, strata: Ints) -> tuple[Floats, Floats]:
    """For each sample, its rightly ordered pairs (a tie is half) and all its pairs.

    A pair is a positive and a negative of one stratum. It takes O(n log n).
    """
    first = strata * len(scores)
    keys = first + np.unique(scores, return_inverse=True)[1]
    right, pairs = np.zeros((2, len(scores)))
    for side in (positive, ~positive):
        others = np.sort(keys[~side])
        start, below = np.searchsorted(others, [first[side], keys[side]])
        through, end = np.searchsorted(others, [keys[side] + 1, first[side] + len(scores)])
        pairs[side], right[side] = end - start, (below + through) / 2 - start
    return np.where(positive, right, pairs - right), pairs


def one_against_rest(scores: Floats, positive: Bools, strata: Ints, groups: Ints) -> Part:
    """The AUROC over the pairs within strata. All four arrays are (samples,)."""
    right, pairs = placements(scores, positive, strata)
    weights = stratum_weights(strata)
    total = (weights * pairs)[positive].sum()
    if not total:
        return Part(np.nan, np.zeros(len(scores)), 0)
    value = (weights * right)[positive].sum() / total
    influence = weights * (right - value * pairs) / total
    for side in (positive, ~positive):  # the m / (m - 1) of a sample variance
        count = distinct(groups[side & (pairs > 0)])
        influence[side] *= np.sqrt(count / (count - 1)) if count > 1 else np.nan
    return Part(float(value), influence, pairs[positive].sum())


def level(probabilities: Floats, baseline: Floats, strata: Ints) -> Floats:
    """`probabilities` with each class's odds scaled, in each stratum, to the baseline's mean there.

    Among three classes or more, knowing a stratum's class frequencies reorders even the samples
    within it. This takes that knowledge away, and reads no label.
    """
    stratum = np.unique(strata, return_inverse=True)[1]

    def totals(values: Floats) -> Floats:
        return np.column_stack([np.bincount(stratum, column) for column in values.T]) + 1e-12

    goal = totals(baseline)
    for _ in range(50):  # iterative proportional fitting
        scale = goal / totals(probabilities)
        if np.abs(scale - 1).max() < 1e-4:
            break
        probabilities = probabilities * scale[stratum]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


@dataclass(frozen=True, eq=False)
class Auroc(Scorer):
    """Of class probabilities. With more than two, the mean of each class against the rest."""

    chance = 0.5
    lowest = 0.0

    only: int | None = None
    """The one class to set against the rest."""

    def _parts(
        self, repeat: int, rows: Bools, predictions: Floats, baseline: Floats | None
    ) -> Iterator[Part]:
        classes = predictions.shape[1]
        for k in self._judged(classes):
            strata = self.strata[repeat, rows, k]
            sides = self.y[rows] == k, strata, self.groups[rows]
            if baseline is None:
                yield one_against_rest(predictions[:, k], *sides)
                continue
            # Of two classes, levelling would change no order within a stratum.
            reordered = self.levelled and classes > 2
            own = level(predictions, baseline, strata) if reordered else predictions
            yield one_against_rest(own[:, k], *sides).less(one_against_rest(baseline[:, k], *sides))

    def _judged(self, classes: int) -> Sequence[int]:
        if self.only is not None:
            return [self.only]
        return [1] if classes == 2 else range(classes)

    def _sides(self) -> Ints:
        return self.y
