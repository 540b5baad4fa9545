import numpy as np

from fusebench.arrays import Floats
from fusebench.core.learner import DistanceLearner
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS
from fusebench.kernels import anchors


class NearestNeighbours(DistanceLearner):
    """The mean target, such as the class shares, of the nearest training rows."""

    kinds = ALL_KINDS
    space = {"neighbours": [80, 40, 20, 10, 5]}
    closed_form = True

    neighbours: int = 20
    top: int | None = 2000

    def learn(self, X: Floats, response: Response) -> None:
        self.labels_ = response.targets[anchors(*X.shape)]

    def scores(self, X: Floats) -> Floats:
        # Rows tied with the last neighbour all vote, so that the order of the rows cannot matter.
        near = self._reach(X) + 1e-6 >= X
        return (near @ self.labels_) / near.sum(axis=1, keepdims=True)

    def slopes(self, X: Floats) -> Floats:
        """Of a smooth stand-in, whose votes fade over the same reach: a count has no slope."""
        beyond = X - X.min(axis=1, keepdims=True)
        reach = np.maximum(self._reach(beyond), 1e-3)
        weights = np.exp(-beyond / reach)
        weights /= weights.sum(axis=1, keepdims=True)
        lead = self.labels_.T[:, None] - (weights @ self.labels_).T[:, :, None]
        return -weights / reach * lead

    def _reach(self, X: Floats) -> Floats:
        last = min(self.neighbours, X.shape[1]) - 1
        return np.partition(X, last, axis=1)[:, last, None]
