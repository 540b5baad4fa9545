"""GCT 1.2 and 1.3. Line 2 counts the rows and columns of data, and in 1.3 those of metadata."""

from collections.abc import Iterator

from fusebench.errors import InputError
from fusebench.reading.cells import Row
from fusebench.reading.dialects.dialect import METADATA, Dialect, Recognised, fields, first_field
from fusebench.reading.request import Request

OPENINGS = ("#1.2", "#1.3")


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    if (version := first_field(head[0])) not in OPENINGS or len(head) < 3:
        return None
    sizes = " ".join(fields(head[1])).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise InputError(f"{place}, line 2 must give the table's size, as GCT does. Mend it.")
    features, samples, *metadata = map(int, sizes)
    annotations, metadata_rows = metadata or (1, 0)  # Version 1.2 has just a Description.
    if (found := sum(map(bool, fields(head[2])[1 + annotations :]))) != samples:
        raise InputError(
            f"{place} has {found:,} samples, but its line 2 says {samples:,}. Correct line 2."
        )
    dialect = Dialect(
        f"GCT {version[1:]}",
        "columns",
        label_column=0,
        leading=1 + annotations,
        not_measured=dict.fromkeys(range(metadata_rows), METADATA),
    )
    return Recognised(dialect, _table(rows, metadata_rows + features, place))


def _table(rows: Iterator[Row], declared: int, place: str) -> Iterator[Row]:
    count = 0
    for count, row in enumerate(rows, -2):  # The header is row 0.
        if count >= 0:
            yield row
    if count != declared:
        raise InputError(
            f"{place} has {count:,} rows below its header, but its line 2 says {declared:,}. "
            "Export it again; or, if rows were added or removed on purpose, correct line 2."
        )
