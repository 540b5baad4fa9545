"""Harrell's and Uno's C for right-censored times, as R's `survival::concordance` counts them.

A pair is comparable if one sample is seen to have its event first. A sample censored at the time of
an event outlives it, two events at one time are not comparable, and equal risks count as half.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Bools, Floats, Ints, Labels
from fusebench.stats.estimate import Part, Scorer, distinct, stratum_weights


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
        if distinct(self.groups[rows][y["event"]]) < 2:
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
    later, earlier = end - tied_end, _sum_between(weights, start, tied_start)
    lower_later = np.zeros(len(y))
    lower_later[event] = _sum_below(ranks, None, ranks[event], tied_end[event], end[event])
    events_before = _running(event)
    lower_earlier = _sum_below(
        ranks[event], weights[event], ranks, events_before[start], events_before[tied_start]
    )
    higher_earlier = earlier - lower_earlier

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


def _running(values: Labels) -> Labels:
    """The sum of the `values` before each position, and of them all."""
    return np.concatenate([[0], np.cumsum(values)])


def _sum_between(weights: Floats | None, start: Ints, end: Ints) -> Floats:
    if weights is None:
        return (end - start).astype(float)
    before = _running(weights)
    return before[end] - before[start]


def _sum_below(ranks: Ints, weights: Floats | None, limits: Ints, start: Ints, end: Ints) -> Floats:
    """For each limit, the `weights` (or the number) of the lower `ranks` in its `start:end`.

    An equal rank counts half. This is a wavelet matrix (Claude and Navarro 2012): from the highest
    bit down, ranks with a 0 move ahead of those with a 1, and each range follows its limit's bit.
    """
    total = np.zeros(len(limits))
    for bit in reversed(range(int(max(ranks.max(initial=0), limits.max(initial=0))).bit_length())):
        zero = (ranks & (1 << bit)) == 0
        side = (limits >> bit) & 1
        order = np.concatenate([np.flatnonzero(zero), np.flatnonzero(~zero)])
        ranks = ranks[order]
        weights = None if weights is None else weights[order]
        zeros = _running(zero)
        moved = np.concatenate([zeros, zeros[-1] + np.arange(len(zeros)) - zeros])
        total += side * _sum_between(weights, zeros[start], zeros[end])
        start, end = moved[start + side * len(zeros)], moved[end + side * len(zeros)]
    return total + _sum_between(weights, start, end) / 2
