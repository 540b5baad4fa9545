"""The table with one row a sample: ids, labels, the design and the confounds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fusebench.arrays import Ints, Texts
from fusebench.errors import InputError, some
from fusebench.inputs.cells import MISSING_AMONG_NUMBERS
from fusebench.inputs.clues import Clues
from fusebench.inputs.features import to_modality
from fusebench.inputs.formats import read_grid
from fusebench.inputs.grid import Grid, position_names
from fusebench.inputs.header import ID_HEADINGS
from fusebench.inputs.ids import NO_IDS, IdRule, id_column, ids_in, is_row_numbers, other_ids
from fusebench.inputs.labels import Reading
from fusebench.inputs.layout import Table
from fusebench.inputs.limits import check_limit
from fusebench.samples import Modality
from fusebench.study import Source

_CODED = re.compile(
    r"(^|[\W_])(site|batch|cent(er|re)|scanner|plate|cohort)([\W_]?(id|no))?$", re.I
)


@dataclass(frozen=True, eq=False)
class SampleTable:
    grid: Grid
    ids: Texts
    """In the order of the file."""
    clues: Clues

    def labels(self, name: str, reading: Reading) -> Texts:
        """A column as text, empty where it is missing."""
        texts = self.grid.text(self.grid.column(name))
        return np.array(reading.labels(texts, name, self.grid.place), object)

    def confounds(self, names: Sequence[str], rows: Ints, reading: Reading) -> Modality | None:
        """For the samples at `rows`, every one of which counts as present."""
        if not names:
            return None
        columns = {name: self.grid.column(name) for name in names}
        grid = replace(self.grid, values=self.grid.values.view())
        grid.values.flags.writeable = False  # Or it would be sorted in place.
        everyone = np.arange(len(self.ids))
        table = Table(grid, list(self.ids), everyone, columns, "rows", lambda r, _: grid.line(r))
        confounds = to_modality(table, names, rows, reading).filled()
        if unusable := sorted({*names} - {*confounds.features}):
            raise InputError(
                f"{grid.place}: the confound {some(unusable)} has different text in most rows. "
                "Write it as a number, or merge its categories."
            )
        return confounds

    def looks_coded(self, name: str, rows: Ints, reading: Reading) -> bool:
        """Whether whole numbers stand for categories, such as sites 1 to 4.

        In doubt they do: removing each value's own mean also removes a trend, while removing a
        trend would leave most of a site effect in place.
        """
        column = self.grid.column(name)
        values = self.grid.values[rows, column]
        values = values[~np.isnan(values)]
        count = len(np.unique(values))
        if count < 3 or (np.floor(values) < values).any():
            return False
        words = self.grid.words["text"][self.grid.words["column"] == column].str.lower()
        if {*words} - MISSING_AMONG_NUMBERS - {text.lower() for text in reading.missing}:
            return False  # A stray word must be refused, not made one more category.
        return bool(_CODED.search(name)) or count <= min(10, len(values) / 4)


def read_sample_table(
    source: Source,
    folder: Path,
    rule: IdRule,
    columns: Collection[str],
    needs_ids: bool = True,
    likely_id: str | None = None,
) -> SampleTable:
    """`columns` are the ones that will be asked for. With repeated values, they are not the ids."""
    grid = read_grid(source, folder, "samples", [*columns, *ID_HEADINGS, likely_id or ""])
    check_limit(grid.place, len(grid.values), "samples", "It must have one row a sample.")
    asked = [grid.column(name) for name in columns]
    taken = {grid.names[at] for at in asked if len({*grid.text(at)}) < len(grid.values)}
    if heading := source.id or (likely_id in grid.names and likely_id):
        column: int | None = grid.column(heading)
    else:
        column = id_column(grid, but=taken)
        if (
            not needs_ids
            and column is not None
            and grid.names[column].casefold() not in ID_HEADINGS
        ):
            column = None
    if column is None and needs_ids:
        raise InputError(f"{grid.place} has no sample ids. {NO_IDS}")
    typed = position_names(len(grid.values), "row") if column is None else ids_in(grid, column)
    where = grid.place if column is None else f"{grid.place} (column {grid.names[column]!r})"
    ids = [rule.name(text) for text in typed]
    clues = Clues(
        rule,
        dict(zip(rule.keys(typed, where), ids, strict=True)),
        id_heading=None if column is None else grid.names[column],
        numbered=column is not None and not heading and is_row_numbers(grid, column),
    )
    if column is not None and not heading and all(map(str.isdecimal, typed)):
        clues = replace(clues, rivals=other_ids(grid, column))
    return SampleTable(grid, np.array(ids, object), clues)
