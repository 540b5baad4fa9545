"""Maps of the embeddings of one fitted model, training beside held-out samples."""

from __future__ import annotations

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.chart import Chart, Plot, Series
from fusebench.report.figures.style import marker_styles
from fusebench.report.figures.tsne import tsne
from fusebench.report.reports import has_umap

POINTS = 120
"""The most samples of each set that are drawn."""
MOST_SPACES = 5
"""Of one integrator."""
SETS = ("training", "held-out")
NOT_DIMENSIONS = ["sample_id", "set", "label"]


def shown(spaces: Collection[tuple[str, str]], primary: str) -> list[tuple[str, str]]:
    """Of all (integrator, space): each one's joint space, and for one its modalities' too."""
    of_method: dict[str, list[str]] = {}
    for method, space in sorted(spaces, key=lambda pair: pair[0] != primary):
        of_method.setdefault(method, []).append(space)
    full = next((method for method, own in of_method.items() if len(own) > 1), None)
    return [
        (method, space)
        for method, own in of_method.items()
        for space in own[: MOST_SPACES if method == full else 1]
    ]


def embedding(title: str, table: pd.DataFrame, outcomes: pd.Series) -> Chart | None:
    """`outcomes` holds a category for each sample, by id."""
    table = table.sample(frac=1, random_state=0).groupby("set").head(POINTS)
    training = (table.set == SETS[0]).to_numpy()
    if training.sum() < 2:
        return None
    styles = marker_styles(outcomes.cat.categories)
    outcome = outcomes[table.sample_id].to_numpy()
    values = table.drop(columns=NOT_DIMENSIONS).to_numpy(float)
    panels = []
    for name, points in _maps(values, training).items():
        x, y = (Axis.over(own, steps=0) for own in points.T)
        for which, rows in zip(SETS, (training, ~training), strict=True):
            series = []
            for category, style in styles.items():
                own = points[rows & (outcome == category)]
                series.append(Series(own[:, 0], own[:, 1], style))
            panels.append(Plot(x, y, series, f"{name}, {which}"))
    return Chart(title, "", "", panels, styles)


def _maps(values: Floats, training: Bools) -> dict[str, Floats]:
    """(samples, 2) for each way of mapping."""
    values = values - values[training].mean(axis=0)
    axes = np.linalg.svd(values[training], full_matrices=False)[2][:2]
    maps = {"PCA": np.pad(values @ axes.T, ((0, 0), (0, 2 - len(axes))))}
    if len(values) > 10 and maps["PCA"].any():
        maps["t-SNE"] = tsne(values, maps["PCA"])
        if has_umap():
            maps["UMAP"] = _umap(values)
    return maps


def _umap(values: Floats) -> Floats:
    import umap

    mapper = umap.UMAP(min(15, len(values) - 1), init="pca", random_state=0, n_jobs=1)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own defaults
        return np.asarray(mapper.fit_transform(values))
