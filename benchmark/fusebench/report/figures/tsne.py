"""Exact t-SNE (van der Maaten and Hinton 2008).

For a few hundred points, dense matrices are several times as fast as scikit-learn's trees.
"""

import numpy as np

from fusebench.arrays import Floats

PERPLEXITY = 30
STEPS = 250
EXAGGERATED_STEPS = 60
EXAGGERATION = 4


def tsne(values: Floats, start: Floats) -> Floats:
    """A (samples, 2) map of (samples, dimensions) `values`, from a first map such as PCA's."""
    affinities = _affinities(values, min(PERPLEXITY, len(values) / 4)).astype(np.float32)
    points = (1e-2 * start / start.std()).astype(np.float32)
    velocity = np.zeros_like(points)
    for step in range(STEPS):
        early = step < EXAGGERATED_STEPS
        kernel = 1 / (1 + _squared_distances(points))
        np.fill_diagonal(kernel, 0)
        attraction = EXAGGERATION * affinities if early else affinities
        forces = (attraction - kernel / kernel.sum()) * kernel
        gradient = forces.sum(axis=1, keepdims=True) * points - forces @ points
        # The step size of Belkina et al. (2019): the samples, over the exaggeration.
        if early:
            velocity = 0.5 * velocity - len(points) / EXAGGERATION * gradient
        else:
            velocity = 0.8 * velocity - len(points) * gradient
        points += velocity
    return points


def _affinities(values: Floats, perplexity: float) -> Floats:
    """(samples, samples), summing to 1. Each sample's bandwidth is found by bisection."""
    distances = _squared_distances(values)
    others = ~np.eye(len(values), dtype=bool)
    distances -= distances.min(axis=1, keepdims=True, where=others, initial=np.inf)
    distances = others * distances / max(distances.mean(), 1e-300)
    log_precision = np.zeros((len(values), 1))
    for step in 8 / 2 ** np.arange(12):
        scaled = distances * np.exp(log_precision)
        weights = others * np.exp(-np.minimum(scaled, 50))
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), step, -step)
    conditional = weights / total
    return (conditional + conditional.T) / (2 * len(values))


def _squared_distances(points: Floats) -> Floats:
    squares = np.square(points).sum(axis=1)
    return squares[:, None] + (squares - 2 * points @ points.T.copy())
