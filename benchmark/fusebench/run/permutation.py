"""Label permutations that respect the study's design."""

import numpy as np
import pandas as pd

from fusebench.arrays import Labels
from fusebench.core.seeds import derive
from fusebench.run.plan import Problem
from fusebench.stats.coupling import shuffle_within


def permuted_labels(problem: Problem, seed: int, number: int) -> Labels:
    """Labels exchanged within each outer fold, so that the folds stay as stratified as they were.

    Groups exchange labels as wholes. Where some group has more than one label, groups of one size
    exchange theirs, and each shuffles what it gets.
    """
    rng = np.random.default_rng(derive(seed, "permutation", number))
    y = problem.y
    groups = np.arange(len(y)) if problem.groups is None else problem.groups
    _, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    uniform = np.array_equal(y[first][group], y)
    # Groups may exchange labels only within a pool: a fold and, where it matters, a size.
    pools = pd.DataFrame({"fold": problem.folds[0, first], "size": 0 if uniform else sizes})
    donor = shuffle_within(list(pools.groupby(["fold", "size"]).indices.values()), len(first), rng)
    if uniform:
        return y[first][donor][group]
    permuted = np.empty_like(y)
    for own, other in enumerate(donor):
        permuted[group == own] = rng.permutation(y[group == other])
    return permuted
