"""Maps of the embeddings of one fitted model, training beside held-out samples."""

from __future__ import annotations

import warnings
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from fusebench.analysis.result import Result
from fusebench.arrays import Bools, Floats
from fusebench.report.canvas import CLASS_COLOURS, legend, panels, short
from fusebench.report.reports import has_umap

POINTS = 400
"""The most samples of each set that are drawn."""
SETS = ("training", "held-out")


def shown(result: Result) -> dict[str, list[str]]:
    """Each integrator's joint space. The modalities' spaces are drawn for one of them."""
    spaces: dict[str, list[str]] = {}
    for method, space in sorted(
        result.embeddings, key=lambda pair: pair[0] != result.summary["primary"]
    ):
        spaces.setdefault(method, []).append(space)
    full = next((method for method, own in spaces.items() if len(own) > 1), None)
    return {method: own if method == full else own[:1] for method, own in spaces.items()}


def reduction(result: Result, method: str, features: int) -> str:
    table = next(table for (owner, _), table in result.embeddings.items() if owner == method)
    dimensions = table.shape[1] - 3
    return (
        f"{features:,} features become {dimensions} dimensions: "
        f"{4 * features:,} bytes a sample become "
        f"{4 * dimensions:,}, as 32-bit numbers."
    )


def _maps(values: Floats, training: Bools) -> dict[str, Floats]:
    values = values - values[training].mean(axis=0)
    axes = np.linalg.svd(values[training], full_matrices=False)[2][:2]
    maps = {"PCA": np.pad(values @ axes.T, ((0, 0), (0, 2 - len(axes))))}
    if len(values) > 10 and values.any():
        start = 1e-4 * maps["PCA"] / max(maps["PCA"].std(), 1e-12)
        perplexity = min(30, len(values) / 4)
        maps["t-SNE"] = TSNE(
            perplexity=perplexity, init=start, max_iter=350, angle=0.8, random_state=0
        ).fit_transform(values)
        if has_umap():
            import umap

            with warnings.catch_warnings(
                action="ignore", category=FutureWarning
            ):  # of its defaults
                maps["UMAP"] = umap.UMAP(
                    min(15, len(values) - 1), init="pca", random_state=0, n_jobs=1
                ).fit_transform(values)
    return maps


def embedding(result: Result, method: str, space: str) -> Figure | None:
    table = (
        result.embeddings[method, space].sample(frac=1, random_state=0).groupby("set").head(POINTS)
    )
    if (table.set == SETS[0]).sum() < 2:
        return None
    maps = _maps(table.iloc[:, 3:].to_numpy(float), (table.set == SETS[0]).to_numpy())
    colours = dict(zip(result.summary["classes"], cycle(CLASS_COLOURS), strict=False))
    figure, axes = panels(2.4, columns=2 * len(maps))
    cells = iter(axes)
    for name, points in maps.items():
        low, high = points.min(axis=0), points.max(axis=0)
        xlim, ylim = np.column_stack([low, high]) + np.outer(0.05 * (high - low) + 1e-9, [-1, 1])
        for kind in SETS:
            rows = (table.set == kind).to_numpy()
            cell = next(cells)
            x, y = points[rows].T
            cell.scatter(x, y, c=list(table.label[rows].map(colours)), s=8, linewidths=0)
            cell.set(xticks=[], yticks=[], xlim=xlim, ylim=ylim, xlabel=f"{name}, {kind}")
    figure.suptitle(f"{short(method)}: {short(space)}", fontsize=9, fontweight="bold")
    legend(figure, list(colours.items()), marker="o", linestyle="")
    return figure
