"""Label permutations that respect the study's design."""

import numpy as np

from fusebench.arrays import Ints
from fusebench.core.seeds import derive
from fusebench.run.plan import Problem
from fusebench.stats.coupling import shuffle_within


def permuted_labels(problem: Problem, seed: int, number: int) -> Ints:
    """Labels exchanged within each outer fold, so that the folds stay as stratified as they were.

    Where every group has one label, whole groups exchange theirs; else rows do, within their group.
    """
    rng = np.random.default_rng(derive(seed, "permutation", number))
    y, blocks = problem.y, problem.folds[0]
    groups = np.arange(len(y)) if problem.groups is None else problem.groups
    _, first, unit = np.unique(groups, return_index=True, return_inverse=True)
    if np.array_equal(y[first][unit], y):
        y, blocks = y[first], blocks[first]
    else:
        blocks, unit = unit, np.arange(len(y))
    within = [np.flatnonzero(blocks == block) for block in np.unique(blocks)]
    return y[shuffle_within(within, len(y), rng)][unit]
