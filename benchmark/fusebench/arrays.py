"""Names for the array types in signatures, and small functions on them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]

Kind = Literal["classification", "regression", "survival"]
Labels = NDArray[Any]
"""(samples,): class indices, quantities, or for survival the records of `survival_labels`."""


def survival_labels(time: ArrayLike, event: ArrayLike) -> Labels:
    """Records with the fields `time` and `event`, which is false where the time is censored."""
    y = np.empty(np.shape(time), [("time", float), ("event", bool)])
    y["time"], y["event"] = time, event
    return y


def largest(values: Floats, count: int) -> Ints:
    """Where the `count` largest values are, in falling order. Of equal ones, the earlier is first.

    Only those are sorted.
    """
    falling, candidates = -values, np.arange(len(values))
    if count < len(values):
        beaten = falling > np.partition(falling, count)[count]
        candidates = np.flatnonzero(~beaten)
    return candidates[np.argsort(falling[candidates], kind="stable")[:count]]
