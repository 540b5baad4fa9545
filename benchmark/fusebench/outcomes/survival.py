"""Right-censored survival: log relative risks, judged by Cox's partial likelihood.

A higher risk is an earlier event. Tied times are handled as by Breslow. All sums over risk sets are
cumulative sums in the order of time, so nothing is quadratic in the samples.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusebench.arrays import Floats, Ints, Labels
from fusebench.outcomes.outcome import Derivatives, Likelihood, Outcome, TorchLoss
from fusebench.stats.concordance import Concordance

if TYPE_CHECKING:
    from torch import Tensor

KNOTS = 50
"""The baseline hazard is kept at this many evenly spaced quantiles of the event times."""
RISK_GROUPS = ("low", "middle", "high")
LARGEST = 30.0
"""The size to which a log relative risk is limited, so that its exponential stays finite."""


class RiskSets(NamedTuple):
    """Samples from the latest time to the earliest, so that each risk set is a leading slice."""

    order: Ints
    events: Floats
    """1 or 0, in that order."""
    first: Ints
    last: Ints
    """For each position, the first and the last position with the same time."""

    @classmethod
    def of(cls, y: Labels) -> RiskSets:
        order = np.argsort(-y["time"], kind="stable")
        times = -y["time"][order]
        first = np.searchsorted(times, times, side="left")
        last = np.searchsorted(times, times, side="right") - 1
        return cls(order, y["event"][order].astype(float), first, last)

    def totals(self, values: Floats) -> Floats:
        """For each position, the sum of `values` over its risk set, along the last axis."""
        return np.cumsum(values, axis=-1)[..., self.last]

    def hazard(self, risks: Floats) -> Floats:
        """For each position, Breslow's cumulative baseline hazard, given relative `risks`."""
        steps = self.events / self.totals(risks)
        return np.cumsum(steps[::-1])[::-1][self.first]


def _relative(scores: Floats) -> Floats:
    return np.exp(np.clip(scores, -LARGEST, LARGEST))


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    times: Floats
    hazard: Floats
    """The cumulative hazard at each of `times`, for a log relative risk of zero."""
    follow_up: float
    """The last time observed. Nothing is known beyond it."""
    cuts: Floats
    """The tertiles of the training rows' risks, which divide new samples into risk groups."""

    def survival(self, risks: Floats, times: ArrayLike) -> Floats:
        """(samples, times): the probability of being free of the event, from (samples,) risks."""
        hazard = np.interp(np.asarray(times, float), self.times, self.hazard)
        return np.exp(-np.outer(_relative(risks), hazard))


@dataclass(frozen=True)
class Survival(Outcome):
    """Labels are the records of `fusebench.arrays.survival_labels`."""

    kind = "survival"
    metric = "c_index"
    scorer = Concordance
    loss_name = "Cox partial likelihood"

    def strata(self, y: Labels) -> Ints:
        return y["event"].astype(int)

    def can_learn(self, y: Labels) -> bool:
        """It takes an event that some other sample outlives."""
        events = y["time"][y["event"]]
        if not len(events):
            return False
        return bool((y["time"] > events.min()).any() or events.min() in y["time"][~y["event"]])

    def prior(self, y: Labels) -> Floats:
        return np.zeros(1)

    def residuals(self, y: Labels, scores: Floats) -> tuple[Floats, Floats]:
        """Martingale residuals: the event less the number of events expected by then."""
        sets = RiskSets.of(y)
        risks = _relative(scores[sets.order, 0])
        expected = np.empty((len(y), 1))
        expected[sets.order, 0] = risks * sets.hazard(risks)
        return y["event"][:, None] - expected, expected

    def losses(self, predictions: Floats, y: Labels) -> Floats:
        """Less the loss of equal risks, which grows with the number of samples."""
        sets = RiskSets.of(y)
        scores = predictions[:, sets.order, 0]
        mean_risks = sets.totals(_relative(scores)) / (sets.last + 1)
        return (np.log(mean_risks) - scores) @ sets.events / len(y)

    def likelihood(self, terms: Floats, y: Labels) -> Likelihood:
        sets = RiskSets.of(y)
        columns, died = terms[:, 0, sets.order], sets.events > 0

        def evaluate(coefficients: Floats) -> tuple[float, Derivatives]:
            scores = coefficients @ columns
            scores -= scores.mean()
            risks = _relative(scores)
            totals = sets.totals(risks)

            def derivatives() -> tuple[Floats, Floats]:
                expected = risks * sets.hazard(risks)
                means = sets.totals(columns * risks)[:, died] / totals[died]
                hessian = (columns * expected) @ columns.T - means @ means.T
                return columns @ (expected - sets.events), hessian

            return (np.log(totals) - np.clip(scores, -LARGEST, LARGEST)) @ sets.events, derivatives

        return evaluate

    def torch_loss(self, y: Labels, device: Any) -> TorchLoss:
        import torch

        sets = RiskSets.of(y)
        died = sets.events > 0
        order, own, last = (
            torch.tensor(index, device=device)
            for index in (sets.order, sets.order[died], sets.last[died])
        )
        # Equal risks then cost 1 for each event, on a scale like that of the other kinds' losses.
        constant = float((np.log(sets.last[died] + 1) - 1).sum())

        def loss(scores: Tensor) -> Tensor:
            scores = scores[:, 0].clamp(-LARGEST, LARGEST)
            totals = scores[order].exp().cumsum(dim=0)[last]
            return ((totals.log() - scores[own]).sum() - constant) / len(y)

        return loss

    def readout(self, predictions: Floats, y: Labels) -> BaselineHazard:
        if not y["event"].any():
            return BaselineHazard(np.zeros(1), np.zeros(1), 0.0, np.zeros(2))
        sets = RiskSets.of(y)
        hazard = sets.hazard(_relative(predictions[sets.order, 0]))[::-1]
        times = y["time"][sets.order][::-1]
        knots = np.unique(np.r_[0, np.quantile(y["time"][y["event"]], np.linspace(0, 1, KNOTS))])
        reached = np.searchsorted(times, knots, side="right")
        cuts = np.quantile(predictions[:, 0], [1 / 3, 2 / 3])
        return BaselineHazard(knots, np.r_[0, hazard][reached], float(times[-1]), cuts)
