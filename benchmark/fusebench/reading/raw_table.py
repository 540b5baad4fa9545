"""A table as it was saved, before anyone knows which way round it is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from fusebench.arrays import Floats, Ints
from fusebench.errors import InputError, suggest
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, is_number
from fusebench.reading.dialects import Dialect
from fusebench.reading.headings import SUBJECT, matches, spaced
from fusebench.reading.request import Request

EDGE = 16
"""Ids and annotations are looked for in this many columns at the start, and in the last."""
NARROW = 300
"""So many columns of a sample table are kept as text. One with more also holds an assay."""
WIDEST_LONG = 100
"""A table with no more columns may be a long one, whose rows are not limited as features are."""
NO_HEADER = "Add one, or set `header: false` for this file, which names them column_1 and so on."


def word_table(
    row: ArrayLike = (), column: ArrayLike = (), text: pa.Array | None = None
) -> pd.DataFrame:
    """The `row`, `column` and `text` of cells that are neither a number nor missing."""
    return pd.DataFrame(
        {
            "row": np.asarray(row, int),
            "column": np.asarray(column, int),
            "text": pd.array([] if text is None else text, dtype="str"),
        }
    )


@dataclass(frozen=True, eq=False)
class RawTable:
    place: str
    """The file, as messages name it."""
    names: list[str]
    """For each column, its heading."""
    values: Floats
    """(rows, columns), NaN where a cell is no number. If writeable, it is ours to overwrite."""
    words: pd.DataFrame = field(default_factory=word_table)
    texts: Mapping[int, pa.Array | pa.ChunkedArray] = field(default_factory=dict)
    """The columns that may hold ids or labels, as typed: `001` and `NA` are lost in `values`."""
    lines: Ints | None = None
    """For each row, its line in the file."""
    ids: list[str] | None = None
    """The sample ids, in formats that keep them apart from the values."""
    dialect: Dialect = field(default_factory=Dialect)
    unread: tuple[str, ...] = ()
    """The headings of the columns that were passed over, since they match no sample."""

    def text(self, column: int, rows: int | None = None) -> list[str]:
        return list(self.texts[column][:rows].to_pylist())

    def codes(self, column: int, rows: Ints, missing: Collection[str]) -> tuple[Ints, list[str]]:
        """A code for a text column's value in each of the `rows`, and the value of each code.

        The code is -1 where the row is -1, or the cell is `missing` or a word such as `unknown`.
        """
        texts = pd.Series(pd.array(self.texts[column].take(rows.clip(0)), dtype="str")).str.strip()
        is_blank = texts.str.lower().isin([*missing, *MISSING_AMONG_NUMBERS]) | (rows < 0)
        codes, values = pd.factorize(texts.mask(is_blank))
        return codes, list(values)

    def line(self, row: int) -> str:
        if self.dialect.long:
            return "as pivoted"
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def column(self, name: str) -> int:
        """The column with this heading. One that is repeated cell for cell counts once."""
        first, *others = _headed(self.names, name) or [find_column(self.names, name, self.place)]
        if all(
            {at, first} <= self.texts.keys() and self.text(at) == self.text(first) for at in others
        ):
            return first
        raise InputError(
            f"{self.place} has {len(others) + 1} columns named {name!r}, which differ. Keep one."
        )

    def transposed(self) -> "RawTable":
        words = self.words.rename(columns={"row": "column", "column": "row"})
        return replace(self, names=[], values=self.values.T, words=words, texts={}, lines=None)

    def read_only(self) -> "RawTable":
        """The same, safe from being sorted in place."""
        values = self.values.view()
        values.flags.writeable = False
        return replace(self, values=values)


def find_column(names: Sequence[str], name: str, place: str) -> int:
    if found := _headed(names, name):
        return found[0]
    remedy = suggest(name, names[:5_000])
    if all(is_number(other) for other in names):
        remedy = f"It seems to have no header. {NO_HEADER}"
    raise InputError(f"{place} has no column {name!r}. {remedy}")


def _headed(names: Sequence[str], name: str) -> list[int]:
    """In another letter case, if there is no exact one."""
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if other.casefold() == name.casefold()]


def position_names(count: int, prefix: str = "column") -> list[str]:
    """Zero-padded, so that sorting by name keeps the order."""
    return [f"{prefix}_{at:0{len(str(count))}}" for at in range(1, count + 1)]


def text_columns(names: Sequence[str], request: Request, dialect: Dialect) -> list[int]:
    """Ids and annotations stand at a table's edges, unless the study names their column."""
    expected = request.expected
    kept = np.array([name.casefold() in expected for name in names], bool)
    kept[: max(dialect.leading, NARROW if request.is_sample_table else EDGE)] = True
    kept[next((at for at in reversed(range(len(names))) if names[at]), 0)] = True
    if request.is_sample_table and len(names) > NARROW:
        kept |= matches(spaced(names), SUBJECT)
    return np.flatnonzero(kept).tolist()
