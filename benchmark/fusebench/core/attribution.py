"""Contributions of features to class scores, summed up over held-out rows.

An attribution is a (features, 1 + classes) array. Its first column is the mean absolute
contribution. The others give the direction: the mean contribution to each class of a value above
the training mean. Attributions on the same scale can be weighted and added.
"""

from collections.abc import Callable

import numpy as np

from fusebench.arrays import Floats
from fusebench.core.pooling import centred
from fusebench.core.preparation import column_chunks


def summarise(z: Floats, contributions: Floats) -> Floats:
    """From (classes, rows, features) contributions of the prepared values `z`."""
    contributions = contributions - contributions.mean(axis=0)
    size = np.abs(contributions).mean(axis=(0, 1))
    return np.column_stack([size, np.einsum("nj,knj->jk", np.sign(z), contributions) / len(z)])


def of_weights(z: Floats, weights: Floats) -> Floats:
    """For the linear scores `z @ weights`."""
    sizes = [np.abs(z[:, columns]).mean(axis=0) for columns in column_chunks(*z.shape)]
    signed = centred(weights) * np.concatenate([np.zeros(0, z.dtype), *sizes])[:, None]
    return np.column_stack([np.abs(signed).mean(axis=1), signed])


def of_slopes(z: Floats, classes: int, slopes: Callable[[slice], Floats]) -> Floats:
    """For value times slope, where `slopes(columns)` is (classes, rows, columns)."""
    chunks = column_chunks(classes * len(z), z.shape[1])
    parts = [summarise(z[:, columns], z[:, columns] * slopes(columns)) for columns in chunks]
    return np.concatenate(parts) if parts else np.zeros((0, 1 + classes))
