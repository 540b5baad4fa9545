"""A raw table turned so that samples are in rows, with a unique name for each feature."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.data.limits import check_limit
from fusebench.errors import InputError
from fusebench.reading.cells import MISSING
from fusebench.reading.formats import read_names
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.headings import is_unnamed
from fusebench.reading.ids import ids_in, is_row_numbers
from fusebench.reading.long import refuse_if_long
from fusebench.reading.matching import (
    Matcher,
    check_join,
    headed_like_ids,
    known_names,
    matching_id_column,
    samples_in,
)
from fusebench.reading.raw_table import NO_HEADER, RawTable, position_names
from fusebench.study.schema import ModalitySource

_ANNOTATION = re.compile(
    r"(entrez|ncbi|gene|probe|feature|row|tax)[\W_]*(gene)?[\W_]*(id)?|id|chr|chrom(osome)?|start"
    r"|end|stop|pos(ition)?|(gene[\W_]*)?length|strand|locus[\W_]*id|m/?z|rt|genomic_coordinate"
    r"|mass|ri|retention[\W_]*(time|index)|(comp|chem(ical)?)[\W_]*id|pubchem|ncbi_tax_id",
    re.IGNORECASE,
)
"""Headings of the numbers that describe a feature. Columns of words need no such list."""


@dataclass(frozen=True, eq=False)
class Table:
    """A raw table with samples in rows, and the rows and columns of it that count."""

    raw: RawTable
    ids: list[str]
    rows: Ints
    """For each id, its row of the raw table."""
    features: dict[str, int]
    """Each feature's column of the raw table."""
    samples_in: str
    line: Callable[[int, int], str]
    """Where a cell of the raw table is in the file."""
    ignored: list[str] = field(default_factory=list)
    """Headings of the columns that are neither samples nor features."""
    repeated: list[str] = field(default_factory=list)
    """Names that several features shared."""
    id_heading: str | None = None
    """Where samples are in rows, the heading of their ids."""

    def columns(self, names: Sequence[str]) -> Ints:
        return np.fromiter(map(self.features.__getitem__, names), int, len(names))

    def numbers(self, rows: Ints, columns: Ints, missing: Floats) -> Floats:
        """A fresh float32 block of the raw table, with NaN for the `missing` codes."""
        values = self.raw.values
        is_dense = len(columns) > values.shape[1] / 4
        block = values[rows].take(columns, axis=1) if is_dense else values[np.ix_(rows, columns)]
        with np.errstate(over="ignore"):
            block = block.astype(np.float32, copy=False)
        if len(missing):
            block[np.isin(block, missing)] = np.nan
        return block

    def cell(self, row: int, feature: str) -> str:
        sample = self.ids[int(np.searchsorted(self.rows, row))]
        line = self.line(row, self.features[feature])
        return f"{self.raw.place}, {line} (sample {sample!r}, {feature!r})"


def orient(raw: RawTable, source: ModalitySource, matcher: Matcher, folder: Path) -> Table:
    if source.ids or raw.ids is not None or source.join == "position":
        table = _with_ids_given(raw, source, matcher, folder)
    elif not raw.texts:
        raise InputError(
            f"{raw.place} has no sample ids. List them, one a line, in {Path(raw.place).stem}"
            "_ids.txt beside it or in a file named by `ids`, or set `join: position`."
        )
    elif samples_in(raw, source, matcher) == "columns":
        table = _from_columns(raw, source, matcher, folder)
    else:
        column = matching_id_column(raw, source, matcher)
        if matcher.samples_among([raw.names[column]]):
            raise InputError(
                f"{raw.place} has no header: it starts with the sample "
                f"{raw.names[column]!r}. {NO_HEADER}"
            )
        refuse_if_long(raw, column)
        if not source.id:
            check_join(raw, column, matcher)
        table = _from_rows(raw, ids_in(raw, column), column, source, matcher, folder)
    check_limit(raw.place, len(table.ids), "samples", "Take a subset.")
    return table


def _with_ids_given(raw: RawTable, source: ModalitySource, matcher: Matcher, folder: Path) -> Table:
    if source.ids:
        ids, origin = read_names(source.ids, folder, source.encoding), str(source.ids)
    elif raw.ids is not None and source.join != "position":
        ids, origin = raw.ids, "its list of ids"
    else:
        ids, origin = list(matcher.ids.values()), "the sample table"
    rows, columns = raw.values.shape
    flipped = source.samples_in == "columns"
    if not source.samples_in and not raw.texts:
        flipped = rows != len(ids) == columns
    # A file's own ids or feature names are no samples.
    label = raw.column(source.id) if source.id else headed_like_ids(raw, matcher)
    if flipped and label is None and 0 in raw.words["column"].to_numpy():
        label = 0
    count = rows
    if flipped:
        count = columns if label is None else columns - 1
    if count != len(ids):
        raise InputError(
            f"{raw.place} has {count:,} samples, but {origin} has {len(ids):,}. They must list "
            "the same samples in the same order. An id file has no header; for a table without "
            "one, set `header: false`."
        )
    if flipped:
        names = position_names(rows) if label is None else raw.text(label)
        names = _names_given(source, folder, rows) or names
        return _turned(raw, ids, [at for at in range(columns) if at != label], names, [])
    if source.join == "position" and label is not None:
        for row, (theirs, ours) in enumerate(zip(raw.text(label), ids, strict=True)):
            if (key := matcher.rule.key(theirs)) in matcher.ids and key != matcher.rule.key(ours):
                raise InputError(
                    f"{raw.place}, {raw.line(row)} is {theirs!r} where the sample table has "
                    f"{ours!r}. Remove `join: position`, so that the ids align them."
                )
    return _from_rows(raw, ids, label, source, matcher, folder)


