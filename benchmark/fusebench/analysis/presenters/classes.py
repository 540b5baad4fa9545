"""Classes: probabilities, with each fold's thresholds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fusebench.analysis.presenters.presenter import (
    Forecast,
    Predicted,
    Presenter,
    Scored,
    Scores,
    risk_curves,
)
from fusebench.arrays import Bools, Floats, Texts
from fusebench.outcomes.classification import Thresholds
from fusebench.stats.auroc import Auroc
from fusebench.stats.calibration import logistic_calibration
from fusebench.stats.estimate import Scorer, macro
from fusebench.stats.metrics import class_scores

ALIASES = {
    "gain": "delta_auroc",
    "pooled_gain": "pooled_delta_auroc",
    "gain_without": "delta_auroc_without",
}


class ClassPresenter(Presenter):
    metric = "auroc"
    title = "AUROC"
    shown: ClassVar = {"auprc": "AUPRC", "balanced_accuracy": "bal. acc.", "log_loss": "log loss"}
    scorer_type = Auroc

    def with_aliases(self, table: pd.DataFrame) -> pd.DataFrame:
        """A gain is `delta_auroc` too, which takes its place in the order of the columns."""
        aliases = ALIASES | {"gain": "auroc_lost"} if "ablation" in table else ALIASES
        gains = {name: table[name] for name in aliases if name in table}
        return table.rename(columns=aliases).assign(**gains)

    def counts(self, rows: Bools) -> dict[str, int]:
        counts = np.bincount(self.y[rows], minlength=self.width)
        return {f"n_{name}": int(counts[k]) for k, name in enumerate(self.target.classes)}

    def labels(self) -> Texts:
        return np.array(self.target.classes, object)[self.y]

    def outcome_groups(self) -> pd.Categorical:
        return pd.Categorical(self.labels(), self.target.classes)

    def _read(self, repeat: int, part: Predicted) -> dict[str, Floats]:
        assert isinstance(part.readout, Thresholds)
        return {"thresholds": np.tile(part.readout.values, (len(part.rows), 1))}

    def _columns(self, scored: Scored) -> dict[str, Any]:
        classes = np.array(self.target.classes, object)
        shares = {f"p_{name}": scored.predictions[:, k] for k, name in enumerate(classes)}
        return {"label": classes[scored.y], **shares}

    def _others(self, scored: Scored) -> Scores:
        thresholds = scored.readings["thresholds"]
        return class_scores(scored.predictions, scored.y, thresholds, self.target.positive)

    def _calibration(self, scored: Scored) -> Scores:
        slopes, intercepts = zip(
            *(
                logistic_calibration(scored.predictions[:, k], scored.y == k)
                for k in self._of_interest(scored)
            ),
            strict=True,
        )
        return {"calibration_slope": macro(slopes), "calibration_intercept": macro(intercepts)}

    def _curves(
        self, scored: Scored, forecast: Forecast, scorer: Scorer
    ) -> Iterable[tuple[str, pd.DataFrame]]:
        ones = np.ones(len(scored.y))
        for k in self._of_interest(scored):
            about = {"class": self.target.classes[k]}
            yield from risk_curves(
                scored.predictions[:, k], scored.y == k, ones, scored.groups, about
            )

    def _of_interest(self, scored: Scored) -> Sequence[int]:
        positive = self.target.positive
        return np.unique(scored.y).tolist() if positive is None else [positive]
