import numpy as np

from fusebench.arrays import Floats
from fusebench.core.learner import LinearLearner
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS


class Ridge(LinearLearner):
    """Ridge regression, with its whole penalty path in closed form."""

    kinds = ALL_KINDS
    space = {"penalty": [100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.01]}
    closed_form = True

    penalty: float = 1.0
    """In units of a row's mean squared length, so that it means the same at any width."""

    def learn(self, X: Floats, response: Response) -> None:
        squares = np.einsum("ij,ij->j", X, X)
        penalty = self.penalty * max(float(squares.sum()) / len(X), 1e-6)
        products = X.T @ response.targets
        if self.reads == "components":  # orthogonal columns: the solve is a division
            self.weights_ = products / (squares + penalty)[:, None]
        else:
            self.weights_ = np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), products)
        self.offsets_ = np.zeros(products.shape[1])
