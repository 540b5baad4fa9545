"""MetaPhlAn's merged profiles: a row for each clade, named by its lineage from `k__` down."""

from collections.abc import Iterator
from itertools import islice

from fusebench.reading.cells import Row
from fusebench.reading.dialects.dialect import (
    UNASSIGNED,
    Dialect,
    Recognised,
    fields,
    first_field,
    joined,
)
from fusebench.reading.request import Request


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    labels = [first_field(row) for row in head[:12]]
    clade = next((at for at, label in enumerate(labels) if label.startswith("k__")), None)
    if not clade or request.is_sample_table:
        return None
    # Version 2 heads the table `ID`, above a comment `#SampleID`; later ones, `clade_name`.
    above = [label.lstrip("#") for label in labels[:clade]]
    names = [name for name in ("clade_name", "ID", "SampleID") if name in above]
    if not names:
        return None
    header = above.index(names[0])
    headings = [names[0], *fields(head[header])[1:]]
    dialect = Dialect("MetaPhlAn", "columns", label_column=0)

    def table() -> Iterator[Row]:
        yield joined(head[header][0], headings)
        clades = (row for row in islice(rows, header + 1, None) if not row[1].startswith("#"))
        for position, row in enumerate(clades):
            if first_field(row).casefold() in ("unknown", "unclassified"):
                dialect.not_measured[position] = UNASSIGNED
            yield row

    return Recognised(dialect, table())
