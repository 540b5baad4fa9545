"""Features that are the target again: recoded, in words, in bands or in other units.

A copy agrees with the label in every sample, among too many for that to be luck. A feature that
merely predicts well, even one that separates the classes, is none.
"""

from collections.abc import Iterator, Sequence
from math import lgamma, log

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Texts
from fusebench.data.limits import BLOCK, LIMITS
from fusebench.reading.cells import MISSING_AMONG_NUMBERS
from fusebench.reading.features import worded
from fusebench.reading.headings import CLINICAL, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.raw_table import NARROW
from fusebench.reading.sampling import evenly_spaced

LUCK = 1e-3
"""The chance that a table of noise has a feature that passes for a copy."""
MANY_VALUES = 10
"""Numbers that take more values than this are ordered as a quantity is."""


def copies_of(
    labels: Texts, table: Table, names: Sequence[str], rows: Ints, conventions: Conventions
) -> Iterator[str]:
    """`labels` is a target's column as text, for the samples at the raw table's `rows`."""
    known = (labels != "") & (rows >= 0)
    rows, text = rows[known], pd.Series(labels[known], dtype="str")
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    is_ordered = numbers.nunique() > MANY_VALUES
    y = pd.factorize(numbers if is_ordered else text, sort=True)[0]
    rows, y = rows[y >= 0], y[y >= 0]
    if len(y) < 8 or not y.any():
        return
    limit = log(LUCK / len(names))

    with_words = set()
    for name, words in worded(table, names, rows, conventions):
        words = {
            r: w.casefold() for r, w in words.items() if w.lower() not in MISSING_AMONG_NUMBERS
        }
        if words:
            with_words.add(name)
            own = table.raw.values[rows, table.features[name]].tolist()
            cells = [words.get(row, number) for row, number in zip(rows.tolist(), own, strict=True)]
            x = pd.factorize(pd.Series(cells, dtype=object))[0]
            if _log_chance_of_text(x[x >= 0], y[x >= 0], is_ordered) < limit:
                yield name

    columns = table.columns(names)
    missing = conventions.missing_numbers
    for at in _candidates(table, rows, columns, y, is_ordered, missing):
        x = table.numbers(rows, columns[[at]], missing)[:, 0]
        seen = ~np.isnan(x)
        codes = np.unique(x[seen], return_inverse=True)[1]
        if names[at] not in with_words and _log_chance(codes, y[seen], is_ordered) < limit:
            yield names[at]


def filled_by_class(
    labels: Texts, table: Table, names: Sequence[str], rows: Ints, conventions: Conventions
) -> list[str]:
    """Columns of a clinical table whose blanks give the class, as `age_at_onset` does.

    In an assay, what is detected in just one class is a marker, and stays.
    """
    known = (labels != "") & (rows >= 0)
    rows, y = rows[known], pd.factorize(labels[known])[0]
    is_assay = len(names) > NARROW or bool(table.raw.dialect.name)
    if is_assay or len(y) < 8 or y.max() >= MANY_VALUES:
        return []
    filled = ~np.isnan(table.numbers(rows, table.columns(names), conventions.missing_numbers))
    with_words = dict(worded(table, names, rows, conventions))
    if not with_words and not matches(spaced(names), CLINICAL).any():
        return []
    for at, name in enumerate(names):
        words = with_words.get(name, {})
        said = [row for row, word in words.items() if word.lower() not in MISSING_AMONG_NUMBERS]
        filled[:, at] |= np.isin(rows, said)
    measured = filled.any(axis=1)  # The other samples lack the whole modality.
    filled, y = filled[measured].astype(int), y[measured]
    limit = log(LUCK / len(names))
    return [
        name
        for name, own in zip(names, filled.T, strict=True)
        if _log_chance(own, y, is_ordered=False) < limit
    ]


def _candidates(
    table: Table, rows: Ints, columns: Ints, y: Ints, is_ordered: bool, missing: Floats
) -> Ints:
    """Positions among `columns` that may be copies. A few rows rule out nearly all the rest."""
    order = np.argsort(y, kind="stable")
    if is_ordered:
        order = order[np.unique(y[order], return_index=True)[1]]
    alive = np.arange(len(columns))
    for most in (12, 100, len(order)):
        part = order[evenly_spaced(len(order), most)]
        kept = []
        for some in np.array_split(alive, 1 + len(alive) * len(part) // BLOCK):
            block = table.numbers(rows[part], columns[some], missing)
            fits = _is_monotone(block) if is_ordered else _is_level(block, y[part])
            if most == len(order):
                fits &= np.fmin.reduce(block) < np.fmax.reduce(block)
            kept.append(some[fits])
        alive = np.concatenate(kept)
    return alive


def _is_monotone(block: Floats) -> Bools:
    falls = (block < np.fmax.accumulate(block)).any(axis=0)
    rises = (block > np.fmin.accumulate(block)).any(axis=0)
    return np.asarray(~(falls & rises))


def _is_level(block: Floats, y: Ints) -> Bools:
    """Which columns have one value for each class of the sorted `y`."""
    starts = np.unique(y, return_index=True)[1]
    varies = np.fmin.reduceat(block, starts) < np.fmax.reduceat(block, starts)
    return np.asarray(~varies.any(axis=0))


def _log_orders(codes: Ints) -> float:
    """The log of the number of ways to arrange these values."""
    return lgamma(len(codes) + 1) - sum(lgamma(size + 1) for size in np.bincount(codes))


def _determines(a: Ints, b: Ints) -> bool:
    return len(np.unique(a * (b.max() + 1) + b)) == len(np.unique(a))


def _log_chance(x: Ints, y: Ints, is_ordered: bool) -> float:
    """An upper bound for a shuffled `x`, coded in rising order, fitting `y` as well as it does."""
    if len(x) < 8:
        return 0.0
    if not is_ordered:
        return len(np.unique(y)) * log(x.max() + 1) - _log_orders(x) if _determines(y, x) else 0.0
    for direction in (x, -x):
        if (np.diff(direction[np.lexsort((direction, y))]) >= 0).all():
            # Within the ties of either, the order of the other is free, and is no evidence.
            return log(2) - min(_log_orders(x), _log_orders(y))
    return 0.0


def _log_chance_of_text(x: Ints, y: Ints, is_ordered: bool) -> float:
    """Categories are a copy if they follow from the label, or if the label follows from them."""
    if len(x) < 8:
        return 0.0
    levels, classes = len(np.unique(x)), len(np.unique(y))
    chance = 0.0
    if is_ordered:  # Bands of a quantity.
        changes = np.count_nonzero(np.diff(x[np.lexsort((x, y))]))
        if changes == levels - 1:
            chance = lgamma(levels + 1) - _log_orders(x)
    if classes <= LIMITS["classes"] and _determines(y, x):
        chance = min(chance, classes * log(levels) - _log_orders(x))
    if levels <= len(x) / 4 and _determines(x, y):
        chance = min(chance, levels * log(classes) - _log_orders(y))
    return chance
