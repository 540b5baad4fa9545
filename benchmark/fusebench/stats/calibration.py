"""Whether predictions can be taken at face value, and what acting on them would be worth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from fusebench.arrays import Bools, Floats, Ints, Labels
from fusebench.stats.estimate import Part

FLOOR = 1e-6
RIDGE = 1e-3
"""Keeps a logistic fit finite where the predictions separate the classes."""
POINTS = 50
KNOTS = (0.05, 0.35, 0.65, 0.95)
"""The quantiles at which the spline bends (Harrell 2015)."""
THRESHOLDS = np.arange(1, 100) / 100


class Curve(NamedTuple):
    """What was observed at each predicted value, with a pointwise 95% band."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, FLOOR, 1 - FLOOR))


def logistic_calibration(probabilities: Floats, happened: Bools) -> tuple[Part, Part]:
    """The slope, ideally 1, and the intercept with the slope held at 1, ideally 0 (Cox 1958)."""
    x, ones = log_odds(probabilities), np.ones(len(happened))
    if happened.all() or not happened.any():
        return Part.unknown(len(x)), Part.unknown(len(x))
    intercept = _last(*_logistic(ones[:, None], happened, ones, offset=x))
    if np.ptp(x) < FLOOR:
        return Part.unknown(len(x)), intercept
    return _last(*_logistic(np.column_stack([ones, x]), happened, ones)), intercept


def linear_slope(predictions: Floats, y: Floats) -> Part:
    if predictions.min() == predictions.max():
        return Part.unknown(len(y))
    return _last(*_linear(np.column_stack([np.ones(len(y)), predictions - predictions.mean()]), y))


def cox_slope(risks: Floats, y: Labels) -> Part:
    """The Cox coefficient of log relative `risks`, with Breslow's ties and score residuals."""
    x = risks - risks.mean()
    step = np.unique(y["time"], return_inverse=True)[1]
    events = np.bincount(step, y["event"])

    def over_risk_sets(values: Floats) -> Floats:
        return np.cumsum(np.bincount(step, values)[::-1], dtype=float)[::-1]

    slope = 0.0
    for _ in range(50):
        relative = np.exp(np.clip(slope * x, -30, 30))
        total = over_risk_sets(relative)
        mean = over_risk_sets(relative * x) / total
        information = events @ (over_risk_sets(relative * x**2) / total - mean**2)
        if information < FLOOR:
            break
        expected = x * np.cumsum(events / total)[step] - np.cumsum(mean * events / total)[step]
        influence = (y["event"] * (x - mean[step]) - relative * expected) / information
        change = influence.sum()
        if abs(change) < 1e-8:
            return Part(slope, influence)
        slope += float(np.clip(change, -1 / x.std(), 1 / x.std()))
    return Part.unknown(len(y))


def observed_over_expected(observed: Bools, expected: Floats) -> Part:
    """The log of the ratio of events: for survival what the intercept is for classes."""
    if not observed.any() or not expected.any():
        return Part.unknown(len(observed))
    influence = observed / observed.sum() - expected / expected.sum()
    return Part(float(np.log(observed.sum() / expected.sum())), influence)


def probability_curve(
    probabilities: Floats, happened: Bools, weights: Floats, groups: Ints
) -> Curve:
    """By logistic regression on a restricted cubic spline of the log-odds."""
    x = log_odds(probabilities)
    grid = _grid(probabilities)
    rarer = min(len(np.unique(groups[side])) for side in (happened, ~happened))
    basis, at = _spline(x, log_odds(grid), rarer)
    fitted, reach = _banded(at, *_logistic(basis, happened, weights), groups)
    return Curve(grid, expit(fitted), expit(fitted - reach), expit(fitted + reach))


def quantity_curve(predictions: Floats, y: Floats, groups: Ints) -> Curve:
    """By least squares on a restricted cubic spline of the predictions."""
    grid = _grid(predictions)
    basis, at = _spline(predictions, grid, len(np.unique(groups)))
    fitted, reach = _banded(at, *_linear(basis, y), groups)
    return Curve(grid, fitted, fitted - reach, fitted + reach)


def net_benefit(probabilities: Floats, happened: Bools, weights: Floats) -> Floats:
    """Of treating those at or above each of `THRESHOLDS` (Vickers and Elkin 2006)."""
    reached = np.searchsorted(THRESHOLDS, probabilities, side="right")

    def treated(among: Bools) -> Floats:
        counts = np.bincount(reached[among], weights[among], minlength=len(THRESHOLDS) + 1)
        return np.cumsum(counts[::-1])[::-1][1:] / weights.sum()

    return treated(happened) - treated(~happened) * THRESHOLDS / (1 - THRESHOLDS)


def _grid(predicted: Floats) -> Floats:
    low, high = np.quantile(predicted, [0.01, 0.99])
    return np.unique(np.linspace(low, high, POINTS))


def _spline(x: Floats, grid: Floats, size: int) -> tuple[Floats, Floats]:
    """A basis at `x` and at `grid`. The fewer independent samples (`size`), the less it bends."""
    both = (np.concatenate([x, grid]) - x.mean()) / (x.std() or 1)
    quantiles = KNOTS if size >= 50 else (0.1, 0.5, 0.9)
    knots = np.unique(np.quantile(both[: len(x)], quantiles))
    columns = [np.ones(len(both)), both]
    if size >= 15 and len(knots) > 2:
        cubes = [np.maximum(both - knot, 0) ** 3 for knot in knots]
        bends = [(cubes[j] - cubes[-1]) / (knots[-1] - knots[j]) for j in range(len(knots) - 1)]
        columns += [bend - bends[-1] for bend in bends[:-1]]
    basis = np.column_stack(columns)
    return basis[: len(x)], basis[len(x) :]


def _linear(columns: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and each sample's influence on them: (samples, coefficients)."""
    solve = np.linalg.pinv(columns)
    coefficients = solve @ y
    return coefficients, (solve * (y - columns @ coefficients)).T


def _logistic(
    columns: Floats, happened: Bools, weights: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """As `_linear`, by Newton's method."""
    coefficients = np.zeros(columns.shape[1])
    for _ in range(100):
        expected = expit(columns @ coefficients + offset)
        curvature = (columns.T * (weights * expected * (1 - expected))) @ columns
        inverse = np.linalg.inv(curvature + RIDGE * np.eye(len(coefficients)))
        influence = (columns.T * (weights * (happened - expected))).T @ inverse
        change = influence.sum(axis=0) - RIDGE * inverse @ coefficients
        largest = np.abs(change).max()
        if largest < 1e-7:
            break
        coefficients += change / max(largest / 2, 1)  # a whole step can overshoot
    return coefficients, influence


def _last(coefficients: Floats, influence: Floats) -> Part:
    return Part(float(coefficients[-1]), influence[:, -1])


def _banded(
    at: Floats, coefficients: Floats, influence: Floats, groups: Ints
) -> tuple[Floats, Floats]:
    """The fit at the rows of `at`, and the half-width of its band, clustered by group."""
    sums = np.column_stack([np.bincount(groups, column) for column in influence.T])
    return at @ coefficients, ndtri(0.975) * np.linalg.norm(sums @ at.T, axis=0)
