"""Figures of how well the methods did."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.arrays import Floats, Ints
from fusebench.report.canvas import (
    GREY,
    INK,
    Palette,
    label_rows,
    legend,
    panels,
    rows_height,
    short,
)
from fusebench.stats.metrics import confusion, reliability, sweep

GRID = np.linspace(0, 1, 201)


def forest(
    table: pd.DataFrame, label: str, value: str, colours: list[str], axis: str, margin: float
) -> Figure:
    figure, [axes] = panels(rows_height(len(table)) + 0.3)
    rows = np.arange(len(table))
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.axvline(margin, color=GREY, linestyle="--", linewidth=0.8)
    axes.hlines(rows, table.ci_low, table.ci_high, colors=colours, linewidth=2)
    axes.scatter(table[value], rows, c=colours, zorder=3)
    label_rows(axes, table[label])
    axes.set_xlabel(axis)
    return figure


def gains(result: Result, palette: Palette) -> Figure | None:
    best = result.summary["best_single"]
    if not best:
        return None
    table = result.comparisons[result.comparisons.baseline == best].sort_values(
        "delta_auroc", ascending=False
    )
    axis = f"Gain in AUROC over {short(best)}"
    return forest(
        table,
        "method",
        "delta_auroc",
        [palette(m) for m in table.method],
        axis,
        result.summary["margin"],
    )


def ablations(result: Result, palette: Palette) -> Figure | None:
    table = result.ablations
    if not len(table):
        return None
    return forest(
        table,
        "ablation",
        "auroc_lost",
        [palette(a) for a in table.ablation],
        "AUROC lost",
        result.summary["margin"],
    )


def _held_out(evaluation: Evaluation, method: str) -> tuple[Floats, Ints]:
    """The first repeat's predictions, with their labels."""
    probabilities = evaluation.records[method].predictions[0]
    scored = ~np.isnan(probabilities[:, 0])
    return probabilities[scored], evaluation.problem.y[scored]


def curves(evaluation: Evaluation, palette: Palette) -> Figure | None:
    methods = [*evaluation.having("baseline"), *({evaluation.primary} & evaluation.records.keys())]
    if not methods:
        return None
    figure, (roc, precision, calibration) = panels(2.9, columns=3, sharex=True, sharey=True)
    positive = evaluation.problem.target.positive
    for method in methods:
        p, y = _held_out(evaluation, method)
        style = {
            "color": palette(method),
            "linewidth": 1.8 if method == evaluation.primary else 1.1,
        }
        rates, precisions = [], []
        for k in np.unique(y) if positive is None else [positive]:
            _, true, false = sweep(p[:, k], y == k)
            if len(y) and true[-1] and false[-1]:
                rates.append(
                    np.interp(GRID, np.r_[0, false] / false[-1], np.r_[0, true] / true[-1])
                )
                precisions.append((true / (true + false))[np.searchsorted(true / true[-1], GRID)])
        if rates:
            roc.plot(np.r_[0, GRID], np.r_[0, np.mean(rates, axis=0)], **style)  # type: ignore[arg-type]
            precision.plot(GRID, np.mean(precisions, axis=0), **style)  # type: ignore[arg-type]
        pair = (
            (p.max(axis=1), p.argmax(axis=1) == y)
            if positive is None
            else (p[:, positive], y == positive)
        )
        claimed, seen, sizes = reliability(*pair)
        calibration.plot(claimed[sizes >= 5], seen[sizes >= 5], marker=".", **style)  # type: ignore[arg-type]
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle=":")
    roc.set(
        title="ROC",
        xlabel="1 - specificity",
        ylabel="Sensitivity",
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
    )
    precision.set(title="Precision-recall", xlabel="Recall", ylabel="Precision")
    calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")
    legend(figure, [(method, palette(method)) for method in reversed(methods)])
    return figure


def confusions(evaluation: Evaluation, result: Result) -> Figure | None:
    methods = [
        name
        for name in (evaluation.primary, result.summary["best_single"])
        if name in evaluation.records
    ]
    classes = [short(name, 14) for name in evaluation.problem.target.classes]
    if not methods or len(classes) > 12:
        return None
    figure, all_axes = panels(min(1.5 + 0.3 * len(classes), 4.2), columns=len(methods), sharey=True)
    for axes, method in zip(all_axes, methods, strict=True):
        p, y = _held_out(evaluation, method)
        counts = confusion(y, p.argmax(axis=1), len(classes))
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        places = np.arange(len(classes))
        axes.pcolormesh(places, places, shares, cmap="Greys", vmin=0, vmax=1.15)
        for (row, column), count in np.ndenumerate(counts):
            axes.text(
                column,
                row,
                str(count),
                ha="center",
                va="center",
                color="white" if shares[row, column] > 0.6 else INK,
            )
        slanted = len(classes) * max(map(len, classes)) > 36
        axes.set_xticks(places, classes, rotation=40 * slanted, ha="right" if slanted else "center")
        label_rows(axes, classes)
        axes.set(title=short(method), xlabel="Predicted")
    all_axes[0].set_ylabel("True")
    return figure


def folds(result: Result, palette: Palette) -> Figure | None:
    board = result.leaderboard[result.leaderboard.role != "base model"]
    if not len(board) or result.fold_scores.fold.nunique() < 2:
        return None
    figure, [axes] = panels(rows_height(len(board)))
    rows = {method: row for row, method in enumerate(board.method)}
    scores = result.fold_scores[result.fold_scores.method.isin(rows)]
    axes.scatter(
        scores.auroc,
        scores.method.map(rows),
        c=[palette(m) for m in scores.method],
        s=16,
        alpha=0.7,
    )
    axes.scatter(board.auroc, range(len(board)), marker="|", color=INK, s=140)
    label_rows(axes, board.method)
    axes.set_xlabel("AUROC")
    return figure


def weights(result: Result, palette: Palette) -> Figure | None:
    if not len(result.weights):
        return None
    means = result.weights.pivot_table("weight", "member", "method", sort=False)
    differing = [method for method in means if means[method].std() > 1e-9]
    shown = sorted(differing, key=lambda method: method != palette.primary)[:3]
    if not shown:
        return None
    means = means.sort_values(shown[0], ascending=False).head(20)
    figure, all_axes = panels(rows_height(len(means)) + 0.2, columns=len(shown), sharey=True)
    for axes, method in zip(all_axes, shown, strict=True):
        axes.barh(
            range(len(means)), means[method], color=[palette(member) for member in means.index]
        )
        axes.set(title=short(str(method)), xlabel="Mean weight")
        axes.tick_params(axis="y", length=0)
    label_rows(all_axes[0], means.index)
    return figure
