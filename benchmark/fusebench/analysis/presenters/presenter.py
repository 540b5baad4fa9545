"""What every kind of outcome must be able to show. None of it depends on how models were fitted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Labels, Texts
from fusebench.data.cohort import Target
from fusebench.outcomes import Readout
from fusebench.stats.calibration import THRESHOLDS, net_benefit, probability_curve
from fusebench.stats.estimate import Estimate, Part, Scorer, combined

Scores = Mapping[str, Part | float]

RANGES = {
    "spearman": (-1, 1),
    "log_loss": (0, np.inf),
    "brier": (0, np.inf),
    "rmse": (0, np.inf),
    "mae": (0, np.inf),
    "r2": (-np.inf, 1),
    "calibration_slope": (-np.inf, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
}
"""What a score's interval is cut to. Any other score lies between 0 and 1."""


class Predicted(Protocol):
    """What one fitted model says of some samples that it was not trained on."""

    @property
    def rows(self) -> Ints: ...

    @property
    def predictions(self) -> Floats: ...

    @property
    def readout(self) -> Readout: ...


@dataclass(frozen=True, eq=False)
class Forecast:
    """One method's held-out predictions."""

    values: Floats
    """(repeats, samples, width), NaN where it made no prediction."""
    readings: Mapping[str, Floats]
    """Each (repeats, samples, ...): what the readout of a sample's own fold makes of it."""

    @property
    def made(self) -> Bools:
        """(repeats, samples)."""
        return ~np.isnan(self.values[:, :, 0])

    def within(self, among: Bools) -> Forecast:
        """Without the predictions outside `among`, which is (samples,) or (repeats, samples)."""
        return Forecast(np.where(among[..., None], self.values, np.nan), self.readings)


class Scored(NamedTuple):
    """The samples that a method predicted in one repeat. Every array has a row for each."""

    y: Labels
    predictions: Floats
    readings: Mapping[str, Floats]
    groups: Ints


