"""Scores beside the headline ones. One that is a `Part` has influences, and so an interval."""

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.stats.estimate import Part, macro, mean_of

CALIBRATION_BINS = 10
AT_FMAX = ("fmax", "precision_at_fmax", "sensitivity_at_fmax", "specificity_at_fmax")


def log_loss(probabilities: Floats, y: Ints) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean())


def sweep(scores: Floats, positive: Bools) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, falling, with the true and the false positives at or above it."""
    values, index = np.unique(-scores, return_inverse=True)
    return (
        -values,
        np.cumsum(np.bincount(index, positive)),
        np.cumsum(np.bincount(index, ~positive)),
    )


def best_thresholds(probabilities: Floats, y: Ints) -> Floats:
    """For each class, the probability from which calling it gives the highest F1.

    Give this inner predictions: chosen on the rows that it is scored on, F-max is inflated.
    """
    known = ~np.isnan(probabilities[:, 0])
    thresholds = np.full(probabilities.shape[1], 0.5)
    for k in np.unique(y[known]):
        values, true, false = sweep(probabilities[known, k], y[known] == k)
        best = np.argmax(true / (true + false + true[-1]))
        thresholds[k] = values[best : best + 2].mean()  # midway to the next score down
    return thresholds


def reliability(confidence: Floats, correct: Bools) -> tuple[Floats, Floats, Floats]:
    """For each occupied bin of confidence: its mean, the share that was correct, and its size."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    sizes = np.bincount(bins)
    used = sizes > 0
    claimed, seen = (np.bincount(bins, v)[used] / sizes[used] for v in (confidence, correct))
    return claimed, seen, sizes[used].astype(float)


def confusion(y: Ints, called: Ints, classes: int) -> Ints:
    """Rows are true classes."""
    return np.bincount(y * classes + called, minlength=classes**2).reshape(classes, classes)


def class_scores(
    probabilities: Floats, y: Ints, thresholds: Floats, positive: int | None
) -> dict[str, Part | float]:
    """Of (samples, classes) probabilities; `thresholds` are those of each sample's own fold.

    Without a `positive` class, scores of one class against the rest are means over those in `y`.
    """
    n, classes = probabilities.shape
    called = probabilities.argmax(axis=1)
    table = confusion(y, called, classes).astype(float)
    hits, truths, calls = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    spread = np.sqrt((n * n - calls @ calls) * (n * n - truths @ truths))
    occurring, either = np.flatnonzero(truths), truths + calls > 0
    focus = occurring if positive is None else [positive]
    at_fmax = np.mean([_calls(probabilities[:, k] >= thresholds[:, k], y == k) for k in focus], 0)
    errors = np.square(probabilities - np.eye(classes)[y]).sum(axis=1)
    claimed, seen, sizes = reliability(probabilities.max(axis=1), called == y)
    return {
        "auprc": macro([average_precision(probabilities[:, k], y == k) for k in focus]),
        "accuracy": mean_of((called == y).astype(float)),
        "balanced_accuracy": macro([_share(called == k, y == k) for k in occurring]),
        "macro_f1": (2 * hits[either] / (truths + calls)[either]).mean(),
        "mcc": (hits.sum() * n - truths @ calls) / spread if spread else 0.0,
        "log_loss": mean_of(-np.log(np.maximum(probabilities[np.arange(n), y], 1e-15))),
        "brier": mean_of(errors / 2 if classes == 2 else errors),
        "calibration_error": np.abs(claimed - seen) @ sizes / n,
        **dict(zip(AT_FMAX, at_fmax, strict=True)),
    }


def average_precision(scores: Floats, positive: Bools) -> Part:
    if positive.all() or not positive.any():
        return Part.unknown(len(scores))
    _, true, false = sweep(scores, positive)
    step = np.unique(-scores, return_inverse=True)[1]
    found, precision = np.diff(true, prepend=0), true / (true + false)
    value = found @ precision / true[-1]

    def from_here_down(values: Floats) -> Floats:
        return np.cumsum((values * found / (true + false))[::-1])[::-1][step]

    # A sample moves the precision at every positive that is ranked with it or below it.
    if_positive = precision[step] - value + from_here_down(1 - precision)
    influence = np.where(positive, if_positive, -from_here_down(precision))
    return Part(float(value), influence / true[-1])


def quantity_scores(predictions: Floats, y: Floats) -> dict[str, Part | float]:
    """Of (samples,) predictions."""
    squared = mean_of(np.square(y - predictions))
    root = squared.value**0.5
    return {
        "rmse": Part(root, squared.influence / (2 * root or 1)),
        "mae": mean_of(np.abs(y - predictions)),
        "spearman": spearman(predictions, y),
    }


def spearman(first: Floats, second: Floats) -> Part:
    n = len(first)
    if first.min() == first.max() or second.min() == second.max():
        return Part.unknown(n)
    a, b = (n / 2 - _sum_above(values, np.ones(n)) for values in (first, second))
    scale = np.sqrt((a @ a) * (b @ b))
    value = a @ b / scale
    # A sample counts by its own ranks, and by lifting those of the samples above it.
    influence = a * b + _sum_above(first, b) + _sum_above(second, a)
    return Part(float(value), (influence - influence.mean()) / scale)


def _sum_above(values: Floats, weights: Floats) -> Floats:
    """For each sample, the `weights` of those with a higher value; an equal value counts half."""
    step = np.unique(-values, return_inverse=True)[1]
    totals = np.bincount(step, weights)
    return (np.cumsum(totals) - totals / 2)[step]


def _share(hit: Bools, among: Bools) -> Part:
    value = hit[among].mean()
    return Part(float(value), np.where(among, hit - value, 0) / among.sum())


def _calls(called: Bools, positive: Bools) -> list[float]:
    """The scores of `AT_FMAX`."""
    if positive.all() or not positive.any():
        return [np.nan] * len(AT_FMAX)
    hits = (called & positive).sum()
    return [
        2 * hits / (called.sum() + positive.sum()),
        hits / max(called.sum(), 1),
        hits / positive.sum(),
        (~called[~positive]).mean(),
    ]
