"""Comparing methods over many data sets, after Demšar (2006) and Benavoli et al. (2016)."""

from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from fusebench.arrays import Floats
from fusebench.stats.verdict import holm


def ranks(values: Floats) -> Floats:
    """Along the last axis, from 1 for the highest. Ties share their mean, and NaN stays NaN."""
    own, others = values[..., :, None], values[..., None, :]
    higher = (others > own).sum(axis=-1)
    equal = (others == own).sum(axis=-1)
    return np.where(np.isnan(values), np.nan, higher + (equal + 1) / 2)


def friedman(scores: Floats) -> float:
    """The p-value for "no method tends to rank higher", from (data sets, methods) scores.

    It is the chi-squared approximation, corrected for ties.
    """
    data_sets, methods = scores.shape
    centred = ranks(scores) - (methods + 1) / 2
    spread = (centred**2).sum()
    if data_sets < 2 or spread == 0:
        return 1.0
    statistic = (methods - 1) * (centred.sum(axis=0) ** 2).sum() / spread
    return float(chdtrc(methods - 1, statistic))


def signed_rank(differences: Floats) -> float:
    """Wilcoxon's two-sided p-value. It is exact, also with ties; zeros are left out."""
    differences = differences[differences != 0]
    doubled = np.rint(2 * ranks(-np.abs(differences))).astype(int)  # so that ties are whole too
    chances = np.zeros(doubled.sum() + 1)  # of each sum of the positive ones, under the null
    chances[0] = 1
    for rank in doubled:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    return float(min(2 * chances[: smaller + 1].sum(), 1))


def paired_tests(scores: Floats) -> Floats:
    """(methods, methods) p-values of `signed_rank`, with Holm's correction over all the pairs."""
    methods = scores.shape[1]
    pairs = list(combinations(range(methods), 2))
    adjusted = holm([signed_rank(scores[:, a] - scores[:, b]) for a, b in pairs])
    table = np.ones((methods, methods))
    for (a, b), p_value in zip(pairs, adjusted, strict=True):
        table[a, b] = table[b, a] = p_value
    return table


def can_differ(data_sets: int, methods: int, level: float) -> bool:
    """Whether `paired_tests` could separate even a method that wins on every data set."""
    pairs = methods * (methods - 1) / 2
    return bool(pairs * 2 * 0.5**data_sets <= level)


def cliques(p_values: Floats, level: float) -> list[tuple[int, int]]:
    """The longest runs of neighbours in which no two differ, each as its first and last method."""
    found: list[tuple[int, int]] = []
    for first in range(len(p_values)):
        last = first
        while last + 1 < len(p_values) and (p_values[first : last + 1, last + 1] > level).all():
            last += 1
        if last > first and (not found or last > found[-1][1]):
            found.append((first, last))
    return found
