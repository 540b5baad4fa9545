import numpy as np

from fusebench.arrays import Floats
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS
from fusebench.learners import ridge


class AdaptiveRidge(ridge.Ridge):
    """Ridge regression that spares features with a high F statistic: for a few strong markers."""

    kinds = ALL_KINDS
    space = {}

    top: int | None = 100
    penalty: float = 3.0
    sharpness: float = 2.0
    """Each feature is multiplied by its F statistic to this power."""

    @property
    def reads(self) -> str:  # type: ignore[override]
        return "features"

    def learn(self, X: Floats, response: Response) -> None:
        contrasts = response.outcome.contrasts(response.y, response.targets)
        explained = np.square(contrasts.T @ X).sum(axis=0) / (np.square(X).sum(axis=0) + 1e-2)
        gains = ((explained / max(explained.max(), 1e-12)) ** self.sharpness).astype(np.float32)
        super().learn(X * gains, response)
        self.weights_ = self.weights_ * gains[:, None]
