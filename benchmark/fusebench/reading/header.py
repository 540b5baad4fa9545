"""Which of a table's first rows is its header, below any title and comments."""

from collections import Counter
from collections.abc import Collection

from fusebench.reading.cells import SEPARATOR, is_number

ID_HEADINGS = ("sample_id", "sampleid", "sample id", "sample.id", "sample-id", "sample", "id")


def find_header(head: list[str], expected: Collection[str]) -> tuple[int, list[str]]:
    """The header's position, and a name for each column of the rows below it.

    `expected` are names, in lower case, that the header may hold.
    """
    rows = [[cell.strip() for cell in row.split(SEPARATOR)] for row in head]
    plain = [at for at, row in enumerate(rows) if not row[0].startswith("#")] or [0]
    # A tie goes to the later rows: they are the data, and the earlier ones may be titles.
    width = Counter(len(rows[at]) for at in reversed(plain)).most_common(1)[0][0]
    full = [rows[at] for at in plain if len(rows[at]) == width]
    used = [column for column in range(width) if any(row[column] for row in full)]

    def spans(row: list[str]) -> bool:
        """Spreadsheets pad a title to the table's width, but cannot make it reach across."""
        filled = sum(bool(row[column]) for column in used if column < len(row))
        needed = len(used) if row[used[0]] else len(used) - 1  # Row names need no heading.
        return filled >= needed or filled > max(2, 0.75 * len(used))

    def is_expected(row: list[str]) -> bool:
        # Where features are in rows, their names stand first.
        named = any(cell.casefold() in expected for cell in row[1:])
        return named or (row[0].lstrip("# ").casefold() in ID_HEADINGS and any(row[1:]))

    def has_numbers(row: list[str]) -> bool:
        return any(is_number(cell.replace(",", ".")) for cell in row)

    def fitted(at: int) -> tuple[int, list[str]]:
        row = [rows[at][0].lstrip("# ") if at not in plain else rows[at][0], *rows[at][1:]]
        if len(row) == width - 1:
            # R gives the row names no heading. Other programs end each data row in a delimiter.
            return at, ["", *row] if used[-1] == width - 1 else [*row, ""]
        return at, row if any(row[width:]) else row[:width]

    for at in plain[:20]:
        row = rows[at]
        fits = len(row) == width - 1 or (
            len(row) >= width and (spans(row) or sum(map(bool, row)) > 2)
        )
        if fits and is_expected(row) and not has_numbers(row):
            return fitted(at)
    wide = [at for at in plain if len(rows[at]) >= width]
    first = next((at for at in wide if spans(rows[at])), wide[0])
    row = rows[first]
    if not first or is_expected(row) or not row[used[0]]:
        return fitted(first)
    # What looks like a title or a comment is the header when the first full row is data.
    above, below = rows[first - 1], rows[min(first + 1, len(rows) - 1)]
    is_data = has_numbers(row) or is_expected(above)
    if above[0].startswith("#"):
        is_header = is_data and len(above) == width and spans(above)
    elif len(above) == width - 1:
        is_header = all(above[1:]) and (is_data or not has_numbers(below))
    else:  # The rows do not fit it, which the reader will report.
        is_header = is_data and 2 * len(above) > width > len(above) and all(above[1:])
    return fitted(first - 1 if is_header else first)
