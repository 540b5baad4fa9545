"""Harrell's and Uno's C for right-censored times, as R's `survival::concordance` counts them.

A pair is comparable if one sample is seen to have its event first. A sample censored at the time of
an event outlives it, two events at one time are not comparable, and equal risks count as half.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Bools, Floats, Ints, Labels
from fusebench.stats.estimate import Part, Scorer, stratum_weights


@dataclass(frozen=True, eq=False)
class Concordance(Scorer):
    """The share of comparable pairs in which the earlier event had the higher risk."""

    chance = 0.5
    lowest = 0.0

    weights: Floats | None = None
    """(repeats, samples): the weight of the pairs in which a sample has the earlier event. Uno's C
    has the inverse square of the chance of being uncensored until then."""

    def _parts(
        self, repeat: int, rows: Bools, predictions: Floats, baseline: Floats | None
    ) -> Iterator[Part]:
        y, strata = self.y[rows], self.strata[repeat, rows, 0]
        weights = np.ones(len(y)) if self.weights is None else self.weights[repeat, rows]
        part = concordance(predictions[:, 0], y, strata, weights)
        if baseline is not None:
            part = part.less(concordance(baseline[:, 0], y, strata, weights))
        if len(np.unique(self.groups[rows][y["event"]])) < 2:
            part = part._replace(influence=np.full(len(y), np.nan))
        yield part

    def _sides(self) -> Ints:
        return self.y["event"].astype(int)


def concordance(risks: Floats, y: Labels, strata: Ints, weights: Floats) -> Part:
    """C over the pairs within strata, from (samples,) arrays. It takes O(n log n)."""
    order = np.lexsort((~y["event"], y["time"], strata))
    event, strata = y["event"][order], strata[order]
    weights = np.where(event, weights[order], 0) * stratum_weights(strata)
    ranks = np.unique(risks[order], return_inverse=True)[1]
    start, end = _runs(strata)
    tied_start, tied_end = _runs(strata, y["time"][order], event)

    # Each sample is the earlier one against those after its ties, and the later one against the
    # events before them.
    later = end - tied_end
    lower_later = _sum_below(ranks, np.ones(len(y)), tied_end, end)
    earlier = _sum_between(weights, start, tied_start)
    higher_earlier = earlier - _sum_below(ranks, weights, start, tied_start)

    total = weights @ later
    influence = np.zeros(len(y))
    if not total:
        return Part(np.nan, influence, 0)
    value = weights @ lower_later / total
    right = weights * lower_later + higher_earlier
    influence[order] = (right - value * (weights * later + earlier)) / total
    return Part(float(value), influence, float(later[weights > 0].sum()))


def _runs(*keys: Labels) -> tuple[Ints, Ints]:
    """For each position, the start and the end of the run of positions with the same `keys`."""
    changes = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    edges = np.r_[0, np.flatnonzero(changes) + 1, len(keys[0])]
    run = np.r_[0, np.cumsum(changes)]
    return edges[run], edges[run + 1]


def _sum_between(weights: Floats, start: Ints, end: Ints) -> Floats:
    before = np.concatenate([[0], np.cumsum(weights)])
    return before[end] - before[start]


def _sum_below(ranks: Ints, weights: Floats, start: Ints, end: Ints) -> Floats:
    """For each position, the `weights` in its `start:end` that have a lower rank; equal is half.

    This is a wavelet matrix (Claude and Navarro 2012). From the highest bit down, positions with a
    0 move ahead of those with a 1, and each range follows those that agree with its own rank.
    """
    own, total = ranks, np.zeros(len(ranks))
    for bit in reversed(range(int(ranks.max()).bit_length())):
        zero = (ranks & (1 << bit)) == 0
        own_zero = (own & (1 << bit)) == 0
        total += np.where(own_zero, 0, _sum_between(np.where(zero, weights, 0), start, end))
        zeros_before = np.concatenate([[0], np.cumsum(zero)])
        among_ones = zeros_before[-1] + np.arange(len(zeros_before)) - zeros_before
        start = np.where(own_zero, zeros_before[start], among_ones[start])
        end = np.where(own_zero, zeros_before[end], among_ones[end])
        order = np.argsort(~zero, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return total + _sum_between(weights, start, end) / 2
