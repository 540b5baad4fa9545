"""Parts of a large table, so that a pass over it stays cheap in time or in memory."""

import numpy as np

from fusebench.arrays import Ints
from fusebench.data.limits import BLOCK


def evenly_spaced(count: int, most: int) -> Ints:
    """Up to `most` of the positions below `count`, in rising order."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def row_blocks(rows: int, width: int) -> list[slice]:
    """Slices that cover the `rows`, each of about `BLOCK` cells."""
    step = max(16, BLOCK // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
