"""Whether fusion beats every single modality, and the strata within which that is judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.stats.estimate import Estimate

LEVEL = 0.05
POWER = 0.8
CONFOUND_BINS = 5
BIN_SIZE = 13
"""Smaller bins hold few pairs, and lose more power than they remove confounding."""
REFIT = 2**0.5
"""DeLong's error is that of the models as fitted. Ruling a gain out is a claim about the method,
so it must allow for the luck of training too: in simulations that raised the error by up to 1.3."""

Conclusion = Literal["fusion_wins", "no_useful_gain", "inconclusive"]


def strata(folds: Ints, patterns: Ints, classes: int, confounded: Floats | None) -> Ints:
    """(repeats, samples, classes): samples alike in fold, available modalities and confounds.

    A pair from different strata could be ordered rightly by a fold's own intercept, by which assays
    were run, or by a site. `confounded` holds the held-out probabilities from the confounds alone:
    all that a model could gain by recovering them, cut into quantiles as a propensity score is.
    """
    cells = folds * (patterns.max() + 1) + patterns
    bins = np.zeros((*folds.shape, classes), int)
    if confounded is not None:
        for repeat, own in enumerate(cells):
            for cell, k in product(np.unique(own[own >= 0]), range(classes)):
                bins[repeat, own == cell, k] = _bins(confounded[repeat, own == cell, k])
    return cells[:, :, None] * CONFOUND_BINS + bins


def _bins(scores: Floats) -> Ints:
    scores = scores.round(6)
    values, index = np.unique(scores, return_inverse=True)
    if len(values) <= min(CONFOUND_BINS, len(scores) / 2):  # a few sites: each is a stratum
        return index
    count = np.clip(len(scores) // BIN_SIZE, 2, CONFOUND_BINS)
    return np.searchsorted(np.quantile(scores, np.arange(1, count) / count), scores)


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's step-down adjustment."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def worst_p_value(gains: Mapping[str, Estimate]) -> float:
    """The intersection-union test: fusion must beat each baseline, so none is picked afterwards."""
    return max(gain.p_value for gain in gains.values())


def hardest(gains: Mapping[str, Estimate]) -> str:
    """The baseline over which fusion gains least: the best single modality."""
    return min(gains, key=lambda name: np.nan_to_num(gains[name].value, nan=np.inf))


@dataclass(frozen=True)
class Verdict:
    conclusion: Conclusion
    best_single: str
    gain: Estimate
    p_value: float
    p_adjusted: float
    upper_bound: float
    """The least of the gains' upper bounds, each at `LEVEL` / modalities."""
    detectable_gain: float
    """The gain that this cohort would show four times in five."""
    samples_needed: int | None
    """Roughly how many samples would settle an inconclusive verdict, if the gains held."""


def decide(
    gains: Mapping[str, Estimate], p_adjusted: float, margin: float, targets: int, n: int
) -> Verdict:
    """`gains` are over each single modality; `p_adjusted` is corrected over the `targets`."""
    tail, best = LEVEL / len(gains), hardest(gains)
    # Nothing is ruled out where fusion could not be set against every modality.
    known = list(gains.values()) if all(np.isfinite(g.error) for g in gains.values()) else []
    # A few pairs can all agree by luck, and show no spread: hence the rule of three.
    bounds = (gain.value + max(REFIT * gain.reach(tail), 3 / gain.pairs) for gain in known)
    upper = min(bounds, default=np.inf)
    conclusion: Conclusion = (
        "fusion_wins"
        if p_adjusted < LEVEL
        else "no_useful_gain"
        if upper < margin
        else "inconclusive"
    )

    def growth(gain: Estimate, tail: float, distance: float) -> float:
        """How many times the cohort must grow for `distance` to show: errors fall as its root."""
        return (
            ((gain.reach(tail) + gain.reach(1 - POWER)) / distance) ** 2 if distance > 0 else np.inf
        )

    to_win = max(growth(gain, LEVEL / targets, gain.value) for gain in gains.values())
    to_rule_out = min(
        (growth(gain, tail, (margin - gain.value) / REFIT) for gain in known), default=np.inf
    )
    needed = n * max(min(to_win, to_rule_out), 1)
    settles = conclusion == "inconclusive" and np.isfinite(needed)
    return Verdict(
        conclusion,
        best,
        gains[best],
        worst_p_value(gains),
        p_adjusted,
        upper,
        gains[best].reach(LEVEL / targets) + gains[best].reach(1 - POWER),
        int(float(f"{needed:.2g}")) if settles else None,
    )
