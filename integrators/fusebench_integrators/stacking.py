from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from fusebench import ALL_KINDS, InputError, Inputs, LateFusion, Pool
from fusebench.arrays import Floats, Labels
from fusebench.kernels import ridge_solve

PATTERN_ROWS = 10
"""A set of modalities with which this many samples come gets weights of its own."""
FEW_MODALITIES = 8
"""With up to this many, so do each modality alone and each one left out, for new samples. Any other
set uses the weights of the full set."""


class Stacking(LateFusion):
    """A regularised meta-learner on the base models' out-of-fold scores, such as log-odds.

    `weights` gives each member one non-negative weight, shrunk towards equal ones. `logistic` and
    `ridge` give each member and class a free weight for every class.
    """

    kinds = ALL_KINDS

    meta: Literal["weights", "logistic", "ridge"] = "weights"
    strength: float = 30.0

    final_ = False

    @property
    def gives(self) -> str:  # type: ignore[override]
        return "scores" if self.meta == "ridge" else "probabilities"

    def check(self) -> None:
        if self.meta not in ("weights", "logistic", "ridge"):
            raise InputError(f"`meta` is weights, logistic or ridge, not {self.meta!r}.")

    def learn(self, inputs: Inputs, y: Labels) -> None:
        if self.meta == "weights":
            self._learn_weights(inputs, y)
            return
        flat = inputs.evidence.reshape(len(y), -1)
        mean = flat.mean(axis=0)
        if self.meta == "ridge":
            flat = flat - mean
            self.slopes_ = ridge_solve(flat.T @ flat, flat.T @ inputs.targets(y), 3 * self.strength)
            return
        response = inputs.response(y)
        self.slopes_, intercepts = response.regress(flat - mean, self.strength / 3)
        self.offsets_ = response.start[0] + intercepts - mean @ self.slopes_

    def _learn_weights(self, inputs: Inputs, y: Labels) -> None:
        """One pool for each set of modalities that a sample may come with: where two modalities
        say the same, each must count for more in the other's absence."""
        seen, counts = np.unique(inputs.patterns, return_counts=True)
        bits = 2 ** np.arange(inputs.present.shape[1])
        whole = bits.sum()
        patterns = {whole, *seen[counts >= PATTERN_ROWS]}
        if self.final_ and len(bits) <= FEW_MODALITIES:
            patterns |= {*bits, *(whole - bits)}
        self.pools_ = {}
        for pattern in patterns:
            members = (bits[inputs.owners] & pattern) > 0
            rows = (inputs.patterns & pattern) > 0
            if rows.any():
                equal = np.full(members.sum(), 1 / members.sum())
                pool = Pool.fit(
                    inputs.evidence[rows][:, members], y[rows], equal, self.strength, inputs.outcome
                )
                weights = np.zeros(len(members))
                weights[members] = pool.weights
                self.pools_[int(pattern)] = Pool(weights, pool.offsets, inputs.outcome)
        self.whole_ = self.pools_[whole]
        self.weights_ = self.whole_.weights

    def recall(self, rehearsals: Sequence[Self]) -> None:
        self.final_ = True  # only the last fit can meet patterns that training never saw

    def infer(self, inputs: Inputs) -> Floats:
        evidence = inputs.evidence
        if self.meta != "weights":
            scores = evidence.reshape(len(inputs), -1) @ self.slopes_
            return (
                scores
                if self.meta == "ridge"
                else inputs.outcome.predictions(scores + self.offsets_)
            )
        predictions = self.whole_(evidence)
        for pattern, pool in self.pools_.items():
            if (rows := inputs.patterns == pattern).any():
                predictions[rows] = pool(evidence[rows])
        return predictions