def _names_given(source: ModalitySource, folder: Path, count: int) -> list[str]:
    names = read_names(source.features, folder, source.encoding) if source.features else []
    if source.features and len(names) != count:
        raise InputError(
            f"{source.features} has {len(names):,} names for {count:,} features. "
            "Give one a line, with no header."
        )
    return names


def _from_rows(
    raw: RawTable,
    ids: list[str],
    label: int | None,
    source: ModalitySource,
    matcher: Matcher,
    folder: Path,
) -> Table:
    # Row numbers or a second id would let a model learn the order of the file.
    headings = (*ID_HEADINGS, (matcher.id_heading or "").casefold())
    skipped = {at for at, n in enumerate(raw.names) if is_unnamed(n) or n.casefold() in headings}
    skipped |= {at for at in raw.texts if len(ids) > 5 and is_row_numbers(raw, at)}
    asked = {*(source.columns or ()), *source.keep}
    skipped = {at for at in skipped if raw.names[at] not in asked}
    columns = [at for at in range(len(raw.names)) if at != label and at not in skipped]
    names = _names_given(source, folder, len(columns)) or [raw.names[at] for at in columns]
    names, repeated = _unique(names, [])
    ignored = [
        raw.names[at] or f"column {at + 1}"
        for at in sorted(skipped - {label})
        if not np.isnan(raw.values[:, at]).all() or at in raw.words["column"].to_numpy()
    ]
    features = dict(zip(names, columns, strict=True))
    rows = np.arange(len(ids))
    heading = None if label is None else raw.names[label]
    return Table(
        raw, ids, rows, features, "rows", lambda r, _: raw.line(r), ignored, repeated, heading
    )


def _from_columns(raw: RawTable, source: ModalitySource, matcher: Matcher, folder: Path) -> Table:
    height, width = raw.values.shape
    worded = np.bincount(raw.words["column"], minlength=width) / height
    annotations = _annotation_columns(raw, matcher, worded)
    typed = [
        at
        for at in annotations
        if at in raw.texts and any(raw.text(at, 100)) and not is_row_numbers(raw, at)
    ]
    label: int | None
    if source.id:
        label = raw.column(source.id)
    elif matcher.features and (matches := known_names(raw, source, matcher.features_among)):
        label = matches.most_common(1)[0][0]
    elif raw.dialect.label_column is not None:
        label = raw.dialect.label_column
    else:
        label = next(iter([at for at in typed if worded[at] > 0.5] or typed), None)
    columns = sorted({*range(width)} - {*annotations, label})
    names = _names_given(source, folder, height) or (
        position_names(height) if label is None else raw.text(label)
    )
    others = [raw.text(at) for at in typed if at != label]
    table = _turned(raw, [raw.names[at] for at in columns], columns, names, others)
    ignored = [raw.names[at] for at in annotations if at != label and raw.names[at]]
    return replace(table, ignored=ignored + table.ignored)


def _annotation_columns(raw: RawTable, matcher: Matcher, worded: Floats) -> list[int]:
    """Where samples are in columns. `worded` is the share of words in each column."""
    if raw.dialect.leading:
        unnamed = [at for at, name in enumerate(raw.names) if is_unnamed(name)]
        return sorted({*range(raw.dialect.leading), *unnamed})
    known = np.array([matcher.is_sample(name) for name in raw.names])
    of_samples = worded[known] if known.any() else worded[min(1, len(worded) - 1) :]
    is_text = worded > np.median(of_samples) + 0.5
    return [
        at
        for at, name in enumerate(raw.names)
        if not known[at]
        and (at == 0 or is_unnamed(name) or _ANNOTATION.fullmatch(name) or is_text[at])
    ]


def _turned(
    raw: RawTable,
    ids: list[str],
    columns: list[int],
    names: list[str],
    annotations: list[list[str]],
) -> Table:
    for annotation in annotations:  # A gene with no symbol goes by its number.
        names = [name or note for name, note in zip(names, annotation, strict=True)]
    nameless = [raw.line(row) for row, name in enumerate(names) if not name]
    unique, repeated = _unique(names, annotations)
    features = {name: row for row, name in enumerate(unique) if names[row]}
    rows = np.array(columns, int)
    return Table(
        raw.transposed(),
        ids,
        rows,
        features,
        "columns",
        lambda _, c: raw.line(c),
        nameless,
        repeated,
    )


def _unique(names: list[str], annotations: list[list[str]]) -> tuple[list[str], list[str]]:
    """Unique names, and those that were repeated.

    An annotation tells repeats apart in any row order. Failing that, they are numbered in the
    order of the file: their values would order them differently in the next cohort.
    """
    if names[:1] == ["0"] and names == [str(at) for at in range(len(names))]:
        return position_names(len(names)), []  # pandas' names for the columns of an array
    names = list(names)
    repeated = {name for name, count in Counter(names).items() if name and count > 1}
    for annotation in annotations if repeated else ():
        counts = Counter(names)
        names = [
            f"{name} ({note})" if counts[name] > 1 and note.casefold() not in MISSING else name
            for name, note in zip(names, annotation, strict=True)
        ]
    taken, seen = set(names), Counter[str]()
    for at, name in enumerate(names if repeated else ()):
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            names[at] = numbered
    return names, sorted(repeated)
