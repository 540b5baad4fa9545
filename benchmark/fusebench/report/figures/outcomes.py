"""How well a method predicts each kind of outcome, in a study or in a validation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fusebench.analysis.presenters import Presenter
from fusebench.arrays import Floats, Ints
from fusebench.report.figures import classes
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.chart import Chart, Plot, Series
from fusebench.report.figures.rows import RowChart
from fusebench.report.figures.style import (
    COLOURS,
    GREY,
    GUIDE,
    INK,
    MAIN,
    MARKERS,
    Style,
    method_styles,
)

Figures = dict[str, Chart | RowChart]
"""By the name of the file, less `.svg`."""

MOST_METHODS = 5
MOST_POINTS = 2_000
SAMPLE = Style(COLOURS[0], width=0.8, marker=MARKERS[0])
TREAT_ALL = Style(GREY, width=1.2)
RISK_GROUPS = {
    "low": Style(COLOURS[0], "7 2"),
    "middle": Style(INK, "2 2"),
    "high": Style(COLOURS[1]),
}


@dataclass(frozen=True, eq=False)
class Tables:
    """With the columns of the result files."""

    predictions: pd.DataFrame
    leaderboard: pd.DataFrame
    curves: Mapping[str, pd.DataFrame]
    """By name, as `Presenter.curves` gives them."""
    strata: Mapping[str, Ints] = field(default_factory=dict)
    """For each method, (its rows of `predictions`, classes): which of them the leaderboard's AUROC
    compares. By default, all with all."""


def outcome_figures(presenter: Presenter, tables: Tables, methods: Sequence[str]) -> Figures:
    """The first of `methods` is the model of interest, and the others are its baselines."""
    styles = method_styles(methods[:MOST_METHODS])
    predictions = tables.predictions[tables.predictions.method.isin(styles)]
    model = predictions[(predictions.method == methods[0]) & (predictions.repeat == 0)]
    target = presenter.target
    if model.empty:
        return {}
    drawn: Mapping[str, Chart | RowChart | None] = {}
    if target.kind == "classification":
        board = tables.leaderboard.set_index("method")
        drawn = {
            "roc": classes.roc(predictions, tables.strata, board, target, styles),
            "precision_recall": classes.precision_recall(predictions, board, target, styles),
            "confusion": classes.confusions(model, target),
        }
    elif target.kind == "regression":
        shown = model.sample(min(len(model), MOST_POINTS), random_state=0)
        drawn = {"predicted": predicted(shown), "residuals": residuals(shown)}
    figures = {name: figure for name, figure in drawn.items() if figure}
    for name, draw in [
        ("kaplan_meier", kaplan_meier),
        ("auc_over_time", auc_over_time),
        ("calibration_curve", calibration),
        ("decision_curve", decision),
    ]:
        table = tables.curves.get(name, pd.DataFrame())
        if len(table) and (table.method == methods[0]).any():
            present = {m: style for m, style in styles.items() if m in set(table.method)}
            figures[name] = draw(table[table.method.isin(present)], present)
    return figures


def predicted(predictions: pd.DataFrame) -> Chart:
    axis = Axis.over(predictions.label, predictions.prediction)
    series = [_diagonal(axis), Series(predictions.label, predictions.prediction, SAMPLE)]
    title = "Predicted against observed"
    return Chart(title, "Observed", "Predicted", [Plot(axis, axis, series)])


def residuals(predictions: pd.DataFrame) -> Chart:
    errors = predictions.label - predictions.prediction
    x, y = Axis.over(predictions.prediction), Axis.over(errors, -errors, steps=6)
    series = [_level(x, 0), Series(predictions.prediction, errors, SAMPLE)]
    return Chart("Residuals", "Predicted", "Observed less predicted", [Plot(x, y, series)])


def kaplan_meier(table: pd.DataFrame, styles: Mapping[str, Style]) -> Chart:
    """Of the first method's risk groups."""
    table = table[table.method == next(iter(styles))]
    groups = {name: RISK_GROUPS[name] for name in table.risk_group.unique()}
    x = Axis.over(0, table.time)
    series, at_risk = [], {}
    for name, style in groups.items():
        own = table[table.risk_group == name]
        times = np.r_[0, np.repeat(own.time, 2)]
        series.append(Series.band(times, _steps(own.low), _steps(own.high), style))
        series.append(Series(times, _steps(own.survival), style))
        at_risk[name] = np.r_[own.at_risk, 0][np.searchsorted(own.time, list(x.ticks))].tolist()
    return Chart(
        "Kaplan-Meier curves by predicted risk",
        "Time",
        "Share without the event",
        [Plot(x, Axis.over(0, 1), series)],
        {f"{name} risk": style for name, style in groups.items()},
        at_risk,
    )


