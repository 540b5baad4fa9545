import warnings
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import LinearLearner, both_sides
from fusebench.core.pooling import prior
from fusebench.core.tunable import Range


class Logistic(LinearLearner):
    """Multinomial logistic regression with an L2 penalty."""

    space = {"penalty": Range(3e-3, 10.0, log=True)}
    budget = 6

    penalty: float = 0.3
    """In units of a row's mean squared length, so that it means the same at any width."""

    def fit(self, X: Floats, y: Ints) -> Self:
        length = max(float(np.sqrt(np.einsum("ij,ij->", X, X) / len(X))), 1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # Stopping short only adds shrinkage, which the inner splits see too.
            model = LogisticRegression(C=1 / self.penalty, max_iter=200, tol=1e-5).fit(
                X / length, y
            )
        self.weights_ = both_sides(model.coef_.T) / length
        self.offsets_ = both_sides(model.intercept_[None])[0] - np.log(prior(y, y.max() + 1))
        return self
