"""What a cell of text holds: a number, a missing value or a word."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusebench.arrays import Floats, Ints
from fusebench.errors import InputError

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
MISSING = frozenset(
    {"", ".", "?", "--", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null"}
    | {f"[not {word}]" for word in ("available", "applicable", "evaluated", "reported")}
    | {"[unknown]", "[discrepancy]", "[pending]"}
)
MISSING_AMONG_NUMBERS = frozenset({"-", "none", "missing", "unknown"})
"""Among words these are categories: a receptor status of `-`, a treatment of `None`."""
SEPARATOR = "\x1f"
"""A row travels as one string with this between its cells, which Arrow splits far faster than
Python could make a string for each cell."""
Row = tuple[int, str]
"""A line number, and that line's cells joined by `SEPARATOR`."""


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def has_fractions(values: Floats) -> bool:
    """Whether any number is not whole."""
    return bool((np.floor(values) < values).any())


def split(rows: list[str]) -> pa.Array:
    """The cells of all the rows, end to end, without surrounding spaces."""
    cells = pc.split_pattern(pa.array(rows, pa.large_string()), SEPARATOR).flatten()
    # Looking for spaces costs a hundredth of trimming them.
    if all(row.isascii() and not any(space in row for space in " \t\r\n") for row in rows):
        return cells
    return pc.utf8_trim_whitespace(cells)


def parse(cells: pa.Array, decimal: str = ".") -> tuple[Floats, Ints]:
    """Each cell as float32, NaN unless it is a number, and the positions of the words."""
    text = cells
    if decimal == ",":  # A point is then a thousands separator at best, and must not parse.
        text = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    # The characters alone nearly always tell the numbers, at a tenth of the pattern's cost.
    numeric = pc.and_(pc.equal(pc.ascii_ltrim(text, "0123456789.+-eE"), ""), pc.not_equal(text, ""))
    try:
        numbers = _where(numeric, text).cast(pa.float64())
    except pa.ArrowInvalid:
        numeric = pc.match_substring_regex(text, f"^{NUMBER}$")
        numbers = _where(numeric, text).cast(pa.float64())
    # By way of float64, so that text rounds as the same number from a binary file does.
    with np.errstate(over="ignore"):
        values = numbers.to_numpy(zero_copy_only=False).astype(np.float32)
    others = np.flatnonzero(np.isnan(values))
    lowered = pc.utf8_lower(cells.take(others))
    infinite = np.asarray(pc.match_substring_regex(lowered, r"^[+-]?(inf|infinity|∞)$"))
    values[others[infinite]] = np.inf
    missing = np.asarray(pc.is_in(lowered, pa.array(MISSING, lowered.type)))
    return values, others[~missing & ~infinite]


def _where(kept: pa.Array, text: pa.Array) -> pa.Array:
    """Null but for the `kept` cells. Unlike `pc.if_else`, it copies no text."""
    if text.offset or kept.offset or not len(text):
        return pc.if_else(kept, text, None)
    return pa.Array.from_buffers(text.type, len(text), [kept.buffers()[1], *text.buffers()[1:]])


def decimal_mark(cells: pa.Array, place: str, semicolons: bool, in_doubt: str | None) -> str:
    """The mark that these cells use. `1,234` alone could be either, unless `in_doubt` says."""
    if not semicolons and not pc.any(pc.match_substring(cells, ",")).as_py():
        return "."
    marked = {
        mark: cells.filter(
            pc.match_substring_regex(cells, rf"^[+-]?\d*[{mark}]\d+([eE][+-]?\d+)?$")
        )
        for mark in ".,"
    }
    mark = "," if len(marked[","]) >= max(len(marked["."]), 1) else "."
    grouped = pc.match_substring_regex(marked[mark], r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    if (mark == "," or semicolons) and pc.all(grouped).as_py():
        if in_doubt:
            return in_doubt
        raise InputError(
            f"{place}: the {mark!r} in {marked[mark][0].as_py()!r} could mark decimals or "
            f"thousands. Set `decimal: '{mark}'` for this file, or save it without separators "
            "between thousands."
        )
    return mark
