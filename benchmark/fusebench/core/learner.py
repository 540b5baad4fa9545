"""The contract of a base learner, which sees one modality, and its three families."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from fusebench.arrays import Floats, Ints
from fusebench.core.pooling import logits, prior
from fusebench.core.tunable import Tunable
from fusebench.core.view import Reads


class Learner(Tunable):
    """Scores classes from screened features. The engine tunes and calibrates it."""

    reads: ClassVar[Reads] = "features"

    top: int | None = 150
    """The most columns to read: features with the best F statistic, or anchors of distances."""
    seed: int = 0

    def fit(self, X: Floats, y: Ints) -> Self:
        """`y` holds each of 0 to K - 1 at least once, and K is at least 2."""
        raise NotImplementedError

    def scores(self, X: Floats) -> Floats:
        """(rows, K), higher for a likelier class, on any scale."""
        raise NotImplementedError

    def contributions(self, X: Floats) -> Floats:
        """(K, rows, columns): by default, what each score loses when a column is permuted."""
        order = np.random.default_rng(self.seed).permutation(len(X))
        whole, losses = self.scores(X), []
        for column in range(X.shape[1]):
            permuted = X.copy()
            permuted[:, column] = X[order, column]
            losses.append((whole - self.scores(permuted)).T)
        # Two random rows differ by sqrt(2) times as much as one does from the mean.
        return np.stack(losses, axis=2) / np.sqrt(2)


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


class DistanceLearner(Learner):
    """Reads squared distances, whose mean is 1, to the training rows `anchors(len(y), top)`."""

    reads = "distances"
    top: int | None = 1000

    def slopes(self, X: Floats) -> Floats:
        """(K, rows, anchors): how each score changes with each distance."""
        raise NotImplementedError


class Classifier(Learner):
    """Any scikit-learn classifier, with the settings to tune as attributes of this wrapper."""

    budget = 8
    keeps_rows = True  # there is no telling what a foreign estimator keeps
    estimator: Any = None

    def __getattr__(self, name: str) -> Any:
        if name in (vars(self).get("search") or {}):
            return self.estimator.get_params()[name]
        raise AttributeError(name)

    def fit(self, X: Floats, y: Ints) -> Self:
        settings = {name: getattr(self, name) for name in self.search_space()}
        if self.estimator.get_params().get("random_state", 0) is None:
            settings["random_state"] = self.seed
        self.model_ = clone(self.estimator).set_params(**settings).fit(X, y)
        self.prior_ = prior(y, y.max() + 1)
        return self

    def scores(self, X: Floats) -> Floats:
        if hasattr(self.model_, "predict_proba"):
            return evidence(self.model_.predict_proba(X), self.prior_)
        if hasattr(self.model_, "decision_function"):
            return both_sides(self.model_.decision_function(X))
        return np.eye(len(self.prior_))[self.model_.predict(X)]


def evidence(shares: Floats, prior: Floats) -> Floats:
    """Scores from vote shares, which are drawn a little towards the prior to stay finite."""
    return logits(0.98 * shares / prior + 0.02)


def both_sides(scores: Floats) -> Floats:
    """A binary model's one score, or column of weights, as one for each class."""
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores
    return scores.reshape(-1, 1) * np.array([-0.5, 0.5], np.float32)


def centred_indicators(y: Ints, classes: int = 0) -> Floats:
    """(rows, K) regression targets for the classes."""
    shares = np.bincount(y, minlength=classes) / len(y)
    return (np.eye(len(shares)) - shares).astype(np.float32).take(y, axis=0)
