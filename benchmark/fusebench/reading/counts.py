"""Raw counts, and their scaling to each sample's total, so that depth does not pass for biology."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.limits import BLOCK
from fusebench.errors import InputError, some
from fusebench.reading.features import Features
from fusebench.reading.headings import CLINICAL, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.sampling import evenly_spaced

Method = Literal["total", "clr"]
SCALE = 1e6
"""Totals are scaled to this. The log-ratios add 1 to it, which no sample's depth can move."""
MOST_LACKING = 0.05
"""The share of the training totals whose features a new table may lack."""
_SEQUENCED = (
    r"(?i:(gene|g|otu|asv|zotu|taxon|peak)[ ._-]?\d+|.*(mir|let)[._-]?\d.*)|.*[a-z]__.*"
    r"|ENS[A-Z]+\d+.*|[0-9a-f]{32}|[ACGT]{30,}"
)
"""How genes, transcripts and taxa are named."""
_SYMBOL = r"[A-Z][-.A-Z0-9]{2,}"
"""A gene's symbol, or the abbreviation of a laboratory test."""
_BESIDE_AN_ASSAY = r"age|age (at|in|years|months).*|sex|gender|bmi|weight|height|site|visit"


@dataclass(frozen=True, eq=False)
class Totals:
    """For some rows of a raw table, what each is divided by."""

    method: Method
    features: list[str]
    """The features that are summed, and scaled."""
    shares: Floats
    """For each of those, its mean share of a sample's total."""
    sums: Floats
    log_means: Floats
    """For each row, the centre of its log-ratios."""

    def recipe(self) -> dict[str, Any]:
        shares = [float(f"{share:.2g}") for share in self.shares]
        return {"normalise": self.method, "total_of": dict(zip(self.features, shares, strict=True))}

    def scaled(self, features: Features) -> Features:
        """In place. A sample whose total is zero was not measured, and so lacks these features."""
        summed = {*self.features} - features.levels.keys()
        scaled = np.array([name in summed for name in features.names])
        columns = slice(None) if scaled.all() else np.flatnonzero(scaled)
        values, present = features.values, features.present.copy()
        for part in _row_blocks(len(values), values.shape[1]):
            block = _per_million(values[part, columns], self.sums[part])
            if self.method == "clr":
                block = np.log1p(block) - self.log_means[part, None]
            values[part, columns] = block
            present[part] = ~np.isnan(values[part]).all(axis=1)
        return replace(features, present=present)


def countable(
    table: Table, names: Sequence[str], rows: Ints, conventions: Conventions
) -> list[str]:
    """Those of the `names` that hold numbers, and are not clinical columns beside the assay."""
    with_words = table.raw.words["column"][table.raw.words["row"].isin(rows)].value_counts()
    text = {*with_words.index[with_words > len(rows) / 2]}
    declared = {*conventions.categories, *table.raw.dialect.categorical}
    is_clinical = matches(spaced(names), _BESIDE_AN_ASSAY)
    return [
        name
        for name, clinical in zip(names, is_clinical, strict=True)
        if not clinical and table.features[name] not in text and name not in declared
    ]


