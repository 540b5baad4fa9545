"""A quantity: predictions in its own units, judged by squared error. Scores are z-scores."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.outcomes.outcome import Derivatives, Likelihood, Outcome, TorchLoss
from fusebench.stats.r_squared import RSquared

COVERAGE = 0.9
QUANTILES = 5


@dataclass(frozen=True, eq=False)
class Interval:
    reach: float
    """A prediction plus or minus this holds the truth for `COVERAGE` of new samples."""


@dataclass(frozen=True)
class Regression(Outcome):
    kind = "regression"
    metric = "r2"
    scorer = RSquared
    loss_name = "squared error"

    mean: float = 0.0
    deviation: float = 1.0

    def fitted(self, y: Floats) -> Regression:
        return Regression(float(y.mean()), float(y.std()) or 1.0)

    def strata(self, y: Floats) -> Ints:
        cuts = np.quantile(y, np.arange(1, QUANTILES) / QUANTILES)
        return np.unique(np.searchsorted(cuts, y), return_inverse=True)[1]

    def can_learn(self, y: Floats) -> bool:
        return bool(len(y) and y.min() < y.max())

    def prior(self, y: Floats) -> Floats:
        return np.array([y.mean() if len(y) else self.mean])

    def scores(self, predictions: Floats) -> Floats:
        return (predictions - self.mean) / self.deviation

    def predictions(self, scores: Floats) -> Floats:
        return self.mean + self.deviation * scores.astype(float)

    def residuals(self, y: Floats, scores: Floats) -> tuple[Floats, Floats]:
        return self.scores(y)[:, None] - scores, np.ones(scores.shape)

    def losses(self, predictions: Floats, y: Floats) -> Floats:
        """Half the mean squared error of the z-scores."""
        return np.square((predictions[:, :, 0] - y) / self.deviation).mean(axis=1) / 2

    def likelihood(self, terms: Floats, y: Floats) -> Likelihood:
        columns, truth = terms[:, 0], self.scores(y)
        hessian = columns @ columns.T

        def evaluate(coefficients: Floats) -> tuple[float, Derivatives]:
            errors = coefficients @ columns - truth
            return float(errors @ errors) / 2, lambda: (columns @ errors, hessian)

        return evaluate

    def torch_loss(self, y: Floats, device: Any) -> TorchLoss:
        import torch

        truth = torch.tensor(self.scores(y)[:, None], dtype=torch.float32, device=device)
        return lambda scores: torch.nn.functional.mse_loss(scores, truth) / 2

    def readout(self, predictions: Floats, y: Floats) -> Interval:
        """The conformal quantile of the absolute residuals (Lei et al. 2018)."""
        errors = np.sort(np.abs(y - predictions[:, 0]))
        if not len(errors):
            return Interval(np.inf)
        rank = min(ceil(COVERAGE * (len(errors) + 1)), len(errors))
        return Interval(float(errors[rank - 1]))
