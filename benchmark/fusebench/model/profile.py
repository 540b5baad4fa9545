"""What a saved model remembers of its training data, to tell whether new samples are like it.

It holds averages only, and for at most `WATCHED` features of a modality, however wide that is.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Labels, Texts
from fusebench.core.explanation import can_explain, explain
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.new_rows import NewRows
from fusebench.core.preparation import PIVOT, Scaler, confounds_of, find_features, text_of
from fusebench.data.samples import Modality, Samples

WATCHED, HEAVIEST = 1000, 200
"""The heaviest features are all watched. A sample in proportion to weight stands for the rest."""
EXPLAINED_ROWS, MEASURED_ROWS = 100, 1000
"""The most training rows from which the features' weights, and their averages, are taken."""
SMALLEST_STRATUM = 5
"""The averages of fewer samples would be noise, and too close to one patient's values."""
FURTHEST = 8.0
"""The standard deviations at which a value is capped, so that one outlier moves no average far."""


class Cells(NamedTuple):
    """Some features of the samples that have their modality. Both are (samples, features)."""

    z: Floats
    """In training standard deviations, NaN where blank. A category is 0 if known, else NaN."""
    magnitude: Floats
    """The base-10 logarithm of the absolute value. NaN for a zero, which has no unit."""

    @classmethod
    def of(cls, modality: Modality, scaler: Scaler, features: Texts) -> Cells:
        own, _ = scaler.only(list(features))
        numeric = own.source[: len(own.source) - len(own.categories)]
        where = find_features(modality, features)
        raw = modality.read(where[numeric])
        z, magnitude = np.full((2, len(raw), len(features)), np.nan, np.float32)
        scaled = replace(own, clip=np.inf).transform(modality)[:, : len(numeric)]
        columns = slice(None) if len(numeric) == len(features) else numeric  # far quicker
        z[:, columns] = np.where(np.isnan(raw), np.nan, scaled)
        magnitude[:, columns] = np.log10(np.where(raw == 0, np.nan, np.abs(raw)))
        for feature, categories in categories_of(own).items():
            [column] = np.flatnonzero(features == feature)
            z[text_of(modality, where[column]).isin(categories), column] = 0
        return cls(z, magnitude)

    def take(self, rows: Bools | Ints) -> Cells:
        return Cells(self.z[rows], self.magnitude[rows])

    @property
    def capped(self) -> Floats:
        return np.clip(self.z, -FURTHEST, FURTHEST)

    def averages(self) -> Averages:
        z = self.capped
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
            return Averages(
                location=np.nanmean(z, axis=0),
                spread=np.nanmean(np.abs(z - np.nanmedian(z, axis=0)), axis=0),
                magnitude=np.nanmean(self.magnitude, axis=0),
                blank=np.isnan(z).mean(axis=0),
            )

    def distances(self, weights: Floats) -> Floats:
        """(samples,): the weighted mean square of each row's `z`."""
        return np.fmax(np.square(self.capped), 0) @ weights  # a blank is 0


class Averages(NamedTuple):
    """For each feature, over some samples. NaN where none has a value."""

    location: Floats
    spread: Floats
    """The mean distance from the median: 0.8 for a normal feature, and less for a sparse one."""
    magnitude: Floats
    blank: Floats


@dataclass(frozen=True, eq=False)
class Profile:
    """One modality in training. Each array has an entry for each of the watched `features`."""

    features: Texts
    weights: Floats
    """The share of the modality's `usage` that each stands for."""
    importance: Floats
    """Its own mean absolute contribution to the scores."""
    usage: float
    """The importance of all the modality's features together."""
    samples: int
    lowest: Averages
    highest: Averages
    """The range of the averages over the outcome's classes, quintiles, or events and the censored.
    So a batch of cases alone is no shift."""
    magnitude_deviation: Floats
    two_values: Floats
    """(2, features): the `Cells.z` of a feature that had two values only, such as a flag."""
    usual_distance: float
    """The `Cells.distances` within which 95% of the training rows lie."""