def raw_counts(
    table: Table, names: Sequence[str], rows: Ints, conventions: Conventions
) -> list[str]:
    """The features that are counts of reads, if nearly all of the `names` are; else none."""
    if len(names) < 5 or not len(rows) or not table.raw.dialect.may_be_counts:
        return []
    some_names = [names[at] for at in evenly_spaced(len(names), 2_000)]
    some_rows = rows[evenly_spaced(len(rows), 200)]
    x = table.numbers(some_rows, table.columns(some_names), conventions.missing_numbers)
    whole, is_numeric = _are_whole(x), ~np.isnan(x).all(axis=0)
    if is_numeric.mean() < 0.7 or whole[is_numeric].mean() < 0.8:
        return []
    x = np.nan_to_num(x[:, whole & is_numeric]).astype(float)
    if not _spread_like_counts(x) or (len(names) < 1_000 and _is_clinical(names, x)):
        return []
    if len(names) < 100 and not _named_as_sequenced(names) and not _varies_in_depth(x):
        return []
    names = countable(table, names, rows, conventions)
    whole = np.ones(len(names), bool)
    columns = table.columns(names)
    some_rows = rows[evenly_spaced(len(rows), max(40, BLOCK // len(table.features)))]
    for part in _row_blocks(len(some_rows), len(names)):
        whole &= _are_whole(table.numbers(some_rows[part], columns, conventions.missing_numbers))
    return [name for name, own in zip(names, whole, strict=True) if own]


def _are_whole(x: Floats) -> Bools:
    return np.asarray(~((x < 0) | (np.floor(x) < x) | np.isinf(x)).any(axis=0))


def _spread_like_counts(x: Floats) -> bool:
    """Genotypes, calls and copy numbers are small, and vary less than a Poisson count does.

    Peak areas are whole too, but none of them is small.
    """
    is_diploid = np.mean(x == 2) > max(0.15, 2 * np.mean(x == 1))
    if is_diploid or x[x > 12].sum() <= 0.05 * x.sum():
        return False
    if np.quantile(x[x > 0], 0.05) > 2_000:
        return False
    mean = x.mean(axis=0)
    weighty = mean >= min(1, mean.max())
    return bool(np.median(x.var(axis=0)[weighty] / mean[weighty]) >= 0.7)


def _is_clinical(names: Sequence[str], x: Floats) -> bool:
    """By its names, or by many yes-or-no answers and grades."""
    named = matches(spaced(names), CLINICAL).sum()
    if named > min(0.2 * len(names), max(3, 0.05 * len(names))):
        return True
    is_graded = (x.max(axis=0) <= 4) & ((x > 0).mean(axis=0) > 0.25)
    return bool(is_graded.mean() > 0.3)


def _named_as_sequenced(names: Sequence[str]) -> bool:
    pattern = f"{_SEQUENCED}|{_SYMBOL}" if len(names) >= 30 else _SEQUENCED
    return len(names) >= 10 and bool(matches(pa.array(names), pattern).mean() > 0.5)


def _varies_in_depth(x: Floats) -> bool:
    """Whether the totals of two halves of the features rise and fall together."""
    halves = np.log1p([x[:, 0::2].sum(axis=1), x[:, 1::2].sum(axis=1)])
    if len(x) < 8 or not np.ptp(halves, axis=1).all():
        return False
    return bool(np.corrcoef(halves)[0, 1] > max(0.7, 3 / np.sqrt(len(x))))


def totals(
    method: Method,
    table: Table,
    names: Sequence[str],
    rows: Ints,
    conventions: Conventions,
    absent: int = 0,
) -> Totals:
    """At the raw table's `rows`, over the features `names` and `absent` more that are zero."""
    names = sorted(names)
    columns = table.columns(names)
    sums, log_means, shares = np.empty(len(rows)), np.zeros(len(rows)), np.zeros(len(names))
    for part in _row_blocks(len(rows), len(names)):
        block = table.numbers(rows[part], columns, conventions.missing_numbers)
        if (negative := (block < 0).any(axis=0)).any():
            raise InputError(
                f"{table.raw.place} is to be scaled to each sample's total, but "
                f"{some(np.array(names)[negative])} has negative values, as logs do. Give counts; "
                "or, in a study, set `normalise: none`."
            )
        blank = np.isnan(block)
        block[blank | np.isinf(block)] = 0  # An infinity is refused with the features.
        sums[part] = block.sum(axis=1, dtype=float)
        scaled = _per_million(block, np.where(sums[part] > 0, sums[part], 1))
        shares += scaled.sum(axis=0, dtype=float)
        if method == "clr":
            measured = np.maximum((~blank).sum(axis=1) + absent, 1)
            log_means[part] = np.log1p(scaled).sum(axis=1, dtype=float) / measured
    return Totals(method, names, shares / max(shares.sum(), 1), sums, log_means)


def totals_as_trained(
    recipe: Mapping[str, Any], table: Table, rows: Ints, conventions: Conventions
) -> Totals:
    """Over the same features as in training, whichever of them the model uses."""
    shares: Mapping[str, float] = recipe["total_of"]
    lacking = sorted(shares.keys() - table.features.keys(), key=lambda name: (-shares[name], name))
    if (share := sum(shares[name] for name in lacking)) > MOST_LACKING:
        raise InputError(
            f"{table.raw.place} lacks {len(lacking):,} features that held {share:.0%} of the "
            f"counts in training, such as {some(lacking, 3)}. The model scales each sample to its "
            f"total over all {len(shares):,}, so give the whole table."
        )
    names = list(shares.keys() & table.features.keys())
    return totals(recipe["normalise"], table, names, rows, conventions, absent=len(lacking))


def _per_million(block: Floats, sums: Floats) -> Floats:
    factors = np.divide(SCALE, sums, out=np.full(len(sums), np.nan), where=sums > 0)
    return block * factors[:, None].astype(np.float32)


def _row_blocks(rows: int, width: int) -> list[slice]:
    step = max(16, BLOCK // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
