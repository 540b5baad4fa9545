"""Delimited text, plain or gzipped."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from fusebench.data.limits import BLOCK, check_shape
from fusebench.errors import InputError
from fusebench.reading.cells import SEPARATOR
from fusebench.reading.raw_table import RawTable, Row, raw_from_rows
from fusebench.study.schema import Source


def read_delimited(path: Path, place: str, source: Source, expected: Collection[str]) -> RawTable:
    packed = path.suffix.lower() == ".gz"
    with (gzip.open if packed else open)(path, "rt", encoding=source.encoding) as file:
        head = [*file.readlines(BLOCK), *islice(file, 4)]
        data = [line for line in head if line.strip() and not line.startswith("#")][:200]
        delimiter, width = _delimiter(data)
        if data and not packed:  # The longest line gives the fewest rows that the file can hold.
            check_shape(place, path.stat().st_size // (2 * max(map(len, head))), width)
        rows = _rows(chain(head, file), delimiter, place)
        return raw_from_rows(rows, place, source, expected, semicolons=delimiter == ";")


def _delimiter(lines: list[str]) -> tuple[str, int]:
    """The one that splits most lines alike, and into how many fields.

    Commas come after semicolons, as they may be decimal, and spaces are a last resort.
    """
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    best = (len(lines) // 3, ",", 1)
    for delimiter in "\t;,|":
        counts = Counter(n for line in bare if (n := line.count(delimiter)))
        for count, agreeing in counts.most_common(1):
            # R's header is one field short, and counts as agreeing.
            agreeing += count > 1 and bare[0].count(delimiter) == count - 1
            if agreeing > best[0]:
                best = (agreeing, delimiter, count + 1)
    if best[2] == 1 and len(widths := {len(line.split()) for line in bare[1:]}) == 1:
        (width,) = widths
        if width > 2 or (width == 2 and len(bare[0].split()) == 2):
            return " ", width
    return best[1:]


def _rows(lines: Iterable[str], delimiter: str, place: str) -> Iterator[Row]:
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        line = line.strip() if delimiter == " " else line
        if '"' not in line:
            if delimiter == " ":
                yield number, SEPARATOR.join(line.split())
            else:
                yield number, line.removesuffix("\n").replace(delimiter, SEPARATOR)
            continue
        # Quotes may hold line breaks, but not from a comment.
        comment = line.startswith("#")
        record = chain([line], () if comment else (more for _, more in numbered))
        reader = csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield number, SEPARATOR.join(next(reader))
        except csv.Error:
            if not comment:
                raise InputError(
                    f"{place}, line {number} has a quotation mark that does not close its field. "
                    "Mend the row, or export the file again."
                ) from None
