"""SomaScan's ADAT. After `^TABLE_BEGIN` come the analytes' annotations, then a row a sample.

Each annotation's name stands in a column of its own, between the sample metadata and the values.
"""

from collections.abc import Iterator
from itertools import dropwhile, islice

from fusebench.errors import InputError, suggest
from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects.dialect import (
    CONTROL,
    METADATA,
    Dialect,
    Recognised,
    fields,
    find,
    first_field,
    joined,
)
from fusebench.reading.request import Request

OPENINGS = ("^HEADER", "!Checksum")
_CONTROL_SAMPLES = ("calibrator", "qc", "buffer", "blank")


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    if first_field(head[0]) not in OPENINGS:
        return None
    table = islice(dropwhile(lambda row: first_field(row) != "^TABLE_BEGIN", rows), 1, None)
    annotations: dict[str, list[str]] = {}
    leading, header = 0, None
    for row in table:
        if first_field(row):
            header = row
            break
        cells = fields(row)
        leading = next(at for at, cell in enumerate(cells) if cell) + 1
        annotations[cells[leading - 1]] = cells[leading:]
    if header is None or not annotations:
        raise InputError(f"{place} has no table after a line ^TABLE_BEGIN. Export it again.")
    if (key := request.key or "SeqId") not in annotations:
        raise InputError(
            f"{place} has no annotation {key!r} for `key`. {suggest(key, annotations)}"
        )

    headings = [*fields(header)[: leading - 1], ""]
    not_measured = dict.fromkeys(range(leading), METADATA)
    for at, kind in enumerate(annotations.get("Type", ()), leading):
        if kind and kind.casefold() != "protein":
            not_measured[at] = CONTROL
    dialect = Dialect(
        "SomaScan ADAT",
        "rows",
        label_column=find(headings, "sampleid"),
        leading=leading,
        not_measured=not_measured,
        may_be_counts=False,
        choices={"key": key},
    )

    def samples(line: int) -> Iterator[Row]:
        yield joined(line, headings + annotations[key])
        kind = find(headings, "sampletype")
        for row in table:
            about = row[1].split(SEPARATOR, leading)
            if kind is None or len(about) <= leading:
                yield row
            elif about[kind].strip().casefold() in _CONTROL_SAMPLES:
                dialect.controls.append(about[dialect.label_column or 0].strip())
            else:
                yield row

    return Recognised(dialect, samples(header[0]))
