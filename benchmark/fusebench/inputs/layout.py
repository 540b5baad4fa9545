"""A grid turned so that samples are in rows, with a unique name for each feature."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fusebench.arrays import Ints
from fusebench.errors import InputError
from fusebench.inputs.cells import MISSING
from fusebench.inputs.clues import (
    Clues,
    check_join,
    headed_like_ids,
    known_names,
    matching_id_column,
    samples_in,
)
from fusebench.inputs.formats import read_names
from fusebench.inputs.grid import NO_HEADER, Grid, position_names
from fusebench.inputs.header import ID_HEADINGS
from fusebench.inputs.ids import (
    ids_in,
    is_row_numbers,
    is_unnamed,
)
from fusebench.inputs.limits import check_limit
from fusebench.study import ModalitySource

_ANNOTATION = re.compile(
    r"(entrez|ncbi|gene|probe|feature|row|tax)[\W_]*(gene)?[\W_]*(id)?|id|chr|chrom(osome)?|start"
    r"|end|stop|pos(ition)?|(gene[\W_]*)?length|strand|locus[\W_]*id|m/?z|rt|genomic_coordinate",
    re.IGNORECASE,
)
"""Headings of the numbers that describe a feature. Columns of words need no such list."""


@dataclass(frozen=True, eq=False)
class Table:
    """A grid with samples in rows, and the rows and columns of it that count."""

    grid: Grid
    ids: list[str]
    rows: Ints
    """For each id, its row of the grid."""
    features: dict[str, int]
    """Each feature's column of the grid."""
    samples_in: str
    line: Callable[[int, int], str]
    """Where a cell of the grid is in the file."""
    ignored: list[str] = field(default_factory=list)
    """Headings of the columns that are neither samples nor features."""
    repeated: list[str] = field(default_factory=list)
    """Names that several features shared."""

    def cell(self, row: int, feature: str) -> str:
        sample = self.ids[int(np.searchsorted(self.rows, row))]
        line = self.line(row, self.features[feature])
        return f"{self.grid.place}, {line} (sample {sample!r}, {feature!r})"


def orient(grid: Grid, source: ModalitySource, clues: Clues, folder: Path) -> Table:
    if source.ids or grid.ids is not None or source.join == "position":
        table = _with_ids_given(grid, source, clues, folder)
    elif not grid.texts:
        raise InputError(
            f"{grid.place} has no sample ids. List them, one a line, in {Path(grid.place).stem}"
            "_ids.txt beside it or in a file named by `ids`, or set `join: position`."
        )
    elif (source.samples_in or samples_in(grid, source, clues)) == "columns":
        table = _from_columns(grid, source, clues, folder)
    else:
        column = matching_id_column(grid, source, clues)
        if clues.samples_among([grid.names[column]]):
            raise InputError(
                f"{grid.place} has no header: it starts with the sample "
                f"{grid.names[column]!r}. {NO_HEADER}"
            )
        if not source.id:
            check_join(grid, column, clues)
        table = _from_rows(grid, ids_in(grid, column), column, source, clues, folder)
    check_limit(grid.place, len(table.ids), "samples", "Take a subset.")
    return table


def _with_ids_given(grid: Grid, source: ModalitySource, clues: Clues, folder: Path) -> Table:
    if source.ids:
        ids, origin = read_names(source.ids, folder, source.encoding), str(source.ids)
    elif grid.ids is not None and source.join != "position":
        ids, origin = grid.ids, "its list of ids"
    else:
        ids, origin = list(clues.ids.values()), "the sample table"
    rows, columns = grid.values.shape
    flipped = source.samples_in == "columns"
    if not source.samples_in and not grid.texts:
        flipped = rows != len(ids) == columns
    # A file's own ids or feature names are no samples.
    label = grid.column(source.id) if source.id else headed_like_ids(grid, clues)
    if flipped and label is None and 0 in grid.words["column"].to_numpy():
        label = 0
    count = columns - (label is not None) if flipped else rows
    if count != len(ids):
        raise InputError(
            f"{grid.place} has {count:,} samples, but {origin} has {len(ids):,}. They must list "
            "the same samples in the same order. An id file has no header; for a table without "
            "one, set `header: false`."
        )
    if flipped:
        names = position_names(rows) if label is None else grid.text(label)
        names = _names_given(source, folder, rows) or names
        return _turned(grid, ids, [at for at in range(columns) if at != label], names, [])
    if source.join == "position" and label is not None:
        for row, (theirs, ours) in enumerate(zip(grid.text(label), ids, strict=True)):
            if (key := clues.rule.key(theirs)) in clues.ids and key != clues.rule.key(ours):
                raise InputError(
                    f"{grid.place}, {grid.line(row)} is {theirs!r} where the sample table has "
                    f"{ours!r}. Remove `join: position`, so that the ids align them."
                )
    return _from_rows(grid, ids, label, source, clues, folder)


