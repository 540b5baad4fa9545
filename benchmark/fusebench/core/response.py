"""The labels of some training rows, as a method is asked to learn them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize

from fusebench.arrays import Floats, Ints, Labels
from fusebench.outcomes import Outcome


@dataclass(frozen=True, eq=False)
class Response:
    outcome: Outcome
    y: Labels
    offsets: Floats | None = None
    """(rows, width): the scores that the confounds give by themselves, where any are removed.

    A method that fits only what they leave gains nothing by recovering the confounds.
    """

    @cached_property
    def targets(self) -> Floats:
        """(rows, width), centred: what to fit by least squares."""
        return self.outcome.targets(self.y, self.offsets)

    @cached_property
    def start(self) -> Floats:
        """(rows, width): the scores before any feature is seen, from which a booster starts."""
        if self.offsets is not None:
            return self.offsets
        return np.tile(self.outcome.scores(self.outcome.prior(self.y)), (len(self.y), 1))

    def regress(self, X: Floats, penalty: float) -> tuple[Floats, Floats]:
        """(columns, width) weights and (width,) intercepts, to add to `start`, of the outcome's own
        regression on centred `X` under an L2 penalty: logistic, linear or Cox."""
        outcome = self.outcome
        # Two classes share one weight, which is then penalised as in scikit-learn.
        penalty *= 2 if outcome.width == 2 else 1
        columns = np.column_stack([X, np.ones(len(X), X.dtype)])
        penalties = np.r_[np.full(X.shape[1], penalty), 1e-3][:, None]
        # In units of each column's curvature, the problem is well conditioned.
        curvature = outcome.residuals(self.y, self.start)[1].mean()
        unit = (curvature * np.einsum("ij,ij->j", columns, columns)[:, None] + penalties) ** -0.5

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = unit * flat.reshape(len(unit), -1)
            scores = self.start + columns @ weights.astype(X.dtype)
            fit = len(X) * outcome.loss(outcome.predictions(scores), self.y)
            residuals = outcome.residuals(self.y, scores)[0].astype(X.dtype)
            gradient = unit * (penalties * weights - columns.T @ residuals)
            return fit + float((penalties * weights**2).sum()) / 2, gradient.ravel()

        first = np.zeros(len(unit) * outcome.width)
        found = minimize(loss, first, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
        weights = unit * found.reshape(len(unit), -1)
        return weights[:-1].astype(np.float32), weights[-1]

    @cached_property
    def narrowed(self) -> tuple[Response, Ints]:
        """The same without the classes that no row has, and the columns that are left."""
        outcome, y, columns = self.outcome.narrowed(self.y)
        offsets = None if self.offsets is None else self.offsets[:, columns]
        return Response(outcome, y, offsets), columns


def widened(scores: Floats, columns: Ints, width: int) -> Floats:
    """Undo `Response.narrowed`: a class that training never saw gets the lowest of each row."""
    if len(columns) == width:
        return scores
    wide = np.repeat(scores.min(axis=1, keepdims=True), width, axis=1)
    wide[:, columns] = scores
    return wide
