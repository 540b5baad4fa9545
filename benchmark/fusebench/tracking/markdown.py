"""The descriptions of runs and models, in which users' text stays text."""

import re
from collections.abc import Iterable

import pandas as pd

LONGEST = 5000
"""Characters of a description that every server takes."""


def text(words: object) -> str:
    """On one line, showing as typed."""
    line = " ".join(str(words).split())
    return re.sub(r"[\\`*_\[\]<>&$~|#]", lambda match: f"&#{ord(match[0])};", line)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def caveats(sentences: Iterable[str]) -> str:
    return "\n\n".join(f"**Caveat:** {text(sentence)}" for sentence in sentences)


def table(frame: pd.DataFrame) -> str:
    """Empty for a table without rows."""
    if frame.empty:
        return ""
    rows = [list(map(_cell, row)) for row in frame.itertuples(index=False)]
    lines = [list(map(text, frame.columns)), ["---"] * frame.shape[1], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return text(value)
    if pd.isna(value):
        return ""
    return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:z.3f}"


def document(*paragraphs: str) -> str:
    """Where it is too long, it ends at a whole line: put what matters most first."""
    whole = "\n\n".join(filter(None, paragraphs))
    if len(whole) <= LONGEST:
        return whole
    ending = "\n\nThe rest is under Artifacts."
    start = whole[: LONGEST - len(ending)]
    return (start.rpartition("\n")[0] or start) + ending
