"""The classic test of two correlated ROC curves (DeLong, DeLong and Clarke-Pearson 1988)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from fusebench.errors import InputError
from fusebench.stats.auroc import Estimate, one_against_rest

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
    y: ArrayLike, a: ArrayLike, b: ArrayLike, alternative: Alternative = "two-sided"
) -> DeLong:
    """Compare the AUROCs of scores `a` and `b` on the same independent samples.

    The positive class is the larger of the two values of `y`. `greater` asks whether `a` is better.
    """
    labels, first, second = np.asarray(y), np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if labels.ndim != 1 or not labels.shape == first.shape == second.shape:
        raise InputError("y, a and b must be one-dimensional and of one length.")
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) != 2 or counts.min() < 2 or (classes != classes).any():
        raise InputError("DeLong's test needs exactly two classes, each of two samples or more.")
    if np.isnan(first).any() or np.isnan(second).any():
        raise InputError("The scores hold NaN. Leave those samples out on both sides.")
    frame = labels == classes[1], np.zeros(len(labels), int), np.arange(len(labels))
    (auroc_a, of_a, _), (auroc_b, of_b, _) = (
        one_against_rest(first, *frame),
        one_against_rest(second, *frame),
    )
    gain = Estimate(auroc_a - auroc_b, float(np.linalg.norm(of_a - of_b)), np.inf, len(labels))
    return DeLong(
        auroc_a, auroc_b, float(of_a @ of_a), float(of_b @ of_b), *z_test(gain, alternative)
    )


def z_test(gain: Estimate, alternative: Alternative = "two-sided") -> tuple[float, float]:
    """z and its p-value. A difference with no variance, as of identical scores, gives p = 1."""
    if alternative not in ("two-sided", "greater", "less"):
        raise InputError(f"`alternative` is two-sided, greater or less, not {alternative!r}.")
    if not 1e-12 < gain.error < np.inf:
        return 0.0, 1.0
    z = gain.value / gain.error
    return z, float(
        {"two-sided": 2 * ndtr(-abs(z)), "greater": ndtr(-z), "less": ndtr(z)}[alternative]
    )
