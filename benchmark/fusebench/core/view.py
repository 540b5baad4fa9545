"""One modality as the training rows of one split see it.

A view gives what a model reads: principal components, distances or screened features. With more
features than rows, all but the last come from the Gram matrix, which the splits of a fold share.
Centring and the removal of confounds tie rows together there, so each view redoes them on its own
training rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import eigh, orth

from fusebench.arrays import Floats, Ints, largest
from fusebench.core.preparation import Preparation, column_chunks, regression
from fusebench.core.readers import Columns, Distances, Projection, Reader, RowSpace, squared_norms
from fusebench.core.response import Response
from fusebench.kernels import anchors

Reads = Literal["components", "distances", "features"]

EXACT = 2500
"""Where rows and features both exceed this, only the leading `EXACT // 2` components are kept."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A modality's prepared values, for the samples of a fold that have it."""

    preparation: Preparation
    values: Floats
    covariates: Floats

    @property
    def wide(self) -> bool:
        return self.values.shape[1] > len(self.values)

    @cached_property
    def squares(self) -> Floats:
        return squared_norms(self.values.T)

    @cached_property
    def gram(self) -> Floats:
        return self.values @ self.values.T


class SplitData(NamedTuple):
    train: Floats
    held: Floats
    reader: Reader
    """Reads new rows in the same way. Valid for a view that trains on all rows."""


class View:
    def __init__(
        self, prepared: Prepared, train: Ints, held: Ints, response: Response | None = None
    ) -> None:
        """`train` and `held` divide the rows of `prepared.values`. `response` labels the first
        alone; screening needs it."""
        self.prepared, self.train, self.held, self._response = prepared, train, held, response
        everyone = len(prepared.values)
        # Residuals on the training rows' intercept and confounds are x - covariates @ (solve @ x).
        self._covariates = np.ones((everyone, 1 + prepared.covariates.shape[1]))
        self._solve = np.zeros(self._covariates.shape[::-1])
        if len(train):
            mean, solve = regression(prepared.covariates[train])
            self._covariates[:, 1:] = prepared.covariates - mean
            self._solve[0, train], self._solve[1:, train] = 1 / len(train), solve

    @property
    def response(self) -> Response:
        assert self._response is not None
        return self._response

    def read(self, what: Reads, most: int | None = None) -> SplitData:
        """`most` bounds the screened features, or the anchors of the distances."""
        match what:
            case "features":
                return self._features(most)
            case "components":
                return self._components
            case "distances":
                return self._distances(most or len(self.train))
        raise ValueError(f"`reads` is components, features or distances, not {what!r}")

    def read_new(self, z: Floats, reader: Reader) -> Floats:
        """Prepared rows from outside the fold, as the linear `reader` of this view gives them."""
        rows = self.prepared.values[self.train] if len(self.held) else self.prepared.values
        centre = rows.sum(axis=0, keepdims=True) / max(len(rows), 1)
        return reader(z, rows) - reader(centre, rows)

    def _residuals(self, block: Floats) -> Floats:
        return block - self._covariates.astype(block.dtype) @ (
            self._solve.astype(block.dtype) @ block
        )

    def _gram(self) -> Floats:
        return self._residuals(self._residuals(self.prepared.gram.astype(float)).T)

    @cached_property
    def _components(self) -> SplitData:
        """Scores on all principal components: a rotation, so the columns are orthogonal."""
        reader: Reader
        if self.prepared.wide:
            products = self._gram()[:, self.train]
            lengths, axes = _spectrum(products[self.train])
            reader = RowSpace((axes / lengths).astype(np.float32))
            train, held = axes * lengths, products[self.held] @ (axes / lengths)
        else:
            values = self._residuals(self.prepared.values)
            own = values[self.train]
            reader = Projection(_spectrum((own.T @ own).astype(float))[1].astype(np.float32))
            train, held = own @ reader.weights, values[self.held] @ reader.weights
        return SplitData(train.astype(np.float32), held.astype(np.float32), reader)

    def _distances(self, most: int) -> SplitData:
        chosen = self.train[anchors(len(self.train), most)]
        if self.prepared.wide:
            gram = self._gram()
            products, norms = gram[:, chosen], gram.diagonal()
        else:
            values = self._residuals(self.prepared.values)
            products, norms = values @ values[chosen].T, squared_norms(values)
        reader = Distances(chosen, norms[chosen], max(2 * float(norms[self.train].mean()), 1e-6))
        distances = reader.of(products, norms)
        return SplitData(distances[self.train], distances[self.held], reader)

    def _features(self, most: int | None) -> SplitData:
        width = self.prepared.values.shape[1]
        index: Ints = np.arange(width)
        if most is not None and most < width:
            index = np.sort(largest(self._explained, most))
        values = self._residuals(self.prepared.values[:, index])
        return SplitData(values[self.train], values[self.held], Columns(index, width))

    @cached_property
    def _explained(self) -> Floats:
        """The share of each feature's variance that the labels explain. It ranks as F does."""
        values, response = self.prepared.values, self.response
        if not response.outcome.can_learn(response.y):
            return np.zeros(values.shape[1])
        contrasts = response.outcome.contrasts(response.y, response.targets).T
        # One product gives each feature's sums against the labels, and against the covariates.
        basis = orth(self._covariates[self.train], rcond=1e-5).T
        weights = np.zeros((len(contrasts) + len(basis), len(values)), np.float32)
        weights[:, self.train] = np.vstack([contrasts - contrasts @ basis.T @ basis, basis])
        between, explained = np.split(np.square(weights @ values), [len(contrasts)])
        chunks = column_chunks(len(self.held), values.shape[1])
        aside = np.concatenate([squared_norms(values[self.held, columns].T) for columns in chunks])
        total = self.prepared.squares - aside - explained.sum(axis=0)
        return between.sum(axis=0) / (np.maximum(total, 0) + 1e-2)


def _spectrum(products: Floats) -> tuple[Floats, Floats]:
    """Roots of the eigenvalues that are not rounding noise, largest first, and their vectors."""
    if len(products) > EXACT:
        from sklearn.utils.extmath import randomized_svd

        axes, squares, _ = randomized_svd(
            products.astype(np.float32), EXACT // 2, n_iter=1, random_state=0
        )
    else:
        squares, axes = eigh(products, driver="evd", check_finite=False)
        squares, axes = squares[::-1], axes[:, ::-1]
    keep = squares > max(1e-6 * squares.max(initial=0), 1e-6)
    if not keep.any():  # nothing varies: one column of zeros spares every model a special case
        return np.ones(1), np.zeros((len(products), 1))
    axes = axes[:, keep]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.sqrt(squares[keep]), axes * signs
