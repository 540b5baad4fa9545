"""Rows of text as a raw table, in one pass that holds only the numbers and two batches of text."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pyarrow as pa

from fusebench.arrays import Ints
from fusebench.data.limits import BLOCK, check_limit, check_shape
from fusebench.errors import InputError
from fusebench.reading import cells
from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects import Dialect
from fusebench.reading.raw_table import EDGE, RawTable, text_columns, word_table
from fusebench.reading.request import Request


def batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Rows that are not blank, a few megabytes at a time and enough to tell a header by."""
    batch, size = [], 0
    for row in rows:
        if row[1].strip():  # To Python, the separator is white space too.
            batch.append(row)
            size += len(row[1])
        if size > 2 * BLOCK and len(batch) >= 6:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def fitting(rows: Iterable[Row], width: int, place: str) -> Iterator[Row]:
    """Comments between the rows are dropped. Any other row must be as wide as the header."""
    for line, row in rows:
        fields = row.count(SEPARATOR) + 1
        if fields > width and not "".join(row.split(SEPARATOR)[width:]).strip():
            row, fields = SEPARATOR.join(row.split(SEPARATOR)[:width]), width
        if fields == width:
            yield line, row
        elif not row.startswith("#"):
            if fields > width:
                remedy = "Put quotes around a cell that holds the delimiter"
            elif fields == 1:
                remedy = "If it is a note, remove it or start it with #"
            else:
                remedy = "Give it a field, blank if need be, for each heading"
            raise InputError(
                f"{place}, line {line} ({row.partition(SEPARATOR)[0][:40]!r}) does not fit "
                f"the header: it has {fields:,} of {width:,} fields. {remedy}."
            )


def split_ahead(
    rows: Iterable[Row], width: int, place: str
) -> Iterator[tuple[list[int], pa.Array]]:
    """Each batch's line numbers and cells. A second thread splits one while the last is parsed."""
    coming_batches = batches(rows)

    def split() -> tuple[list[int], pa.Array] | None:
        if (batch := next(coming_batches, None)) is None:
            return None
        kept = list(fitting(batch, width, place))
        return [line for line, _ in kept], cells.split([row for _, row in kept])

    with ThreadPoolExecutor(1) as aside:
        coming = aside.submit(split)
        while ready := coming.result():
            coming = aside.submit(split)
            yield ready


def column_of(text: pa.Array, column: int, width: int) -> pa.Array:
    """One column of a batch's cells, which stand row after row."""
    return text.take(np.arange(column, len(text), width))


def decimal_mark(text: pa.Array, request: Request, place: str, semicolons: bool) -> str:
    if request.source.decimal:
        return request.source.decimal
    return cells.decimal_mark(text, place, semicolons, in_doubt=request.recipe.get("decimal"))


def raw_from_rows(
    header: list[str],
    rows: Iterator[Row],
    dialect: Dialect,
    request: Request,
    place: str,
    semicolons: bool,
) -> RawTable:
    """`rows` are those below the `header`."""
    head = next(batches(rows), [])
    wanted = _wanted_columns(header, head, dialect, request)
    names = header if wanted is None else [header[at] for at in wanted]
    width, decimal = len(names), ""
    texts: dict[int, list[pa.Array]] = {at: [] for at in text_columns(names, request, dialect)}
    numbers = bytearray()  # It grows in place, where joining arrays would copy them all.
    lines: list[int] = []
    words: list[pa.Array] = []
    word_cells, checked = [np.empty(0, int)], 0
    for batch, text in split_ahead(chain(head, rows), len(header), place):
        if (height := len(lines) + len(batch)) > 1.2 * checked:  # Asking for free memory is slow.
            check_shape(place, height, width, held=len(numbers))
            checked = height
        if wanted is not None:
            text = text.take(np.add.outer(np.arange(len(batch)) * len(header), wanted).ravel())
        decimal = decimal or decimal_mark(text, request, place, semicolons)
        values, found = cells.parse(text, decimal)
        numbers += values.data
        words.append(text.take(found))
        word_cells.append(len(lines) * width + found)
        check_limit(place, sum(map(len, words)), "cells of text", "Write the features as numbers.")
        for column, parts in texts.items():
            parts.append(column_of(text, column, width))
        lines += batch
    check_shape(place, len(lines), width, held=len(numbers))
    word_rows, word_columns = np.divmod(np.concatenate(word_cells), width)
    return RawTable(
        place,
        names,
        np.frombuffer(numbers, np.float32).reshape(len(lines), width),
        word_table(word_rows, word_columns, pa.chunked_array(words, pa.large_string())),
        {column: pa.chunked_array(parts, pa.large_string()) for column, parts in texts.items()},
        np.array(lines),
        dialect=dialect,
        unread=() if wanted is None else tuple(np.delete(np.array(header, object), wanted)),
    )


def _wanted_columns(
    header: Sequence[str], head: list[Row], dialect: Dialect, request: Request
) -> Ints | None:
    """Where the header names the samples: theirs, and those at the edges. None stands for all."""
    source, is_sample = request.source, request.is_sample
    if is_sample is None or getattr(source, "samples_in", None) == "rows":
        return None
    if (dialect.samples_in or getattr(source, "samples_in", None)) != "columns":
        # Whole numbers in a header can match ids by chance, and so can the columns of a kinship.
        if not request.samples_among(name for name in header[:2_000] if not name.isdecimal()):
            return None
        edges = (cell for _, row in head[:200] for cell in row.split(SEPARATOR, EDGE)[:EDGE])
        ends = (row.rpartition(SEPARATOR)[2] for _, row in head[:200])
        if request.samples_among(chain(edges, ends)):
            return None
    wanted = np.array([is_sample(name) for name in header], bool)
    if wanted.sum() < 3:
        return None
    wanted[text_columns(header, request, dialect)] = True
    return None if wanted.all() else np.flatnonzero(wanted)
