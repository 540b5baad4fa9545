"""Which of a table's first rows is its header, below any title and comments."""

from collections import Counter
from collections.abc import Collection

from fusebench.inputs.cells import SEPARATOR, is_number


def find_header(head: list[str], expected: Collection[str]) -> tuple[int, list[str]]:
    """The header's position, and a name for each column of the rows below it.

    `expected` are names, in lower case, that only a header would hold.
    """
    rows = [[cell.strip() for cell in row.split(SEPARATOR)] for row in head]
    plain = [at for at, row in enumerate(rows) if not row[0].startswith("#")] or [0]
    # A tie goes to the later rows: they are the data, and the earlier ones may be titles.
    width = Counter(len(rows[at]) for at in reversed(plain)).most_common(1)[0][0]
    full = [at for at in plain if len(rows[at]) == width]
    used = [column for column in range(width) if any(rows[at][column] for at in full)]

    def spans(row: list[str]) -> bool:
        """Spreadsheets pad a title to the table's width, but cannot make it reach across."""
        filled = sum(bool(row[column]) for column in used if column < len(row))
        return filled >= len(used) - (not row[used[0]]) or filled > max(2, 0.75 * len(used))

    def is_expected(row: list[str]) -> bool:
        return any(cell.lstrip("# ").casefold() in expected for cell in row)

    def has_numbers(row: list[str]) -> bool:
        return any(is_number(cell.replace(",", ".")) for cell in row)

    wide = [at for at in plain if len(rows[at]) >= width]
    named = (at for at in wide if is_expected(rows[at]) and sum(map(bool, rows[at])) > 2)
    first = next((at for at in wide if spans(rows[at])), wide[0])
    first = min(first, next(named, first))
    row, above, below = rows[first], rows[first - 1], rows[min(first + 1, len(rows) - 1)]
    if first and not is_expected(row):
        # What looks like a title or a comment is the header when the first full row is data.
        is_data = has_numbers(row) or is_expected(above)
        if above[0].startswith("#"):
            if len(above) == width and is_data and spans(above):
                return first - 1, [above[0].lstrip("# "), *above[1:]]
        elif len(above) == width - 1 and all(above[1:]) and (is_data or not has_numbers(below)):
            # R gives the row names no heading. Other programs end each data row in a delimiter.
            return first - 1, ["", *above] if used[-1] == width - 1 else [*above, ""]
        elif len(above) > 2 and is_data and all(above[1:]):
            return first - 1, above  # The rows do not fit it, which the reader will report.
    return first, row if any(row[width:]) else row[:width]
