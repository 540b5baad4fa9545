import numpy as np

from fusebench.arrays import Floats
from fusebench.core.learner import LinearLearner
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range


class Logistic(LinearLearner):
    """The outcome's own regression with an L2 penalty: logistic, linear or Cox."""

    kinds = ALL_KINDS
    space = {"penalty": Range(3e-3, 10.0, log=True)}
    budget = 6

    penalty: float = 0.3
    """In units of a row's mean squared length, so that it means the same at any width."""

    def learn(self, X: Floats, response: Response) -> None:
        length = max(float(np.sqrt(np.einsum("ij,ij->", X, X) / len(X))), 1e-3)
        weights, self.offsets_ = response.regress(X / length, self.penalty)
        self.weights_ = weights / length
