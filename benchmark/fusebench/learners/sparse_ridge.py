from fusebench.core.tunable import ALL_KINDS
from fusebench.learners import ridge


class SparseRidge(ridge.Ridge):
    """Ridge regression on the few features with the best F statistic: for sparse signal."""

    kinds = ALL_KINDS
    space = {"top": [100, 30, 10, 3], "penalty": [10.0, 1.0]}

    top: int | None = 30
