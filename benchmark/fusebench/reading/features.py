"""A table's columns as features: numbers, categories, and what is neither."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.frames import encode
from fusebench.data.limits import check_limit
from fusebench.data.samples import Modality
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING_AMONG_NUMBERS
from fusebench.reading.faults import MOST_NAMED, NEARLY_A_NUMBER, Fault, faulty_columns
from fusebench.reading.labels import CaseConflict, Conventions
from fusebench.reading.layout import Table
from fusebench.reading.sampling import row_blocks

_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class Features:
    """A modality in the making, whose values may still be changed in place."""

    names: list[str]
    values: Floats
    """float32, (stored rows, features)."""
    stored: Ints
    """For each stored row, its row of the raw table."""
    present: Bools
    """For each stored row, whether it holds anything."""
    rows: Ints
    """For each sample, its row of the raw table, or -1."""
    levels: dict[str, tuple[str, ...]]

    def modality(self) -> Modality:
        position = np.full(self.rows.max(initial=0) + 2, -1)  # The last entry answers for row -1.
        position[self.stored[self.present]] = np.flatnonzero(self.present)
        return Modality(np.array(self.names, object), self.values, position[self.rows], self.levels)


def gather_features(
    table: Table,
    names: Collection[str],
    rows: Ints,
    conventions: Conventions,
    insisted: Collection[str] = (),
) -> Features:
    """The features `names` for samples at `rows` of the raw table, -1 for those that it lacks.

    Text that differs for nearly every sample is left out, unless it is `insisted` on. Every faulty
    column is named in one refusal. The raw table's values may be overwritten.
    """
    raw, names = table.raw, sorted(names)
    conventions = replace(
        conventions, categorical=[*conventions.categorical, *raw.dialect.categorical]
    )
    stored = np.unique(rows[rows >= 0])
    levels: dict[str, tuple[str, ...]] = {}
    recoded: dict[str, Floats] = {}
    unusable, faults = set(), []
    for name, words in worded(table, names, stored, conventions):
        declared = conventions.is_categorical(name)
        with np.errstate(over="ignore"):
            numbers = raw.values[:, table.features[name]].astype(np.float32)
        numbers[np.isin(numbers, conventions.missing_numbers)] = np.nan
        seen = numbers[stored][~np.isnan(numbers[stored])]
        strays = {r: word for r, word in words.items() if word.lower() not in MISSING_AMONG_NUMBERS}
        if not declared and {*seen} <= {0, 1} and all(w.lower() in _TRUTH for w in words.values()):
            numbers[list(words)] = [_TRUTH[word.lower()] for word in words.values()]
            recoded[name] = numbers[stored]
        elif declared or (conventions.levels is None and _is_text(seen, words, strays)):
            check_limit(raw.place, len(levels) + 1, "text features", "Write them as numbers.")
            texts = _texts(table, name, numbers, words, stored)
            if not declared and name not in insisted and _differs_in_most(texts, conventions):
                unusable.add(name)
                continue
            try:
                recoded[name], levels[name] = encode(conventions.labels(texts, name, raw.place))
            except CaseConflict as conflict:
                faults.append(Fault(name, spellings=conflict.spellings))
                continue
            check_limit(f"{raw.place}: {name!r}", len(levels[name]), "categories", "Merge some.")
        elif strays:
            faults.append(Fault(name, strays))
    if faults:
        raise faulty_columns(table, faults, is_training=conventions.levels is None)

    names = [name for name in names if name not in unusable]
    if not names:
        only = f": {some(sorted(unusable))} hold different text in most rows" if unusable else ""
        raise InputError(f"{raw.place} has no features{only}. Give it numbers or categories.")
    values, present = _gather(table, names, stored, recoded, conventions.missing_numbers)
    return Features(names, values, stored, present, rows, levels)


def worded(
    table: Table, names: Collection[str], rows: Ints, conventions: Conventions
) -> Iterator[tuple[str, dict[int, str]]]:
    """The features that hold words at `rows` or are declared categories, and their words by row."""
    words = table.raw.words[table.raw.words["row"].isin(rows)]
    words = words[~words["text"].str.lower().isin([text.lower() for text in conventions.missing])]
    at_row, texts = words["row"].to_numpy(), words["text"].array
    by_column = words.groupby("column").indices
    declared = {*conventions.categories}
    for name in names if by_column or declared else ():
        found = by_column.get(table.features[name], [])
        if len(found) or name in declared:
            yield name, dict(zip(at_row[found].tolist(), texts[found].tolist(), strict=True))


def _is_text(numbers: Floats, words: dict[int, str], strays: dict[int, str]) -> bool:
    """Whether a column is one of categories. `strays` are its words that do not mean missing."""
    if not strays:
        return not len(numbers) and len({*words.values()}) > 1
    distinct, values = {*strays.values()}, {*numbers.tolist()}
    # Stages 0, I and II hold a few whole numbers among the words. Counts and `ND` are not that.
    few = len(numbers) < len(strays) and len(values) <= min(5, len(distinct))
    whole = all(value.is_integer() for value in values)
    misspelt = sum(bool(NEARLY_A_NUMBER.fullmatch(word)) for word in distinct)
    return few and whole and misspelt <= max(5, len(distinct) / 2)


def _differs_in_most(texts: list[str], conventions: Conventions) -> bool:
    missing = conventions.missing_spellings
    filled = [folded for text in texts if (folded := text.casefold()) not in missing]
    return len({*filled}) > max(10, len(filled) / 2)


def _texts(
    table: Table, name: str, numbers: Floats, words: dict[int, str], rows: Ints
) -> list[str]:
    if (column := table.features[name]) in table.raw.texts:
        typed = table.raw.text(column)
        return [typed[row] for row in rows]
    return [words.get(row) or str(numbers[row]) for row in rows.tolist()]


def _gather(
    table: Table, names: list[str], rows: Ints, recoded: dict[str, Floats], missing: Floats
) -> tuple[Floats, Bools]:
    """These rows and features as a C-ordered float32 array, and which rows hold anything."""
    source = table.raw.values
    columns = table.columns(names)
    shape = len(rows), len(columns)
    if source.flags.writeable and source.flags.c_contiguous and source.dtype == np.float32:
        # Rows only ever move towards the start, so a wide table is sorted where it lies.
        values = source.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    else:
        values = np.empty(shape, np.float32)
    changed = [at for at, name in enumerate(names) if name in recoded]
    changes = np.empty((len(rows), len(changed)), np.float32)
    for position, at in enumerate(changed):
        changes[:, position] = recoded[names[at]]
    present = np.empty(len(rows), bool)
    infinite = np.zeros(len(names), bool)
    first = ""  # Where the first infinity is.
    for part in row_blocks(len(rows), source.shape[1]):
        block = table.numbers(rows[part], columns, missing)
        block[:, changed] = changes[part]
        if np.isinf(block).any():
            row, column = np.argwhere(np.isinf(block))[0]
            first = first or table.cell(rows[part][row], names[column])
            infinite |= np.isinf(block).any(axis=0)
        blank = np.isnan(block)
        present[part] = ~blank.all(axis=1)
        # Formats differ in the signs that they keep on NaN and on zero.
        block[blank] = np.nan
        np.add(block, np.float32(0), out=values[part])
    if first:
        faulty = np.array(names, object)[infinite]
        raise InputError(
            f"{first}: the value is infinite, or beyond 3e38. Leave such cells of "
            f"{some(faulty, MOST_NAMED)} blank; if they are logs of zero, add a pseudocount first."
        )
    return values, present
