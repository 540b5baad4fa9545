"""Figures of what the methods rely on."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from fusebench.analysis.features import TOP
from fusebench.analysis.result import Result
from fusebench.report.canvas import INK, Palette, label_rows, legend, panels, rows_height, short


def top_features(result: Result, palette: Palette) -> Figure | None:
    top = result.features[result.features.method == palette.primary].head(TOP)
    top = top[top.importance > 0]
    if not len(top):
        return None
    classes = [short(name, 12) for name in result.summary["classes"]]
    figure, (bars, heat) = panels(
        rows_height(len(top)) + 0.9,
        columns=2,
        sharey=True,
        width_ratios=[5, min(1 + len(classes), 8) / 1.5],
    )
    rows = np.arange(len(top))
    drawn = bars.barh(
        rows, top.importance, color=[palette.modalities[name] for name in top.modality]
    )
    bars.bar_label(drawn, [f"{share:.0%}" for share in top.stability], fontsize=7.5, padding=3)
    bars.set(
        title="Importance",
        xlabel="Mean |contribution| to log-odds",
        xlim=(0, 1.2 * top.importance.max()),
    )
    label_rows(bars, top.feature)
    directions = top.filter(regex="^direction_").fillna(0).to_numpy()
    limit = max(np.abs(directions).max(), 1e-9)
    mesh = heat.pcolormesh(
        np.arange(len(classes)),
        rows,
        directions,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        shading="nearest",
    )
    heat.set_xticks(
        range(len(classes)), classes, rotation=40 if len(classes) < 8 else 90, ha="right"
    )
    heat.set_title("Direction")
    heat.tick_params(axis="y", length=0)
    figure.colorbar(mesh, ax=heat, shrink=0.6, ticks=[-limit, 0, limit], format="%.2g")
    legend(
        figure,
        [entry for entry in palette.modalities.items() if entry[0] in set(top.modality)],
        linewidth=6,
    )
    return figure


def by_modality(result: Result, palette: Palette) -> Figure | None:
    own = result.features[result.features.method == palette.primary]
    if not len(own):
        return None
    table = result.modality_shares.pivot_table("share", "method", "modality", sort=False)
    figure, (shares, spread) = panels(rows_height(max(table.shape)) + 0.6, columns=2)
    left = np.zeros(len(table))
    for modality, widths in table.items():
        shares.barh(range(len(table)), widths, left=left, color=palette.modalities[str(modality)])
        left = left + widths.to_numpy()
    shares.set(title="Share of attribution", xlim=(0, 1))
    label_rows(shares, table.index)
    for row, (modality, colour) in enumerate(palette.modalities.items()):
        values = own.importance[own.modality == modality]
        low, lower, median, upper, high = np.log10(
            np.maximum(values.quantile([0, 0.25, 0.5, 0.75, 1]), 1e-6)
        )
        spread.hlines([row, row], [low, lower], [high, upper], colors=colour, linewidths=[1, 8])
        spread.plot(median, row, "|", color=INK, markersize=9)
    spread.set(title="Importance of its features", xlabel="log10 importance")
    label_rows(spread, palette.modalities)
    legend(figure, list(palette.modalities.items()), linewidth=6)
    return figure
