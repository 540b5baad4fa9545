"""Kaplan-Meier curves, and the weights that make up for censored samples (Graf et al. 1999)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from fusebench.arrays import Floats, Ints, Labels

FOLLOWED = 0.1
"""Scores end where fewer than this share would still be followed: later weights are too large."""


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    times: Floats
    """Each distinct time, rising. The other arrays have an entry for each."""
    at_risk: Ints
    events: Ints

    @classmethod
    def of(cls, y: Labels) -> KaplanMeier:
        times, step, counts = np.unique(y["time"], return_inverse=True, return_counts=True)
        events = np.bincount(step[y["event"]], minlength=len(times))
        return cls(times, np.cumsum(counts[::-1])[::-1], events)

    @classmethod
    def of_censoring(cls, y: Labels) -> KaplanMeier:
        """The chance of still being followed. At a tied time, events come before censoring."""
        own = cls.of(y)
        spared = own.at_risk - own.events
        return cls(own.times, spared, spared - np.append(own.at_risk[1:], 0))

    @property
    def survival(self) -> Floats:
        return np.cumprod(1 - self.events / np.maximum(self.at_risk, 1))

    def at(self, times: ArrayLike, side: Literal["left", "right"] = "right") -> Floats:
        """The survival at `times`, or from the `left` just before them."""
        return np.append(1, self.survival)[np.searchsorted(self.times, np.asarray(times), side)]

    def band(self) -> tuple[Floats, Floats]:
        """Pointwise 95% limits: Greenwood's variance on the log-log scale. NaN at 0 and at 1."""
        survival = self.survival
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = np.cumsum(self.events / (self.at_risk * (self.at_risk - self.events)))
            factor = np.exp(ndtri(0.975) * np.sqrt(variance) / -np.log(survival))
        inside = np.where((survival > 0) & (survival < 1), survival, np.nan)
        return inside**factor, inside ** (1 / factor)


def status_weights(y: Labels, times: Floats, followed: KaplanMeier) -> Floats:
    """(samples, times): how many samples each stands for, in knowing who had the event by then.

    It is 0 for one that was censored earlier, and else 1 / its chance of being followed so long.
    """
    passed = y["time"][:, None] <= times
    chance = np.where(passed, followed.at(y["time"], "left")[:, None], followed.at(times))
    known = ~passed | y["event"][:, None]
    # Training rows may have been followed less long than the rows that are scored.
    return np.where(known, 1 / np.maximum(chance, FOLLOWED / 2), 0)


def scored_until(y: Labels) -> float:
    """The last event time before which `FOLLOWED` of the samples would still be followed."""
    events = y["time"][y["event"] & (y["time"] < y["time"].max())]
    if not len(events):
        return 0.0
    followed = KaplanMeier.of_censoring(y).at(events) >= FOLLOWED
    return float(events[followed].max(initial=events.min()))


def default_times(y: Labels) -> tuple[float, ...]:
    """Up to three times for survival probabilities: the event times' quartiles, to two digits."""
    events = y["time"][y["event"]]
    if not len(events):
        return ()
    return tuple(sorted({float(f"{time:.2g}") for time in np.quantile(events, [0.25, 0.5, 0.75])}))