@dataclass(frozen=True, eq=False)
class Presenter(ABC):
    metric: ClassVar[str]
    """The headline score, as tables name it."""
    title: ClassVar[str]
    """The same, as sentences name it."""
    shown: ClassVar[Mapping[str, str]]
    """The other scores that a short leaderboard shows, with their headings."""
    scorer_type: ClassVar[type[Scorer]]

    target: Target
    y: Labels
    groups: Ints
    folds: Ints
    """(repeats, samples): the fold that holds each sample out, or -1."""

    @property
    def width(self) -> int:
        return max(len(self.target.classes), 1)

    def limited_to(self, readout: Readout) -> Self:
        """The same, scoring no further than a model with this readout can predict."""
        return self

    def scorer(self, strata: Ints, levelled: bool = False) -> Scorer:
        return self.scorer_type(self.y, self.groups, strata, levelled)

    def forecast(self, parts: Iterable[tuple[int, Predicted]]) -> Forecast:
        """From each fold's predictions, given with the number of its repeat."""
        values = np.full((*self.folds.shape, self.width), np.nan)
        readings: dict[str, Floats] = {}
        for repeat, part in parts:
            values[repeat, part.rows] = part.predictions
            for name, own in self._read(repeat, part).items():
                if name not in readings:
                    readings[name] = np.full((*self.folds.shape, *own.shape[1:]), np.nan)
                readings[name][repeat, part.rows] = own
        return Forecast(values, readings)

    def predictions(self, forecast: Forecast, ids: Texts, fold_names: list[str]) -> pd.DataFrame:
        """The rows of `predictions.csv` for one method."""
        repeat, row = np.nonzero(forecast.made)
        folds = np.array(fold_names, object)[self.folds[repeat, row]]
        columns = self._columns(self._scored(forecast, repeat, row))
        return pd.DataFrame({"repeat": repeat, "fold": folds, "sample_id": ids[row], **columns})

    def scores(self, forecast: Forecast, scorer: Scorer, full: bool = True) -> dict[str, Any]:
        """`n` and every score: the mean over repeats, never the score of their mean.

        If `full`, also the pooled score, calibration and 95% intervals (`<score>_low`, `_high`).
        """
        found: dict[str, Estimate | float] = {**self._compared(forecast, scorer)}
        if full and scorer.counts_pairs:
            found[f"pooled_{self.metric}"] = scorer.pooled().score(forecast.values)
        each: dict[str, list[tuple[Bools, Part | float]]] = defaultdict(list)
        for repeat, rows in enumerate(forecast.made):
            if rows.any():
                scored = self._scored(forecast, repeat, rows)
                calibration = self._calibration(scored) if full else {}
                for name, score in {**self._others(scored), **calibration}.items():
                    each[name].append((rows, score))
        used = np.asarray(forecast.made.any(axis=0))
        for name, own in each.items():
            parts = [(rows, score) for rows, score in own if isinstance(score, Part)]
            if parts:
                found[name] = combined(parts, used, self.groups)
            else:
                found[name] = float(np.mean(np.array([score for _, score in own], float)))
        row: dict[str, Any] = {"n": int(used.sum())}
        bounds = {}
        for name, estimate in found.items():
            row[name] = estimate.value if isinstance(estimate, Estimate) else estimate
            if full and isinstance(estimate, Estimate):
                bounds[f"{name}_low"], bounds[f"{name}_high"] = interval(name, estimate)
        return row | bounds

    def curves(self, forecasts: Mapping[str, Forecast], scorer: Scorer) -> dict[str, pd.DataFrame]:
        """The tables that figures are drawn from, by name, of each method's first repeat."""
        tables = defaultdict(list)
        for method, forecast in forecasts.items():
            if forecast.made[0].any():
                scored = self._scored(forecast, 0, forecast.made[0])
                for name, table in self._curves(scored, forecast, scorer):
                    table.insert(0, "method", method)
                    tables[name].append(table)
        return {name: pd.concat(own, ignore_index=True) for name, own in tables.items()}

    def with_aliases(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with any further names that this kind has for its columns."""
        return table

    def counts(self, rows: Bools) -> dict[str, int]:
        """Beside `n`, what says how much the samples of `rows` can show."""
        return {}

    @abstractmethod
    def labels(self) -> Labels:
        """(samples,): one value to colour each sample by."""

    @abstractmethod
    def outcome_groups(self) -> pd.Categorical:
        """(samples,): the columns of a table of the cohort."""

    @abstractmethod
    def _read(self, repeat: int, part: Predicted) -> dict[str, Floats]:
        """The `Forecast.readings` of `part.rows`."""

    @abstractmethod
    def _columns(self, scored: Scored) -> dict[str, Any]:
        """The labels and predictions, as `predictions.csv` has them."""

    def _compared(self, forecast: Forecast, scorer: Scorer) -> dict[str, Estimate]:
        """The scores that count comparable samples, the headline one first."""
        return {self.metric: scorer.score(forecast.values)}

    @abstractmethod
    def _others(self, scored: Scored) -> Scores:
        """The scores that pool the samples."""

    @abstractmethod
    def _calibration(self, scored: Scored) -> Scores:
        """`calibration_slope` and `calibration_intercept`."""

    @abstractmethod
    def _curves(
        self, scored: Scored, forecast: Forecast, scorer: Scorer
    ) -> Iterable[tuple[str, pd.DataFrame]]:
        """Parts of the tables of `curves`, each with its table's name."""

    def _scored(self, forecast: Forecast, repeat: int | Ints, rows: Bools | Ints) -> Scored:
        readings = {name: own[repeat, rows] for name, own in forecast.readings.items()}
        return Scored(self.y[rows], forecast.values[repeat, rows], readings, self.groups[rows])


def interval(name: str, estimate: Estimate) -> tuple[float, float]:
    """The 95% interval of the score `name`; NaN where the samples are too few for one."""
    if not np.isfinite(estimate.error):
        return np.nan, np.nan
    low, high = np.clip(estimate.interval(), *RANGES.get(name.removeprefix("pooled_"), (0, 1)))
    return float(low), float(high)


def risk_curves(
    risks: Floats, happened: Bools, weights: Floats, groups: Ints, about: Mapping[str, Any]
) -> Iterable[tuple[str, pd.DataFrame]]:
    """The calibration and decision curves of probabilities. `about` are their first columns."""
    known = weights > 0
    if len(np.unique(happened[known])) < 2:
        return
    curve = probability_curve(risks[known], happened[known], weights[known], groups[known])
    yield "calibration_curve", pd.DataFrame({**about, **curve._asdict()})
    benefits = {
        "threshold": THRESHOLDS,
        "net_benefit": net_benefit(risks, happened, weights),
        "treat_all": net_benefit(np.ones(len(risks)), happened, weights),
    }
    yield "decision_curve", pd.DataFrame({**about, **benefits})
