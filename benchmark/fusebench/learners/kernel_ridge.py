from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import centred_indicators
from fusebench.core.tunable import Range
from fusebench.learners._kernel import RadialLearner, nystrom


class KernelRidge(RadialLearner):
    """RBF kernel ridge regression on class indicators: an SVM's accuracy from one solve."""

    space = {"gamma": Range(0.2, 4.0, log=True), "penalty": Range(0.03, 10.0, log=True)}
    budget = 5

    penalty: float = 0.5

    def fit(self, X: Floats, y: Ints) -> Self:
        kernel, targets = self.kernel(X), centred_indicators(y)
        if X.shape[1] == len(X):
            self.dual_ = self._solve(kernel, targets)
        else:
            basis = nystrom(kernel)
            features = kernel @ basis
            self.dual_ = basis @ self._solve(features.T @ features, features.T @ targets)
        self.offsets_ = np.zeros(targets.shape[1])
        return self

    def _solve(self, products: Floats, targets: Floats) -> Floats:
        products[np.diag_indices_from(products)] += self.penalty
        factor = cho_factor(products, overwrite_a=True, check_finite=False)
        return cho_solve(factor, targets, check_finite=False)  # type: ignore[no-any-return]
