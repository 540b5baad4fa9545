"""Seeded, stratified folds that keep each group whole."""

from typing import NamedTuple

import numpy as np

from fusebench.arrays import Bools, Ints


class Split(NamedTuple):
    train: Ints
    held: Ints


def partition(folds: Ints) -> list[Split]:
    """One split for each value of `folds`, which it holds out."""
    return [Split(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def patterns(present: Bools) -> Ints:
    """A code for each sample's set of modalities."""
    return np.unique(present @ 2 ** np.arange(present.shape[1]), return_inverse=True)[1]


def stratified(y: Ints, present: Bools, groups: Ints | None, count: int, seed: int) -> list[Split]:
    """Up to `count` splits with like shares of each class and, without groups, of each pattern."""
    rng = np.random.default_rng(seed)
    if groups is not None:
        return partition(_deal_groups(y, groups, count, rng))
    order = np.lexsort((rng.random(len(y)), patterns(present), y))
    return partition(np.argsort(order) % count)


def _deal_groups(y: Ints, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Give each group, large and rare ones first, to the fold that is shortest of its classes.

    scikit-learn's `StratifiedGroupKFold` ignores its seed when groups differ in size, which would
    make every repeat the same.
    """
    group = np.unique(groups, return_inverse=True)[1]
    shares = np.zeros((group.max() + 1, y.max() + 1))
    np.add.at(shares, (group, y), 1 / np.bincount(y)[y])
    filled = np.zeros((count, shares.shape[1]))
    folds = np.empty(len(shares), dtype=int)
    for g in np.argsort(-shares.max(axis=1) * rng.uniform(0.2, 1, len(shares))):
        lacking = (filled[:, shares[g] > 0] == 0).sum(axis=1)
        folds[g] = np.lexsort((filled.sum(axis=1), filled @ shares[g], -lacking))[0]
        filled[folds[g]] += shares[g]
    return folds[group]
