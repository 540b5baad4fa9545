"""`index.html`: the leaderboard of several studies, as one self-contained page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fusebench.analysis.presenters import PRESENTERS
from fusebench.analysis.ranking import LEVEL, Ranking
from fusebench.report.figures.ranks import accuracy_against_cost, critical_difference
from fusebench.report.templating import TEMPLATES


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
        standings=[(own, critical_difference(own)) for own in ranking.standings],
        cost=accuracy_against_cost(ranking.leaderboard),
        level=LEVEL,
        metrics={presenter.metric: presenter.title for presenter in PRESENTERS.values()},
    )
