"""Predictions from scores: non-negative weights and intercepts, fitted by the outcome's loss.

With one score this is calibration by a temperature; with several it is stacking.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.optimize import nnls

from fusebench.arrays import Floats, Labels
from fusebench.core.confounds import confound_slopes
from fusebench.outcomes import Classification, Outcome
from fusebench.outcomes.outcome import Likelihood

INTERCEPT_PENALTY = 0.1


@dataclass(frozen=True, eq=False)
class Pool:
    weights: Floats
    offsets: Floats
    outcome: Outcome

    def __call__(self, scores: Floats) -> Floats:
        """(samples, members, width) scores to (samples, width) predictions."""
        return self.outcome.predictions(np.einsum("m,nmk->nk", self.weights, scores) + self.offsets)

    @classmethod
    def fit(
        cls,
        scores: Floats,
        y: Labels,
        towards: Floats,
        strength: float | Floats,
        outcome: Outcome | None = None,
    ) -> Pool:
        """Minimise the summed loss plus `strength` / 2 * |weights - `towards`|^2.

        The default `outcome` is classes.
        """
        n, members, width = scores.shape
        outcome = outcome or Classification(width)
        terms = np.empty((members + width, width, n))
        terms[:members] = scores.transpose(1, 2, 0)
        terms[members:] = np.eye(width)[:, :, None]
        start = np.concatenate([towards, outcome.scores(outcome.prior(y))])
        penalty = np.r_[np.broadcast_to(strength, members), np.full(width, INTERCEPT_PENALTY)]
        lowest = np.r_[np.zeros(members), np.full(width, -100.0)]
        found = _minimise(outcome.likelihood(terms, y), start, penalty, lowest)
        return cls(np.maximum(found[:members], 0), found[members:], outcome)


def _minimise(likelihood: Likelihood, start: Floats, penalty: Floats, lowest: Floats) -> Floats:
    """Newton's method for the loss plus `penalty` / 2 * (x - `start`)^2, with x >= `lowest`."""
    x = start
    loss, derivatives = likelihood(x)
    for _ in range(50):
        gradient, hessian = derivatives()
        gradient = gradient + penalty * (x - start)
        step = _bounded_step(gradient, hessian + np.diag(penalty), x - lowest)
        if -gradient @ step < 0.01:  # so close that this step lands on the minimum
            return x + step
        while True:
            tried, derivatives = likelihood(x + step)
            tried += float(penalty @ (x + step - start) ** 2) / 2
            if tried <= loss or not np.abs(step).max() > 1e-9:
                break
            step /= 2
        x, loss = x + step, tried
    return x


def _bounded_step(gradient: Floats, hessian: Floats, room: Floats) -> Floats:
    """The minimum of the quadratic approximation among the steps of at least -`room`."""
    _, step, failed = dposv(hessian, -gradient)
    if not failed and (step >= -room).all():
        return step
    root = np.linalg.cholesky(hessian)
    target = root.T @ room - np.linalg.solve(root, gradient)
    return nnls(root.T, target, maxiter=100 * len(room))[0] - room


@dataclass(frozen=True, eq=False)
class Calibration:
    """A temperature and intercepts. It never reverses the order of the scores."""

    slope: float
    offsets: Floats
    outcome: Outcome
    confounded: Floats | None = None
    """(columns of a `ConfoundBasis`, width): what the scores say of the confounds."""

    def __call__(self, scores: Floats, basis: Floats | None = None) -> Floats:
        """(samples, width) scores to predictions. `basis` holds those samples' confounds."""
        scores = scores.astype(float)
        if self.confounded is not None:
            assert basis is not None
            scores -= basis @ self.confounded
        return self.outcome.predictions(self.slope * scores + self.offsets)

    @classmethod
    def constant(cls, outcome: Outcome, y: Labels) -> Calibration:
        return cls(0.0, outcome.scores(outcome.prior(y)), outcome)

    @classmethod
    def fit(
        cls, outcome: Outcome, scores: Floats, y: Labels, basis: Floats | None = None
    ) -> Calibration:
        if not len(y):
            return cls.constant(outcome, y)
        scores, confounded = outcome.centred(scores.astype(float)), None
        if basis is not None:
            confounded = confound_slopes(basis, scores)
            scores = scores - basis @ confounded
        mean = scores.mean(axis=0)
        deviations = scores - mean
        spread = float(np.sqrt(np.square(deviations).mean()))
        if spread < 1e-9:
            return cls.constant(outcome, y)
        pool = Pool.fit((deviations / spread)[:, None], y, np.zeros(1), 0.5, outcome)
        # Scores that seem useless keep their order: a tie would hide them from a ranking score.
        slope = max(float(pool.weights[0]), 1e-3) / spread
        return cls(slope, pool.offsets - slope * mean, outcome, confounded)
