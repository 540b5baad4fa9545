from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from fusebench import InputError, Inputs, LateFusion, Pool
from fusebench.arrays import Floats, Ints


class Stacking(LateFusion):
    """A regularised meta-learner on the base models' out-of-fold log-odds.

    `weights` gives each member one non-negative weight, shrunk towards equal ones. `logistic` and
    `ridge` give each member and class a free weight for every class.
    """

    meta: Literal["weights", "logistic", "ridge"] = "weights"
    strength: float = 10.0

    final_ = False

    @property
    def gives(self) -> str:  # type: ignore[override]
        return "scores" if self.meta == "ridge" else "probabilities"

    def check(self) -> None:
        if self.meta not in ("weights", "logistic", "ridge"):
            raise InputError(f"`meta` is weights, logistic or ridge, not {self.meta!r}.")

    def learn(self, inputs: Inputs, y: Ints) -> None:
        if self.meta == "weights":
            self._learn_weights(inputs, y)
            return
        flat = inputs.evidence.reshape(len(y), -1)
        if self.meta == "ridge":
            self.meta_ = Ridge(10 * self.strength).fit(flat, np.eye(inputs.classes)[y])
        else:
            self.meta_ = LogisticRegression(C=1 / self.strength, max_iter=1000).fit(flat, y)

    def _learn_weights(self, inputs: Inputs, y: Ints) -> None:
        """One pool for each set of modalities that a sample may come with: where two modalities
        say the same, each must count for more in the other's absence."""
        codes, counts = np.unique(inputs.patterns, return_counts=True)
        bits = 2 ** np.arange(inputs.present.shape[1])
        whole = bits.sum()
        evidence, self.pools_ = inputs.evidence, {}
        for code in {
            whole,
            *codes[np.argsort(-counts, kind="stable")[:32]],
            *bits,
            *whole - bits,
        } - {0}:
            members, rows = bits[inputs.owners] & code > 0, inputs.patterns & code > 0
            if rows.any() and (self.final_ or code in codes or code == whole):
                equal = np.full(members.sum(), 1 / members.sum())
                pool = Pool.fit(evidence[rows][:, members], y[rows], equal, self.strength)
                weights = np.zeros(len(members))
                weights[members] = pool.weights
                self.pools_[int(code)] = Pool(weights, pool.offsets)
        self.whole_ = self.pools_[whole]
        self.weights_ = self.whole_.weights

    def recall(self, rehearsals: Sequence[Self]) -> None:
        self.final_ = True  # only the last fit can meet patterns that training never saw

    def infer(self, inputs: Inputs) -> Floats:
        evidence = inputs.evidence
        if self.meta == "ridge":
            return evidence.reshape(len(inputs), -1) @ self.meta_.coef_.T
        probabilities = np.zeros((len(inputs), inputs.classes))
        if self.meta == "logistic":
            flat = evidence.reshape(len(inputs), -1)
            probabilities[:, self.meta_.classes_] = self.meta_.predict_proba(flat)
            return probabilities
        for code in np.unique(inputs.patterns):
            rows = inputs.patterns == code
            probabilities[rows] = self.pools_.get(code, self.whole_)(evidence[rows])
        return probabilities
