"""A table's columns as a modality: numbers, categories, and what is neither."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints
from fusebench.errors import InputError, some
from fusebench.inputs.cells import MISSING_AMONG_NUMBERS, is_number
from fusebench.inputs.labels import Reading
from fusebench.inputs.layout import Table
from fusebench.inputs.limits import BLOCK, check_limit
from fusebench.samples import Modality

_NEARLY_A_NUMBER = re.compile(r"\W*\d[\d.,\s']*\W*")
_TRUTH = {"true": 1.0, "false": 0.0}


def to_modality(table: Table, names: Collection[str], rows: Ints, reading: Reading) -> Modality:
    """The features `names` for samples at `rows` of the grid, -1 for those that it lacks.

    Text that is different for nearly every sample, such as a second id, is no feature and is
    left out. The grid's values may be overwritten.
    """
    grid = table.grid
    names = sorted(names)
    stored = np.unique(rows[rows >= 0])
    codes = [float(text) for text in reading.missing if is_number(text)]
    words = grid.words[grid.words["row"].isin(table.rows)]
    words = words[~words["text"].str.lower().isin([text.lower() for text in reading.missing])]
    word_rows, word_texts = words["row"].to_numpy(), words["text"].array
    by_column = words.groupby("column").indices
    worded = [n for n in names if table.features[n] in by_column or reading.is_categorical(n)]

    levels: dict[str, tuple[str, ...]] = {}
    recoded: dict[str, Floats] = {}
    unusable = set()
    for name in worded:
        found = by_column.get(table.features[name], [])
        cells = dict(zip(word_rows[found].tolist(), word_texts[found].tolist(), strict=True))
        with np.errstate(over="ignore"):
            numbers = grid.values[:, table.features[name]].astype(np.float32)
        numbers[np.isin(numbers, np.float32(codes))] = np.nan
        if not reading.is_categorical(name) and all(w.lower() in _TRUTH for w in cells.values()):
            if (
                cells
                and np.isin(numbers[table.rows], (0, 1)).sum()
                < (~np.isnan(numbers[table.rows])).sum()
            ):
                raise _stray(table, name, cells, reading)
            numbers[list(cells)] = [_TRUTH[word.lower()] for word in cells.values()]
            recoded[name] = numbers[stored]
        elif _is_text(table, name, numbers[table.rows], cells, reading):
            check_limit(grid.place, len(levels) + 1, "text features", "Write them as numbers.")
            texts = _texts(table, name, numbers, cells, stored)
            labels = pd.Series(reading.labels(texts, name, grid.place), dtype="str")
            coded, categories = pd.factorize(labels.mask(labels == ""), sort=True)
            if len(categories) > max(10, (coded >= 0).sum() / 2) and not reading.is_categorical(
                name
            ):
                unusable.add(name)
                continue
            check_limit(f"{grid.place}: {name!r}", len(categories), "categories", "Merge some.")
            levels[name] = tuple(categories)
            recoded[name] = np.where(coded < 0, np.nan, coded)

    names = [name for name in names if name not in unusable]
    if not names:
        only = f": {some(sorted(unusable))} hold different text in most rows" * bool(unusable)
        raise InputError(f"{grid.place} has no features{only}. Give it numbers or categories.")
    values, present = _gather(table, names, stored, recoded, np.array(codes, np.float32))
    position = np.full(len(grid.values) + 1, -1)  # The spare last entry answers for row -1.
    position[stored[present]] = np.flatnonzero(present)
    return Modality(np.array(names, object), values, position[rows], levels)


def _is_text(
    table: Table, name: str, numbers: Floats, cells: dict[int, str], reading: Reading
) -> bool:
    """Whether a column with words is one of categories. A damaged numeric one is refused."""
    if reading.is_categorical(name):
        return True
    numbers = numbers[~np.isnan(numbers)]
    strays = {row: word for row, word in cells.items() if word.lower() not in MISSING_AMONG_NUMBERS}
    if not strays:
        return not len(numbers) and reading.levels is None and len({*cells.values()}) > 1
    # Stages such as 0, I, II hold a few whole numbers among the words.
    coded = (
        len(numbers) < len(strays)
        and len({*numbers}) <= 5
        and not (np.floor(numbers) < numbers).any()
    )
    distinct = {*strays.values()}
    nearly = {word for word in distinct if _NEARLY_A_NUMBER.fullmatch(word)}
    misspelt = len(nearly) > max(5, len(distinct) / 2)
    if (
        reading.levels is not None
        or not coded
        or misspelt
        or (len({*numbers}) > 1 == len(distinct))
    ):
        raise _stray(table, name, strays, reading)
    return True


def _stray(table: Table, name: str, words: dict[int, str], reading: Reading) -> InputError:
    row, word = min(words.items())
    if _NEARLY_A_NUMBER.fullmatch(word):
        remedy = "Write plain numbers, with one kind of decimal mark and no thousands separators"
    else:
        remedy = "Correct it or leave the cell blank"
    if reading.levels is None:
        remedy += (
            ". If it stands for a missing value, list it under `missing`; if the column holds "
            "categories, list the column under `categorical`"
        )
    others = f" (nor are {len(words) - 1:,} more of its cells)" * (len(words) > 1)
    return InputError(f"{table.cell(row, name)}: {word[:60]!r} is not a number{others}. {remedy}.")


def _texts(
    table: Table, name: str, numbers: Floats, cells: dict[int, str], rows: Ints
) -> list[str]:
    if (column := table.features[name]) in table.grid.texts:
        typed = table.grid.text(column)
        return [typed[row] for row in rows]
    return [cells.get(row) or str(numbers[row]) for row in rows.tolist()]


def _gather(
    table: Table, names: list[str], rows: Ints, recoded: dict[str, Floats], missing: Floats
) -> tuple[Floats, Bools]:
    """These rows and features as a C-ordered float32 array, and which rows hold anything."""
    source = table.grid.values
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
