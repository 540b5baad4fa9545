"""Whether fusion beats every baseline, and the corrections for asking several questions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fusebench.arrays import Floats
from fusebench.stats.estimate import NEGLIGIBLE, Estimate, Scorer

LEVEL = 0.05
POWER = 0.8
REFIT = 2**0.5
"""DeLong's error is that of the models as fitted. Ruling a gain out is a claim about the method,
so it must allow for the luck of training too: in simulations that raised the error by up to 1.3."""

Conclusion = Literal["fusion_wins", "no_useful_gain", "inconclusive"]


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
    """The baseline over which fusion gains least."""
    return min(gains, key=lambda name: np.nan_to_num(gains[name].value, nan=np.inf))


@dataclass(frozen=True)
class Verdict:
    conclusion: Conclusion
    baseline: str
    """The hardest one to beat."""
    gain: Estimate
    p_value: float
    p_adjusted: float
    interval: tuple[float, float]
    """For the least of the gains. It lies above zero if, and only if, `p_adjusted` passes."""
    confidence: float
    """Of that interval: 0.9, or more where Holm's correction asks for it."""
    upper_bound: float
    """The least of the gains' upper bounds, each at `LEVEL` / baselines."""
    detectable_gain: float
    """The gain that this cohort would show four times in five."""
    samples_needed: int | None
    """Roughly how many samples would settle an inconclusive verdict, if the gains held."""


def decide(
    gains: Mapping[str, Estimate], margin: float, n: int, others: Sequence[float] = ()
) -> Verdict:
    """From fusion's gain over each baseline. `others` are the p-values of the other targets."""
    p_value, best = worst_p_value(gains), hardest(gains)
    adjusted = holm([p_value, *others])
    wins = bool(adjusted[0] < LEVEL)
    # Holm's procedure passes the last target that wins at the first of these levels, and stops
    # at the second.
    losing = int((adjusted >= LEVEL).sum())
    tail = LEVEL / (losing + 1) if wins else LEVEL / losing
    upper = _upper_bound(list(gains.values()))
    conclusion: Conclusion = "inconclusive"
    if wins:
        conclusion = "fusion_wins"
    elif upper < margin:
        conclusion = "no_useful_gain"
    needed = n * max(_growth_to_settle(list(gains.values()), margin, len(adjusted)), 1)
    settles = conclusion == "inconclusive" and np.isfinite(needed)
    return Verdict(
        conclusion,
        best,
        gains[best],
        p_value,
        float(adjusted[0]),
        _least(list(gains.values()), tail),
        1 - 2 * tail,
        upper,
        gains[best].reach(LEVEL / len(adjusted)) + gains[best].reach(1 - POWER),
        int(float(f"{needed:.2g}")) if settles else None,
    )


def beats_chance(scorer: Scorer, predictions: Floats) -> bool:
    """One-sided. Cross-validated scores of noise vary more than their error says, by `REFIT`."""
    lead = scorer.above_chance(predictions)
    return bool(lead.value > max(REFIT * lead.reach(LEVEL), NEGLIGIBLE))


def _least(gains: Sequence[Estimate], tail: float) -> tuple[float, float]:
    """The interval of the least gain. It has no lower end if some gain could not be judged."""
    lows, highs = np.array([gain.interval(tail) for gain in gains]).T
    # A gain without any spread has p = 1, so its bound must not pass zero.
    untestable = np.array([gain.p_value == 1 for gain in gains])
    lows[untestable] = np.minimum(lows[untestable], 0)
    return float(lows.min()), float(np.fmin.reduce(highs))


def _upper_bound(gains: Sequence[Estimate]) -> float:
    """Infinite where fusion could not be set against every baseline."""
    if not all(np.isfinite(gain.error) for gain in gains):
        return np.inf
    tail = LEVEL / len(gains)
    # A few pairs can all agree by luck, and show no spread: hence the rule of three.
    return min(gain.value + max(REFIT * gain.reach(tail), 3 / gain.pairs) for gain in gains)


def _growth_to_settle(gains: Sequence[Estimate], margin: float, targets: int) -> float:
    """How many times the cohort must grow until fusion wins, or a useful gain is ruled out."""
    if not all(np.isfinite(gain.error) for gain in gains):
        return np.inf

    def growth(gain: Estimate, tail: float, distance: float) -> float:
        if distance <= 0:
            return np.inf
        return ((gain.reach(tail) + gain.reach(1 - POWER)) / distance) ** 2

    to_win = max(growth(gain, LEVEL / targets, gain.value) for gain in gains)
    tail = LEVEL / len(gains)
    to_rule_out = min(growth(gain, tail, (margin - gain.value) / REFIT) for gain in gains)
    return min(to_win, to_rule_out)