class Profiles(NamedTuple):
    modalities: dict[str, Profile]
    confounds: dict[str, Profile]
    """For each modality that has confounds removed, those."""


def categories_of(scaler: Scaler) -> dict[str, list[str]]:
    """For each text feature, the categories that have a column."""
    owners = scaler.source[len(scaler.source) - len(scaler.categories) :]
    found: dict[str, list[str]] = {}
    for feature, category in zip(scaler.features[owners], scaler.categories, strict=True):
        found.setdefault(feature, []).append(category)
    return found


def training_profiles(model: FittedIntegrator, samples: Samples, y: Labels) -> Profiles:
    """From the samples that the model was fitted to."""
    usable = np.flatnonzero(samples.present(model.modalities).any(axis=1))
    order = np.random.default_rng(0).permutation(usable)
    rows = order[:EXPLAINED_ROWS]
    importances = _importances(model, NewRows(samples[rows]), y[rows])
    strata, profiles = model.outcome.strata(y), Profiles({}, {})
    for name, preparation in model.preparations.items():
        present = samples.modalities[name].present
        rows = order[present[order]][:MEASURED_ROWS]
        if not len(rows):
            continue
        own = samples[rows]
        profile = _profile(
            own.modalities[name], preparation.scaler, importances[name], strata[rows]
        )
        profiles.modalities[name] = replace(profile, samples=int(present.sum()))
        if scaler := preparation.confounds:
            evenly = np.ones(len(scaler.features))
            profile = _profile(confounds_of(own, name), scaler, evenly, strata[rows])
            profiles.confounds[name] = _lenient(profile)
    return profiles


def _lenient(profile: Profile) -> Profile:
    """Of confounds, only other units count: an older cohort is what removing age is for."""
    low, high = profile.lowest, profile.highest
    return replace(
        profile,
        lowest=low._replace(location=low.location - 3),
        highest=high._replace(location=high.location + 3, blank=np.ones_like(high.blank)),
    )


def _profile(modality: Modality, scaler: Scaler, importance: Floats, strata: Ints) -> Profile:
    watched, weights = _watched(importance)
    cells = Cells.of(modality, scaler, scaler.features[watched])
    large = np.flatnonzero(np.bincount(strata) >= SMALLEST_STRATUM)
    each = np.array([cells.averages(), *(cells.take(strata == k).averages() for k in large)])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # columns of zeros
        deviation = np.nanstd(cells.magnitude, axis=0)
    ends = np.array([np.fmin.reduce(cells.z), np.fmax.reduce(cells.z)])
    two_valued = ((cells.z == ends[0]) | (cells.z == ends[1]) | np.isnan(cells.z)).all(axis=0)
    return Profile(
        features=scaler.features[watched],
        weights=weights,
        importance=importance[watched].astype(np.float32),
        usage=float(importance.sum()),
        samples=len(strata),
        lowest=Averages(*_coarse(np.fmin.reduce(each))),
        highest=Averages(*_coarse(np.fmax.reduce(each))),
        # A few values say little of how far the next may lie.
        magnitude_deviation=_coarse(deviation + 1 / np.isfinite(cells.magnitude).sum(0).clip(1)),
        two_values=_coarse(np.where(two_valued, ends, np.nan)),
        usual_distance=float(np.quantile(cells.distances(weights), 0.95)),
    )


def _coarse(values: Floats) -> Floats:
    """The average of a sparse feature may be one patient's value, which two decimals blur."""
    return values.round(2).astype(np.float32)


def _watched(importance: Floats) -> tuple[Ints, Floats]:
    """The features to watch, and weights for them that sum to 1."""
    weights = importance.astype(float) if importance.any() else np.ones(len(importance))
    if np.count_nonzero(weights) > WATCHED:
        rest, draws = np.argsort(-weights, kind="stable")[HEAVIEST:], WATCHED - HEAVIEST
        totals = np.cumsum(weights[rest])
        drawn = np.searchsorted(totals, (np.arange(draws) + 0.5) / draws * totals[-1])
        weights[rest] = np.bincount(drawn, minlength=len(rest)) * totals[-1] / draws
    watched = np.flatnonzero(weights)
    return watched, (weights[watched] / weights.sum()).astype(np.float32)


