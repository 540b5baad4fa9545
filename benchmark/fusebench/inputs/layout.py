"""Which way round a grid is: where its samples are, and what its features are called."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fusebench.arrays import Ints
from fusebench.errors import InputError, some
from fusebench.inputs.cells import MISSING, is_number
from fusebench.inputs.formats import read_names
from fusebench.inputs.grid import NO_HEADER, Grid, position_names
from fusebench.inputs.ids import (
    NO_IDS,
    IdRule,
    id_column,
    ids_in,
    is_row_numbers,
    is_unnamed,
    near_misses,
)
from fusebench.inputs.limits import check_limit
from fusebench.study import ModalitySource

_ANNOTATION = re.compile(
    r"(entrez|ncbi|gene|probe|feature|row|tax)[\W_]*(gene)?[\W_]*(id)?|id|chr|chrom(osome)?|start"
    r"|end|stop|pos(ition)?|(gene[\W_]*)?length|strand|locus[\W_]*id|m/?z|rt|genomic_coordinate",
    re.IGNORECASE,
)
"""Headings of the numbers that describe a feature. Columns of words need no such list."""


@dataclass(frozen=True)
class Clues:
    """What is known before a file is opened: the study's samples, or a saved model's features."""

    rule: IdRule
    ids: Mapping[str, str] = field(default_factory=dict)
    """The sample table's ids by key, in its order."""
    id_heading: str | None = None
    numbered: bool = False
    """Whether those ids are only row numbers."""
    features: Collection[str] = ()

    def samples_among(self, texts: Iterable[str]) -> int:
        return len({self.rule.key(text) for text in texts} & self.ids.keys()) if self.ids else 0

    def features_among(self, texts: Iterable[str]) -> int:
        return len({text.partition(" (")[0] for text in texts} & self._stems)

    @cached_property
    def _stems(self) -> set[str]:
        """Without the part in brackets that tells repeated names apart."""
        return {name.partition(" (")[0] for name in self.features}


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
    elif (source.samples_in or _samples_in(grid, source, clues)) == "columns":
        table = _from_columns(grid, source, clues)
    else:
        column = _id_column(grid, source, clues)
        table = _from_rows(grid, ids_in(grid, column), column, source, clues, folder)
    check_limit(grid.place, len(table.ids), "samples", "Take a subset.")
    return table


def _matches(grid: Grid, source: ModalitySource, count: Callable[[list[str]], int]) -> Counter[int]:
    """For each column that may name the rows, how many known names it holds."""
    if source.id:
        column = grid.column(source.id)
        return +Counter({column: count(grid.text(column))})
    # A column headed by a known name holds values, which can pass for whole-number ids.
    columns = [at for at in grid.texts if at == 0 or not count([grid.names[at]])]
    return +Counter({at: count(grid.text(at, 20_000 if at else None)) for at in columns})


def _samples_in(grid: Grid, source: ModalitySource, clues: Clues) -> str:
    count = clues.features_among if clues.features else clues.samples_among
    matches = _matches(grid, source, count)
    down, across = max(matches.values(), default=0), count(grid.names)
    if clues.features and not down + across:
        raise no_known_features(grid, clues.features, grid.names)
    in_rows, in_columns = (across, down) if clues.features else (down, across)
    if in_rows >= in_columns and _headed(grid, clues) is not None:
        return "rows"
    if 2 * min(down, across) > max(down, across):
        raise InputError(
            f"{grid.place}: both its header and its rows match the "
            f"{'features' if clues.features else 'sample ids'}. "
            "Set `samples_in` to rows or columns."
        )
    if not down + across:
        raise no_common_ids(grid, clues, None)
    return "rows" if in_rows > in_columns else "columns"


def _headed(grid: Grid, clues: Clues) -> int | None:
    """The column that is headed like the sample table's ids."""
    heading = (clues.id_heading or "").casefold()
    return next((at for at in grid.texts if heading and grid.names[at].casefold() == heading), None)


def _id_column(grid: Grid, source: ModalitySource, clues: Clues) -> int:
    if source.id:
        return grid.column(source.id)
    matches, headed = _matches(grid, source, clues.samples_among), _headed(grid, clues)
    if headed is not None and (headed in matches or not matches):
        return headed
    numbers = {at for at in matches if is_row_numbers(grid, at)}
    if clues.numbered and numbers:
        raise InputError(f"{grid.place} and the sample table have row numbers, not ids. {NO_IDS}")
    best = max(matches.values(), default=0)
    rivals = [at for at, count in matches.items() if count > 0.9 * best or at in numbers]
    if len({tuple(grid.text(at)) for at in rivals}) > 1:
        headings = some(grid.names[at] for at in rivals)
        raise InputError(f"{grid.place}: {headings} could each be the ids. Name one with `id`.")
    column = rivals[0] if rivals else id_column(grid, but=clues.features)
    if column is None:
        raise InputError(f"{grid.place} has no sample ids. Add a column of them.")
    return column


