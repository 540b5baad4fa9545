"""How a fitted model reads new, prepared rows `z`. Some need the training `rows` as well."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fusebench.arrays import Floats, Ints, Texts
from fusebench.core.preparation import Scaler


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


class Mixing:
    """A reader whose columns each mix many features."""

    def names(self, scaler: Scaler) -> Texts:
        return np.zeros(0, object)


@dataclass(frozen=True, eq=False)
class Projection(Mixing):
    """A linear map of the features."""

    weights: Floats
    needs_rows = False

    def __call__(self, z: Floats, rows: Floats) -> Floats:
        return z @ self.weights

    def back(self, weights: Floats, rows: Floats) -> Floats:
        """Weights on what this reader gives, as weights on the prepared features."""
        return self.weights @ weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class RowSpace(Mixing):
    """A linear map through the training rows, for a modality that is wider than it is tall."""

    mix: Floats
    needs_rows = True

    def __call__(self, z: Floats, rows: Floats) -> Floats:
        return (z @ rows.T) @ self.mix

    def back(self, weights: Floats, rows: Floats) -> Floats:
        return ((self.mix @ weights.astype(np.float32)).T @ rows).T


@dataclass(frozen=True, eq=False)
class Columns:
    """The features that passed screening."""

    index: Ints
    width: int
    needs_rows = False

    def __call__(self, z: Floats, rows: Floats) -> Floats:
        return z[:, self.index]

    def names(self, scaler: Scaler) -> Texts:
        """The feature behind each column. A text feature has a column for each category."""
        return scaler.features[scaler.source[self.index]]

    def back(self, weights: Floats, rows: Floats) -> Floats:
        full = np.zeros((self.width, weights.shape[1]), np.float32)
        full[self.index] = weights
        return full


@dataclass(frozen=True, eq=False)
class Distances(Mixing):
    """Squared distances to some training rows, in units of the mean one."""

    anchors: Ints
    norms: Floats
    unit: float
    needs_rows = True

    def __call__(self, z: Floats, rows: Floats) -> Floats:
        return self.of(z @ self.anchor_rows(rows).T, squared_norms(z))

    def of(self, products: Floats, norms: Floats) -> Floats:
        squares = np.maximum(norms[:, None] + self.norms - 2 * products, 0)
        return (squares / self.unit).astype(np.float32)

    def anchor_rows(self, rows: Floats) -> Floats:
        return rows if len(self.anchors) == len(rows) else rows[self.anchors]


Linear = Projection | RowSpace | Columns
Reader = Linear | Distances
