"""A GEO series matrix: `!Series_` and `!Sample_` lines, then a table between two marker lines."""

from collections.abc import Iterator
from itertools import chain

from fusebench.errors import InputError
from fusebench.reading.cells import Row
from fusebench.reading.dialects.dialect import (
    METADATA,
    Dialect,
    Recognised,
    fields,
    first_field,
    id_line,
    joined,
)
from fusebench.reading.request import Request

OPENINGS = ("!Series_", "!Sample_", "!series_matrix_table_begin")
_DESCRIPTIVE = ("title", "geo_accession", "source_name_ch1", "description", "platform_id")


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    if not first_field(head[0]).startswith(OPENINGS):
        return None
    above = []
    for row in rows:
        if first_field(row) == "!series_matrix_table_begin":
            break
        above.append(row)
    if (header := next(rows, None)) is None:
        raise InputError(f"{place} ends before its table: it was cut short. Download it again.")
    accessions = [cell for cell in fields(header)[1:] if cell]
    about = {"geo_accession": accessions} | _sample_lines(above, len(accessions))
    ids = id_line(about, "geo_accession", request)
    dialect = Dialect(
        "GEO series matrix",
        "columns",
        label_column=0,
        leading=1,
        not_measured=dict.fromkeys(range(len(about)), METADATA),
        choices={"id_line": ids},
    )
    lines = [("ID_REF", about[ids]), *about.items()]
    top = [joined(header[0], [name, *cells]) for name, cells in lines]
    return Recognised(dialect, chain(top, () if request.is_sample_table else _table(rows, place)))


def _sample_lines(rows: list[Row], count: int) -> dict[str, list[str]]:
    """A characteristic is a `tag: value` cell. One line need not hold one tag throughout."""
    about: dict[str, list[str]] = {}
    for row in rows:
        label, *cells = fields(row)
        name = label.removeprefix("!Sample_")
        if name in _DESCRIPTIVE:
            about.setdefault(name, (cells + [""] * count)[:count])
        elif name.startswith("characteristics_ch"):
            for sample, cell in enumerate(cells[:count]):
                tag, colon, value = cell.partition(":")
                if not colon:
                    tag, value = name, cell
                elif not name.endswith("ch1"):
                    tag = f"{tag.strip()}:{name[-3:]}"
                if cell:
                    about.setdefault(tag.strip(), [""] * count)[sample] = value.strip()
    return about


def _table(rows: Iterator[Row], place: str) -> Iterator[Row]:
    for count, row in enumerate(rows):
        if first_field(row) == "!series_matrix_table_end":
            if count:
                return
            raise InputError(
                f"{place} describes samples but holds no values, as is usual for sequencing. Use "
                "it as the sample table, and the series' supplementary file as the modality."
            )
        yield row
    raise InputError(f"{place} lacks its closing line: it was cut short. Download it again.")
