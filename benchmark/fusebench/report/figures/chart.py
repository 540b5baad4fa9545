"""Curves and points on two axes. A chart is as wide as a phone, so its text is never shrunk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from fusebench.arrays import Floats
from fusebench.report.figures.axis import Axis
from fusebench.report.figures.style import CHARACTER, LINE, Style, wrapped
from fusebench.report.templating import TEMPLATES

WIDTH = 356
"""In pixels, like every length here."""
NARROWEST = 270
GAP = 10


@dataclass(frozen=True, eq=False)
class Series:
    """A line through the points, or a marker on each, as its style says."""

    x: ArrayLike
    y: ArrayLike
    style: Style
    opacity: float = 0
    """Above zero, the points are the outline of an area, which is filled."""

    @classmethod
    def band(
        cls, x: ArrayLike, low: ArrayLike, high: ArrayLike, style: Style, opacity: float = 0.13
    ) -> Series:
        along, lower, upper = np.broadcast_arrays(x, low, high)
        return cls(np.r_[along, along[::-1]], np.r_[lower, upper[::-1]], style, opacity)


@dataclass(frozen=True, eq=False)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]
    title: str = ""
    names: Mapping[float, str] = field(default_factory=dict)
    """Text to the right of a lone panel, by its place on the y axis."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Where a panel's plotting area lies in its chart."""

    panel: Plot
    title: list[str]
    left: float
    top: float
    width: float
    height: float

    def x(self, values: ArrayLike) -> Floats:
        return np.round(self.width * self.panel.x.share(values), 1)

    def y(self, values: ArrayLike) -> Floats:
        return np.round(self.height * (1 - self.panel.y.share(values)), 1)

    def path(self, series: Series) -> str:
        """As SVG writes it, without the points that are unknown or that repeat the last."""
        points = np.column_stack([self.x(series.x), self.y(series.y)])
        points = points[np.isfinite(points).all(axis=1)]
        moved = np.diff(points, axis=0, prepend=np.inf).any(axis=1)
        places = [f"{x:g} {y:g}" for x, y in points[moved].tolist()]
        if series.style.marker:
            return "".join(f"M{place}{series.style.marker}" for place in places)
        return f"M{'L'.join(places)}" if places else ""


@dataclass(frozen=True, eq=False)
class Chart:
    """One panel, or several in two columns, which share the titles of their axes."""

    title: str
    x_title: str
    y_title: str
    panels: Sequence[Plot]
    legend: Mapping[str, Style] = field(default_factory=dict)
    at_risk: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Rows of counts to print under the first panel's ticks."""
    aspect: float = 0.8
    """A panel's height over its width."""

    @cached_property
    def svg(self) -> Markup:
        title = wrapped(self.title, 0.92 * WIDTH)  # bold letters are wider
        frames = list(self._frames(top=LINE * len(title) + GAP))
        drawn = TEMPLATES.get_template("chart.svg.jinja").render(
            chart=self,
            title=title,
            frames=frames,
            bottom=frames[-1].top + frames[-1].height + self._under_panels,
            legend=[(wrapped(name, WIDTH - 50), style) for name, style in self.legend.items()],
            width=self._width + self._beside_panels,
            line=LINE,
        )
        return Markup(drawn)

    @property
    def _beside_panels(self) -> int:
        return _widest(self.panels[0].names.values())

    @property
    def _width(self) -> int:
        """Without the names beside the panel, to which it yields some room."""
        return max(WIDTH - self._beside_panels, NARROWEST)

    @property
    def _under_panels(self) -> int:
        return LINE + 5 if self.panels[0].x.ticks else 0

    def _frames(self, top: float) -> Iterator[Frame]:
        columns = min(len(self.panels), 2)
        overhang = max(_widest(panel.x.ticks.values()) for panel in self.panels) // 2
        y_labels = max(_widest(panel.y.ticks.values()) for panel in self.panels)
        margin = max(y_labels + CHARACTER, overhang, _widest(self.at_risk) + overhang // 2)
        edge = LINE + 3 if self.y_title else 0
        column_width = (self._width - edge) // columns
        width = column_width - margin - max(GAP, overhang)
        height = round(self.aspect * width)
        for first in range(0, len(self.panels), columns):
            row = self.panels[first : first + columns]
            titles = [wrapped(panel.title, width + GAP) for panel in row]
            top += LINE * max(map(len, titles))
            for column, (panel, title) in enumerate(zip(row, titles, strict=True)):
                yield Frame(panel, title, edge + column * column_width + margin, top, width, height)
            top += height + self._under_panels + GAP


def _widest(labels: Iterable[str]) -> int:
    return CHARACTER * max(map(len, labels), default=0)
