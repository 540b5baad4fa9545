"""Survival: risks, with each fold's baseline hazard and the censoring of its training rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fusebench.analysis.presenters.presenter import (
    Forecast,
    Predicted,
    Presenter,
    Scored,
    Scores,
    interval,
    risk_curves,
)
from fusebench.arrays import Bools, Floats, Ints, Labels, Texts, survival_labels
from fusebench.outcomes import Readout
from fusebench.outcomes.survival import RISK_GROUPS, BaselineHazard
from fusebench.stats.calibration import cox_slope, observed_over_expected
from fusebench.stats.censoring import (
    KaplanMeier,
    default_times,
    scored_until,
    status_weights,
)
from fusebench.stats.concordance import Concordance
from fusebench.stats.estimate import Estimate, Part, Scorer, mean_of

BRIER_STEPS = 25
AUC_TIMES = np.linspace(0.1, 0.9, 9)
"""The quantiles of the event times at which the AUC is taken."""


@dataclass(frozen=True, eq=False)
class SurvivalPresenter(Presenter):
    metric = "c_index"
    title = "C-index"
    shown: ClassVar = {"uno_c": "Uno's C", "integrated_brier": "int. Brier"}
    scorer_type = Concordance

    follow_up: float = np.inf
    """The last time of which the models know anything."""

    def limited_to(self, readout: Readout) -> Self:
        assert isinstance(readout, BaselineHazard)
        return replace(self, follow_up=min(self.follow_up, readout.follow_up))

    @cached_property
    def times(self) -> tuple[float, ...]:
        """At which survival probabilities are given."""
        return tuple(sorted(self.target.times)) or default_times(self.y)

    @cached_property
    def until(self) -> float:
        """The time at which the scores that are weighted for censoring end."""
        return min(scored_until(self.y), self.follow_up)

    @cached_property
    def horizon(self) -> float:
        """For calibration and decisions: the middle one of the `times` that can be scored."""
        usable = [time for time in self.times if time <= self.until]
        return usable[len(usable) // 2] if usable else self.until

    def counts(self, rows: Bools) -> dict[str, int]:
        return {"events": int(self.y["event"][rows].sum())}

    def labels(self) -> Texts:
        return np.array(["censored", "event"], object)[self.y["event"].astype(int)]

    def outcome_groups(self) -> pd.Categorical:
        return pd.Categorical(self.labels(), ["event", "censored"])

    def _weights(self, times: Floats) -> Floats:
        """(repeats, samples, times): `status_weights` by the censoring of each fold's training
        rows. A cohort that nothing was trained on has a follow-up of its own, and uses that."""
        weights = np.zeros((*self.folds.shape, len(times)))
        for repeat, folds in enumerate(self.folds):
            for fold in np.unique(folds[folds >= 0]):
                held = folds == fold
                followed = KaplanMeier.of_censoring(self.y if held.all() else self.y[~held])
                weights[repeat, held] = status_weights(self.y[held], times, followed)
        return weights

    @cached_property
    def _grid(self) -> Floats:
        """The midpoints of equal steps from 0 to `until`."""
        return (np.arange(BRIER_STEPS) + 0.5) * self.until / BRIER_STEPS

    @cached_property
    def _grid_weights(self) -> Floats:
        return self._weights(self._grid)

    @cached_property
    def _uno_weights(self) -> Floats:
        weights = self._weights(np.array([self.until]))[:, :, 0]
        return np.where(self.y["time"] <= self.until, weights**2, 0)

    def _read(self, repeat: int, part: Predicted) -> dict[str, Floats]:
        hazard, risks, y = part.readout, part.predictions[:, 0], self.y[part.rows]
        assert isinstance(hazard, BaselineHazard)
        errors = (y["time"][:, None] > self._grid) - hazard.survival(risks, self._grid)
        known = np.array(self.times) <= hazard.follow_up
        # The training rows' hazard says nothing of the time after their last event.
        watched = np.minimum(y["time"], hazard.times[-1])
        return {
            "survival": np.where(known, hazard.survival(risks, self.times), np.nan),
            "by_horizon": 1 - hazard.survival(risks, [self.horizon])[:, 0],
            "risk_group": np.searchsorted(hazard.cuts, risks).astype(float),
            "brier": (self._grid_weights[repeat, part.rows] * errors**2).mean(axis=1),
            "observed": (y["event"] & (y["time"] == watched)).astype(float),
            "expected": np.exp(risks) * np.interp(watched, hazard.times, hazard.hazard),
        }

    def _columns(self, scored: Scored) -> dict[str, Any]:
        survival = scored.readings["survival"]
        return {
            "time": scored.y["time"],
            "event": scored.y["event"].astype(int),
            "risk": scored.predictions[:, 0],
            **{f"survival_{time:g}": survival[:, k] for k, time in enumerate(self.times)},
            "risk_group": np.array(RISK_GROUPS, object)[scored.readings["risk_group"].astype(int)],
        }

    def _compared(self, forecast: Forecast, scorer: Scorer) -> dict[str, Estimate]:
        uno = Concordance(self.y, self.groups, scorer.strata, weights=self._uno_weights)
        return {
            "c_index": scorer.score(forecast.values),
            "uno_c": uno.score(forecast.values),
        }

    def _others(self, scored: Scored) -> Scores:
        return {"integrated_brier": mean_of(scored.readings["brier"])}

    def _calibration(self, scored: Scored) -> Scores:
        readings = scored.readings
        intercept = observed_over_expected(readings["observed"] > 0, readings["expected"])
        slope = Part.unknown(len(scored.y))
        # Unlike the risks, the cumulative hazards of different folds are on one scale.
        hazards = -np.log1p(-np.minimum(readings["by_horizon"], 1 - 1e-15))
        if hazards.all():
            slope = cox_slope(np.log(hazards), scored.y)
        return {"calibration_slope": slope, "calibration_intercept": intercept}

    def _curves(
        self, scored: Scored, forecast: Forecast, scorer: Scorer
    ) -> Iterable[tuple[str, pd.DataFrame]]:
        weights = self._weights(np.array([self.horizon]))[0, forecast.made[0], 0]
        happened = scored.y["event"] & (scored.y["time"] <= self.horizon)
        risks = scored.readings["by_horizon"]
        yield from risk_curves(risks, happened, weights, scored.groups, {"time": self.horizon})
        for k, name in enumerate(RISK_GROUPS):
            if (members := scored.readings["risk_group"] == k).any():
                yield "kaplan_meier", _kaplan_meier(name, scored.y[members], scored.groups[members])
        if self.y["event"].any():
            yield "auc_over_time", self._auc_over_time(forecast, scorer)

    def _auc_over_time(self, forecast: Forecast, scorer: Scorer) -> pd.DataFrame:
        """Those with the event by each time, against those free of it then (Uno et al. 2007)."""
        events = self.y["time"][self.y["event"]]
        times = np.unique(np.minimum(np.quantile(events, AUC_TIMES), self.until))
        weights, rows = self._weights(times), []
        for k, time in enumerate(times):
            later = self.y["time"] > time
            status = survival_labels(later, ~later)
            at_time = Concordance(status, self.groups, scorer.strata, weights=weights[:, :, k])
            auc = at_time.score(forecast.within(weights[:, :, k] > 0).values)
            rows.append((time, auc.value, *interval("auc", auc)))
        return pd.DataFrame(rows, columns=["time", "auc", "low", "high"])


def _kaplan_meier(name: str, y: Labels, groups: Ints) -> pd.DataFrame:
    curve = KaplanMeier.of(y)
    # Greenwood's variance would count a subject's samples as so many subjects.
    independent = len(np.unique(groups)) == len(groups)
    low, high = curve.band() if independent else (np.nan, np.nan)
    return pd.DataFrame(
        {
            "risk_group": name,
            "time": curve.times,
            "at_risk": curve.at_risk,
            "events": curve.events,
            "survival": curve.survival,
            "low": low,
            "high": high,
        }
    )
