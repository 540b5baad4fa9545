"""Scores and gains with their intervals, as forest plots."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from fusebench.analysis.presenters import Presenter
from fusebench.report.figures.rows import Row, RowChart
from fusebench.report.templating import gain_interval, score, score_interval, signed


def gains(
    title: str, table: pd.DataFrame, by: str, rules: Sequence[float] = (0,), strong: Any = None
) -> RowChart | None:
    """A row for each of `table`, named by its column `by`. The one named `strong` stands out."""
    rows = [
        Row(
            [row[by]],
            [f"{row['n']:,}", signed(row["gain"]), gain_interval(row)],
            row["gain"],
            row["ci_low"],
            row["ci_high"],
            strong=row[by] == strong,
        )
        for row in table.to_dict("records")
    ]
    return RowChart(title, [by], ["n", "difference", "90% CI"], rows, rules=rules) if rows else None


def subgroups(table: pd.DataFrame, presenter: Presenter, overall: float) -> RowChart | None:
    """Of one method's rows of `subgroup_scores`."""
    counts = {}
    if presenter.target.kind == "survival":
        counts["events"] = "events"
    elif presenter.target.positive is not None:
        positive = presenter.target.classes[presenter.target.positive]
        counts[f"n_{positive}"] = "positives"
    rows = [
        _scored(f"{row['column']}: {row['value']}", row, presenter.metric, ["n", *counts])
        for row in table.to_dict("records")
    ]
    if not rows:
        return None
    headings = ["n", *counts.values(), presenter.title, "95% CI"]
    title = f"{presenter.title} in each subgroup"
    return RowChart(title, ["subgroup"], headings, rows, rules=[overall])


def folds(board: pd.DataFrame, by_fold: pd.DataFrame, presenter: Presenter) -> RowChart | None:
    if board.empty or by_fold.fold.nunique() < 2:
        return None
    metric, rows = presenter.metric, []
    for row in board.to_dict("records"):
        dots = by_fold[metric][by_fold.method == row["method"]].tolist()
        rows.append(Row([row["method"]], [score(row, metric)], row[metric], dots=dots))
    title = f"{presenter.title} in each fold"
    chance = presenter.scorer_type.chance
    return RowChart(title, ["method"], [presenter.title], rows, rules=[chance])


def _scored(name: str, row: Mapping[str, Any], metric: str, counts: Iterable[str]) -> Row:
    numbers = [*(f"{row[count]:,}" for count in counts), score(row, metric)]
    bounds = (row.get(f"{metric}_{side}", float("nan")) for side in ("low", "high"))
    return Row([name], [*numbers, score_interval(row, metric)], row[metric], *bounds)
