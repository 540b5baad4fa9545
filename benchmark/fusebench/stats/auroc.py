"""AUROC and its variance for any design: classes, strata, repeats and groups.

Every estimate carries each sample's influence on it, from DeLong's placements. Influences subtract
between methods, average over classes and repeats, and add up within groups (Obuchowski 1997).
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import stdtr, stdtrit

from fusebench.arrays import Bools, Floats, Ints


def placements(scores: Floats, positive: Bools, strata: Ints) -> tuple[Floats, Floats]:
    """For each sample, its rightly ordered pairs (a tie is half) and all its pairs.

    A pair is a positive and a negative of one stratum. It takes O(n log n).
    """
    first = np.unique(strata, return_inverse=True)[1] * len(scores)
    keys = first + np.unique(scores, return_inverse=True)[1]
    right, pairs = np.zeros((2, len(scores)))
    for side in (positive, ~positive):
        others = np.sort(keys[~side])
        start, below = np.searchsorted(others, [first[side], keys[side]])
        through, end = np.searchsorted(others, [keys[side] + 1, first[side] + len(scores)])
        pairs[side], right[side] = end - start, (below + through) / 2 - start
    return np.where(positive, right, pairs - right), pairs


def one_against_rest(
    scores: Floats, positive: Bools, strata: Ints, groups: Ints
) -> tuple[float, Floats, int]:
    """The AUROC over the pairs within strata, each sample's influence, and the number of pairs."""
    right, pairs = placements(scores, positive, strata)
    # Van Elteren's weights: a stratum counts by its samples, not by their square.
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    weights = 1 / sizes[stratum]
    total = (weights * pairs)[positive].sum()
    if not total:
        return np.nan, np.zeros(len(scores)), 0
    value = (weights * right)[positive].sum() / total
    influence = weights * (right - value * pairs) / total
    for side in (positive, ~positive):  # the m / (m - 1) of a sample variance
        count = len(np.unique(groups[side & (pairs > 0)]))
        influence[side] *= np.sqrt(count / (count - 1)) if count > 1 else np.nan
    return float(value), influence, int(pairs[positive].sum())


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
        probabilities = probabilities * (goal / totals(probabilities))[stratum]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """Infinite where the samples are too few to tell."""
    freedom: float
    n: int
    pairs: float = np.inf
    """The pairs of samples that it rests on, in one repeat and for one class."""

    @property
    def p_value(self) -> float:
        """One-sided, for a value above zero. With no spread to judge by, it is 1."""
        if not 1e-12 < self.error < np.inf:
            return 1.0
        return float(stdtr(self.freedom, -self.value / self.error))

    def reach(self, tail: float) -> float:
        """The distance from the value to a confidence bound that leaves `tail` beyond it."""
        return float(stdtrit(self.freedom, 1 - tail) * self.error)


@dataclass(frozen=True, eq=False)
class Design:
    """Which pairs of samples count, and which samples are not independent."""

    y: Ints
    groups: Ints
    strata: Ints
    """(repeats, samples, classes): each class is set against the rest within its own strata."""
    levelled: bool = False
    """Whether a gain is taken after `level`."""

    def auroc(
        self, probabilities: Floats, baseline: Floats | None = None, only: int | None = None
    ) -> Estimate:
        """The macro AUROC of (repeats, samples, classes) probabilities, or the gain on `baseline`.

        A sample without a prediction (NaN) is left out on both sides. `only` takes one class.
        """
        classes = probabilities.shape[2]
        chosen = [only] if only is not None else [1] if classes == 2 else range(classes)
        scored = ~np.isnan(probabilities if baseline is None else probabilities + baseline)[:, :, 0]
        values, pairs, influence = [], 0, np.zeros(len(self.y))
        for (repeat, rows), k in product(enumerate(scored), chosen):
            own, strata = probabilities[repeat, rows], self.strata[repeat, rows, k]
            frame = self.y[rows] == k, strata, self.groups[rows]
            if baseline is not None and self.levelled and classes > 2:
                own = level(own, baseline[repeat, rows], strata)
            value, part, count = one_against_rest(own[:, k], *frame)
            if baseline is not None:
                other, other_part, _ = one_against_rest(baseline[repeat, rows, k], *frame)
                value, part = value - other, part - other_part
            if count:
                values.append(value)
                influence[rows] += part
                pairs += count
        used = scored.any(axis=0)
        if not values:
            return Estimate(np.nan, np.inf, 1, int(used.sum()), 0)
        error, freedom = _error(influence[used] / len(values), self.y[used], self.groups[used])
        return Estimate(
            float(np.mean(values)), error, freedom, int(used.sum()), pairs / len(values)
        )

    def pooled(self) -> Design:
        return Design(self.y, self.groups, np.zeros_like(self.strata))


def _error(influence: Floats, y: Ints, groups: Ints) -> tuple[float, float]:
    """The standard error, and Satterthwaite's degrees of freedom over the classes' shares of it."""
    if np.isnan(influence).any():
        return np.inf, 1.0
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    shares = np.bincount(y[first], np.bincount(group, influence) ** 2)
    spare = np.maximum(np.bincount(y[first]) - 1, 1)
    freedom = shares.sum() ** 2 / (shares**2 / spare).sum() if shares.sum() > 1e-24 else spare.sum()
    return float(np.sqrt(shares.sum())), float(freedom)


def independent(y: Ints, classes: int, strata: Ints | int = 0) -> Design:
    """The design of one repeat of independent samples."""
    layers = np.broadcast_to(np.reshape(strata, (1, -1, 1)), (1, len(y), classes))
    return Design(y, np.arange(len(y)), layers)
