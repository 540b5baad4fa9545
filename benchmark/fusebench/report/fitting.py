"""Figures of the fitting: losses, tuning, and what preparation did to the values."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.core.preparation import Scaler
from fusebench.report.canvas import (
    CLASS_COLOURS,
    GREY,
    INK,
    Palette,
    label_rows,
    legend,
    panels,
    rows_height,
    short,
)

SAMPLED_FEATURES = 200


def _grid(count: int, height: float, **sharing: bool) -> tuple[Figure, list]:
    columns = count if count <= 4 else 3
    rows = -(-count // columns)
    figure, axes = panels(0.5 + height * rows, columns, rows, **sharing)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def losses(result: Result) -> Figure | None:
    if not len(result.losses):
        return None
    methods = result.losses[
        result.losses.method.isin(
            result.leaderboard.method[result.leaderboard.role == "integrator"]
        )
    ]
    figure, all_axes = _grid(methods.method.nunique(), 1.9, sharey=True)
    for axes, (method, own) in zip(all_axes, methods.groupby("method", sort=False), strict=True):
        for _, fold in own[own.repeat == 0].groupby("fold"):
            axes.plot(fold.epoch, fold.training_loss, color=GREY, linewidth=1)
            axes.plot(fold.epoch, fold.validation_loss, color=INK, linewidth=1)
        axes.set(title=short(str(method)), xlabel="Epoch")
    all_axes[0].set_ylabel("Cross-entropy")
    legend(figure, [("training", GREY), ("validation", INK)])
    return figure


def tuning(result: Result) -> Figure | None:
    trials = result.trials
    trials = trials[trials.state != "path"] if len(trials) else trials
    if not len(trials) or not trials.trial.any():
        return None
    keys = ["method", "repeat", "fold"]
    trials = trials.assign(
        kind=trials.method.str.rpartition("/")[2],
        gained=trials.groupby(keys).best_loss.transform("first") - trials.best_loss,
        # A pruned trial has no comparable loss, but it did rank last.
        standing=trials.loss.where(trials.state == "complete", np.inf)
        .groupby([trials[k] for k in keys])
        .rank(pct=True),
    )
    trials = trials[~trials.kind.str.contains(":")]
    kinds = [
        (str(kind), own) for kind, own in trials.groupby("kind", sort=False) if own.trial.any()
    ][: len(CLASS_COLOURS)]
    if not kinds:
        return None
    colours = dict(zip((kind for kind, _ in kinds), CLASS_COLOURS, strict=False))
    shares = [
        (kind, name, share) for kind, own in kinds for name, share in _importance(own).items()
    ]
    shares = sorted(shares, key=lambda entry: -entry[2])[:12]
    figure, (history, importance) = panels(max(rows_height(len(shares)), 2) + 0.6, columns=2)
    for kind, own in kinds:
        mean = own.groupby("trial").gained.mean()
        history.plot(mean.index + 1, mean, color=colours[kind], marker=".")
    history.set(title="Tuning history", xlabel="Trial", ylabel="Log loss gained on the defaults")
    history.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    importance.barh(
        range(len(shares)),
        [entry[2] for entry in shares],
        color=[colours[entry[0]] for entry in shares],
    )
    importance.set(title="Parameter importance", xlabel="Share of variance")
    label_rows(importance, [entry[1] for entry in shares])
    legend(figure, list(colours.items()))
    return figure


def _importance(trials: pd.DataFrame) -> dict[str, float]:
    """For each setting, the share of the variance in the trials' standing between its terciles."""
    settings = pd.DataFrame(map(json.loads, trials.params), index=trials.index)
    standing, shares = trials.standing - trials.standing.mean(), {}
    for name, values in settings.items():
        bins = (
            np.ceil(3 * values.rank(pct=True)) if values.dtype.kind in "if" else values.astype(str)
        )
        between = standing.groupby(bins).transform("mean")
        shares[str(name)] = float((between**2).sum() / max((standing**2).sum(), 1e-12))
    return shares


def scaling(evaluation: Evaluation, palette: Palette) -> Figure | None:
    """On the first fold's training rows, for a sample of each modality's numeric features."""
    samples, pairs = evaluation.problem.samples[evaluation.problem.splits[0][0].train], {}
    for name in list(palette.modalities)[:12]:
        modality = samples.modalities[name]
        numeric = np.flatnonzero(~pd.Index(modality.features).isin(list(modality.levels)))
        columns = numeric[:: max(len(numeric) // SAMPLED_FEATURES, 1)]
        raw = modality.read(columns)
        if (known := ~np.isnan(raw)).any():
            pairs[name] = (
                raw[known].astype(float),
                Scaler.fit(modality, modality.features[columns], robust=True)[1][known],
            )
    if not pairs:
        return None
    figure, all_axes = panels(0.5 + 0.75 * len(pairs), columns=2, rows=len(pairs))
    for row, (name, sides) in enumerate(pairs.items()):
        for axes, values in zip(all_axes[2 * row :], sides, strict=False):
            low, high = np.quantile(values, [0.005, 0.995])
            counts, edges = np.histogram(
                values, 40, (low, max(high, low + max(abs(low) * 1e-3, 1e-9)))
            )
            axes.stairs(counts, edges, fill=True, color=palette.modalities[name])
            axes.set_yticks([])
            axes.ticklabel_format(axis="x", useOffset=False)
        all_axes[2 * row].set_ylabel(short(name, 18), rotation=0, ha="right", va="center")
    all_axes[0].set_title("As read")
    all_axes[1].set_title("After scaling")
    return figure
