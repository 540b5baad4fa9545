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
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def centred(scores: Floats) -> Floats:
    """Scores less their mean over the classes, which a softmax ignores."""
    return scores - scores.mean(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def logits(probabilities: Floats) -> Floats:
    return centred(np.log(np.maximum(probabilities, FLOOR)))


def prior(y: Ints, classes: int) -> Floats:
    """Class frequencies; a class that is absent gets half a sample."""
    counts = np.maximum(np.bincount(y, minlength=classes), 0.5)
    return counts / counts.sum()  # type: ignore[no-any-return]


def log_loss(probabilities: Floats, y: Ints) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean())


@dataclass(frozen=True, eq=False)
class Pool:
    weights: Floats
    offsets: Floats

    def __call__(self, scores: Floats) -> Floats:
        """(samples, members, classes) scores to (samples, classes) probabilities."""
        return softmax(self.weights @ scores + self.offsets)

    @classmethod
    def fit(cls, scores: Floats, y: Ints, towards: Floats, strength: float) -> Pool:
        """Minimise the summed log loss plus `strength` / 2 * |weights - `towards`|^2."""
        n, members, classes = scores.shape
        indicators = np.broadcast_to(np.eye(classes), (n, classes, classes))
        design = np.concatenate([scores.transpose(0, 2, 1), indicators], axis=2)
        flat, observed = design.reshape(n * classes, members + classes), design[np.arange(n), y].sum(axis=0)
        start = np.concatenate([towards, np.log(prior(y, classes))])
        penalty = np.concatenate([np.full(members, strength), np.full(classes, 0.1)])
        lowest = np.concatenate([np.zeros(members), np.full(classes, -100.0)])

        def evaluate(theta: Floats) -> tuple[float, Floats]:
            p = softmax((flat @ theta).reshape(n, classes))
            fit = -np.log(p[np.arange(n), y] + 1e-300).sum()
            return fit + penalty @ (theta - start) ** 2 / 2, p

        theta = start
        loss, p = evaluate(theta)
        for _ in range(50):  # Newton's method; each step is a non-negative least-squares problem
            weighted = flat * p.reshape(-1, 1)
            expected = np.einsum("nk,nkj->nj", p, design)
            gradient = expected.sum(axis=0) - observed + penalty * (theta - start)
            hessian = weighted.T @ flat - expected.T @ expected + np.diag(penalty)
            root = np.linalg.cholesky(hessian)
            target = root.T @ (theta - lowest) - np.linalg.solve(root, gradient)
            step = nnls(root.T, target, maxiter=100 * len(theta))[0] + lowest - theta
            if -gradient @ step < 1e-5:
                break
            while (tried := evaluate(theta + step))[0] > loss and np.abs(step).max() > 1e-9:
                step /= 2
            theta, (loss, p) = theta + step, tried
        return cls(theta[:members], theta[members:])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A temperature and class offsets. It never reverses the order of the scores."""

    slope: float
    offsets: Floats

    def __call__(self, scores: Floats) -> Floats:
        return softmax(self.slope * scores.astype(float) + self.offsets)

    @classmethod
    def fit(cls, scores: Floats, y: Ints) -> Calibration:
        scores = centred(scores.astype(float))
        spread = float(scores.std(axis=0).mean()) if len(y) else 0.0
        if spread < 1e-9:
            return cls(0.0, np.log(prior(y, scores.shape[1])))
        mean = scores.mean(axis=0)
        pool = Pool.fit(((scores - mean) / spread)[:, None], y, np.zeros(1), strength=0.5)
        # Scores that seem useless keep their order: a tie would hide them from the AUROC.
        slope = max(float(pool.weights[0]), 1e-3) / spread
        return cls(slope, pool.offsets - slope * mean)
