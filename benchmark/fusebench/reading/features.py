"""A table's columns as a modality: numbers, categories, and what is neither."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.limits import BLOCK, check_limit
from fusebench.data.samples import Modality
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, is_number
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table

_NEARLY_A_NUMBER = re.compile(r"\W*\d[\d.,\s']*\W*")
_TRUTH = {"true": 1.0, "false": 0.0}


def to_modality(
    table: Table, names: Collection[str], rows: Ints, conventions: Conventions
) -> Modality:
    """The features `names` for samples at `rows` of the raw table, -1 for those that it lacks.

    Text that is different for nearly every sample, such as a second id, is no feature and is
    left out. The raw's values may be overwritten.
    """
    raw = table.raw
    names = sorted(names)
    conventions = replace(conventions, categorical=[*conventions.categorical, *raw.categorical])
    stored = np.unique(rows[rows >= 0])
    missing = np.array([text for text in conventions.missing if is_number(text)], np.float32)
    levels: dict[str, tuple[str, ...]] = {}
    recoded: dict[str, Floats] = {}
    unusable = set()
    for name, words in _worded(table, names, conventions):
        declared = conventions.is_categorical(name)
        with np.errstate(over="ignore"):
            numbers = raw.values[:, table.features[name]].astype(np.float32)
        numbers[np.isin(numbers, missing)] = np.nan
        seen = numbers[table.rows][~np.isnan(numbers[table.rows])]
        if not declared and {*seen} <= {0, 1} and all(w.lower() in _TRUTH for w in words.values()):
            numbers[list(words)] = [_TRUTH[word.lower()] for word in words.values()]
            recoded[name] = numbers[stored]
        elif declared or _is_text(table, name, seen, words, conventions):
            check_limit(raw.place, len(levels) + 1, "text features", "Write them as numbers.")
            texts = _texts(table, name, numbers, words, stored)
            labels = np.array(
                [x or None for x in conventions.labels(texts, name, raw.place)], object
            )
            codes, categories = pd.factorize(labels, sort=True)
            if not declared and len(categories) > max(10, (codes >= 0).sum() / 2):
                unusable.add(name)
                continue
            check_limit(f"{raw.place}: {name!r}", len(categories), "categories", "Merge some.")
            levels[name] = tuple(categories)
            recoded[name] = np.where(codes < 0, np.nan, codes)

    names = [name for name in names if name not in unusable]
    if not names:
        only = f": {some(sorted(unusable))} hold different text in most rows" * bool(unusable)
        raise InputError(f"{raw.place} has no features{only}. Give it numbers or categories.")
    values, present = _gather(table, names, stored, recoded, missing)
    position = np.full(len(raw.values) + 1, -1)  # The spare last entry answers for row -1.
    position[stored[present]] = np.flatnonzero(present)
    return Modality(np.array(names, object), values, position[rows], levels)


def _worded(
    table: Table, names: list[str], conventions: Conventions
) -> Iterator[tuple[str, dict[int, str]]]:
    """The features that hold words or are declared to be categories, and their words by row."""
    words = table.raw.words[table.raw.words["row"].isin(table.rows)]
    words = words[~words["text"].str.lower().isin([text.lower() for text in conventions.missing])]
    rows, texts = words["row"].to_numpy(), words["text"].array
    by_column = words.groupby("column").indices
    for name in names:
        found = by_column.get(table.features[name], [])
        if len(found) or conventions.is_categorical(name):
            yield name, dict(zip(rows[found].tolist(), texts[found].tolist(), strict=True))


def _is_text(
    table: Table, name: str, numbers: Floats, words: dict[int, str], conventions: Conventions
) -> bool:
    """Whether a column with words is one of categories. A damaged numeric one is refused."""
    may_be_text = conventions.levels is None
    strays = {row: word for row, word in words.items() if word.lower() not in MISSING_AMONG_NUMBERS}
    if not strays:
        return may_be_text and not len(numbers) and len({*words.values()}) > 1
    distinct, values = {*strays.values()}, {*numbers.tolist()}
    # Stages 0, I and II hold a few whole numbers among the words. Counts and `ND` are not that.
    few = len(numbers) < len(strays) and len(values) <= min(5, len(distinct))
    whole = all(value.is_integer() for value in values)
    misspelt = sum(bool(_NEARLY_A_NUMBER.fullmatch(word)) for word in distinct)
    if may_be_text and few and whole and misspelt <= max(5, len(distinct) / 2):
        return True
    raise _stray(table, name, strays, conventions)


def _stray(table: Table, name: str, words: dict[int, str], conventions: Conventions) -> InputError:
    row, word = min(words.items())
    if _NEARLY_A_NUMBER.fullmatch(word):
        remedy = "Write plain numbers, with the file's `decimal` mark and no thousands separators"
    else:
        remedy = "Correct it or leave the cell blank"
    if conventions.levels is None:
        remedy += (
            ". If it stands for a missing value, list it under `missing`; if the column holds "
            "categories, list the column under `categorical`"
        )
    others = f" ({len(words):,} of its cells are not)" * (len(words) > 1)
    return InputError(f"{table.cell(row, name)}: {word[:60]!r} is not a number{others}. {remedy}.")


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
    columns = np.array([table.features[name] for name in names])
    shape = len(rows), len(columns)
    if source.flags.writeable and source.flags.c_contiguous and source.dtype == np.float32:
        # Rows only ever move towards the start, so a wide table is sorted where it lies.
        values = source.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    else:
        values = np.empty(shape, np.float32)
    changed = [at for at, name in enumerate(names) if name in recoded]
    changes = (
        np.array([recoded[names[at]] for at in changed], np.float32)
        .reshape(len(changed), len(rows))
        .T
    )
    present = np.empty(len(rows), bool)
    step = max(16, BLOCK // source.shape[1])
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        with np.errstate(over="ignore"):
            block = source[rows[part]].take(columns, axis=1).astype(np.float32, copy=False)
        if len(missing):
            block[np.isin(block, missing)] = np.nan
        block[:, changed] = changes[part]
        if np.isinf(block).any():
            row, column = np.argwhere(np.isinf(block))[0]
            raise InputError(
                f"{table.cell(rows[part][row], names[column])}: the value is infinite, or beyond "
                "3e38. Leave the cell blank; if it is the log of zero, add a pseudocount first."
            )
        blank = np.isnan(block)
        present[part] = ~blank.all(axis=1)
        # Formats differ in the signs that they keep on NaN and on zero.
        block[blank] = np.nan
        np.add(block, np.float32(0), out=values[part])
    return values, present
