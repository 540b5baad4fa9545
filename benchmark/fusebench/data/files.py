"""Writing users' text to disk so that it stays text: in file names, and in spreadsheets."""

import re
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

FORMULA = r"(?s)^(?:[=@\t\r]|[+-].*[^\d.])"
"""What a spreadsheet would evaluate. A signed number or a lone sign is none."""


def file_name(name: str) -> str:
    """One path component: the name itself where that is safe on every system, else a stand-in."""
    safe = re.sub(r'[\\/:*?"<>|%#\x00-\x1f]|^[. ]|[. ]$', "_", name)[:60]
    return name if safe == name else f"{safe}-{sha256(name.encode()).hexdigest()[:6]}"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV, with an apostrophe before any text that would be taken for a formula."""
    text = table.select_dtypes(["object", "str", "category"]).astype("str")
    guarded = {
        name: cells.mask(cells.str.contains(FORMULA), "'" + cells) for name, cells in text.items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    table = table.assign(**guarded)
    if len(table) < 100_000:
        table.to_csv(path, index=False)
    else:  # ten times as fast, but it quotes every text
        pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)
