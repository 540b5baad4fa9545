from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from fusebench import InputError, Inputs, LateFusion, Pool
from fusebench.arrays import Bools, Floats, Ints


class Stacking(LateFusion):
    """A regularised meta-learner on the base models' out-of-fold log-odds.

    `weights` gives each member one non-negative weight, shrunk towards equal ones. `logistic` and
    `ridge` give each member and class a free weight for every class.
    """

    meta: Literal["weights", "logistic", "ridge"] = "weights"
    strength: float = 10.0

    @property
    def gives(self) -> str:  # type: ignore[override]
        return "scores" if self.meta == "ridge" else "probabilities"

    def learn(self, inputs: Inputs, y: Ints) -> None:
        if self.meta == "weights":
            self._learn_weights(inputs, y)
            return
        flat = inputs.evidence.reshape(len(y), -1)
        if self.meta == "ridge":
            self.meta_ = Ridge(10 * self.strength).fit(flat, np.eye(inputs.classes)[y])
        elif self.meta == "logistic":
            self.meta_ = LogisticRegression(C=1 / self.strength, max_iter=1000).fit(flat, y)
        else:
            raise InputError(f"`meta` is weights, logistic or ridge, not {self.meta!r}.")

    def _learn_weights(self, inputs: Inputs, y: Ints) -> None:
        """One pool for each set of modalities that a sample may come with: where two modalities
        say the same, each must count for more in the other's absence."""
        one = np.eye(inputs.present.shape[1], dtype=bool)
        whole = one.any(axis=0)
        seen, counts = np.unique(inputs.present, axis=0, return_counts=True)
        patterns = [whole, *seen[np.argsort(-counts, kind="stable")[:32]]]
        if not self.rehearsing_:
            patterns += [*one, *~one]
        evidence, self.pools_ = inputs.evidence, {}
        for pattern in patterns:
            if pattern.any() and _name(pattern) not in self.pools_:
                members = pattern[inputs.owners]
                rows = inputs.present[:, pattern].any(axis=1)
                equal = np.full(members.sum(), 1 / members.sum())
                pool = Pool.fit(evidence[rows][:, members], y[rows], equal, self.strength)
                weights = np.zeros(len(members))
                weights[members] = pool.weights
                self.pools_[_name(pattern)] = Pool(weights, pool.offsets)
        self.weights_ = self.pools_[_name(whole)].weights

    rehearsing_ = False

    def rehearse(self, inputs: Inputs, y: Ints, held: Inputs, held_y: Ints) -> None:
        self.rehearsing_ = True
        self.learn(inputs, y)

    def infer(self, inputs: Inputs) -> Floats:
        evidence = inputs.evidence
        if self.meta == "ridge":
            return evidence.reshape(len(inputs), -1) @ self.meta_.coef_.T  # type: ignore[no-any-return]
        probabilities = np.zeros((len(inputs), inputs.classes))
        if self.meta == "logistic":
            flat = evidence.reshape(len(inputs), -1)
            probabilities[:, self.meta_.classes_] = self.meta_.predict_proba(flat)
            return probabilities
        whole = self.pools_["1" * inputs.present.shape[1]]
        for pattern in np.unique(inputs.present, axis=0):
            rows = (inputs.present == pattern).all(axis=1)
            probabilities[rows] = self.pools_.get(_name(pattern), whole)(evidence[rows])
        return probabilities


def _name(pattern: Bools) -> str:
    return "".join("01"[int(has)] for has in pattern)