def _names_given(source: ModalitySource, folder: Path, count: int) -> list[str]:
    names = read_names(source.features, folder, source.encoding) if source.features else []
    if source.features and len(names) != count:
        raise InputError(
            f"{source.features} has {len(names):,} names for {count:,} features. "
            "Give one a line, with no header."
        )
    return names


def _from_rows(
    grid: Grid,
    ids: list[str],
    label: int | None,
    source: ModalitySource,
    clues: Clues,
    folder: Path,
) -> Table:
    # Row numbers or a second id would let a model learn the order of the file.
    headings = (*ID_HEADINGS, (clues.id_heading or "").casefold())
    skipped = {at for at, n in enumerate(grid.names) if is_unnamed(n) or n.casefold() in headings}
    skipped |= {at for at in grid.texts if len(ids) > 5 and is_row_numbers(grid, at)}
    columns = [at for at in range(len(grid.names)) if at != label and at not in skipped]
    names = _names_given(source, folder, len(columns)) or [grid.names[at] for at in columns]
    names, repeated = _unique(names, [])
    ignored = [
        grid.names[at] or f"column {at + 1}"
        for at in sorted(skipped - {label})
        if not np.isnan(grid.values[:, at]).all() or at in grid.words["column"].to_numpy()
    ]
    features = dict(zip(names, columns, strict=True))
    rows = np.arange(len(ids))
    return Table(grid, ids, rows, features, "rows", lambda r, _: grid.line(r), ignored, repeated)


def _from_columns(grid: Grid, source: ModalitySource, clues: Clues, folder: Path) -> Table:
    height, width = grid.values.shape
    worded = np.bincount(grid.words["column"], minlength=width) / height
    known = [clues.rule.key(name) in clues.ids for name in grid.names]
    typical = np.median(worded[known] if any(known) else worded[1:] if width > 1 else worded)
    annotations = [
        at
        for at, name in enumerate(grid.names)
        if not known[at]
        and (
            at == 0 or is_unnamed(name) or _ANNOTATION.fullmatch(name) or worded[at] > typical + 0.5
        )
    ]
    typed = [
        at
        for at in annotations
        if at in grid.texts and any(grid.text(at, 100)) and not is_row_numbers(grid, at)
    ]
    label: int | None
    if source.id:
        label = grid.column(source.id)
    elif clues.features and (matches := known_names(grid, source, clues.features_among)):
        label = matches.most_common(1)[0][0]
    else:
        label = next(iter([at for at in typed if worded[at] > 0.5] or typed), None)
    columns = sorted({*range(width)} - {*annotations, label})
    names = _names_given(source, folder, height) or (
        position_names(height) if label is None else grid.text(label)
    )
    others = [grid.text(at) for at in typed if at != label]
    table = _turned(grid, [grid.names[at] for at in columns], columns, names, others)
    ignored = [grid.names[at] for at in annotations if at != label and grid.names[at]]
    return replace(table, ignored=ignored + table.ignored)


def _turned(
    grid: Grid, ids: list[str], columns: list[int], names: list[str], annotations: list[list[str]]
) -> Table:
    for annotation in annotations:  # A gene with no symbol goes by its number.
        names = [name or note for name, note in zip(names, annotation, strict=True)]
    nameless = [grid.line(row) for row, name in enumerate(names) if not name]
    unique, repeated = _unique(names, annotations)
    features = {name: row for row, name in enumerate(unique) if names[row]}
    rows = np.array(columns, int)
    return Table(
        grid.transposed(),
        ids,
        rows,
        features,
        "columns",
        lambda _, c: grid.line(c),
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
