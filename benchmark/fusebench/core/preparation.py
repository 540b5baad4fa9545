"""From a modality's raw values to a matrix that models can use, fitted on training rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusebench.arrays import Floats, Ints, Texts
from fusebench.data.samples import Modality, Samples
from fusebench.errors import InputError, some

CLIP = 4.0
"""Standard deviations beyond which a value is pulled in."""
SKEW = 1.0
"""A non-negative feature more skewed than this, such as a count, is taken as log(x + pivot)."""
PIVOT = 0.1
"""That pivot, as a share of the feature's mean, so that units do not matter."""
CHUNK = 2**18
"""Cells handled at a time: a chunk stays in the cache through its dozen passes."""


def column_chunks(rows: int, columns: int) -> Iterator[slice]:
    step = max(CHUNK // max(rows, 1), 16)
    return (slice(start, min(start + step, columns)) for start in range(0, columns, step))


def regression(covariates: Floats) -> tuple[Floats, Floats]:
    """The mean of `covariates` and the matrix that solves for a centred regression on it."""
    mean = covariates.mean(axis=0)
    return mean, np.linalg.pinv((covariates - mean).astype(float), rcond=1e-5)


@dataclass(frozen=True, eq=False)
class Scaler:
    """Encodes categories, tames skew, standardises, clips, and imputes the mean."""

    features: Texts
    source: Ints
    """For each output column, its feature: numeric ones first, then one column a category."""
    categories: tuple[str, ...]
    """The category of each of the last columns."""
    clip: float
    pivot: Floats
    centre: Floats
    gain: Floats

    @classmethod
    def fit(cls, modality: Modality, features: Texts, robust: bool) -> tuple[Scaler, Floats]:
        """The scaler of `features` and its output. Unless `robust`, it stays linear."""
        text = pd.Index(features).isin(list(modality.levels))
        source, categories = list(np.flatnonzero(~text)), []
        for feature, column in zip(
            np.flatnonzero(text), find_features(modality, features[text]), strict=True
        ):
            names, counts = np.unique(text_of(modality, column).dropna(), return_counts=True)
            categories += list(names[counts > 1])  # one sample cannot show a category's effect
            source += [feature] * int((counts > 1).sum())
        pivot, centre, gain = np.zeros((3, len(source)), np.float32)
        clip = CLIP if robust else np.inf
        self = cls(features, np.array(source, int), tuple(categories), clip, pivot, centre, gain)
        values = np.empty((modality.present.sum(), len(source)), np.float32)
        for columns, block in self._blocks(modality):
            low, centre[columns], gain[columns], skew = _moments(block)
            numeric = np.arange(columns.start, columns.stop) < len(source) - len(categories)
            if robust and (skewed := numeric & (low >= 0) & (skew > SKEW)).any():
                pivot[columns][skewed] = PIVOT * centre[columns][skewed]
                _, mean, spread, _ = _moments(self._log(block, columns)[:, skewed])
                centre[columns][skewed], gain[columns][skewed] = mean, spread
            values[:, columns] = self._standardise(block, columns)
        return self, values

    def transform(self, modality: Modality) -> Floats:
        """(present samples, columns). Features are matched by name."""
        values = np.empty((modality.present.sum(), len(self.source)), np.float32)
        for columns, block in self._blocks(modality):
            values[:, columns] = self._standardise(self._log(block, columns), columns)
        return values

    def only(self, features: Sequence[str]) -> tuple[Scaler, Ints]:
        """The same for some of the features, and which of the output columns those are."""
        source = pd.Index(features).get_indexer(self.features[self.source])
        columns = np.flatnonzero(source >= 0)
        numeric = len(self.source) - len(self.categories)
        kept = Scaler(
            np.array(features, object),
            source[columns],
            tuple(self.categories[column - numeric] for column in columns if column >= numeric),
            self.clip,
            self.pivot[columns],
            self.centre[columns],
            self.gain[columns],
        )
        return kept, columns

    def unknown(self, modality: Modality) -> Texts:
        """The features of which some value is missing, or is a category that training never saw."""
        gaps = [
            self.source[columns][np.isnan(block).any(axis=0)]
            for columns, block in self._blocks(modality)
        ]
        return self.features[np.unique(np.concatenate([self.source[:0], *gaps]))]

    def _blocks(self, modality: Modality) -> Iterator[tuple[slice, Floats]]:
        where = find_features(modality, self.features)[self.source]
        numeric = len(where) - len(self.categories)
        if modality.levels and (
            text := set(modality.levels) & set(modality.features[where[:numeric]])
        ):
            raise InputError(f"{some(sorted(text))} held numbers in training, but hold text here.")
        in_order = np.array_equal(where[:numeric], np.arange(numeric))
        for columns in column_chunks(int(modality.present.sum()), numeric):
            yield columns, modality.read(columns if in_order else where[columns])
        for column in np.unique(where[numeric:]):
            own = np.flatnonzero(where == column)
            known = [self.categories[i - numeric] for i in own]
            code = pd.Index(known).get_indexer(text_of(modality, column))[:, None]
            # A category that training never saw counts as missing, and so as the average one.
            block = np.where(code < 0, np.nan, code == np.arange(len(own))).astype(np.float32)
            if len(own) == 1:
                block = np.nan_to_num(block)  # a lone category contrasts with everything else
            yield slice(own[0], own[-1] + 1), block

    def _log(self, block: Floats, columns: slice) -> Floats:
        pivot = self.pivot[columns]
        if (skewed := pivot > 0).any():
            block[:, skewed] = np.log1p(np.maximum(block[:, skewed], 0) / pivot[skewed])
        return block

    def _standardise(self, block: Floats, columns: slice) -> Floats:
        block -= self.centre[columns]
        block *= self.gain[columns]
        np.copyto(block, 0, where=np.isnan(block))
        return np.clip(block, -self.clip, self.clip, out=block)


def find_features(modality: Modality, features: Texts) -> Ints:
    """The column of each of `features`. One that is not there is refused by name."""
    if features is modality.features or np.array_equal(features, modality.features):
        return np.arange(len(features))
    where = pd.Index(modality.features).get_indexer(features)
    if (where < 0).any():
        raise InputError(
            f"The model needs {some(features[where < 0], 10)}, which the new data lacks. "
            "Add them; a column left empty is filled in with its training mean."
        )
    return where


def text_of(modality: Modality, column: int) -> pd.Series:
    """One feature as text, also where a file of categories such as 1, 2, X held only numbers."""
    values = pd.Series(modality.read(np.array([column]))[:, 0])
    levels = modality.levels.get(modality.features[column])
    return values.map(lambda v: levels[int(v)] if levels else f"{v:.10g}", na_action="ignore")


def _moments(block: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's minimum, mean, 1 / standard deviation (0 if constant) and skew, less NaNs."""
    low = np.fmin.reduce(block, axis=0, initial=np.inf)
    span = np.fmax.reduce(block, axis=0, initial=-np.inf) - low
    varies = span > 1e-30
    low, span = np.where(varies, low, 0), np.where(varies, span, 1)
    unit = (block - low) / span  # within [0, 1], so that no power overflows in float32
    missing = np.isnan(unit) | ~varies
    np.copyto(unit, 0, where=missing)
    count = np.maximum(len(block) - missing.sum(axis=0), 1) if missing.any() else max(len(block), 1)
    mean = (unit.sum(axis=0) / count).astype(np.float32)
    unit -= mean
    np.copyto(unit, 0, where=missing)
    square = unit * unit
    deviation = np.sqrt(np.where(varies, square.sum(axis=0) / count, 1))
    skew = np.einsum("ij,ij->j", square, unit) / count / deviation**3
    return low, low + mean * span, varies / (deviation * span), skew


@dataclass(frozen=True, eq=False)
class Preparation:
    """Scales one modality, then removes its confounds by one regression for all features."""

    modality: str
    scaler: Scaler
    confounds: Scaler | None
    offset: Floats
    slopes: Floats
    """(confound columns, feature columns)."""

    @classmethod
    def fit(cls, samples: Samples, name: str) -> tuple[Preparation, Floats, Floats]:
        """The preparation, and for the samples that have the modality its output and covariates."""
        modality = samples.modalities[name]
        scaler, values = Scaler.fit(modality, modality.features, robust=True)
        confounds, covariates = None, np.zeros((len(values), 0), np.float32)
        if modality.confounds:
            wanted = np.array(modality.confounds, dtype=object)
            confounds, covariates = Scaler.fit(confounds_of(samples, name), wanted, robust=False)
        offset = values.sum(axis=0) / np.float32(max(len(values), 1))
        solve = regression(covariates)[1] if len(values) else covariates.T
        self = cls(name, scaler, confounds, offset, solve.astype(np.float32) @ values)
        return self, self._residuals(values, covariates), covariates

    def transform(self, samples: Samples) -> Floats:
        """(samples that have the modality, columns)."""
        if not samples.present([self.modality]).any():
            return np.zeros((0, len(self.offset)), np.float32)
        values = self.scaler.transform(samples.modalities[self.modality])
        if self.confounds is None:
            return self._residuals(values, values[:, :0])
        if samples.confounds is None:
            raise InputError(
                f"The model removes the confounds {some(self.confounds.features)}. "
                "Give the sample table that holds them."
            )
        return self._residuals(
            values, self.confounds.transform(confounds_of(samples, self.modality))
        )

    def only(self, features: Sequence[str]) -> tuple[Preparation, Ints]:
        """The same for some of the features, and which of the output columns those are."""
        scaler, columns = self.scaler.only(features)
        kept = replace(
            self, scaler=scaler, offset=self.offset[columns], slopes=self.slopes[:, columns]
        )
        return kept, columns

    def _residuals(self, values: Floats, covariates: Floats) -> Floats:
        values -= self.offset
        if covariates.size:
            for columns in column_chunks(*values.shape):
                values[:, columns] -= covariates @ self.slopes[:, columns]
        return values


def confounds_of(samples: Samples, name: str) -> Modality:
    assert samples.confounds is not None
    return samples.confounds.take(np.flatnonzero(samples.modalities[name].present)).filled()
