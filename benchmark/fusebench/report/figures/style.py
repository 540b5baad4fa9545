"""The look that all figures share. Series differ in dash or marker, never in colour alone."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle

INK, GREY = "#222222", "#8a8a8a"
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288")
"""Okabe and Ito's colour-blind-safe palette, with an indigo for its faint yellow."""
DASHES = ("7 3", "2 2", "9 3 2 3", "4 4", "12 3", "")
MARKERS = (
    "m-2.4 0a2.4 2.4 0 1 0 4.8 0a2.4 2.4 0 1 0-4.8 0",
    "m-2.5-2.5l5 5m0-5l-5 5",
    "m0-3l3 5h-6z",
    "m-2.2-2.2h4.4v4.4h-4.4z",
    "m-3 0h6m-3-3v6",
    "m0 3l3-5h-6z",
    "m0-3l3 3l-3 3l-3-3z",
    "m-3 0h6",
)
"""As SVG paths from the point: circle, cross, triangle, square, plus, wedge, diamond and dash."""
CHARACTER = 7
"""A generous width for one character, in pixels."""
LINE = 15
"""The height of a line of text, in pixels."""


@dataclass(frozen=True)
class Style:
    colour: str = INK
    dash: str = ""
    width: float = 1.6
    marker: str = ""
    """With one, the points are marked and not joined."""


MAIN = Style(width=2.2)
GUIDE = Style(GREY, "1 3", 1.2)


def line_styles(names: Iterable[str]) -> dict[str, Style]:
    styles = map(Style, cycle(COLOURS), cycle(DASHES))
    return dict(zip(names, styles, strict=False))


def method_styles(methods: Iterable[str]) -> dict[str, Style]:
    """The first method stands out."""
    first, *others = methods
    return {first: MAIN} | line_styles(others)


def marker_styles(names: Iterable[str]) -> dict[str, Style]:
    looks = zip(names, cycle(COLOURS), cycle(MARKERS), strict=False)
    return {name: Style(colour, width=1.1, marker=marker) for name, colour, marker in looks}


def printable(text: str) -> str:
    """With spaces for control characters, which an SVG file cannot hold."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def wrapped(text: str, pixels: float) -> list[str]:
    """Lines that fit in a width. A name is never shortened, so two never come to look alike."""
    return textwrap.wrap(printable(text), max(int(pixels / CHARACTER), 1))
