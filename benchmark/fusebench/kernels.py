"""Kernel methods that cost time in proportion to the rows of a tall cohort."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from fusebench.arrays import Floats, Ints


def anchors(rows: int, most: int) -> Ints:
    """The training rows that a kernel is taken against: all of them, or a fixed random subset."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def nystrom(kernel: Floats) -> Floats:
    """From a (rows, anchors) kernel, a matrix W such that the features `kernel @ W` have about the
    whole kernel as their products (Williams and Seeger 2001)."""
    among = kernel[anchors(*kernel.shape)].astype(float)
    identity = np.eye(len(among))
    root = cholesky(among + 1e-3 * identity, check_finite=False)
    return solve_triangular(root, identity, check_finite=False).astype(np.float32)


def ridge_solve(products: Floats, targets: Floats, penalty: float) -> Floats:
    """Solve (`products` + `penalty` I) x = `targets`, overwriting `products`."""
    products[np.diag_indices_from(products)] += penalty
    factor = cho_factor(products.T, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets, check_finite=False)


def kernel_ridge(kernel: Floats, targets: Floats, penalty: float) -> Floats:
    """The (anchors, targets) weights of a (rows, anchors) kernel. Exact when it is square."""
    if kernel.shape[0] == kernel.shape[1]:
        return ridge_solve(kernel.copy(), targets, penalty)
    basis = nystrom(kernel)
    features = kernel @ basis
    return basis @ ridge_solve(features.T @ features, features.T @ targets, penalty)
