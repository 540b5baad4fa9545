"""A part of a large table that stands for the whole, so that a check on it stays cheap."""

import numpy as np

from fusebench.arrays import Ints


def evenly_spaced(count: int, most: int) -> Ints:
    """Up to `most` of the positions below `count`, in rising order."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
