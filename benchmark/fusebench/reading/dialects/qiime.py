"""QIIME's metadata and its feature tables as text.

Below the header, a row that starts with `#` is a comment, or a directive such as `#q2:types`.
"""

from collections.abc import Iterator
from itertools import islice

from fusebench.reading.cells import Row
from fusebench.reading.dialects.dialect import Dialect, Recognised, fields, first_field, joined
from fusebench.reading.request import Request

_SAMPLE_HEADINGS = ("#sampleid", "#sample id", "sample-id")
_FEATURE_HEADINGS = ("#otuid", "#otu id", "feature-id")
_INSDC_MISSING = ("not applicable", "not collected", "not provided", "restricted access", "missing")


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    labels = [first_field(row).casefold() for row in head[:20]]
    directives = {label: head[at] for at, label in enumerate(labels) if label.startswith("#q2:")}
    known = (*_SAMPLE_HEADINGS, *_FEATURE_HEADINGS)
    header = next((at for at, label in enumerate(labels) if label in known or label[:1] != "#"), 0)
    has_directives = labels[header + 1 :] and labels[header + 1].startswith("#") and directives
    is_cbioportal = "#string" in labels  # Its first comment may be `#Sample ID` too.
    if is_cbioportal or (not has_directives and labels[header] not in known):
        return None
    headings = fields(head[header])
    headings[0] = headings[0].lstrip("# ")

    def declared(directive: str, value: str) -> tuple[str, ...]:
        cells = fields(directives[directive]) if directive in directives else []
        return tuple(
            name for name, cell in zip(headings, cells, strict=False) if cell.lower() == value
        )

    with_terms = declared("#q2:missing", "insdc:missing")
    of_features = labels[header] in _FEATURE_HEADINGS
    dialect = Dialect(
        "QIIME 2",
        "columns" if of_features else None,
        label_column=0 if of_features or request.is_sample_table else None,
        categorical=declared("#q2:types", "categorical"),
        numeric=declared("#q2:types", "numeric"),
    )

    def table() -> Iterator[Row]:
        yield joined(head[header][0], headings)
        for row in islice(rows, header + 1, None):
            if first_field(row).startswith("#"):
                continue
            if not directives:
                yield row
                continue
            cells = fields(row)
            for at, (name, cell) in enumerate(zip(headings, cells, strict=False)):
                if name in with_terms and cell in _INSDC_MISSING:
                    cells[at] = ""
            yield joined(row[0], cells, len(headings))  # Blank cells at the end may be left off.

    return Recognised(dialect, table())
