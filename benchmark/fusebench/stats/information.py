"""The covariance test: does a score tell anything about the outcome that another prediction lacks?

It is the generalised covariance measure of Shah and Peters (2020), on held-out predictions.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import orth

from fusebench.arrays import Floats, Ints
from fusebench.stats.estimate import Part, centred_within, distinct


def covariance(residuals: Floats, score: Floats, known: Sequence[Floats], strata: Ints) -> Part:
    """The mean product of the outcome's `residuals` and `score`, summed over their columns.

    All arrays are (samples, width). Both sides first lose their means in each stratum, and whatever
    is linear in the `known` predictions.
    """
    n, width = score.shape
    products, spent = np.zeros(n), 0.0
    for k in range(width):
        r, h, *others = (centred_within(x[:, k], strata[:, k]) for x in (residuals, score, *known))
        varying = [x / np.linalg.norm(x) for x in others if np.linalg.norm(x) > 1e-6]
        basis = orth(np.column_stack([np.zeros(n), *varying]), rcond=1e-4)
        products += (r - basis @ (basis.T @ r)) * (h - basis @ (basis.T @ h))
        spent += (distinct(strata[:, k]) + basis.shape[1]) / width
    if n - spent < 2:
        return Part.unknown(n)
    # Each mean and slope that was taken out has made the products look steadier than they are.
    return Part(float(products.mean()), (products - products.mean()) / np.sqrt(n * (n - spent)))
