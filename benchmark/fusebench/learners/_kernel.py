"""What the RBF learners share."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from fusebench.arrays import Floats
from fusebench.core.learner import DistanceLearner
from fusebench.core.view import anchors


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


def nystrom(kernel: Floats) -> Floats:
    """A matrix W such that `kernel @ W` are features whose products approximate the whole kernel.

    With it a tall cohort costs time in proportion to its rows (Williams and Seeger 2001).
    """
    among = kernel[anchors(*kernel.shape)].astype(float)
    identity = np.eye(len(among))
    root = cholesky(among + 1e-3 * identity, check_finite=False)
    return solve_triangular(root, identity, check_finite=False).astype(np.float32)  # type: ignore[no-any-return]
