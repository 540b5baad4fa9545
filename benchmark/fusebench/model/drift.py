"""Whether new samples are so unlike the training ones that a model would mislead.

Each watched feature is judged on its magnitude, location, spread and blanks. A fault's *severity*
is how far an average lies outside what is tolerated, in standard errors, so few samples must differ
by more than many. A modality is *shifted* where faulty features carry much of its weight in the
model, where one of the model's leading features has a gross fault, or where most features agree.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from fusebench.arrays import Bools, Floats
from fusebench.model.profile import Averages, Cells, Profile

FAULTS = ("empty", "magnitude", "location", "spread")
"""A feature with several is reported under the first."""
EMPTY, MAGNITUDE, LOCATION, SPREAD = range(len(FAULTS))
MANY_SHARE, ONE_SHARE = 0.2, 0.5
"""The faulty share of its weight at which a modality is shifted: for many samples, and for one."""
FAULTY, GROSS = 3.0, 5.0
"""Severities."""
TENFOLD, HALF_A_DEVIATION, SPREAD_RATIO = 1.0, 0.5, 2.0
"""What is tolerated in magnitude, location and spread, however many samples show it."""
ABSURD = 100.0
"""Standard deviations at which even a single value is a gross fault."""
FAR = 2.5
"""The multiple of the training rows' usual distance from which a row is unusual."""
RARELY = 0.01
"""The share of blanks that any feature is taken to have had in training."""
JUDGED_ROWS = 1000
"""More would tell no more of a cohort. Each row is still looked at by itself."""
FEW = 10
"""With fewer samples, an outlier could pass for a gross fault of location or spread."""
LEADING, LEADING_SHARE = 20, 1 / 3
"""The leading features are the most important, down to this share of the first's importance."""


@dataclass(frozen=True, eq=False)
class Shift:
    """How one modality of the new samples differs from training."""

    samples: int
    shifted: bool
    weight: float
    """The share of the modality's weight in the model that its faulty features carry."""
    empty: bool
    """Whether its empty features alone would make it shifted."""
    faults: dict[str, list[str]]
    """The faulty features for each of `FAULTS`, the most important first."""
    examples: dict[str, str]
    """For each fault, what the first of those features shows."""
    location: float
    """The weighted mean distance of the features' means from training's, in standard deviations."""
    spread: float
    """The weighted geometric mean of the features' spreads, as a multiple of training's."""

    def listing(self) -> str:
        parts = []
        for fault, example in self.examples.items():
            first, *others = self.faults[fault]
            alike = f" (and {len(others):,} more differ in that way)" if others else ""
            parts.append(f"{first!r} {example}{alike}")
        return "; ".join(parts)

    def describe(self) -> str:
        return f"features with {self.weight:.0%} of its weight differ: {self.listing()}"


def leading_importance(profiles: Mapping[str, Profile]) -> float:
    """The importance from which a feature is among the leading ones of these modalities."""
    ranked = -np.sort(-np.concatenate([np.zeros(1), *(p.importance for p in profiles.values())]))
    return float(max(ranked[:LEADING][-1], LEADING_SHARE * ranked[0], 1e-12))


def judge(profile: Profile, cells: Cells, leading: float) -> Shift:
    """`cells` are the profile's features. `leading` is from `leading_importance`."""
    samples = len(cells.z)
    if samples > JUDGED_ROWS:
        cells = cells.take(np.random.default_rng(0).choice(samples, JUDGED_ROWS, replace=False))
    found = cells.averages()
    severities = _severities(profile, found, cells)
    # A cohort may well be of one sex, or all lack a mutation.
    known = np.isclose(cells.z[:, None], profile.two_values, atol=0.02).any(axis=1)
    flags = (known | np.isnan(cells.z)).all(axis=0)
    severities[LOCATION, flags] = severities[SPREAD, flags] = 0
    gross = severities > GROSS
    if samples < FEW:
        gross[[EMPTY, LOCATION, SPREAD]] = False
    gross[LOCATION] |= 2 * (np.abs(cells.z) > ABSURD).sum(axis=0) > np.isfinite(cells.z).sum(0)
    grave = gross & (profile.importance >= leading)
    together = np.zeros_like(gross)
    together[MAGNITUDE] = _in_other_units(profile, found)
    together[SPREAD] = _one_repeated_row(profile, found, samples)
    faulty = (severities > FAULTY) | gross | together

    enough = MANY_SHARE + (ONE_SHARE - MANY_SHARE) / samples
    weight = float(faulty.any(axis=0) @ profile.weights)
    order = np.argsort(-profile.importance, kind="stable")
    first = np.where(faulty.any(axis=0), faulty.argmax(axis=0), -1)[order]
    features = {fault: order[first == k] for k, fault in enumerate(FAULTS) if k in first}
    ratios = found.spread / np.maximum(_middle(profile).spread, 0.01)
    return Shift(
        samples=samples,
        shifted=bool(weight >= enough or grave.any() or together.any()),
        weight=weight,
        empty=bool(faulty[EMPTY] @ profile.weights >= enough or grave[EMPTY].any()),
        faults={fault: list(profile.features[own]) for fault, own in features.items()},
        examples={k: _example(k, profile, found, own[0]) for k, own in features.items()},
        location=_weighted_mean(np.abs(found.location), profile),
        spread=float(np.exp(_weighted_mean(np.log(np.maximum(ratios, 0.01)), profile))),
    )


