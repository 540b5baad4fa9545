"""The contract of a base learner, which sees one modality, and its families."""

from __future__ import annotations

from typing import ClassVar, Self, get_args

import numpy as np

from fusebench.arrays import Floats, Labels
from fusebench.core.response import Response
from fusebench.core.tunable import Tunable
from fusebench.core.view import Reads


class Learner(Tunable):
    """Scores samples from screened features. The engine tunes and calibrates it."""

    reads: ClassVar[Reads] = "features"

    top: int | None = 150
    """The most columns to read: features with the best F statistic, or anchors of distances."""

    def fit(self, X: Floats, y: Labels) -> Self:
        """For classes, `y` holds each of 0 to K - 1 at least once, and K is at least 2."""
        raise NotImplementedError

    def learn(self, X: Floats, response: Response) -> None:
        """Write this instead of `fit` to serve every kind of outcome, from `response.targets`."""
        self.fit(X, response.y)

    def scores(self, X: Floats) -> Floats:
        """(rows, width) on any scale: higher for a likelier class, more, or an earlier event."""
        raise NotImplementedError

    def contributions(self, X: Floats) -> Floats:
        """(width, rows, columns): by default, what each score loses when a column is set to its
        training mean, which is zero."""
        whole, losses = self.scores(X), []
        for column in range(X.shape[1]):
            blanked = X.copy()
            blanked[:, column] = 0
            losses.append((whole - self.scores(blanked)).T)
        return np.stack(losses, axis=2)

    def validate(self) -> None:
        self.require_one_of("reads", get_args(Reads))
        super().validate()


class LinearLearner(Learner):
    """Sets `weights_` and `offsets_`. With no `top` it reads the row space, which is exact."""

    top: int | None = None
    weights_: Floats
    offsets_: Floats

    @property
    def reads(self) -> Reads:  # type: ignore[override]
        return "components" if self.top is None else "features"

    def scores(self, X: Floats) -> Floats:
        return X @ self.weights_ + self.offsets_

    def contributions(self, X: Floats) -> Floats:
        return X * self.weights_.T[:, None]


class DistanceLearner(Learner):
    """Reads squared distances, whose mean is 1, to the training rows `anchors(len(y), top)`."""

    reads = "distances"
    top: int | None = 1000

    def slopes(self, X: Floats) -> Floats:
        """(width, rows, anchors): how each score changes with each distance."""
        raise NotImplementedError


def both_sides(scores: Floats) -> Floats:
    """A two-class model's one score, or column of weights, as one for each class."""
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores
    return scores.reshape(-1, 1) * np.array([-0.5, 0.5], np.float32)
