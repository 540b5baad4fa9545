"""What the RBF learners share."""

import numpy as np

from fusebench.arrays import Floats
from fusebench.core.learner import DistanceLearner


class RadialLearner(DistanceLearner):
    """Scores are `kernel(X) @ dual_ + offsets_`."""

    gamma: float = 1.0
    """In units of the mean squared distance."""
    dual_: Floats
    offsets_: Floats

    def kernel(self, X: Floats) -> Floats:
        return np.exp(np.float32(-self.gamma) * X)

    def scores(self, X: Floats) -> Floats:
        return self.kernel(X) @ self.dual_ + self.offsets_

    def slopes(self, X: Floats) -> Floats:
        return -self.gamma * self.kernel(X) * self.dual_.T[:, None]