def no_known_features(grid: Grid, known: Iterable[str], found: Iterable[str]) -> InputError:
    return InputError(
        f"{grid.place} has none of the model's features, {some(known, 3)}. "
        f"It has {some(found, 3)}. Check that it is the right modality."
    )


def no_common_ids(grid: Grid, clues: Clues, ids: list[str] | None) -> InputError:
    """`ids` are the file's, where it is known which they are."""
    if ids is None:
        column = id_column(grid) or 0
        ids = grid.text(column, 20_000)
        if any(is_number(text) and "." in text for text in ids[:5]) and grid.words.empty:
            header = f" Nor has it a header. {NO_HEADER}" * all(map(is_number, grid.names))
            return InputError(f"{grid.place} has no sample ids, only numbers. {NO_IDS}{header}")
        found = f"Its rows are {some(ids, 3)}, and its columns {some(grid.names[1:], 3)}"
        ids = ids + grid.names
    else:
        found = f"Its ids are {some(ids, 3)}"
    remedy = near_misses(map(clues.rule.name, ids), clues.ids.values()) or (
        "Name the id column of either table with `id`, or the part that the ids share with "
        "`id_pattern`."
    )
    return InputError(
        f"{grid.place} has no sample ids in common with the sample table. {found}; "
        f"the sample table has {some(clues.ids.values(), 3)}. {remedy}"
    )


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
    label = grid.column(source.id) if source.id else _headed(grid, clues)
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
    skipped = {at for at, name in enumerate(grid.names) if is_unnamed(name)} | {
        _headed(grid, clues)
    }
    columns = [at for at in range(len(grid.names)) if at != label and at not in skipped]
    names = _names_given(source, folder, len(columns)) or [grid.names[at] for at in columns]
    names, repeated = _unique(names, [])
    ignored = [
        grid.names[at] or f"column {at + 1}"
        for at in sorted(at for at in skipped if at is not None and at != label)
        if not np.isnan(grid.values[:, at]).all() or at in grid.words["column"].to_numpy()
    ]
    features = dict(zip(names, columns, strict=True))
    rows = np.arange(len(ids))
    return Table(grid, ids, rows, features, "rows", lambda r, _: grid.line(r), ignored, repeated)


def _from_columns(grid: Grid, source: ModalitySource, clues: Clues) -> Table:
    height, width = grid.values.shape
    worded = np.bincount(grid.words["column"], minlength=width) / height
    known = [clues.rule.key(name) in clues.ids for name in grid.names]
    typical = np.median(worded[known] if any(known) else worded[1:] if width > 1 else worded)
    annotations = [
        at
        for at, name in enumerate(grid.names)
        if not known[at]
        and (is_unnamed(name) or _ANNOTATION.fullmatch(name) or worded[at] > typical + 0.5)
    ]
    typed = [at for at in annotations if at in grid.texts and not is_row_numbers(grid, at)]
    if matches := _matches(grid, source, clues.features_among):
        label = matches.most_common(1)[0][0]
    elif source.id:
        label = grid.column(source.id)
    else:
        label = next((at for at in typed if worded[at] > 0.5), typed[0] if typed else 0)
    names = position_names(height) if known[label] and not source.id else grid.text(label)
    skipped = {*annotations} if known[label] and not source.id else {*annotations, label}
    columns = [at for at in range(width) if at not in skipped]
    others = [grid.text(at) for at in typed if at != label]
    ignored = [grid.names[at] for at in annotations if at != label and grid.names[at]]
    table = _turned(grid, [grid.names[at] for at in columns], columns, names, others)
    return replace(table, ignored=ignored)


def _turned(
    grid: Grid, ids: list[str], columns: list[int], names: list[str], annotations: list[list[str]]
) -> Table:
    names, repeated = _unique(names, annotations)
    features = {name: row for row, name in enumerate(names)}
    rows = np.array(columns, int)
    return Table(
        grid.transposed(), ids, rows, features, "columns", lambda _, c: grid.line(c), [], repeated
    )


def _unique(names: list[str], annotations: list[list[str]]) -> tuple[list[str], list[str]]:
    """Unique names, and those that were repeated.

    An annotation tells repeats apart in any row order. Failing that, they are numbered in the
    order of the file: their values would order them differently in the next cohort.
    """
    if names[:1] == ["0"] and names == [str(at) for at in range(len(names))]:
        return position_names(len(names)), []  # pandas' names for the columns of an array
    names = [name or "unnamed" for name in names]
    repeated = {name for name, count in Counter(names).items() if count > 1}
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