def _importances(model: FittedIntegrator, rows: NewRows, y: Labels) -> dict[str, Floats]:
    """Of a method that cannot be explained, each feature's own association with the outcome."""
    if can_explain(model):
        try:
            return {name: summary[:, 0] for name, summary in explain(model, rows).items()}
        except Exception:  # a plugin's fault in explaining must not cost its model
            pass
    targets = model.outcome.targets(y)
    found: dict[str, Any] = {}
    for name, preparation in model.preparations.items():
        products = rows.prepared(preparation).T @ targets[rows.samples.modalities[name].present]
        scaler = preparation.scaler
        found[name] = np.bincount(scaler.source, np.square(products).sum(1), len(scaler.features))
    return found


def inferred_profiles(model: FittedIntegrator, samples: int) -> Profiles:
    """For a model that was saved without any: what its scaling tells of its training data.

    The features' weights come from explaining random rows.
    """
    rng, rows = np.random.default_rng(0), np.arange(EXPLAINED_ROWS // 2)
    everyone = Modality.from_frame(pd.DataFrame({"row": rows}))
    prepared = {
        own: rng.standard_normal((len(rows), len(own.offset)), np.float32) * (own.scaler.gain > 0)
        for own in model.preparations.values()
    }
    made_up = Samples(rows.astype(object), dict.fromkeys(model.modalities, everyone))
    try:
        summaries = explain(model, NewRows(made_up, prepared))
        importances = {name: summary[:, 0] for name, summary in summaries.items()}
    except Exception:  # as in `_importances`
        importances = {m: np.ones(len(p.scaler.features)) for m, p in model.preparations.items()}
    profiles = Profiles({}, {})
    for name, preparation in model.preparations.items():
        profiles.modalities[name] = _inferred(preparation.scaler, importances[name], samples)
        if scaler := preparation.confounds:
            evenly = np.ones(len(scaler.features))
            profiles.confounds[name] = _lenient(_inferred(scaler, evenly, samples))
    return profiles


def _inferred(scaler: Scaler, importance: Floats, samples: int) -> Profile:
    watched, weights = _watched(importance)
    own, _ = scaler.only(list(scaler.features[watched]))
    numeric = len(own.source) - len(own.categories)
    pivot, mean, gain = np.full((3, len(watched)), np.nan)
    for values, stored in ((pivot, own.pivot), (mean, own.centre), (gain, own.gain)):
        values[own.source[:numeric]] = stored[:numeric]
    with np.errstate(all="ignore"):  # constant features, and both branches of each `where`
        logged, square = pivot > 0, mean**2 + gain**-2
        # Of a 0/1 feature, the mean square over the mean is the value of those that have it.
        large = np.log10(np.where(logged, pivot * np.expm1(square / mean), np.sqrt(square)))
        raw_mean = np.where(logged, pivot / PIVOT, mean)
        flags = np.where(logged, np.abs(large) < 0.01, np.isclose(mean, square, 0.01))
        large = np.where(flags, 0, large)
        small = np.where(flags, 0, np.where(logged, np.log10(raw_mean), large) - 1)
        least_spread = np.minimum(np.where(logged, mean, 1 / gain) * gain, 1) / 2
        zero_and_one = (np.outer([0, 1], np.where(logged, np.log1p(1 / pivot), 1)) - mean) * gain
    ones = np.ones(len(watched))
    return Profile(
        features=own.features,
        weights=weights,
        importance=importance[watched],
        usage=float(importance.sum()),
        samples=samples,
        lowest=Averages(-0.75 * ones, least_spread, small, 0 * ones),
        highest=Averages(0.75 * ones, 0.8 * ones, large, 0.75 * ones),
        magnitude_deviation=np.where(flags, 0, 0.5),
        two_values=np.where(flags, zero_and_one, np.nan),
        usual_distance=2 + 6 * float(np.sqrt(weights @ weights)),
    )
