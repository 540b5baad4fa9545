"""Figures of class probabilities. With more than two classes, a curve is the mean over them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.cohort import Target
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.chart import Chart, Plot, Series
from fusebench.report.figures.rows import Row, RowChart
from fusebench.report.figures.style import GUIDE, Style
from fusebench.report.templating import cell
from fusebench.stats.auroc import placements
from fusebench.stats.estimate import stratum_weights
from fusebench.stats.metrics import confusion, sweep

GRID = np.linspace(0, 1, 301)
MOST_CLASSES = 12
"""For a confusion table."""
LONGEST_HEADING = 30
"""Classes are numbered in a confusion table where their names have more letters than this."""


def roc(
    predictions: pd.DataFrame,
    strata: Mapping[str, Ints],
    board: pd.DataFrame,
    target: Target,
    styles: Mapping[str, Style],
) -> Chart | None:
    """The area under each curve is the leaderboard's AUROC. `board` is indexed by method."""
    curves = {}
    for method in styles:
        own = predictions[predictions.method == method]
        layers = strata.get(method, np.zeros((len(own), len(target.classes)), int))
        each = [
            sensitivities(scores, positive, layers[rows, k])
            for rows, k, scores, positive in _against_the_rest(own, target)
        ]
        if known := [curve for curve in each if curve is not None]:
            curves[method] = Series(
                np.r_[0, GRID], np.r_[0, np.mean(known, axis=0)], styles[method]
            )
    if not curves:
        return None
    series = [Series([0, 1], [0, 1], GUIDE), *reversed(curves.values())]
    panel = Plot(Axis.over(0, 1), Axis.over(0, 1), series)
    legend = _legend(curves, board, "auroc")
    return Chart("ROC curve", "1 - specificity", "Sensitivity", [panel], legend)


def sensitivities(scores: Floats, positive: Bools, strata: Ints) -> Floats | None:
    """The ROC curve at `GRID`, of the pairs within strata; None where there is no such pair.

    It is the distribution of the positives' placement values (Pepe and Cai 2004): the share of a
    stratum's negatives that score higher. A positive that ties with some is spread over them.
    """
    ranks = 2.0 * np.unique(scores, return_inverse=True)[1]
    with_ties, pairs = placements(ranks + positive, positive, strata)
    without_ties, _ = placements(ranks - positive, positive, strata)
    used = positive & (pairs > 0)
    if not used.any():
        return None
    start = 1 - with_ties[used] / pairs[used]
    end = 1 - without_ties[used] / pairs[used]
    short_of = np.clip((end - GRID[:, None] - 1e-9) / np.maximum(end - start, 1e-12), 0, 1)
    return 1 - np.average(short_of, axis=1, weights=(stratum_weights(strata) * pairs)[used])


def precision_recall(
    predictions: pd.DataFrame, board: pd.DataFrame, target: Target, styles: Mapping[str, Style]
) -> Chart | None:
    curves = {}
    for method, style in styles.items():
        own, each = predictions[predictions.method == method], []
        for _, _, scores, positive in _against_the_rest(own, target):
            _, true, false = sweep(scores, positive)
            each.append((true / (true + false))[np.searchsorted(true / true[-1], GRID[1:])])
        if each:
            curves[method] = Series(GRID[1:], np.mean(each, axis=0), style)
    if not curves:
        return None
    panel = Plot(Axis.over(0, 1), Axis.over(0, 1), list(reversed(curves.values())))
    legend = _legend(curves, board, "auprc")
    return Chart("Precision-recall curve", "Recall (sensitivity)", "Precision", [panel], legend)


def confusions(predictions: pd.DataFrame, target: Target) -> RowChart | None:
    """Of one method in one repeat."""
    names = headings = list(target.classes)
    if len(names) > MOST_CLASSES:
        return None
    called = predictions[[f"p_{name}" for name in names]].to_numpy().argmax(axis=1)
    counts = confusion(pd.Index(names).get_indexer(predictions.label), called, len(names))
    if sum(map(len, names)) > LONGEST_HEADING:
        headings = [f"({k + 1})" for k in range(len(names))]
        names = [f"{number} {name}" for number, name in zip(headings, names, strict=True)]
    rows = [
        Row([name], list(map(str, own)), shades=(own / max(own.sum(), 1)).tolist())
        for name, own in zip(names, counts, strict=True)
    ]
    return RowChart("True against predicted class", ["true class"], headings, rows)


def _against_the_rest(
    predictions: pd.DataFrame, target: Target
) -> Iterator[tuple[Ints, int, Floats, Bools]]:
    """For each repeat and class of interest: its rows, its number, its scores, and who is in it."""
    judged = range(len(target.classes)) if target.positive is None else [target.positive]
    repeats = predictions.groupby("repeat").indices.values()
    for k in judged:
        scores = predictions[f"p_{target.classes[k]}"].to_numpy()
        positive = (predictions.label == target.classes[k]).to_numpy()
        for rows in repeats:
            if 0 < positive[rows].sum() < len(rows):
                yield rows, k, scores[rows], positive[rows]


def _legend(curves: Mapping[str, Series], board: pd.DataFrame, score: str) -> dict[str, Style]:
    """With each method's number of samples, where they differ."""
    legend = {}
    for method, series in curves.items():
        label = f"{method}: {score.upper()} {cell(board[score][method])}"
        if board.n[list(curves)].nunique() > 1:
            label += f" (n = {board.n[method]:,})"
        legend[label] = series.style
    return legend
