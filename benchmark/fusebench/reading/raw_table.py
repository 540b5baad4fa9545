"""A table as it was saved, before anyone knows which way round it is."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from fusebench.arrays import Floats, Ints
from fusebench.data.limits import BLOCK, check_limit, check_shape
from fusebench.errors import InputError, suggest
from fusebench.reading import cells
from fusebench.reading.cells import SEPARATOR
from fusebench.reading.header import find_header
from fusebench.study.schema import Source

Row = tuple[int, str]
"""A line number, and that line's cells joined by `SEPARATOR`."""
EVERY_COLUMN = "\0"
"""Among the expected names, it asks for the text of up to `NARROW` columns."""
NARROW = 300


def _words(row: Ints, column: Ints, text: pa.Array) -> pd.DataFrame:
    return pd.DataFrame({"row": row, "column": column, "text": pd.array(text, dtype="str")})


def _no_words() -> pd.DataFrame:
    return _words(np.empty(0, int), np.empty(0, int), pa.array([], pa.string()))


@dataclass(frozen=True, eq=False)
class RawTable:
    place: str
    """The file, as messages name it."""
    names: list[str]
    """For each column, its heading."""
    values: Floats
    """(rows, columns), NaN where a cell is no number. If writeable, it is ours to overwrite."""
    words: pd.DataFrame = field(default_factory=_no_words)
    """The `row`, `column` and `text` of each cell that is neither a number nor missing."""
    texts: Mapping[int, pa.Array | pa.ChunkedArray] = field(default_factory=dict)
    """The columns that may hold ids or labels, as typed: `001` and `NA` are lost in `values`."""
    lines: Ints | None = None
    """For each row, its line in the file."""
    ids: list[str] | None = None
    """The sample ids, in formats that keep them apart from the values."""
    categorical: tuple[str, ...] = ()
    """The columns of numbers that a DataFrame holds as categories."""

    def text(self, column: int, rows: int | None = None) -> list[str]:
        return list(self.texts[column][:rows].to_pylist())

    def line(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def column(self, name: str) -> int:
        """The one column with this heading; in another letter case, if there is no exact one."""
        found = [at for at, other in enumerate(self.names) if other == name] or [
            at for at, other in enumerate(self.names) if other.casefold() == name.casefold()
        ]
        if len(found) > 1:
            raise InputError(f"{self.place} has {len(found)} columns named {name!r}. Keep one.")
        if not found:
            remedy = suggest(name, self.names[:5_000])
            if all(cells.is_number(other) for other in self.names):
                remedy = f"It seems to have no header. {NO_HEADER}"
            raise InputError(f"{self.place} has no column {name!r}. {remedy}")
        return found[0]

    def transposed(self) -> "RawTable":
        words = self.words.rename(columns={"row": "column", "column": "row"})
        return replace(self, names=[], values=self.values.T, words=words, texts={}, lines=None)


NO_HEADER = "Add one, or set `header: false` for this file, which names them column_1 and so on."


def position_names(count: int, prefix: str = "column") -> list[str]:
    """Zero-padded, so that sorting by name keeps the order."""
    return [f"{prefix}_{at:0{len(str(count))}}" for at in range(1, count + 1)]


def _text_columns(names: list[str], expected: Collection[str]) -> list[int]:
    """Ids and annotations stand at a table's edges, unless the study names their column."""
    last = max((at for at, name in enumerate(names) if name), default=0)
    edge = NARROW if EVERY_COLUMN in expected else 16
    return [
        at
        for at, name in enumerate(names)
        if at < edge or at == last or name.casefold() in expected
    ]


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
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


def _fitting(rows: list[Row], width: int, place: str) -> list[Row]:
    """Comments between the rows are dropped. Any other row must be as wide as the header."""
    kept = []
    for line, row in rows:
        fields = row.count(SEPARATOR) + 1
        if fields > width and not "".join(row.split(SEPARATOR)[width:]).strip():
            row, fields = SEPARATOR.join(row.split(SEPARATOR)[:width]), width
        if fields == width:
            kept.append((line, row))
        elif not row.startswith("#"):
            cause = "was cut short" if fields < width else "has a delimiter outside quotes"
            raise InputError(
                f"{place}, line {line} ({row.partition(SEPARATOR)[0][:40]!r}) does not fit "
                f"the header: it has {fields:,} of {width:,} fields. Perhaps it {cause}. "
                "Mend the row, or export the file again."
            )
    return kept


def _split_ahead(
    batches: Iterator[list[Row]], width: int, place: str
) -> Iterator[tuple[list[int], pa.Array]]:
    """Each batch's line numbers and cells. A second thread splits one while the last is parsed."""

    def split() -> tuple[list[int], pa.Array] | None:
        if (batch := next(batches, None)) is None:
            return None
        rows = _fitting(batch, width, place)
        return [line for line, _ in rows], cells.split([row for _, row in rows])

    with ThreadPoolExecutor(1) as aside:
        coming = aside.submit(split)
        while ready := coming.result():
            coming = aside.submit(split)
            yield ready


def raw_from_rows(
    rows: Iterable[Row], place: str, source: Source, expected: Collection[str], semicolons: bool
) -> RawTable:
    """One pass that holds no more than the numbers, as float32, and two batches of text."""
    batches = _batches(rows)
    if not (head := next(batches, [])):
        raise InputError(f"{place} is empty. Export it again.")
    if source.header:
        at, names = find_header([row for _, row in head[:200]], expected)
        head = head[at + 1 :]
    else:
        head = [row for row in head if not row[1].startswith("#")] or head
        names = position_names(head[0][1].count(SEPARATOR) + 1)
    width = len(names)
    decimal: str | None = source.decimal
    texts: dict[int, list[pa.Array]] = {at: [] for at in _text_columns(names, expected)}
    numbers = bytearray()  # It grows in place, where joining arrays would copy them all.
    lines: list[int] = []
    words, word_count = [_no_words()], 0
    for batch, text in _split_ahead(chain([head], batches), width, place):
        check_shape(place, len(lines) + len(batch), width, held=len(numbers))
        decimal = decimal or cells.decimal_mark(text, place, semicolons)
        values, found = cells.parse(text, decimal)
        numbers += values.data
        words.append(_words(len(lines) + found // width, found % width, text.take(found)))
        word_count += len(found)
        check_limit(place, word_count, "cells of text", "Write the features as numbers.")
        for column, parts in texts.items():
            parts.append(text.take(np.arange(column, len(text), width)))
        lines += batch
    return RawTable(
        place,
        names,
        np.frombuffer(numbers, np.float32).reshape(len(lines), width),
        pd.concat(words, ignore_index=True),
        {column: pa.chunked_array(parts) for column, parts in texts.items()},
        np.array(lines),
    )


def raw_from_frame(frame: pd.DataFrame, place: str, expected: Collection[str]) -> RawTable:
    """The index counts as a column, unless it is pandas' default."""
    if frame.columns.nlevels > 1:
        raise InputError(f"{place} has several levels of column names. Keep one.")
    index = frame.index
    if any(index.names) or not (isinstance(index, pd.RangeIndex) and index.start == 0):
        labels = index.to_frame(index=False).set_axis([n or "" for n in index.names], axis=1)
        frame = pd.concat([labels, frame.reset_index(drop=True)], axis=1)
    check_shape(place, *frame.shape)
    names = [str(name).strip() for name in frame.columns]

    def text(column: int) -> pa.Array:
        series = frame.iloc[:, column]
        typed = series.astype("str").fillna("").str.strip()
        if series.dtype.kind == "f":  # One blank makes pandas hold whole numbers as floats.
            typed = typed.str.removesuffix(".0")
        return pa.array(typed.to_numpy(object), pa.large_string())

    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    values = np.empty(frame.shape, np.float32)
    with np.errstate(over="ignore"):
        for part in np.array_split(np.flatnonzero(numeric), 1 + frame.size // (8 * BLOCK)):
            values[:, part] = frame.iloc[:, part].to_numpy(np.float32, na_value=np.nan)
    words = [_no_words()]
    for column in np.flatnonzero(~numeric).tolist():
        typed = text(column)
        values[:, column], found = cells.parse(typed)
        words.append(_words(found, np.full(len(found), column), typed.take(found)))
    texts = {column: text(column) for column in _text_columns(names, expected)}
    categorical = tuple(
        name
        for name, dtype in zip(names, frame.dtypes, strict=True)
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "iuf"
    )
    found_words = pd.concat(words, ignore_index=True)
    return RawTable(place, names, values, found_words, texts, categorical=categorical)
