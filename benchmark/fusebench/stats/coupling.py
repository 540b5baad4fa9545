"""Regularised canonical correlation between two modalities, scored on held-out rows."""

from collections.abc import Sequence

import numpy as np

from fusebench.arrays import Floats, Ints

COMPONENTS = 30
PERMUTATIONS = 999


def shuffle_within(blocks: Sequence[Ints], n: int, rng: np.random.Generator) -> Ints:
    order = np.arange(n)
    for rows in blocks:
        order[rows] = rng.permutation(rows)
    return order


def coupling_test(
    first: Sequence[Floats],
    second: Sequence[Floats],
    splits: Sequence[tuple[Ints, Ints]],
    cells: Ints,
    seed: int,
) -> tuple[float, float]:
    """The mean held-out correlation of the first canonical pair, and its permutation p-value.

    `first[i]` and `second[i]` hold every row's scores on the principal components of the training
    rows of `splits[i]`. Rows are permuted within their folds, so those components stay valid,
    and within their `cells`, such as batches, whose effects a regression removes only in part.
    """
    pairs = [
        (_whiten(a, train), _whiten(b, train))
        for a, b, (train, _) in zip(first, second, splits, strict=True)
    ]

    def correlation(order: Ints) -> float:
        total = 0.0
        for (a, b), (train, held) in zip(pairs, splits, strict=True):
            left, _, right = np.linalg.svd(a[train].T @ b[order[train]], full_matrices=False)
            u, v = a[held] @ left[:, 0], b[order[held]] @ right[0]
            u, v = u - u.mean(), v - v.mean()
            total += u @ v / max(np.sqrt((u @ u) * (v @ v)), 1e-12)
        return total / len(splits)

    n, rng = len(first[0]), np.random.default_rng(seed)
    observed = correlation(np.arange(n))
    blocks = [held[cells[held] == cell] for _, held in splits for cell in np.unique(cells[held])]
    null = np.array([correlation(shuffle_within(blocks, n, rng)) for _ in range(PERMUTATIONS)])
    return observed, permutation_p_value(observed, null)


def permutation_p_value(observed: float, null: Floats) -> float:
    """The observed arrangement counts as one of the permutations, so p is never 0."""
    return float((1 + (~(null < observed - 1e-12)).sum()) / (1 + len(null)))


def _whiten(scores: Floats, train: Ints) -> Floats:
    """Ridge whitening of the leading components, with their mean variance as the penalty."""
    scores = scores[:, :COMPONENTS].astype(float)
    variances = np.square(scores[train]).mean(axis=0)
    return scores / np.sqrt(variances + variances.mean() + 1e-12)
