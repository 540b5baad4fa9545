"""A biomarker panel: a linear model of a few features, chosen across the modalities."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fusebench.arrays import Floats, Labels
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.readers import Projection, Reader
from fusebench.core.tunable import ALL_KINDS
from fusebench.kernels import ridge_solve

CANDIDATES = 300
"""The features of each modality that screening passes on, unless the panel is larger."""


class Panel(Integrator):
    """Ridge regression on `size` features, chosen by forward selection.

    Each step takes the feature that best fits what the earlier ones left, so a copy of one of them
    has little to offer. The penalty decides how little: under a heavy one, a second measure of the
    same thing is still worth having.
    """

    kinds = ALL_KINDS
    reads = "features"
    space = {"penalty": [0.1, 0.5]}
    closed_form = True

    size: int = 10
    penalty: float = 0.1
    """In units of the number of samples."""

    @classmethod
    def of(cls, size: int) -> Panel:
        return cls(size=size, top=max(CANDIDATES, 2 * size))

    def learn(self, inputs: Inputs, y: Labels) -> None:
        X, targets, penalty = np.hstack(inputs.blocks), inputs.targets(y), self.penalty * len(y)
        owners = [
            (m, str(feature)) for m, features in enumerate(inputs.features) for feature in features
        ]
        self.chosen_ = _forward(X, targets, penalty, owners, self.size)
        columns = np.flatnonzero([owner in self.chosen_ for owner in owners])
        weights = np.zeros((X.shape[1], inputs.classes), np.float32)
        if len(columns):
            own = X[:, columns].astype(float)
            weights[columns] = ridge_solve(own.T @ own, own.T @ targets, penalty)
        self.entry_ = inputs.split(weights)

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)


def _forward(
    X: Floats, targets: Floats, penalty: float, owners: list[tuple[int, str]], size: int
) -> list[tuple[int, str]]:
    """The first `size` owners of the columns that lower the ridge loss most, one after another.

    It updates a Cholesky factor of the columns' products, so a step costs one pass over `X`.
    """
    products = (X.T @ targets).astype(float)
    squares = np.einsum("ij,ij->j", X, X).astype(float)
    available, left = squares > 1e-6, squares + penalty
    factor = np.zeros((0, X.shape[1]))
    chosen: dict[tuple[int, str], None] = {}
    while len(chosen) < size and available.any():
        gains = np.square(products).sum(axis=1) / np.maximum(left, penalty)
        best = int(np.argmax(np.where(available, gains, -1)))
        row = (X[:, best] @ X - factor[:, best] @ factor) / np.sqrt(left[best])
        products -= np.outer(row, products[best] / np.sqrt(left[best]))
        left -= row**2
        factor = np.vstack([factor, row])
        available[best] = False
        chosen[owners[best]] = None
    return list(chosen)


def panel_features(model: FittedIntegrator) -> tuple[tuple[str, str], ...]:
    """As (modality, feature), in the order in which they were chosen."""
    chosen = getattr(model.method, "chosen_", ())
    return tuple((model.modalities[m], feature) for m, feature in chosen)


def standing_alone(model: FittedIntegrator) -> FittedIntegrator:
    """A fitted panel that asks new samples for its own features, and no others."""
    preparations, readers = {}, dict[str, Reader]()
    chosen = panel_features(model)
    for name, reader in model.readers.items():
        if features := sorted(feature for modality, feature in chosen if modality == name):
            assert isinstance(reader, Projection)
            preparations[name], columns = model.preparations[name].only(features)
            readers[name] = Projection(reader.weights[columns])
    kept = list(preparations)
    method = model.method.having(
        chosen_=[(kept.index(modality), feature) for modality, feature in chosen]
    )
    return replace(model, method=method, preparations=preparations, readers=readers)
