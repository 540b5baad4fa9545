"""Metabolon's client data tables.

In the older one, lines of sample metadata stand above the header, and their names in the last
column of the compounds' annotations. The newer one has a row for each `PARENT_SAMPLE_NAME`.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice

from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects.dialect import (
    METADATA,
    Dialect,
    Recognised,
    fields,
    find,
    first_field,
    id_line,
    joined,
)
from fusebench.reading.request import Request

_COMPOUND = re.compile(r"(?i)(bio)?chemical[ _]name|biochemical")
_HEADER = "Group"
"""The name of what the header holds above the values: often the samples' group, and not ids."""


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    if first_field(head[0]) == "PARENT_SAMPLE_NAME":
        return Recognised(Dialect("Metabolon", "rows", may_be_counts=False), rows)
    if not (found := _header(head)):
        return None
    header, compound = found
    headings = fields(head[header])
    about: dict[str, list[str]] = {}
    leading = 0
    for row in head[:header]:
        cells = fields(row)
        filled = [at for at, cell in enumerate(cells) if cell]
        if len(filled) < 2 or filled[0] < compound:
            continue
        # The first such line names every sample, and a title does not.
        if filled[0] + 1 == leading or (not leading and filled[-1] >= len(headings) - 1):
            leading = filled[0] + 1
            about[cells[leading - 1]] = (cells + [""] * len(headings))[leading : len(headings)]
    if not about or leading > len(headings):
        return None
    about.setdefault(_HEADER, headings[leading:])
    names = list(about)
    ids = id_line(about, names[find(names, "clientidentifier", "samplename") or 0], request)
    dialect = Dialect(
        "Metabolon",
        "columns",
        label_column=compound,
        leading=leading,
        not_measured=dict.fromkeys(range(len(about)), METADATA),
        may_be_counts=False,
        choices={"id_line": ids},
    )
    top = [joined(head[header][0], headings[:leading] + about[ids])]
    for name, cells in about.items():
        label = [name if at == compound else "" for at in range(leading)]
        top.append(joined(head[header][0], label + cells))
    return Recognised(dialect, chain(top, islice(rows, header + 1, None)))


def _header(head: list[Row]) -> tuple[int, int] | None:
    """The row and column of the compounds' heading."""
    for row, (_, text) in enumerate(head[:100]):
        for column, cell in enumerate(text.split(SEPARATOR, 8)[:8]):
            if _COMPOUND.fullmatch(cell.strip()):
                return row, column
    return None
