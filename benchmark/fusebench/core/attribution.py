"""Contributions of prepared columns to scores: for each row, and summed up over held-out rows.

A summary is a (columns, 1 + width) array. Its first column is the mean absolute contribution. The
others give the direction: the mean contribution to each score of a value above the training mean.
Summaries on the same scale can be weighted and added.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.preparation import column_chunks


def among_classes(values: Floats) -> Floats:
    """Less their mean over the first axis, if that has several scores: only differences count."""
    return values - values.mean(axis=0) if len(values) > 1 else values


@dataclass(frozen=True, eq=False)
class Contributions:
    """Those of some of a modality's columns. They are computed a chunk at a time."""

    z: Floats
    """(rows, columns): the prepared values of those columns."""
    index: Ints
    """Their places among all the modality's columns."""
    width: int
    of_chunk: Callable[[slice], Floats]
    """From a slice of those columns to their (width, rows, columns) contributions."""

    def values(self, columns: slice = slice(None)) -> Floats:
        """(width, rows, columns)."""
        return among_classes(self.of_chunk(columns))

    @cached_property
    def summary(self) -> Floats:
        summary = np.zeros((len(self.index), 1 + self.width), np.float32)
        for columns in column_chunks(self.width * len(self.z), len(self.index)):
            values, signs = self.values(columns), np.sign(self.z[:, columns])
            summary[columns, 0] = np.abs(values).mean(axis=(0, 1))
            summary[columns, 1:] = np.einsum("nj,knj->jk", signs, values) / len(self.z)
        return summary


@dataclass(frozen=True, eq=False)
class LinearContributions(Contributions):
    weights: Floats

    @cached_property
    def summary(self) -> Floats:
        """In one pass over the values, whatever the width."""
        sizes = np.zeros(len(self.index), np.float32)
        for columns in column_chunks(*self.z.shape):
            sizes[columns] = np.abs(self.z[:, columns]).mean(axis=0)
        signed = among_classes(self.weights.T).T * sizes[:, None]
        return np.column_stack([np.abs(signed).mean(axis=1), signed])


@dataclass(frozen=True, eq=False)
class SlopeContributions(Contributions):
    slopes: Callable[[slice], Floats]

    @cached_property
    def summary(self) -> Floats:
        """Without ever forming the products."""
        summary = np.zeros((len(self.index), 1 + self.width), np.float32)
        for columns in column_chunks(self.width * len(self.z), len(self.index)):
            slopes, sizes = self.slopes(columns), np.abs(self.z[:, columns]) / len(self.z)
            summary[columns, 1:] = np.einsum("nj,knj->jk", sizes, slopes)
            summary[columns, 0] = np.einsum("nj,knj->j", sizes, np.abs(slopes)) / self.width
        return summary


def of_weights(z: Floats, weights: Floats) -> Contributions:
    """For the linear scores `z @ weights`."""
    index = np.flatnonzero(weights.any(axis=1))
    if len(index) < len(weights):
        z, weights = z[:, index], weights[index]

    def of_chunk(columns: slice) -> Floats:
        return z[:, columns] * weights[columns].T[:, None]

    return LinearContributions(z, index, weights.shape[1], of_chunk, weights)


def of_slopes(z: Floats, width: int, slopes: Callable[[slice], Floats]) -> Contributions:
    """For value times slope. `slopes(columns)` is (width, rows, columns), and `among_classes`."""
    index = np.arange(z.shape[1])
    return SlopeContributions(z, index, width, lambda c: z[:, c] * slopes(c), slopes)


def of_values(z: Floats, index: Ints, values: Floats) -> Contributions:
    """For (width, rows, columns) `values` of the columns `index` of `z`."""
    return Contributions(z[:, index], index, len(values), lambda columns: values[:, :, columns])
