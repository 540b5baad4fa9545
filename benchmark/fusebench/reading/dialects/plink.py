"""PLINK's allele dosages: `.raw`, with a row a sample, and its transpose `.traw`."""

from collections.abc import Iterator

from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects.dialect import METADATA, Dialect, Recognised, joined
from fusebench.reading.request import Request

_PEDIGREE = ["IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_VARIANT = ["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT"]


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    headings = head[0][1].lstrip("#").split(SEPARATOR, 7)[:7]
    if headings[:6] == _VARIANT:
        return Recognised(Dialect("PLINK traw", "columns", 1, leading=6, may_be_counts=False))
    start = next((at for at in range(3) if headings[at : at + 5] == _PEDIGREE), None)
    if start is None:
        return None
    leading = start + len(_PEDIGREE)
    dialect = Dialect(
        "PLINK raw",
        "rows",
        label_column=start,
        leading=leading,
        not_measured=dict.fromkeys(range(leading), METADATA),
        may_be_counts=False,
    )
    return Recognised(dialect, _with_blanks(rows, leading) if request.is_sample_table else None)


def _with_blanks(rows: Iterator[Row], leading: int) -> Iterator[Row]:
    """An unknown sex is 0. A missing phenotype is -9, and among cases and controls also 0."""
    table = [(line, text.lstrip("#").split(SEPARATOR, leading)) for line, text in rows]
    sex, phenotype = leading - 2, leading - 1
    values = {cells[phenotype] for _, cells in table[1:] if len(cells) > phenotype}
    missing = ("-9", "0") if "2" in values and values <= {"-9", "0", "1", "2", "NA"} else ("-9",)
    for line, cells in table:
        for column, codes in ((sex, ("0",)), (phenotype, missing)):
            if column < len(cells) and cells[column] in codes:
                cells[column] = ""
        yield joined(line, cells)
