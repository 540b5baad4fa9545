"""What the boosters share."""

import numpy as np

from fusebench.arrays import Floats


def by_class(contributions: Floats, rows: int, columns: int) -> Floats:
    """A booster's own SHAP values as (classes, rows, columns), less their bias column."""
    values = contributions.reshape(rows, -1, columns + 1)[:, :, :-1].transpose(1, 0, 2)
    return values if len(values) > 1 else np.concatenate([-values, values]) / 2
