"""The table with one row a sample: ids, labels, the design and the confounds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fusebench.arrays import Floats, Ints, Texts
from fusebench.data.limits import check_limit
from fusebench.data.samples import Modality
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, has_fractions
from fusebench.reading.features import gather_features
from fusebench.reading.formats import read_raw
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.ids import NO_IDS, IdRule, id_column, ids_in, is_row_numbers, other_ids
from fusebench.reading.labels import Conventions, tidy
from fusebench.reading.layout import Table
from fusebench.reading.matching import Matcher
from fusebench.reading.raw_table import RawTable, position_names
from fusebench.reading.request import Request
from fusebench.study.sections import Source

_CODED = re.compile(
    r"(^|[\W_])(site|batch|cent(er|re)|scanner|plate|cohort)([\W_]?(id|no))?$", re.I
)


@dataclass(frozen=True, eq=False)
class SampleTable:
    raw: RawTable
    ids: Texts
    """In the order of the file."""
    matcher: Matcher

    def labels(self, name: str, conventions: Conventions) -> Texts:
        """A column as text, empty where it is missing."""
        texts = self.raw.text(self.raw.column(name))
        return np.array(conventions.labels(texts, name, self.raw.place), object)

    def numbers(self, name: str, conventions: Conventions, rows: Ints) -> Floats:
        """A column at `rows` in full precision, NaN where it is missing. A word is refused."""
        column = self.raw.column(name)
        texts = np.array(self.raw.text(column), object)[rows]
        missing = conventions.missing_spellings | MISSING_AMONG_NUMBERS
        known = np.array([tidy(text).casefold() not in missing for text in texts], bool)
        if (strays := known & ~np.isfinite(self.raw.values[rows, column])).any():
            raise InputError(
                f"{self.raw.place}: the column {name!r} must hold numbers, but has "
                f"{some(sorted({*texts[strays]}))}, first for {self.ids[rows][strays][0]!r}. "
                "Correct that, or list what stands for a missing value under `missing`."
            )
        numbers = np.full(len(rows), np.nan)
        numbers[known] = [float(text.replace(",", ".")) for text in texts[known]]
        return numbers

    def confounds(
        self, names: Sequence[str], rows: Ints, conventions: Conventions
    ) -> Modality | None:
        """For the samples at `rows`, every one of which counts as present."""
        if not names:
            return None
        columns = {name: self.raw.column(name) for name in names}
        raw = self.raw.read_only()
        everyone = np.arange(len(self.ids))
        table = Table(raw, list(self.ids), everyone, columns, "rows", lambda r, _: raw.line(r))
        confounds = gather_features(table, names, rows, conventions).modality().filled()
        if unusable := sorted({*names} - {*confounds.features}):
            raise InputError(
                f"{raw.place}: the confound {some(unusable)} has different text in most rows. "
                "Write it as a number, or merge its categories."
            )
        return confounds

    def looks_coded(self, name: str, rows: Ints, conventions: Conventions) -> bool:
        """Whether whole numbers stand for categories, such as sites 1 to 4.

        In doubt they do: removing each value's own mean also removes a trend, while removing a
        trend would leave most of a site effect in place.
        """
        column = self.raw.column(name)
        values = self.raw.values[rows, column]
        values = values[~np.isnan(values)]
        count = len(np.unique(values))
        if count < 3 or has_fractions(values) or name in self.raw.dialect.numeric:
            return False
        words = self.raw.words["text"][self.raw.words["column"] == column].str.lower()
        if {*words} - MISSING_AMONG_NUMBERS - {text.lower() for text in conventions.missing}:
            return False  # A stray word must be refused, not made one more category.
        return bool(_CODED.search(name)) or count <= min(10, len(values) / 4)


def read_sample_table(
    source: Source,
    folder: Path,
    rule: IdRule,
    columns: Collection[str],
    needs_ids: bool = True,
    likely_id: str | None = None,
    likely: Collection[str] = (),
) -> SampleTable:
    """`columns` must be there, and `likely` ones may be. One with repeats is not the ids."""
    headings = [*likely, *ID_HEADINGS, likely_id or ""]
    raw = read_raw(Request(source, "samples", headings, tuple(columns)), folder)
    check_limit(raw.place, len(raw.values), "samples", "It must have one row a sample.")
    asked = [raw.column(name) for name in columns]
    taken = {raw.names[at] for at in asked if len({*raw.text(at)}) < len(raw.values)}
    if heading := source.id or (likely_id in raw.names and likely_id):
        column: int | None = raw.column(heading)
    else:
        column = id_column(raw, but=taken)
        if not needs_ids and column is not None and raw.names[column].casefold() not in ID_HEADINGS:
            column = None
    if column is None and needs_ids:
        raise InputError(f"{raw.place} has no sample ids. {NO_IDS}")
    typed = position_names(len(raw.values), "row") if column is None else ids_in(raw, column)
    where = raw.place if column is None else f"{raw.place} (column {raw.names[column]!r})"
    ids = [rule.name(text) for text in typed]
    matcher = Matcher(
        rule,
        dict(zip(rule.keys(typed, where), ids, strict=True)),
        id_heading=None if column is None else raw.names[column],
        numbered=column is not None and not heading and is_row_numbers(raw, column),
    )
    if column is not None and not heading and all(map(str.isdecimal, typed)):
        matcher = replace(matcher, rivals=other_ids(raw, column))
    return SampleTable(raw, np.array(ids, object), matcher)
