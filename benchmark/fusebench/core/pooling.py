"""Probabilities from scores: non-negative weights and class offsets, fitted by log loss.

With one score this is calibration by a temperature; with several it is stacking.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from fusebench.arrays import Floats, Ints

FLOOR = 1e-6
"""No probability is taken as smaller than this."""


def softmax(logits: Floats) -> Floats:
    """Over the classes of (samples, classes)."""
    by_class = np.ascontiguousarray(logits.T)
    odds = np.exp(by_class - by_class.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def centred(scores: Floats) -> Floats:
    """Scores less their mean over the classes, which a softmax ignores."""
    classes = scores.shape[-1]
    centring = (np.eye(classes) - 1 / classes).astype(scores.dtype)
    return (scores.reshape(-1, classes) @ centring).reshape(scores.shape)


def logits(probabilities: Floats) -> Floats:
    return centred(np.log(np.maximum(probabilities, FLOOR)))


def prior(y: Ints, classes: int) -> Floats:
    """Class frequencies; a class that is absent gets half a sample."""
    counts = np.maximum(np.bincount(y, minlength=classes), 0.5)
    return counts / counts.sum()


@dataclass(frozen=True, eq=False)
class Pool:
    weights: Floats
    offsets: Floats

    def __call__(self, scores: Floats) -> Floats:
        """(samples, members, classes) scores to (samples, classes) probabilities."""
        return softmax(np.einsum("m,nmk->nk", self.weights, scores) + self.offsets)

    @classmethod
    def fit(cls, scores: Floats, y: Ints, towards: Floats, strength: float) -> Pool:
        """Minimise the summed log loss plus `strength` / 2 * |weights - `towards`|^2."""
        n, members, classes = scores.shape
        # (parameters, classes, samples): sums over a few classes are far quicker on an outer axis.
        design = np.empty((members + classes, classes, n))
        design[:members], design[members:] = scores.transpose(1, 2, 0), np.eye(classes)[:, :, None]
        flat, observed = design.reshape(len(design), -1), design[:, y, np.arange(n)].sum(axis=1)
        start = np.concatenate([towards, np.log(prior(y, classes))])
        penalty = np.array([strength] * members + [0.1] * classes)
        lowest = np.array([0.0] * members + [-100.0] * classes)

        def evaluate(theta: Floats) -> tuple[float, Floats]:
            logit = (theta @ flat).reshape(classes, n)
            highest = logit.max(axis=0)
            odds = np.exp(logit - highest)
            total = odds.sum(axis=0)
            fit = (np.log(total) + highest).sum() - theta @ observed
            return fit + penalty @ (theta - start) ** 2 / 2, odds / total

        theta = start
        loss, p = evaluate(theta)
        for _ in range(50):  # Newton's method; each step is a non-negative least-squares problem
            weighted = design * p
            expected = weighted.sum(axis=1)
            gradient = expected.sum(axis=1) - observed + penalty * (theta - start)
            hessian = weighted.reshape(flat.shape) @ flat.T - expected @ expected.T
            root = np.linalg.cholesky(hessian + np.diag(penalty))
            target = root.T @ (theta - lowest) - np.linalg.solve(root, gradient)
            step = nnls(root.T, target, maxiter=100 * len(theta))[0] + lowest - theta
            if -gradient @ step < 0.01:  # so close that this step lands on the minimum
                theta = theta + step
                break
            while (tried := evaluate(theta + step))[0] > loss and np.abs(step).max() > 1e-9:
                step /= 2
            theta, (loss, p) = theta + step, tried
        return cls(np.maximum(theta[:members], 0), theta[members:])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A temperature and class offsets. It never reverses the order of the scores."""

    slope: float
    offsets: Floats

    def __call__(self, scores: Floats) -> Floats:
        return softmax(self.slope * scores.astype(float) + self.offsets)

    @classmethod
    def fit(cls, scores: Floats, y: Ints) -> Calibration:
        scores, even = centred(scores.astype(float)), np.full(len(y), 1 / max(len(y), 1))
        mean = even @ scores
        deviations = scores - mean
        spread = float(np.sqrt((even @ deviations**2).mean()))
        if spread < 1e-9:
            return cls(0.0, np.log(prior(y, scores.shape[1])))
        pool = Pool.fit((deviations / spread)[:, None], y, np.zeros(1), strength=0.5)
        # Scores that seem useless keep their order: a tie would hide them from the AUROC.
        slope = max(float(pool.weights[0]), 1e-3) / spread
        return cls(slope, pool.offsets - slope * mean)
