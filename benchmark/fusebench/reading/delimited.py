"""Delimited text, plain or compressed."""

import bz2
import csv
import gzip
import lzma
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

from fusebench.data.limits import BLOCK, check_shape
from fusebench.errors import InputError
from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects import ALWAYS_TABS
from fusebench.reading.raw_table import WIDEST_LONG, RawTable
from fusebench.reading.request import Request
from fusebench.reading.tables import read_rows

_OPENERS: dict[str, Callable[..., IO[str]]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def read_delimited(path: Path, place: str, request: Request) -> RawTable:
    unpack = _OPENERS.get(path.suffix.lower())
    with (unpack or open)(path, "rt", encoding=request.source.encoding) as file:
        head = [*file.readlines(BLOCK), *islice(file, 4)]
        lines = chain(head, file)
        if head and head[0].startswith(ALWAYS_TABS) and any("\t" in line for line in head):
            # In these formats a quotation mark never hides a tab, and need not be closed.
            rows = _rows((line.replace('"', "") for line in lines), "\t", place)
            return read_rows(rows, request, place, semicolons=False)
        data = [line for line in head if line.strip() and not line.startswith("#")][:200]
        delimiter, width = _delimiter(data)
        if width > WIDEST_LONG and not unpack:
            # The longest line gives the fewest rows that the file can hold.
            check_shape(place, path.stat().st_size // (2 * max(map(len, head))), width)
        return read_rows(_rows(lines, delimiter, place), request, place, delimiter == ";")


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
    numbered, above = enumerate(lines, 1), ""
    for number, line in numbered:
        if not line.endswith("\n"):
            _check_last(line, above, delimiter, f"{place}, line {number}")
        above = line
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


def _check_last(line: str, above: str, delimiter: str, where: str) -> None:
    """A last line that has no line break and lacks fields is where a copy or a download stopped."""
    if '"' in line + above or line.startswith(("#", "!")) or above.startswith("#"):
        return
    found, wanted = (text.split(delimiter.strip(" ") or None) for text in (line, above))
    if 1 < len(found) < len(wanted):
        raise InputError(
            f"{where} ({found[0][:40]!r}) ends the file after {len(found):,} of {len(wanted):,} "
            "fields: it was cut short. Copy or export it again."
        )
