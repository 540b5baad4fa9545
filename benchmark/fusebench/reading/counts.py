"""Telling counts of reads from other numbers: genotypes, clinical integers and intensities."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.limits import BLOCK
from fusebench.reading.headings import CLINICAL, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.sampling import evenly_spaced, row_blocks

_SEQUENCED = (
    r"(?i:(gene|g|transcript|tx|otu|asv|zotu|taxon|peak)[ ._-]?\d+|.*(mir|let)[._-]?\d.*)"
    r"|.*[a-z]__.*|(ENS[A-Z]+|[NX][MR]_|FB(gn|tr)|WBGene|AT\dG)\d+.*|[-\w]+\|\d+"
    r"|[0-9a-f]{32}|[ACGT]{30,}"
)
"""How genes, transcripts and taxa are named, and nothing else is."""
_SYMBOL = r"[A-Z][-.A-Z0-9]{2,}|[A-Z][a-z]{1,5}\d\w*"
"""A gene's symbol. Proteins and laboratory tests are abbreviated alike."""
_NOT_SEQUENCED = (
    r"(.* )?(volume|vol|area|thickness|mm3|intensity|mfi|ml|mz|ppm|dx|icd\d*|ilmn)( .*)?"
    r"|.* at|m\d+t\d+"
)
"""Regions of a scan, concentrations, diagnosis codes, the probes of an array, and mass peaks."""
_BESIDE_AN_ASSAY = r"age|age (at|in|years|months).*|sex|gender|bmi|weight|height|site|visit"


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
    usable = ~np.isnan(x).all(axis=0) & ~((x < 0) | np.isinf(x)).any(axis=0)
    if usable.mean() < 0.7:
        return []
    x = np.nan_to_num(x[:, usable]).astype(float)
    whole = _are_whole(x)
    if whole.mean() >= 0.8:
        are_counts = _are_counted(some_names, x[:, whole])
    elif x.max() <= 100:  # Logs, proportions and percentages.
        return []
    else:
        few_rows = rows[evenly_spaced(len(rows), 20)]
        block = table.numbers(few_rows, table.columns(names), conventions.missing_numbers)
        are_counts = _are_estimated(some_names, x, np.nansum(block.clip(0, 1e12), axis=1))
    if not are_counts:
        return []
    return _without_strays(table, countable(table, names, rows, conventions), rows, conventions)


def _are_counted(names: Sequence[str], x: Floats) -> bool:
    """Whether whole numbers, (samples, features), are counts of reads."""
    if not _spread_like_counts(x) or _is_another_assay(names, x):
        return False
    if _mostly(names, _SEQUENCED) or _varies_in_depth(x):
        return True
    is_wide = len(names) >= 100 or (len(names) >= 30 and _mostly(names, _SYMBOL))
    return is_wide and _reaches_single_reads(x)


def _are_estimated(names: Sequence[str], x: Floats, sums: Floats) -> bool:
    """Whether numbers with fractions are reads shared out among genes, as by Salmon and RSEM.

    `sums` are some samples' totals over the whole table. Those of TPM are all one million, and
    normalised counts do not vary in depth.
    """
    if sums.std() < 0.02 * sums.mean() or not _spread_like_counts(x):
        return False
    if _is_another_assay(names, x):
        return False
    small = x[(x > 0) & (x < 100)]
    is_often_whole = len(small) > 0 and bool(np.mean(np.floor(small) == small) > 0.2)
    # TPM and FPKM stay below a million a sample, and a whole transcriptome's counts do not.
    is_deep = bool(sums.max() > 1.01e6)
    if _mostly(names, _SEQUENCED):
        is_panel = len(names) < 2_000
        return is_often_whole or ((is_deep or is_panel) and _size_factors_vary(x))
    # Concentrations go by symbols too, but they are neither whole nor ever exactly zero.
    has_symbols = len(names) >= 30 and _mostly(names, rf"{_SYMBOL}|\d+")
    are_reads = is_often_whole or (is_deep and bool((x == 0).any()))
    return has_symbols and are_reads and _reaches_single_reads(x) and _size_factors_vary(x)


def _without_strays(
    table: Table, names: list[str], rows: Ints, conventions: Conventions
) -> list[str]:
    """A few columns of fractions among whole counts are other measurements. Many are estimates."""
    whole, signed = np.ones(len(names), bool), np.zeros(len(names), bool)
    columns = table.columns(names)
    rows = rows[evenly_spaced(len(rows), max(40, BLOCK // len(table.features)))]
    for part in row_blocks(len(rows), len(names)):
        block = table.numbers(rows[part], columns, conventions.missing_numbers)
        whole &= _are_whole(block)
        signed |= (block < 0).any(axis=0)
    is_count = np.ones(len(names), bool)
    if (~whole).sum() <= min(50, 0.2 * len(names)):
        is_count = whole | matches(pa.array(names), _SEQUENCED)
    return [names[at] for at in np.flatnonzero(is_count & ~signed)]


def _are_whole(x: Floats) -> Bools:
    return np.asarray(~(np.floor(x) < x).any(axis=0))


def _mostly(names: Sequence[str], pattern: str) -> bool:
    return len(names) >= 10 and bool(matches(pa.array(names), pattern).mean() > 0.5)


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


def _reaches_single_reads(x: Floats) -> bool:
    """An instrument's intensities stop at its background, well above that."""
    return bool(np.mean(x[x > 0] <= 10) >= 0.005)


def _is_another_assay(names: Sequence[str], x: Floats) -> bool:
    """By its names, or by the many yes-or-no answers and grades of a case report form."""
    words = spaced(names)
    if matches(words, _NOT_SEQUENCED).mean() > 0.5:
        return True
    if len(names) >= 1_000:
        return False
    if matches(words, CLINICAL).sum() > min(0.2 * len(names), max(3, 0.05 * len(names))):
        return True
    is_graded = (x.max(axis=0) <= 4) & ((x > 0).mean(axis=0) > 0.25)
    return bool(is_graded.mean() > 0.3)


def _varies_in_depth(x: Floats) -> bool:
    """Whether the totals of two halves of the features rise and fall together, by 5% or more."""
    if x.shape[1] >= 30:  # Else the noise of a few abundant genes would hide it.
        mean = x.mean(axis=0)
        x = x / np.maximum(1, mean / np.median(mean[mean > 0]))
    halves = np.log1p([x[:, 0::2].sum(axis=1), x[:, 1::2].sum(axis=1)])
    if len(x) < 8 or halves.std(axis=1).min() < 0.05:
        return False
    return bool(np.corrcoef(halves)[0, 1] > max(0.7, 3 / np.sqrt(len(x))))


def _size_factors_vary(x: Floats) -> bool:
    """Whether the typical gene's level differs between samples by 5%, and by more than its noise.

    The factors are medians of ratios (Anders and Huber 2010). Normalising makes them equal.
    """
    logs = np.log(x[:, (x > 0).all(axis=0)])
    if logs.shape[1] < 10:
        return _varies_in_depth(x)
    ratios = logs - logs.mean(axis=0)
    factors = np.median(ratios, axis=1)
    noise = (ratios - factors[:, None]).std() / np.sqrt(logs.shape[1])
    return bool(factors.std() > max(0.05, 2 * noise))
