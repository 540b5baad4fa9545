"""What the boosters share."""

from typing import NamedTuple

import numpy as np

from fusebench.arrays import Floats
from fusebench.core.learner import Learner, both_sides
from fusebench.core.response import Response


class BoostingTask(NamedTuple):
    """A response in the boosters' terms."""

    objective: str
    """`binary`, `multiclass`, `regression` or `poisson`."""
    labels: Floats
    start: Floats
    """(rows, outputs): the margins from which the first tree starts."""

    @classmethod
    def of(cls, response: Response) -> "BoostingTask":
        outcome, y, start = response.outcome, response.y, response.start
        if outcome.kind == "regression":
            return cls("regression", outcome.scores(y), start)
        if outcome.kind == "survival":  # Cox's likelihood, with the baseline hazard held fixed
            expected = outcome.residuals(y, start)[1]
            return cls("poisson", y["event"].astype(float), np.log(np.maximum(expected, 1e-6)))
        if outcome.width == 2:
            return cls("binary", y, np.diff(start))
        return cls("multiclass", y, start)


class Booster(Learner):
    offsets_: Floats
    """(width,): added to the trees' sums."""

    def margins(self, X: Floats) -> Floats:
        raise NotImplementedError

    def shap_values(self, X: Floats) -> Floats:
        """The library's own, with a bias column after each output's features."""
        raise NotImplementedError

    def scores(self, X: Floats) -> Floats:
        margins = self.margins(X).reshape(len(X), -1)
        return (both_sides(margins) if len(self.offsets_) == 2 else margins) + self.offsets_

    def contributions(self, X: Floats) -> Floats:
        values = self.shap_values(X).reshape(len(X), -1, X.shape[1] + 1)
        values = values[:, :, :-1].transpose(1, 0, 2)
        return np.concatenate([-values, values]) / 2 if len(self.offsets_) == 2 else values
