"""A quantity: predictions in its own units, with each fold's 90% interval."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fusebench.analysis.presenters.presenter import Forecast, Predicted, Presenter, Scored, Scores
from fusebench.arrays import Floats
from fusebench.outcomes.regression import Interval
from fusebench.stats.calibration import linear_slope, quantity_curve
from fusebench.stats.estimate import Scorer, mean_of
from fusebench.stats.metrics import quantity_scores
from fusebench.stats.r_squared import RSquared


class QuantityPresenter(Presenter):
    metric = "r2"
    title = "R²"
    shown: ClassVar = {"rmse": "RMSE", "mae": "MAE", "spearman": "Spearman"}
    scorer_type = RSquared

    def labels(self) -> Floats:
        return self.y

    def outcome_groups(self) -> pd.Categorical:
        """Thirds of the samples, or fewer groups where many values are tied."""
        third = np.searchsorted(np.quantile(self.y, [1 / 3, 2 / 3]), self.y)
        names = {
            k: f"{self.y[third == k].min():.6g} to {self.y[third == k].max():.6g}"
            for k in np.unique(third)
        }
        return pd.Categorical([names[k] for k in third], list(dict.fromkeys(names.values())))

    def _read(self, repeat: int, part: Predicted) -> dict[str, Floats]:
        assert isinstance(part.readout, Interval)
        return {"reach": np.full(len(part.rows), part.readout.reach)}

    def _columns(self, scored: Scored) -> dict[str, Any]:
        predictions, reach = scored.predictions[:, 0], scored.readings["reach"]
        return {
            "label": scored.y,
            "prediction": predictions,
            "low": predictions - reach,
            "high": predictions + reach,
        }

    def _others(self, scored: Scored) -> Scores:
        predictions = scored.predictions[:, 0]
        covered = np.abs(scored.y - predictions) <= scored.readings["reach"]
        return quantity_scores(predictions, scored.y) | {"coverage": mean_of(covered.astype(float))}

    def _calibration(self, scored: Scored) -> Scores:
        predictions = scored.predictions[:, 0]
        return {
            "calibration_slope": linear_slope(predictions, scored.y),
            "calibration_intercept": mean_of(scored.y - predictions),
        }

    def _curves(
        self, scored: Scored, forecast: Forecast, scorer: Scorer
    ) -> Iterable[tuple[str, pd.DataFrame]]:
        curve = quantity_curve(scored.predictions[:, 0], scored.y, scored.groups)
        yield "calibration_curve", pd.DataFrame(curve._asdict())
