from typing import Self

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import LinearLearner, centred_indicators


class Ridge(LinearLearner):
    """Ridge regression on class indicators, with its whole penalty path in closed form."""

    space = {"penalty": [100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01]}
    closed_form = True

    penalty: float = 1.0
    """In units of a row's mean squared length, so that it means the same at any width."""

    def fit(self, X: Floats, y: Ints) -> Self:
        squares = np.einsum("ij,ij->j", X, X)
        penalty = self.penalty * max(float(squares.sum()) / len(X), 1e-6)
        products = X.T @ centred_indicators(y)
        if self.reads == "components":  # orthogonal columns: the solve is a division
            self.weights_ = products / (squares + penalty)[:, None]
        else:
            self.weights_ = np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), products)
        self.offsets_ = np.zeros(products.shape[1])
        return self
