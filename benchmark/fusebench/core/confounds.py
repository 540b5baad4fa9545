"""Keep confounds out of predictions.

Regressing them out of each feature is not enough: a tree or a kernel recovers them from the
residuals, exactly so for a 0/1 feature. So methods are fitted against the confounds' own prediction
as an offset, and whatever their scores still say of the confounds is subtracted.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Floats, Ints, Labels
from fusebench.core.preparation import Scaler
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some
from fusebench.kernels import ridge_solve
from fusebench.outcomes import Outcome

KNOTS = np.linspace(-1.5, 1.5, 5)
"""Where a numeric confound's effect may bend, in standard deviations from its mean."""
PENALTY = 0.5
STEPS = 10


@dataclass(frozen=True, eq=False)
class ConfoundBasis:
    """Confounds as columns: one for each category, and a smooth curve's worth for each number."""

    scaler: Scaler
    curved: Ints
    """The scaler's columns that take more than two values."""

    @classmethod
    def fit(cls, samples: Samples, names: tuple[str, ...]) -> ConfoundBasis:
        assert samples.confounds is not None
        wanted = np.array(names, dtype=object)
        scaler, values = Scaler.fit(samples.confounds.filled(), wanted, robust=False)
        numeric = values[:, : values.shape[1] - len(scaler.categories)]
        return cls(scaler, np.flatnonzero([len(np.unique(column)) > 2 for column in numeric.T]))

    def __call__(self, samples: Samples) -> Floats:
        """(samples, columns)."""
        if samples.confounds is None:
            raise InputError(
                f"The model removes the confounds {some(self.scaler.features)}. "
                "Give the sample table that holds them."
            )
        values = self.scaler.transform(samples.confounds.filled()).astype(float)
        steps = np.tanh(1.5 * (values[:, self.curved, None] - KNOTS))
        return np.hstack([values, steps.reshape(len(values), len(self.curved) * len(KNOTS))])


def confound_scores(outcome: Outcome, basis: Floats, y: Labels, train: Ints) -> Floats:
    """(rows, width): every row's scores under a penalised regression of the `train` labels."""
    columns = np.column_stack([np.ones(len(basis)), basis - basis[train].mean(axis=0)])
    own, y = columns[train], y[train]
    start = outcome.scores(outcome.prior(y))
    coefficients = np.zeros((columns.shape[1], outcome.width))
    for _ in range(STEPS):  # Newton's method, one class at a time
        for k in range(outcome.width):
            residuals, variances = outcome.residuals(y, start + own @ coefficients)
            gradient = own.T @ residuals[:, k] - PENALTY * coefficients[:, k]
            step = ridge_solve(own.T * variances[:, k] @ own, gradient, PENALTY)
            coefficients[:, k] += step / max(np.abs(own @ step).max() / 2, 1)
    return start + columns @ coefficients


def confound_slopes(basis: Floats, scores: Floats) -> Floats:
    """(columns, width): the regression of out-of-fold `scores` on `basis`. It reads no label.

    It is shrunk by James and Stein's factor, so that scores which know nothing of the confounds
    are not given noise in exchange.
    """
    basis, scores = basis - basis.mean(axis=0), scores - scores.mean(axis=0)
    solve = ridge_solve(basis.T @ basis, basis.T, PENALTY)
    slopes, used = solve @ scores, np.einsum("ij,ji->", solve, basis)
    left = np.square(scores - basis @ slopes).sum()
    by_chance = used * left / max(len(scores) - 1 - used, 1)
    explained = np.square(scores).sum() - left
    return slopes * max(1 - by_chance / max(explained, 1e-12), 0)
