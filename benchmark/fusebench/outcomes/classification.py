"""Classes: probabilities, judged by cross-entropy. Scores are centred log-probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.outcomes.outcome import Derivatives, Likelihood, Outcome, TorchLoss
from fusebench.stats.auroc import Auroc
from fusebench.stats.metrics import best_thresholds

FLOOR = 1e-6
"""No probability is taken as smaller than this."""


@dataclass(frozen=True, eq=False)
class Thresholds:
    values: Floats
    """For each class, the probability from which calling it gave the highest F1."""


@dataclass(frozen=True)
class Classification(Outcome):
    """Labels are 0 to `width` - 1."""

    kind = "classification"
    metric = "auroc"
    scorer = Auroc
    loss_name = "log loss"

    width: int = 2

    def strata(self, y: Ints) -> Ints:
        return y

    def can_learn(self, y: Ints) -> bool:
        return bool(len(y) and y.min() < y.max())

    def narrowed(self, y: Ints) -> tuple[Outcome, Ints, Ints]:
        seen, codes = np.unique(y, return_inverse=True)
        return Classification(len(seen)), codes, seen

    def prior(self, y: Ints) -> Floats:
        """A class that is absent gets half a sample."""
        counts = np.maximum(np.bincount(y, minlength=self.width), 0.5)
        return counts / counts.sum()

    def scores(self, predictions: Floats) -> Floats:
        return self.centred(np.log(np.maximum(predictions, FLOOR)))

    def predictions(self, scores: Floats) -> Floats:
        by_class = np.ascontiguousarray(scores.T)  # sums are far quicker along an outer axis
        odds = np.exp(by_class - by_class.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def centred(self, scores: Floats) -> Floats:
        classes = scores.shape[-1]
        centring = (np.eye(classes) - 1 / classes).astype(scores.dtype)
        return (scores.reshape(-1, classes) @ centring).reshape(scores.shape)

    def are_valid(self, predictions: Floats) -> bool:
        return (
            super().are_valid(predictions)
            and bool((predictions >= 0).all())
            and np.allclose(predictions.sum(axis=1), 1, atol=1e-4)
        )

    def residuals(self, y: Ints, scores: Floats) -> tuple[Floats, Floats]:
        expected = self.predictions(scores)
        return np.eye(self.width)[y] - expected, expected * (1 - expected)

    def contrasts(self, y: Ints, targets: Floats) -> Floats:
        return targets / np.sqrt(self.prior(y))

    def losses(self, predictions: Floats, y: Ints) -> Floats:
        of_truth = predictions[:, np.arange(len(y)), y]
        return -np.log(np.maximum(of_truth, 1e-15)).mean(axis=1)

    def likelihood(self, terms: Floats, y: Ints) -> Likelihood:
        flat = terms.reshape(len(terms), -1)
        observed = terms[:, y, np.arange(len(y))].sum(axis=1)

        def evaluate(coefficients: Floats) -> tuple[float, Derivatives]:
            scores = (coefficients @ flat).reshape(self.width, len(y))
            highest = scores.max(axis=0)
            odds = np.exp(scores - highest)
            total = odds.sum(axis=0)

            def derivatives() -> tuple[Floats, Floats]:
                weighted = terms * (odds / total)
                expected = weighted.sum(axis=1)
                hessian = weighted.reshape(flat.shape) @ flat.T - expected @ expected.T
                return expected.sum(axis=1) - observed, hessian

            return (np.log(total) + highest).sum() - coefficients @ observed, derivatives

        return evaluate

    def torch_loss(self, y: Ints, device: Any) -> TorchLoss:
        import torch

        truth = torch.tensor(y, device=device).long()
        return lambda scores: torch.nn.functional.cross_entropy(scores, truth)

    def readout(self, predictions: Floats, y: Ints) -> Thresholds:
        return Thresholds(best_thresholds(predictions, y))
