"""Figures of the leaderboard of several studies."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fusebench.analysis.ranking import Standing
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.chart import NARROWEST, Chart, Plot, Series
from fusebench.report.figures.style import COLOURS, GREY, LINE, MARKERS, Style, printable

LEADER = Style(GREY, width=0.7)
CLIQUE = Style(COLOURS[0], width=4)
FRONT = Style(COLOURS[0])
METHOD = Style(width=2, marker=MARKERS[0])


def critical_difference(standing: Standing) -> Chart:
    """Each method rises from its mean rank on an axis. A bar joins those not shown to differ."""
    mean_ranks, count = standing.mean_ranks, len(standing.mean_ranks)
    x = Axis.over(1, count, steps=8, whole=True)
    top = 0.5 * len(standing.cliques) + count + 1
    series, names = [], {}
    for number, (method, rank) in enumerate(mean_ranks.items()):
        height = top - 1 - number
        series.append(Series([rank, rank, x.end], [0, height, height], Style(width=1)))
        names[height] = printable(f"{method} ({rank:.2f})")
    for number, (first, last) in enumerate(standing.cliques):
        series.append(Series(mean_ranks.iloc[[first, last]], [0.5 * (number + 1)] * 2, CLIQUE))
    panel = Plot(x, Axis(0, top, {}), series, names=names)
    title = "Critical-difference diagram"
    return Chart(title, "Mean rank (1 is the best)", "", [panel], aspect=_aspect(top))


def accuracy_against_cost(leaderboard: pd.DataFrame) -> Chart | None:
    """Mean rank against processor time for a task. A line joins the unbeaten methods."""
    board = leaderboard[leaderboard.seconds > 0]
    if board.empty:
        return None
    cost = np.log10((board.seconds / (board.tasks - board.failures)).to_numpy())
    rank = board.mean_rank.to_numpy()
    by_cost = np.lexsort([rank, cost])
    front = by_cost[rank[by_cost] == np.minimum.accumulate(rank[by_cost])]
    powers = Axis.over(np.floor(cost.min()), np.ceil(cost.max()), whole=True)
    x = Axis(powers.start, powers.end, {power: f"{10**power:g}" for power in powers.ticks})
    ranks = Axis.over(rank)
    y = Axis(ranks.end, ranks.start, ranks.ticks)
    # The names stand in a column, in the order of the ranks, so that none covers another.
    heights = np.linspace(y.end, y.start, len(board) + 2)[1:-1].tolist()
    series = [
        Series([own_cost, x.end], [own_rank, height], LEADER)
        for own_cost, own_rank, height in zip(cost, rank, heights, strict=True)
    ]
    series += [Series(cost[front], rank[front], FRONT), Series(cost, rank, METHOD)]
    panel = Plot(x, y, series, names=dict(zip(heights, map(printable, board.method), strict=True)))
    titles = "Accuracy against cost", "Processor seconds for a task", "Mean rank"
    return Chart(*titles, [panel], aspect=max(_aspect(len(board) + 4), 0.8))


def _aspect(lines: float) -> float:
    """That of a panel which has this many lines of text beside it."""
    return 1.3 * LINE * lines / NARROWEST
