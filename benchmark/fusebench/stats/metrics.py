"""Scores of class probabilities. Macro averages run over the classes that occur."""

import numpy as np

from fusebench.arrays import Bools, Floats, Ints

CALIBRATION_BINS = 10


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


def score(
    probabilities: Floats, y: Ints, thresholds: Floats, positive: int | None
) -> dict[str, float]:
    """`thresholds` has a row for each sample: those of the fold that held it out."""
    n, classes = probabilities.shape
    called = probabilities.argmax(axis=1)
    table = confusion(y, called, classes).astype(float)
    hits, truths, calls = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    spread = np.sqrt((n * n - calls @ calls) * (n * n - truths @ truths))
    occurs, either = truths > 0, truths + calls > 0
    focus = np.flatnonzero(occurs) if positive is None else [positive]
    sides = [_one_class(probabilities[:, k], y == k, thresholds[:, k]) for k in focus]
    macro = {name: float(np.mean([side[name] for side in sides])) for name in sides[0]}
    errors = (probabilities - np.eye(classes)[y]) ** 2
    claimed, seen, sizes = reliability(probabilities.max(axis=1), called == y)
    return {
        "auroc": macro.pop("auroc"),
        "auprc": macro.pop("auprc"),
        "accuracy": hits.sum() / n,
        "balanced_accuracy": (hits[occurs] / truths[occurs]).mean(),
        "macro_f1": (2 * hits[either] / (truths + calls)[either]).mean(),
        "mcc": (hits.sum() * n - truths @ calls) / spread if spread else 0.0,
        "log_loss": log_loss(probabilities, y),
        "brier": errors.sum(axis=1).mean() / (2 if classes == 2 else 1),
        "calibration_error": np.abs(claimed - seen) @ sizes / n,
        **macro,
    }


def _one_class(scores: Floats, positive: Bools, thresholds: Floats) -> dict[str, float]:
    names = (
        "auroc",
        "auprc",
        "fmax",
        "precision_at_fmax",
        "sensitivity_at_fmax",
        "specificity_at_fmax",
    )
    if positive.all() or not positive.any():
        return dict.fromkeys(names, np.nan)
    _, true, false = sweep(scores, positive)
    called = scores >= thresholds
    hits = (called & positive).sum()
    values = (
        np.trapezoid(np.r_[0, true] / true[-1], np.r_[0, false] / false[-1]),
        np.diff(true, prepend=0) @ (true / (true + false)) / true[-1],
        2 * hits / (called.sum() + positive.sum()),
        hits / max(called.sum(), 1),
        hits / positive.sum(),
        (~called[~positive]).mean(),
    )
    return dict(zip(names, map(float, values), strict=True))
