import numpy as np

from fusebench.arrays import Floats
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range
from fusebench.kernels import kernel_ridge
from fusebench.learners._kernel import RadialLearner


class KernelRidge(RadialLearner):
    """RBF kernel ridge regression: an SVM's accuracy from one solve."""

    kinds = ALL_KINDS
    space = {"gamma": Range(0.2, 4.0, log=True), "penalty": Range(0.03, 10.0, log=True)}
    budget = 5

    penalty: float = 0.5

    def learn(self, X: Floats, response: Response) -> None:
        self.dual_ = kernel_ridge(self.kernel(X), response.targets, self.penalty)
        self.offsets_ = np.zeros(self.dual_.shape[1])
