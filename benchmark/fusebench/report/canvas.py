"""The look that all figures share."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from io import StringIO
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

WIDTH = 7.0
INK, GREY = "#222222", "#999999"
MODALITY_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"]
"""Okabe and Ito's colour-blind-safe palette."""
CLASS_COLOURS = [
    "#332288",
    "#DDCC77",
    "#44AA99",
    "#882255",
    "#88CCEE",
    "#CC6677",
    "#117733",
    "#AA4499",
    "#999933",
]
"""Paul Tol's muted palette, so that a class is not taken for a modality."""
STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # placing titles automatically costs a layout pass
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a feature may be called $x$
    "svg.fonttype": "none",
    "svg.hashsalt": "fusebench",
}


class Palette:
    """One colour for each modality, which its baseline and base models share."""

    def __init__(self, modalities: Iterable[str], primary: str) -> None:
        self.modalities, self.primary = (
            dict(zip(modalities, cycle(MODALITY_COLOURS), strict=False)),
            primary,
        )

    def __call__(self, method: str) -> str:
        for name in (
            method.removeprefix("single:"),
            method.removeprefix("without "),
            method.rpartition("/")[0],
        ):
            if name != method and name in self.modalities:
                return self.modalities[name]
        return INK if method == self.primary else GREY


def panels(
    height: float, columns: int = 1, rows: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for own in axes:  # ticks are most of a figure's cost
        own.xaxis.set_major_locator(MaxNLocator(4 if columns > 1 else 6, steps=[1, 2, 5, 10]))
        own.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return figure, axes


def rows_height(rows: int) -> float:
    return 0.8 + 0.21 * rows


def label_rows(axes: Axes, names: Iterable[str]) -> None:
    labels = [short(name) for name in names]
    axes.set_yticks(np.arange(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def short(name: str, most: int = 30) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"


def legend(figure: Figure, entries: Sequence[tuple[str, str]], **line: Any) -> None:
    """Below the panels, from (label, colour) pairs."""
    labels = [short(label, 24) for label, _ in entries]
    handles = [Line2D([], [], color=colour, **line) for _, colour in entries]
    columns = max(min(len(labels), 85 // (8 + max(map(len, labels)))), 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)


def render(draw: Callable[[], Figure | None]) -> str | None:
    """The figure as SVG, or `None` where there was nothing to draw."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph"
        )  # the browser, not matplotlib, supplies the fonts
        figure = draw()
        if figure is None:
            return None
        figure.savefig(text := StringIO(), format="svg", metadata={"Date": None, "Creator": None})
        return text.getvalue()
