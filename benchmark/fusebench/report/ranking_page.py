"""`index.html`: the leaderboard of several studies, as one self-contained page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from fusebench.analysis.presenters import PRESENTERS
from fusebench.analysis.ranking import LEVEL, Ranking, Standing
from fusebench.report.canvas import GREY, INK, MODALITY_COLOURS, panels, render, short
from fusebench.report.page import TEMPLATES

ACCENT = MODALITY_COLOURS[0]


@dataclass(frozen=True)
class TaskEntry:
    """What the page says about a task, beside its scores."""

    summary: Mapping[str, Any]
    report: str | None
    """Its page, relative to this one."""


def ranking_page(
    ranking: Ranking, tasks: Mapping[str, TaskEntry], errors: Mapping[str, str]
) -> str:
    """`errors` are the messages of the studies that have no results."""
    scores = ranking.scores
    caveats: dict[str, list[str]] = {}
    for name, task in tasks.items():
        for caveat in task.summary["caveats"]:
            caveats.setdefault(caveat, []).append(name)
    return TEMPLATES.get_template("ranking.html.jinja").render(
        board=ranking.leaderboard.to_dict("records"),
        cells={(row["task"], row["method"]): row for row in scores.to_dict("records")},
        best=scores.groupby("task").score.max().to_dict(),
        tasks=tasks,
        cohorts=scores.cohort.nunique(),
        simulated=any(task.summary["simulated"] for task in tasks.values()),
        caveats=caveats,
        errors=errors,
        standings=[(own, render(partial(critical_difference, own))) for own in ranking.standings],
        cost=render(partial(accuracy_against_cost, ranking.leaderboard)),
        level=LEVEL,
        metrics={presenter.metric: presenter.title for presenter in PRESENTERS.values()},
    )


def critical_difference(standing: Standing) -> Figure:
    """Each method hangs from its mean rank on an axis. A bar joins those not shown to differ."""
    mean_ranks, cliques = standing.mean_ranks, standing.cliques
    count = len(mean_ranks)
    on_left = (count + 1) // 2
    first_label = 0.5 * len(cliques) + 1
    depth = first_label + on_left
    figure, (axes,) = panels(0.6 + 0.2 * depth)
    left, right = 1 - 0.03 * count, 1.03 * count
    for number, (method, rank) in enumerate(mean_ranks.items()):
        is_left = number < on_left
        row = first_label + (number if is_left else count - 1 - number)
        edge = left if is_left else right
        axes.plot([rank, rank, edge], [0, row, row], color=INK, linewidth=0.8)
        axes.annotate(
            f"{short(str(method), 24)} ({rank:.2f})",
            (edge, row),
            (-4 if is_left else 4, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
        )
    for number, (first, last) in enumerate(cliques):
        ends = mean_ranks.iloc[[first, last]]
        axes.plot(ends, [0.5 * (number + 1)] * 2, color=ACCENT, linewidth=3.5)
    axes.set(xlim=(left, right), ylim=(depth, 0), yticks=[], xlabel="Mean rank (1 is the best)")
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.xaxis.set_ticks_position("top")
    axes.xaxis.set_label_position("top")
    axes.spines[:].set_visible(False)
    axes.spines["top"].set(visible=True, bounds=(1, count))
    return figure


def accuracy_against_cost(leaderboard: pd.DataFrame) -> Figure | None:
    """Mean rank against processor time for a task. A line joins the unbeaten methods."""
    board = leaderboard[leaderboard.seconds > 0]
    if board.empty:
        return None
    cost = (board.seconds / (board.tasks - board.failures)).to_numpy()
    rank = board.mean_rank.to_numpy()
    by_cost = np.lexsort([rank, cost])
    front = by_cost[rank[by_cost] == np.minimum.accumulate(rank[by_cost])]
    figure, (axes,) = panels(max(2.8, 1 + 0.2 * len(board)))
    axes.scatter(cost, rank, color=GREY, zorder=2)
    axes.plot(cost[front], rank[front], "o-", color=ACCENT, linewidth=1, zorder=3)
    # The names stand in a column, in the order of the ranks, so that none covers another.
    heights = np.linspace(0.94, 0.06, len(board))
    for method, x, y, height in zip(board.method, cost, rank, heights, strict=True):
        axes.annotate(
            short(method, 24),
            (x, y),
            (1.02, height),
            textcoords="axes fraction",
            va="center",
            arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "relpos": (0, 0.5)},
        )
    axes.set(xscale="log", xlabel="Processor seconds for a task", ylabel="Mean rank")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(cost.min() / 1.7, cost.max() * 1.7)
    axes.invert_yaxis()
    return figure
