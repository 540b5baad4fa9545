"""Figures of the fitting: losses, tuning, and what preparation did to the values."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fusebench.arrays import Floats, Ints
from fusebench.core.preparation import Scaler
from fusebench.data.samples import Samples
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.chart import Chart, Plot, Series
from fusebench.report.figures.rows import Row, RowChart
from fusebench.report.figures.style import COLOURS, GREY, Style, line_styles

LOSSES = {"training": Style(GREY, "3 2", 1), "validation": Style(COLOURS[0], width=1)}
MOST_SETTINGS = 12
FEWEST_TRIALS = 4
"""Among fewer, any setting that differs seems to explain the whole ranking."""
MOST_MODALITIES = 12
SAMPLED_FEATURES = 200
SAMPLED_ROWS = 500


def losses(table: pd.DataFrame) -> Chart | None:
    """A panel for each method of `table`, from the first repeat."""
    if table.empty:
        return None
    table = table[table.repeat == 0]
    y = Axis.over(table.training_loss, table.validation_loss, steps=4)
    panels = []
    for method, own in table.groupby("method", sort=False):
        series = [
            Series(fold.epoch, fold[f"{name}_loss"], style)
            for _, fold in own.groupby("fold")
            for name, style in LOSSES.items()
        ]
        panels.append(Plot(Axis.over(own.epoch, steps=4, whole=True), y, series, str(method)))
    return Chart("Training of the networks", "Epoch", "Loss", panels, LOSSES)


def searches(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The trials of each integrator and base learner that tried more than its defaults.

    They gain two columns: the loss `gained` on the defaults so far, and their `standing` in a fold.
    """
    if trials.empty:
        return {}
    trials = trials[trials.state != "path"]
    search = [trials.method, trials.repeat, trials.fold]
    # A pruned trial has no comparable loss, but it did rank last.
    final_loss = trials.loss.where(trials.state == "complete", np.inf)
    trials = trials.assign(
        gained=trials.best_loss.groupby(search).transform("first") - trials.best_loss,
        standing=final_loss.groupby(search).rank(pct=True),
    )
    by_learner = trials.groupby(trials.method.map(lambda name: name.rpartition("/")[2]), sort=False)
    return {str(name): own for name, own in by_learner if own.trial.any()}


def tuning(searched: dict[str, pd.DataFrame]) -> Chart | None:
    if not searched:
        return None
    styles = line_styles(searched)
    means = {name: own.groupby("trial").gained.mean() for name, own in searched.items()}
    series = [Series(mean.index + 1, mean, styles[name]) for name, mean in means.items()]
    x = Axis.over(*(own.x for own in series), whole=True)
    panel = Plot(x, Axis.over(0, *means.values()), series)
    return Chart("Tuning history", "Trial", "Loss gained on the defaults", [panel], styles)


def settings(searched: dict[str, pd.DataFrame]) -> RowChart | None:
    rows = [
        Row([name, setting], [f"{share:.0%}"], share)
        for name, trials in searched.items()
        if trials.trial.nunique() >= FEWEST_TRIALS
        for setting, share in _importance(trials).items()
    ]
    if not rows:
        return None
    rows = sorted(rows, key=lambda row: -row.value)[:MOST_SETTINGS]
    return RowChart("Which settings matter", ["method", "setting"], ["share"], rows, bars=True)


def _importance(trials: pd.DataFrame) -> dict[str, float]:
    """For each setting, the share of the variance in the trials' standing between its terciles."""
    standing = trials.standing - trials.standing.mean()
    shares = {}
    for name, values in pd.DataFrame(map(json.loads, trials.params), index=trials.index).items():
        is_number = values.dtype.kind in "if"
        bins = np.ceil(3 * values.rank(pct=True)) if is_number else values.astype(str)
        between = standing.groupby(bins).transform("mean")
        shares[str(name)] = float((between**2).sum() / max((standing**2).sum(), 1e-12))
    return shares


def scaling(samples: Samples, modalities: Sequence[str]) -> Chart | None:
    """For some of the `samples`, and some of each modality's numeric features."""
    panels = []
    for name in modalities[:MOST_MODALITIES]:
        modality = samples.modalities[name]
        modality = modality.take(_some(np.flatnonzero(modality.present), SAMPLED_ROWS))
        numeric = ~pd.Index(modality.features, object).isin(list(modality.levels))
        columns = _some(np.flatnonzero(numeric), SAMPLED_FEATURES)
        raw = modality.read(columns)
        if (known := ~np.isnan(raw)).any():
            _, scaled = Scaler.fit(modality, modality.features[columns], robust=True)
            panels.append(_histogram(raw[known].astype(float), f"{name}, as read"))
            panels.append(_histogram(scaled[known], "after scaling"))
    return Chart("The features' values", "", "", panels, aspect=0.3) if panels else None


def _some(indices: Ints, most: int) -> Ints:
    return indices[:: len(indices) // most + 1]


def _histogram(values: Floats, title: str) -> Plot:
    x = Axis.over(np.quantile(values, [0.005, 0.995]), steps=3)
    counts, edges = np.histogram(values.astype(float), 40, (x.start, x.end))
    bars = Series.band(np.repeat(edges, 2)[1:-1], 0, np.repeat(counts, 2), Style(COLOURS[0]), 0.8)
    return Plot(x, Axis(0, 1.05 * max(counts.max(), 1), {}), [bars], title)
