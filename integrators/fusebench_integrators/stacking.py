from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from fusebench import InputError, Inputs, LateFusion, Pool
from fusebench.arrays import Floats, Ints

PATTERNS = 32
"""The commonest sets of modalities get weights of their own; others use those of the full set."""


class Stacking(LateFusion):
    """A regularised meta-learner on the base models' out-of-fold log-odds.

    `weights` gives each member one non-negative weight, shrunk towards equal ones. `logistic` and
    `ridge` give each member and class a free weight for every class.
    """

    meta: Literal["weights", "logistic", "ridge"] = "weights"
    strength: float = 30.0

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
            self.slopes_ = Ridge(3 * self.strength).fit(flat, inputs.targets(y)).coef_.T
            return
        model = LogisticRegression(C=3 / self.strength, max_iter=1000).fit(flat, y)
        self.slopes_ = np.zeros((flat.shape[1], inputs.classes))
        self.offsets_ = np.full(inputs.classes, -np.inf)
        self.offsets_[model.classes_] = 0
        scored = model.classes_[-len(model.coef_) :]  # of two classes, only the second
        self.slopes_[:, scored], self.offsets_[scored] = model.coef_.T, model.intercept_

    def _learn_weights(self, inputs: Inputs, y: Ints) -> None:
        """One pool for each set of modalities that a sample may come with: where two modalities
        say the same, each must count for more in the other's absence."""
        seen, counts = np.unique(inputs.patterns, return_counts=True)
        bits = 2 ** np.arange(inputs.present.shape[1])
        whole = bits.sum()
        patterns = {whole, *seen[np.argsort(-counts, kind="stable")[:PATTERNS]]}
        if self.final_:
            patterns |= {*bits, *whole - bits}  # each modality alone, and each left out
        self.pools_ = {}
        for pattern in patterns:
            members, rows = bits[inputs.owners] & pattern > 0, inputs.patterns & pattern > 0
            if rows.any():
                equal = np.full(members.sum(), 1 / members.sum())
                pool = Pool.fit(inputs.evidence[rows][:, members], y[rows], equal, self.strength)
                weights = np.zeros(len(members))
                weights[members] = pool.weights
                self.pools_[int(pattern)] = Pool(weights, pool.offsets)
        self.whole_ = self.pools_[whole]
        self.weights_ = self.whole_.weights

    def recall(self, rehearsals: Sequence[Self]) -> None:
        self.final_ = True  # only the last fit can meet patterns that training never saw

    def infer(self, inputs: Inputs) -> Floats:
        evidence = inputs.evidence
        if self.meta != "weights":
            scores = evidence.reshape(len(inputs), -1) @ self.slopes_
            return scores if self.meta == "ridge" else softmax(scores + self.offsets_, axis=1)
        probabilities = np.zeros((len(inputs), inputs.classes))
        for code in np.unique(inputs.patterns):
            rows = inputs.patterns == code
            probabilities[rows] = self.pools_.get(code, self.whole_)(evidence[rows])
        return probabilities
