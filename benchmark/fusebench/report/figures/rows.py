"""Forest plots, bar charts and heat tables: a row for each name, with its numbers beside it.

A page shows one as a table, which can be searched and copied, and which reflows on a phone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan

from markupsafe import Markup

from fusebench.report.figures.axis import Axis
from fusebench.report.figures.style import CHARACTER, COLOURS, INK, LINE, printable, wrapped
from fusebench.report.templating import TEMPLATES

WIDEST_COLUMN = 300
PLOT_WIDTH = 240
"""Both in pixels, for the SVG file."""


@dataclass(frozen=True, eq=False)
class Row:
    names: Sequence[str]
    """The text before the plot."""
    numbers: Sequence[str]
    """The text after it."""
    value: float = nan
    low: float = nan
    high: float = nan
    dots: Sequence[float] = ()
    shades: Sequence[float] = ()
    """From 0 to 1, for each of `numbers`."""
    strong: bool = False

    @property
    def colour(self) -> str:
        return INK if self.strong else COLOURS[0]


@dataclass(frozen=True, eq=False)
class RowChart:
    title: str
    names: Sequence[str]
    """The headings of the rows' `names`."""
    numbers: Sequence[str]
    """The headings of the rows' `numbers`."""
    rows: Sequence[Row]
    bars: bool = False
    """Whether a value is a bar from zero, or else a point."""
    rules: Sequence[float] = ()
    """Values that a vertical line marks: the first solid, and any other dashed."""

    @cached_property
    def axis(self) -> Axis | None:
        """None for a heat table, which has no plot."""
        if self.rows[0].shades:
            return None
        values = ([row.value, row.low, row.high, *row.dots] for row in self.rows)
        if self.bars:
            return Axis.over(*values, 0, steps=3)
        return Axis.over(*values, self.rules)

    @cached_property
    def svg(self) -> Markup:
        table = [[*self.names, *self.numbers], *([*row.names, *row.numbers] for row in self.rows)]
        texts = [[wrapped(text, WIDEST_COLUMN) for text in row] for row in table]
        widths = [
            CHARACTER * (3 + max((len(line) for lines in column for line in lines), default=0))
            for column in zip(*texts, strict=True)
        ]
        drawn = TEMPLATES.get_template("rows.svg.jinja").render(
            chart=self,
            texts=texts,
            heights=[LINE * max(map(len, row)) + 7 for row in texts],
            widths=widths,
            plot_width=PLOT_WIDTH if self.axis else 0,
            title_width=1.1 * CHARACTER * len(self.title),
            title=printable(self.title),
            line=LINE,
        )
        return Markup(drawn)
