"""Counts scaled to each sample's total, so that sequencing depth does not pass for biology."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.errors import InputError, some
from fusebench.reading.features import Features
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.sampling import row_blocks

Method = Literal["total", "clr"]
SCALE = 1e6
"""Totals are scaled to this. The log-ratios add 1 to it, which no sample's depth can move."""
MOST_LACKING = 0.05
"""The share of the training totals whose features a new table may lack."""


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
        for part in row_blocks(len(values), values.shape[1]):
            block = _per_million(values[part, columns], self.sums[part])
            if self.method == "clr":
                block = np.log1p(block) - self.log_means[part, None]
            values[part, columns] = block
            present[part] = ~np.isnan(values[part]).all(axis=1)
        return replace(features, present=present)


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
    for part in row_blocks(len(rows), len(names)):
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
