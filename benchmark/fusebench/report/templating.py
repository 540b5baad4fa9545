"""The templates of pages and figures, and how they write numbers. All text is escaped."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from fusebench.analysis import wording
from fusebench.data.files import file_name

IN_UNITS = ("rmse", "mae", "calibration_intercept")
"""Scores of a quantity that are in its units, and so of any size."""
LONG_WORD = 14


def cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return wording.number(value) if isinstance(value, float) else str(value)


def signed(value: float | None) -> str:
    return "" if value is None or pd.isna(value) else wording.signed(value)


def rounded(value: float, digits: int = 3) -> str:
    """To significant digits, with an exponent only for the very large and the very small."""
    if pd.isna(value):
        return ""
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:z#.{digits}g}".removesuffix(".") if value else "0"


def p_value(value: float | None) -> str:
    """For a column that is headed p."""
    if value is None or pd.isna(value):
        return ""
    return wording.p_text(value).removeprefix("p ").removeprefix("= ")


def has_long_word(text: str) -> bool:
    """Such a word may be broken anywhere to fit a table. Others, and numbers, stay whole."""
    return any(len(word) > LONG_WORD for word in text.split())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def score(row: Mapping[str, Any], name: str, suffix: str = "") -> str:
    """The score `name` of a leaderboard's row, or with a `suffix` one of its bounds."""
    value = row.get(name + suffix, float("nan"))
    if name == "seconds":
        return "" if pd.isna(value) else f"{value:.1f}"
    return rounded(value) if name in IN_UNITS and "rmse" in row else cell(value)


def score_interval(row: Mapping[str, Any], name: str) -> str:
    return _between(score(row, name, "_low"), score(row, name, "_high"))


def gain_interval(row: Mapping[str, Any]) -> str:
    return _between(signed(row["ci_low"]), signed(row["ci_high"]))


def _between(low: str, high: str) -> str:
    return f"{low} to {high}" if low and high else ""


TEMPLATES = Environment(
    loader=PackageLoader("fusebench"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
TEMPLATES.globals["today"] = date.today
TEMPLATES.tests["long"] = has_long_word
TEMPLATES.filters |= {
    "cell": cell,
    "p": p_value,
    "signed": signed,
    "rounded": rounded,
    "counted": counted,
    "score": score,
    "score_interval": score_interval,
    "gain_interval": gain_interval,
    "file_name": file_name,
}
