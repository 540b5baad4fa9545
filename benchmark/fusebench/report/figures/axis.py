"""A range of values with round ticks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fusebench.arrays import Floats

PADDING = 0.04
"""The share of the range that is left free at each end."""


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    ticks: Mapping[float, str]

    @classmethod
    def over(cls, *values: ArrayLike, steps: int = 5, whole: bool = False) -> Axis:
        """Covers all the finite `values` in at most `steps` steps, of whole numbers if `whole`."""
        known = np.concatenate([np.ravel(np.asarray(own, float)) for own in values])
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
        if high - low <= 1e-9 * abs(high):
            reach = abs(high) / 10 or 1
            low, high = low - reach, high + reach
        padding = PADDING * (high - low)
        start, end = low - padding, high + padding
        if not steps:
            return cls(start, end, {})
        step = _round_step((high - low) / steps)
        if whole:
            step = max(step, 1)
        ticks = step * np.arange(np.ceil(start / step), np.floor(end / step) + 1)
        return cls(start, end, {float(tick): _label(tick, step) for tick in ticks})

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies: 0 at its start, and 1 at its end."""
        return (np.asarray(values, float) - self.start) / (self.end - self.start)

    def percent(self, value: float) -> str:
        return f"{np.clip(self.share(value), 0, 1):.1%}"


def _round_step(least: float) -> float:
    """The first of 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** np.floor(np.log10(least))
    return float(next(k * power for k in (1, 2, 5, 10) if k * power >= least * (1 - 1e-9)))


def _label(tick: float, step: float) -> str:
    plain = f"{tick:z.10g}"
    if step < 1e5 or not tick:
        return plain
    return np.format_float_scientific(float(plain), trim="-", exp_digits=1).replace("+", "")
