"""The classic test of two correlated ROC curves (DeLong, DeLong and Clarke-Pearson 1988)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from fusebench.arrays import Ints
from fusebench.errors import InputError
from fusebench.stats.auroc import Auroc
from fusebench.stats.estimate import NEGLIGIBLE, Estimate

Alternative = Literal["two-sided", "greater", "less"]


@dataclass(frozen=True)
class DeLong:
    auroc_a: float
    auroc_b: float
    variance_a: float
    variance_b: float
    z: float
    p_value: float


def delong_test(
    y: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    alternative: Alternative = "two-sided",
    groups: ArrayLike | None = None,
) -> DeLong:
    """Compare the AUROCs of scores `a` and `b` on the same samples.

    The positive class is the larger of the two values of `y`. `greater` asks whether `a` is better.
    `groups` names each sample's subject, where there are several samples of one (Obuchowski 1997).
    """
    labels, first, second = np.asarray(y), np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if labels.ndim != 1 or not labels.shape == first.shape == second.shape:
        raise InputError("y, a and b must be one-dimensional and of one length.")
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) != 2 or counts.min() < 2 or (classes != classes).any():
        raise InputError("DeLong's test needs exactly two classes, each of two samples or more.")
    if np.isnan(first).any() or np.isnan(second).any():
        raise InputError("The scores hold NaN. Leave those samples out on both sides.")
    subjects = np.arange(len(labels)) if groups is None else _subjects(groups, len(labels))
    positive = (labels == classes[1]).astype(int)
    scorer = Auroc(positive, subjects, np.zeros((1, len(labels), 2), int))
    of_a, of_b = (np.column_stack([scores, scores])[None] for scores in (first, second))
    auroc_a, auroc_b = scorer.score(of_a), scorer.score(of_b)
    if not np.isfinite(auroc_a.error):
        raise InputError("DeLong's test needs each class in two `groups` or more.")
    z, p_value = z_test(scorer.score(of_a, of_b), alternative)
    return DeLong(auroc_a.value, auroc_b.value, auroc_a.error**2, auroc_b.error**2, z, p_value)


def _subjects(groups: ArrayLike, n: int) -> Ints:
    names = np.asarray(groups)
    if names.shape != (n,) or pd.isna(names).any():
        raise InputError("`groups` must name one group for each sample, and leave none blank.")
    return pd.factorize(names)[0]


def z_test(gain: Estimate, alternative: Alternative = "two-sided") -> tuple[float, float]:
    """z and its p-value. A difference with no variance, as of identical scores, gives p = 1."""
    if alternative not in ("two-sided", "greater", "less"):
        raise InputError(f"`alternative` is two-sided, greater or less, not {alternative!r}.")
    if not NEGLIGIBLE < gain.error < np.inf:
        return 0.0, 1.0
    z = gain.value / gain.error
    return z, float(
        {"two-sided": 2 * ndtr(-abs(z)), "greater": ndtr(-z), "less": ndtr(z)}[alternative]
    )