def auc_over_time(table: pd.DataFrame, styles: Mapping[str, Style]) -> Chart:
    x, y = Axis.over(0, table.time), Axis.over(0.5, 1, table.auc, table.low)
    series = [_level(x, 0.5), *_with_band(table, styles, "time", "auc")]
    first = table[table.method == next(iter(styles))]
    series.append(Series(first.time, first.auc, Style(marker=MARKERS[0])))
    return Chart("AUC over time", "Time", "AUC", [Plot(x, y, series)], styles)


def calibration(table: pd.DataFrame, styles: Mapping[str, Style]) -> Chart:
    """With a panel for each class, where the table has several."""
    parts = _by_class(table)
    is_risk = "class" in table or "time" in table
    values = [table.predicted, table.observed, *([0, table.high] if is_risk else [])]
    axis = Axis.over(*values, steps=6 if len(parts) == 1 else 3)
    panels = [
        Plot(axis, axis, [_diagonal(axis), *_with_band(own, styles, "predicted", "observed")], name)
        for name, own in parts.items()
    ]
    titles = ("Predicted probability", "Observed share") if is_risk else ("Predicted", "Observed")
    return Chart(f"Calibration{_by_when(table)}", *titles, panels, styles)


def decision(table: pd.DataFrame, styles: Mapping[str, Style]) -> Chart:
    parts = _by_class(table)
    panels = []
    steps = 5 if len(parts) == 1 else 3
    for name, own in parts.items():
        first = own[own.method == next(iter(styles))]
        best = max(own.net_benefit.max(), own.treat_all.max())
        useful = own.threshold[own.net_benefit > 0].to_numpy().max(initial=0.05)
        x = Axis.over(0, min(1.3 * useful, 1), steps=steps)
        y = Axis.over(-0.15 * best, best, steps=steps + 1)
        series = [_level(x, 0), Series(first.threshold, first.treat_all, TREAT_ALL)]
        series += _lines(own, styles, "threshold", "net_benefit")
        panels.append(Plot(x, y, series, name))
    legend = {**styles, "act on everyone": TREAT_ALL, "act on no one": GUIDE}
    title = f"Decision curve{_by_when(table)}"
    return Chart(title, "Threshold probability", "Net benefit", panels, legend)


def _by_class(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if "class" not in table:
        return {"": table}
    return {str(name): own for name, own in table.groupby("class", sort=False)}


def _by_when(table: pd.DataFrame) -> str:
    return f": the event by time {table.time.iloc[0]:g}" if "time" in table else ""


def _lines(table: pd.DataFrame, styles: Mapping[str, Style], x: str, y: str) -> list[Series]:
    """One for each method, the first on top."""
    rows = {method: table[table.method == method] for method in styles}
    return [Series(rows[method][x], rows[method][y], styles[method]) for method in styles][::-1]


def _with_band(table: pd.DataFrame, styles: Mapping[str, Style], x: str, y: str) -> list[Series]:
    """The methods' lines, over the first one's confidence band."""
    first = table[table.method == next(iter(styles))]
    return [Series.band(first[x], first.low, first.high, MAIN), *_lines(table, styles, x, y)]


def _steps(values: pd.Series) -> Floats:
    """The corners of a curve that starts at 1, and drops to each value in turn."""
    return np.repeat(np.r_[1, values], 2)[:-1]


def _diagonal(axis: Axis) -> Series:
    return Series([axis.start, axis.end], [axis.start, axis.end], GUIDE)


def _level(x: Axis, height: float) -> Series:
    return Series([x.start, x.end], [height, height], GUIDE)
