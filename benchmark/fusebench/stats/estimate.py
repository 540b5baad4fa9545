"""A headline score and its standard error, with strata, repeats and groups.

Every score comes with each sample's influence on it. Influences subtract between methods, average
over classes and repeats, and add up within groups (Obuchowski 1997), so one variance serves all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from fusebench.arrays import Bools, Floats, Ints, Labels

NEGLIGIBLE = 1e-12
"""A standard error below this is rounding, as between identical predictions."""


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    """Infinite where the samples are too few to tell."""
    freedom: float
    n: int
    pairs: float = np.inf
    """The comparable pairs of samples that it rests on, in one repeat and for one class."""

    @property
    def z(self) -> float:
        """The value in standard errors. With no spread to judge by, it is 0."""
        return self.value / self.error if NEGLIGIBLE < self.error < np.inf else 0.0

    @property
    def p_value(self) -> float:
        """One-sided, for a value above zero. With no spread to judge by, it is 1."""
        if not NEGLIGIBLE < self.error < np.inf:
            return 1.0
        return float(stdtr(self.freedom, -self.value / self.error))

    def reach(self, tail: float) -> float:
        """The distance from the value to a confidence bound that leaves `tail` beyond it."""
        return float(stdtrit(self.freedom, 1 - tail) * self.error)

    def interval(self, tail: float = 0.025) -> tuple[float, float]:
        """The two bounds that each leave `tail` beyond them: by default a 95% interval."""
        return self.value - self.reach(tail), self.value + self.reach(tail)


class Part(NamedTuple):
    """A score in one repeat, and for one class where there are several."""

    value: float
    influence: Floats
    """(samples,), summing to zero. NaN where the samples are too few for a variance."""
    pairs: float = np.inf

    @classmethod
    def unknown(cls, n: int) -> Part:
        return cls(np.nan, np.full(n, np.nan))

    def less(self, other: Part) -> Part:
        return Part(self.value - other.value, self.influence - other.influence, self.pairs)


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """Scores predictions of `y`. It knows which samples are comparable, and which are dependent."""

    chance: ClassVar[float]
    """The score of a prediction that knows nothing."""
    lowest: ClassVar[float]
    """The least that the score can be. The most is 1."""
    counts_pairs: ClassVar[bool] = True
    """If not, the score is pooled whatever the strata."""

    y: Labels
    groups: Ints
    """(samples,): codes from 0, equal for the samples of one subject."""
    strata: Ints
    """(repeats, samples, width): codes from 0. Only samples of one stratum are compared."""
    levelled: bool = False
    """Whether a gain is taken after matching the mean prediction in each stratum to the
    baseline's. That reads no label, and takes away any credit for knowing the stratum."""

    @classmethod
    def independent(cls, y: Labels, width: int, strata: Ints | int = 0) -> Self:
        """For one repeat of independent samples. `strata` is (samples,), of any whole numbers."""
        codes = np.unique(strata, return_inverse=True)[1]
        layers = np.broadcast_to(np.reshape(codes, (1, -1, 1)), (1, len(y), width))
        return cls(y, np.arange(len(y)), layers)

    def pooled(self) -> Self:
        """The same, comparing every sample with every other."""
        return replace(self, strata=np.zeros_like(self.strata), levelled=False)

    def score(self, predictions: Floats, baseline: Floats | None = None) -> Estimate:
        """The score of (repeats, samples, width) `predictions`, or their gain over `baseline`.

        It is the mean over repeats. A sample without a prediction (NaN) is left out on both sides.
        """
        scored = ~np.isnan(predictions[:, :, 0])
        if baseline is not None:
            scored &= ~np.isnan(baseline[:, :, 0])
        parts = []
        for repeat in np.flatnonzero(scored.any(axis=1)).tolist():
            rows = scored[repeat]
            other = None if baseline is None else baseline[repeat, rows]
            own = self._parts(repeat, rows, predictions[repeat, rows], other)
            parts += [(rows, part) for part in own if part.pairs]
        used = np.asarray(scored.any(axis=0))
        if not parts:
            return Estimate(np.nan, np.inf, 1, int(used.sum()), 0)
        return combined(parts, used, self.groups, self._sides())

    def above_chance(self, predictions: Floats) -> Estimate:
        """A statistic that is zero, on average, for predictions that know nothing."""
        score = self.score(predictions)
        return replace(score, value=score.value - self.chance)

    @abstractmethod
    def _parts(
        self, repeat: int, rows: Bools, predictions: Floats, baseline: Floats | None
    ) -> Iterator[Part]:
        """Of one repeat. The (samples, width) predictions are those of `rows` alone."""

    def _sides(self) -> Ints | None:
        """(samples,): the classes that each give a share of the variance, where there are any."""
        return None


def combined(
    parts: Sequence[tuple[Bools, Part]], used: Bools, groups: Ints, sides: Ints | None = None
) -> Estimate:
    """The mean of `parts`, each with the mask of its samples. `used` marks those of any part."""
    influence = np.zeros(len(groups))
    for rows, part in parts:
        influence[rows] += part.influence / len(parts)
    value = float(np.mean([part.value for _, part in parts]))
    pairs = float(np.mean([part.pairs for _, part in parts]))
    n = int(used.sum())
    _, first, group = np.unique(groups[used], return_index=True, return_inverse=True)
    squares = np.square(np.bincount(group, influence[used]), dtype=float)
    if len(squares) < 2 or np.isnan(squares).any():
        return Estimate(value, np.inf, 1, n, pairs)
    freedom = (
        _tail_freedom(squares) if sides is None else _satterthwaite(squares, sides[used][first])
    )
    return Estimate(value, float(np.sqrt(squares.sum())), freedom, n, pairs)


def mean_of(values: Floats) -> Part:
    return Part(float(values.mean()), (values - values.mean()) / len(values))


def macro(parts: Sequence[Part]) -> Part:
    """The mean of several scores of the same samples, such as one for each class."""
    value = float(np.mean([part.value for part in parts]))
    return Part(value, np.mean([part.influence for part in parts], axis=0))


def _satterthwaite(squares: Floats, sides: Ints) -> float:
    """The degrees of freedom of a variance to which each side, such as a class, gives a share."""
    shares = np.bincount(sides, squares)
    spare = np.maximum(np.bincount(sides) - 1, 1)
    if shares.sum() < NEGLIGIBLE**2:
        return float(spare.sum())
    return float(shares.sum() ** 2 / (shares**2 / spare).sum())


def _tail_freedom(squares: Floats) -> float:
    """The degrees of freedom of a sum of `squares`: few, where a few of them make up most of it."""
    most = max(len(squares) - 1, 1)
    spread = np.square(squares - squares.mean()).sum()
    if spread < NEGLIGIBLE**4:
        return float(most)
    return float(min(2 * squares.sum() ** 2 / spread, most))


def stratum_weights(strata: Ints) -> Floats:
    """(samples,): van Elteren's weights, by which a stratum counts as its size, not its square."""
    return 1 / np.bincount(strata)[strata]


def centred_within(values: Floats, strata: Ints) -> Floats:
    """(samples,) `values` less the mean of their stratum."""
    return values - np.bincount(strata, values)[strata] * stratum_weights(strata)


def distinct(codes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(codes)))
