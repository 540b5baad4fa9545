"""Names for the array types in signatures."""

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
