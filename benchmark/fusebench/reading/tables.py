"""A raw table from rows of text or from a DataFrame: plain, long, turned, or in a dialect."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fusebench.data.frames import column_text, split_frame
from fusebench.data.limits import BLOCK, check_shape
from fusebench.errors import InputError
from fusebench.reading import cells
from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects import Dialect, recognise
from fusebench.reading.dialects.dialect import fields, joined
from fusebench.reading.header import find_header
from fusebench.reading.long import long_layout, raw_from_long
from fusebench.reading.raw_table import (
    NARROW,
    RawTable,
    find_column,
    position_names,
    text_columns,
    word_table,
)
from fusebench.reading.request import Request
from fusebench.reading.rows import batches, fitting, raw_from_rows


def read_rows(rows: Iterable[Row], request: Request, place: str, semicolons: bool) -> RawTable:
    """`semicolons` says that they were the delimiter, so that decimal commas are likely."""
    filled = (row for row in rows if row[1].strip())
    if not (head := next(batches(filled), [])):
        raise InputError(f"{place} is empty. Export it again.")
    if not request.source.header:
        head = [row for row in head if not row[1].startswith("#")] or head
        names = position_names(head[0][1].count(SEPARATOR) + 1)
        return _arranged(names, chain(head, filled), Dialect(), request, place, semicolons)
    found = recognise(head, chain(head, filled), request, place)
    if found.rows is None:
        at, header = find_header([row for _, row in head[:200]], request.expected)
        below: Iterator[Row] = chain(head[at + 1 :], filled)
        if at:  # An export may have been given a title.
            found = recognise(head[at:], chain(head[at:], filled), request, place)
    if found.rows is not None:
        header, below = fields(next(found.rows)), found.rows
    return _arranged(header, below, found.dialect, request, place, semicolons)


def read_frame(
    frame: pd.DataFrame, request: Request, place: str, dialect: Dialect | None = None
) -> RawTable:
    """The index counts as a column, unless it is pandas' default."""
    if frame.columns.nlevels > 1:
        raise InputError(f"{place} has several levels of column names. Keep one.")
    index = frame.index
    if any(index.names) or not (isinstance(index, pd.RangeIndex) and index.start == 0):
        labels = index.to_frame(index=False).set_axis([n or "" for n in index.names], axis=1)
        frame = pd.concat([labels, frame.reset_index(drop=True)], axis=1)
    names = [str(name).strip() for name in frame.columns]
    header = joined(1, names)
    found = recognise([header], chain([header], _frame_rows(frame)), request, place)
    dialect = dialect or found.dialect
    # Only a table that must be rearranged goes by way of text.
    is_plain = not long_layout(names, dialect, request) and not _is_turned(names, dialect, request)
    if found.rows is not None:
        return _arranged(fields(next(found.rows)), found.rows, dialect, request, place, False)
    if not is_plain:
        return _arranged(names, _frame_rows(frame), dialect, request, place, False)

    check_shape(place, *frame.shape)
    values, others = split_frame(frame)
    words = [word_table()]
    for column in others:
        typed = _text(frame, column)
        values[:, column], worded = cells.parse(typed)
        words.append(word_table(worded, np.full(len(worded), column), typed.take(worded)))
    categorical = tuple(
        names[at]
        for at, dtype in zip(others, frame.dtypes.iloc[others], strict=True)
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf"
    )
    return RawTable(
        place,
        names,
        values,
        pd.concat(words, ignore_index=True),
        {column: _text(frame, column) for column in text_columns(names, request, dialect)},
        dialect=replace(dialect, categorical=categorical),
    )


def _text(frame: pd.DataFrame, column: int) -> pa.Array:
    return pa.array(column_text(frame.iloc[:, column]).to_numpy(object), pa.large_string())


def _frame_rows(frame: pd.DataFrame) -> Iterator[Row]:
    """Numbered as if the header were line 1."""
    step = max(1_000, BLOCK // frame.shape[1])
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step]
        columns = [_text(part, column) for column in range(part.shape[1])]
        rows = pc.binary_join_element_wise(*columns, pa.scalar(SEPARATOR, pa.large_string()))
        yield from enumerate(rows.to_pylist(), start + 2)


def _arranged(
    header: list[str],
    rows: Iterator[Row],
    dialect: Dialect,
    request: Request,
    place: str,
    semicolons: bool,
) -> RawTable:
    if layout := long_layout(header, dialect, request):
        return raw_from_long(
            header, rows, replace(dialect, long=layout), request, place, semicolons
        )
    if _is_turned(header, dialect, request):
        header, rows = _turned(header, rows, dialect, request, place)
        dialect = Dialect(dialect.name, "rows", label_column=0)
    return raw_from_rows(header, rows, dialect, request, place, semicolons)


def _is_turned(header: list[str], dialect: Dialect, request: Request) -> bool:
    """Whether this is a sample table whose columns can only be found among its rows."""
    if not request.is_sample_table or dialect.samples_in:
        return request.is_sample_table and dialect.samples_in == "columns"
    headings = {name.casefold() for name in header}
    return bool(request.required) and not headings & {name.casefold() for name in request.required}


def _turned(
    header: list[str], rows: Iterator[Row], dialect: Dialect, request: Request, place: str
) -> tuple[list[str], Iterator[Row]]:
    """The first rows and those that the study names as columns, and the samples as rows."""
    label = dialect.label_column or 0
    kept = [[cell.strip() for cell in header]]
    for row in fitting(rows, len(header), place):
        name = row[1].split(SEPARATOR, label + 1)[label].strip()
        if len(kept) < NARROW or name.casefold() in request.expected:
            kept.append(fields(row))
    names = [cells[label] for cells in kept]
    wanted = {name.casefold() for name in request.required}
    if not dialect.samples_in and not wanted & {name.casefold() for name in names}:
        find_column(header, request.required[0], place)  # It is in neither: this says so.
    samples = [at for at in range(max(dialect.leading, 1), len(header)) if header[at]]
    return names, (joined(at + 1, (cells[at] for cells in kept)) for at in samples)
