from typing import Self

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import centred_indicators
from fusebench.core.tunable import Range
from fusebench.kernels import kernel_ridge
from fusebench.learners._kernel import RadialLearner


class KernelRidge(RadialLearner):
    """RBF kernel ridge regression on class indicators: an SVM's accuracy from one solve."""

    space = {"gamma": Range(0.2, 4.0, log=True), "penalty": Range(0.03, 10.0, log=True)}
    budget = 5

    penalty: float = 0.5

    def fit(self, X: Floats, y: Ints) -> Self:
        self.dual_ = kernel_ridge(self.kernel(X), centred_indicators(y), self.penalty)
        self.offsets_ = np.zeros(self.dual_.shape[1])
        return self