def _in_other_units(profile: Profile, found: Averages) -> Bools:
    """The features that are far larger, or smaller, where most that are not zero agree on it.

    In a single sample, each skewed or sparse feature alone could be so by chance.
    """
    larger = found.magnitude > profile.highest.magnitude + 1.5 * TENFOLD
    smaller = found.magnitude < profile.lowest.magnitude - 1.5 * TENFOLD
    most = max(larger, smaller, key=np.count_nonzero)
    return most & (most.sum() >= max(3, np.isfinite(found.magnitude).sum() / 2))


def _one_repeated_row(profile: Profile, found: Averages, samples: int) -> Bools:
    """The features that varied in training, where none does now though many were bound to."""
    spreads = np.nan_to_num(profile.lowest.spread)
    bound_to = min(samples, len(spreads)) >= FEW and samples * (spreads @ spreads) > 2 * FEW
    return (spreads > 0) & (bound_to and not (found.spread > 0).any())


def unusual_rows(profile: Profile, cells: Cells, leading: float) -> Bools:
    """(samples,): which rows lie far from the training rows, or differ in a leading feature."""
    margin = TENFOLD + FAULTY * _magnitude_error(profile)
    larger = cells.magnitude > profile.highest.magnitude + margin
    odd = larger | (cells.magnitude < profile.lowest.magnitude - margin)
    odd |= np.isnan(cells.z) & (profile.highest.blank <= RARELY)
    leads = profile.importance >= leading
    return (
        (cells.distances(profile.weights) > FAR * profile.usual_distance)
        | (odd.astype(np.float32) @ profile.weights >= MANY_SHARE)
        | (larger[:, leads] | (np.abs(cells.z[:, leads]) > ABSURD)).any(axis=1)
    )


def _magnitude_error(profile: Profile) -> Floats:
    """The standard error of one value's magnitude."""
    return np.maximum(profile.magnitude_deviation, 0.2)


def _severities(profile: Profile, found: Averages, cells: Cells) -> Floats:
    """(`FAULTS`, features). `found` are the averages of `cells`."""
    samples = len(cells.z)
    values, nonzero = (np.isfinite(own).sum(axis=0) for own in cells)
    low, high = profile.lowest, profile.highest
    with np.errstate(all="ignore"):  # a feature without values has no severity
        usual = np.maximum(high.blank, RARELY)
        divergence = rel_entr(found.blank, usual) + rel_entr(1 - found.blank, 1 - usual)
        # Empty is to have lost half of the values that training had.
        empty = np.where(found.blank > (1 + usual) / 2, np.sqrt(2 * samples * divergence), 0)

        outside = _outside(found.magnitude, low.magnitude, high.magnitude) - TENFOLD
        magnitude = outside * np.sqrt(nonzero) / _magnitude_error(profile)

        # A sparse feature's averages rest on its few other values, whose share is about this.
        informative = np.clip(low.spread, 0.05, 0.8) ** 2
        effective = informative / (1 / values + 1 / profile.samples)
        outside = _outside(found.location, low.location, high.location) - HALF_A_DEVIATION
        location = outside * np.sqrt(effective)

        logs = (np.log(np.maximum(own, 0.01)) for own in (found.spread, low.spread, high.spread))
        outside = _outside(*logs) - np.log(SPREAD_RATIO)
        spread = np.where(effective >= FEW / 2, outside * np.sqrt(effective), 0)
    return np.nan_to_num(np.stack([empty, magnitude, location, spread]))


def _outside(values: Floats, low: Floats, high: Floats) -> Floats:
    return np.maximum(low - values, values - high)


def _middle(profile: Profile) -> Averages:
    return Averages(*np.mean([profile.lowest, profile.highest], axis=0))


def _weighted_mean(values: Floats, profile: Profile) -> float:
    """Over the features that have a value and a scale."""
    used = np.isfinite(values) & (profile.highest.spread > 0)
    return float(np.average(values[used], weights=profile.weights[used])) if used.any() else np.nan


def _example(fault: str, profile: Profile, found: Averages, feature: int) -> str:
    usual = _middle(profile)
    match fault:
        case "empty":
            return f"is blank or a new category in {found.blank[feature]:.0%} of the samples"
        case "magnitude":
            times = 10.0 ** float(found.magnitude[feature] - usual.magnitude[feature])
            return f"is about {float(f'{times:.1g}'):g} times as large"
        case "location":
            return f"is off by {found.location[feature]:+.1f} standard deviations"
    return f"has {found.spread[feature] / max(usual.spread[feature], 0.01):.2g} times the spread"
