from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusebench import ALL_KINDS, Inputs, Integrator
from fusebench.arrays import Floats, Labels

PENALTIES = (1e4, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
"""In units of a row's mean squared length. The first all but leaves a modality out."""
NARROW_PENALTIES = (*PENALTIES, 0.1, 0.01)
"""A modality with far fewer columns than rows can bear these too."""


class Step(NamedTuple):
    weights: Floats
    left: Floats
    """The leave-one-out residuals of the targets."""


class Priority(Integrator):
    """Modalities in order, the reference first, each fitted to what the earlier ones left.

    After priority-lasso (Klau et al. 2018), with a ridge penalty in place of the lasso. What is
    left is judged by leave-one-out, since a wide modality would leave nothing of its training rows.
    """

    kinds = ALL_KINDS

    reference: Sequence[str] = ()
    """The modalities that come first, in order. A study sets it to its own `reference`. The rest
    follow by how well each predicts alone."""

    def learn(self, inputs: Inputs, y: Labels) -> None:
        left = inputs.targets(y)
        weights = {}
        for m in self._order(inputs, left):
            weights[m], left = _ridge(inputs.blocks[m], left)
        self.order_ = [self.modalities_[m] for m in weights]
        self.entry_ = [weights[m] for m in sorted(weights)]

    def _order(self, inputs: Inputs, targets: Floats) -> list[int]:
        first = [self.modalities_.index(n) for n in self.reference if n in self.modalities_]
        rest = [m for m in range(len(inputs.blocks)) if m not in first]
        return first + sorted(rest, key=lambda m: _error(_ridge(inputs.blocks[m], targets)))

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)


def _ridge(components: Floats, targets: Floats) -> Step:
    """With the penalty of the least leave-one-out error. The columns are orthogonal."""
    n, cells = len(targets), np.square(components)
    squares, products = cells.sum(axis=0), components.T @ targets
    length = max(float(squares.sum()) / n, 1e-6)

    def step(penalty: float) -> Step:
        inverses = 1 / (squares + penalty * length)
        weights = products * inverses[:, None]
        leverage = cells @ inverses + 1 / n
        return Step(weights, (targets - components @ weights) / (1 - leverage)[:, None])

    narrow = components.shape[1] < n / 4
    best = min(map(step, NARROW_PENALTIES if narrow else PENALTIES), key=_error)
    return best._replace(left=best.left - best.left.mean(axis=0))


def _error(step: Step) -> float:
    return float(np.square(step.left).sum())
