"""What is not a measurement, told by its name or by the form of its values."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from fusebench.arrays import Floats, Ints
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, has_fractions
from fusebench.reading.dialects.dialect import CONTROL, METADATA, UNASSIGNED
from fusebench.reading.features import worded
from fusebench.reading.headings import CLINICAL, SUBJECT, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.raw_table import NARROW
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.sampling import evenly_spaced

IDENTIFIER, DATE, FREE_TEXT = "an id", "a date", "free text"
OUTCOME = "a survival outcome"

_AS_TYPED = {
    UNASSIGNED: r"X?_*(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned(_[A-Za-z_]+|;.*)?"
    r"|(UNINTEGRATED|UNGROUPED)(\|.*)?",
    CONTROL: r"(REV__|CON__|(?i:decoy_|contam_|rev_(sp|tr)\||cont_[a-z]\d\w{4})|#DECOY#).*"
    r"|AFFX-.*_[as]t|ERCC-\d{5}",
}
_TOTAL = (
    r"(grand |row |col(umn)? )?(totals?|sums?)|(total|mapped|raw) (reads?|counts?)"
    r"|(unassigned|unmapped|unaligned)( reads)?|lib(rary)? size|(sequencing|read) depth"
)
_HANDLING = (
    r"(\w+ )?(batch|plate|flow ?cell|sentrix)( (id|no|nr|number|name|position))?"
    r"|(sample )?well( (id|position))?|(box|lane|slide|run)( (id|no|nr|number))?|operator"
    r"|(run|injection|acquisition) (order|day)|sample type|qc (warning|flag|status)|redcap .*"
)
_DATED = r"(date|dob|dod|timestamp|datetime)( .*)?|(birth|visit|start|end)date"
_PERHAPS_DATED = r"(\w+ ){1,3}(date|timestamp|datetime)"
_ID = (
    rf"{SUBJECT}|(.* )?(id|uid|uuid|identifier|barcode|accession)|iid|ssn|zip( ?code)?|post ?code"
    r"|(record|case|sample|specimen|study|hospital|nhs|chart|serial|lab|tube) ?(no|nr|num|number)"
    r"|record|(\w+ )?(tele)?phone( ?(no|nr|num|number|\d))?|tel|fax|mobile( number)?"
)
_PERHAPS_PHONE = r"(\w+ )?(tele)?phone .*"
_REMARK = r"(.* )?(comments?|notes?|remarks?|free text|specify)( .*)?|description"
_ENDPOINT = r"(os|dfs|pfs|rfs|efs|dss|pfi|dfi)"
_OUTCOME = (
    rf"(.* )?({_ENDPOINT}|survival|vital|death|follow ?up) (status|event|time|days|months|years)"
    r"|(days|months|time) (to )?(death|last .*)|(.* )?(overall|specific) survival|cause of death"
    r"|(disease|progress(ion)?|relapse|recurrence|event|metastasis) free( .*)?"
    r"|dead|death|died|deceased"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}-[01]\d"
    rf"|(\d\d?[-/ ]?)?{_MONTH}[-/ ]?(\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d:\d\d",
    re.IGNORECASE,
)
_CODES = {-1, -3, -7, -8, -9, -77, -88, -99, -121, -818, -888, -999, -9999}
"""What biobanks and questionnaires write for "no answer"."""


def not_measurements(
    table: Table, names: Sequence[str], rows: Ints, conventions: Conventions
) -> dict[str, str]:
    """Why each of some `names` is no feature, judged on the raw table's `rows`.

    Of several reasons, the one found last is the most telling.
    """
    words = spaced(names)
    texts = {name: [*own.values()] for name, own in worded(table, names, rows, conventions)}
    reasons = {name: why for name, own in texts.items() if (why := _kind_of_text(own))}
    reasons |= {name: FREE_TEXT for name in _matching(names, words, _REMARK) if texts.get(name)}
    if len(names) <= NARROW:  # An assay's features are not searched.
        plain = sorted({*names} - {*texts, *_matching(names, words, CLINICAL)})
        reasons |= _handed_out(table, plain, rows, conventions.missing_numbers, len(names))

    for why, pattern, fits in _BY_NAME_AND_VALUES:
        for name in _matching(names, words, pattern):
            numbers = table.raw.values[rows, table.features[name]].astype(float)
            if fits(numbers[~np.isnan(numbers)], texts.get(name, [])):
                reasons[name] = why
    for why, pattern in _AS_TYPED.items():
        reasons |= dict.fromkeys(_matching(names, pa.array(names, pa.string()), pattern), why)
    if marked := table.raw.dialect.not_measured:
        reasons |= {name: marked[at] for name in names if (at := table.features[name]) in marked}
    return reasons


def _matching(names: Sequence[str], spellings: pa.Array, pattern: str) -> list[str]:
    return [names[at] for at in np.flatnonzero(matches(spellings, pattern)).tolist()]


def _could_be_ids(numbers: Floats, words: list[str]) -> bool:
    """A gene may be called TEL or PID, and `patient` may be yes or no."""
    is_varied = len({*numbers, *words}) > 3
    return not has_fractions(numbers) and (is_varied or numbers.max(initial=0) > 1e4)


def _could_be_dates(numbers: Floats, words: list[str]) -> bool:
    """Not `age_at_index_date`, nor `up_to_date`."""
    return len({*words}) > 2 or abs(numbers).max(initial=0) > 150


_BY_NAME_AND_VALUES: list[tuple[str, str, Callable[[Floats, list[str]], bool]]] = [
    (IDENTIFIER, _ID, _could_be_ids),
    (IDENTIFIER, _PERHAPS_PHONE, lambda numbers, _: len(numbers) > 0 and numbers.min() > 1e5),
    (METADATA, r".* complete", lambda numbers, _: {2} <= {*numbers} <= {0, 1, 2}),  # REDCap
    (METADATA, _HANDLING, lambda numbers, _: not has_fractions(numbers)),
    (UNASSIGNED, _TOTAL, lambda *_: True),
    (DATE, _DATED, lambda *_: True),
    (DATE, _PERHAPS_DATED, _could_be_dates),
]
"""A reason, the names that suggest it, and whether a column's numbers and words bear it out."""


def survival_outcomes(names: Sequence[str]) -> list[str]:
    """The names of endpoints, such as `DFS_MONTHS`, and of `PFI` if it stands beside `PFI.time`."""
    words = spaced(names)
    found = _matching(names, words, _OUTCOME)
    beginnings = {name.split()[0] for name in spaced(found).to_pylist()}
    bare = _matching(names, words, _ENDPOINT) if found else []
    return found + [name for name in bare if name.casefold() in beginnings]


def _kind_of_text(words: list[str]) -> str | None:
    words = [words[at] for at in evenly_spaced(len(words), 200)]
    words = [word for word in words if word.lower() not in MISSING_AMONG_NUMBERS]
    if not words:
        return None
    if np.mean([bool(_DATE.fullmatch(word)) for word in words]) >= 0.8:
        return DATE
    is_prose = np.mean([len(word.split()) for word in words]) >= 4
    return FREE_TEXT if is_prose and len({*words}) > max(2, 0.7 * len(words)) else None


def _handed_out(
    table: Table, names: Sequence[str], rows: Ints, missing: Floats, width: int
) -> dict[str, str]:
    """Whole numbers that are ids or dates, whatever their names, in a table of `width` features."""
    if not names or len(rows) < 12:
        return {}
    values = table.numbers(rows, table.columns(names), missing)
    few_are_large = (np.fmax.reduce(values) >= 1e5).sum() <= max(3, len(names) / 10)
    ids, dates = [], []
    for name, column in zip(names, values.T, strict=True):
        own = column[np.isfinite(column)].astype(float)
        if len(own) < 12 or has_fractions(own) or own.min() < 0:
            continue
        if _are_compact_dates(own):
            dates.append(name)
        elif _are_dealt_in_turn(own) or (few_are_large and _are_long_numbers(own)):
            ids.append(name)
    if len(ids) > 4 or len(ids) == width:  # Then they are what the table measures, such as ranks.
        ids = []
    return dict.fromkeys(ids, IDENTIFIER) | dict.fromkeys(dates, DATE)


def _are_compact_dates(values: Floats) -> bool:
    """As 20200131. In float32 the day may be off by one."""
    year, month_and_day = np.divmod(values, 10_000)
    month, day = np.divmod(month_and_day, 100)
    fits = (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day <= 32)
    return bool(fits.all())


def _are_dealt_in_turn(values: Floats) -> bool:
    """Measurements of so narrow a range would tie somewhere, as birthdays do."""
    count, span = len(values), np.ptp(values) + 1
    return len(np.unique(values)) == count and bool(span == count or count**2 / span > 24)


def _are_long_numbers(values: Floats) -> bool:
    """Nearly all different, and with their first digits in common, or all of eight or more."""
    if len(np.unique(values)) <= 0.9 * len(values):
        return False
    low, high = values.min(), values.max()
    is_serial = low >= 1e4 and high - low + 1 < 0.02 * low
    return bool(is_serial) or len(f"{low:.0f}") == len(f"{high:.0f}") >= 8


def copied_metadata(
    table: Table, names: Sequence[str], found: Ints, samples: SampleTable, rows: Ints
) -> list[str]:
    """Columns of the sample table that stand again beside an assay, as in QIIME's exports.

    `found` are the raw table's rows for the `rows` of the sample table. In a clinical table such
    columns are features.
    """
    headings = {samples.raw.names[at]: at for at in samples.raw.texts}
    shared = [name for name in headings if name in table.features]
    if not shared or len(names) < max(10, 2 * len(shared)) + len(shared):
        return []
    with_words = {*table.raw.words["column"][table.raw.words["row"].isin(found)]}
    others = [names[at] for at in evenly_spaced(len(names), 1_000) if names[at] not in headings]
    is_text = [table.features[name] in with_words for name in others]
    if np.mean(matches(spaced(others), CLINICAL) | is_text) > 0.1:
        return []
    has = found >= 0
    return [
        name
        for name in shared
        if np.array_equal(
            table.raw.values[found[has], table.features[name]],
            samples.raw.values[rows[has], headings[name]],
            equal_nan=True,
        )
    ]


def subject_codes(
    table: Table, names: Sequence[str], found: Ints, conventions: Conventions
) -> dict[str, Ints]:
    """Of the `names` that are a subject's, as PLINK's `FID`: a code for each of the rows `found`.

    It is -1 where the row is -1 or the cell is blank.
    """
    codes = {}
    for name in _matching(names, spaced(names), SUBJECT):
        column = table.features[name]
        if column in table.raw.texts:
            own, values = table.raw.codes(column, found, {*conventions.missing_spellings, "0"})
            # By a common habit, PLINK's FID holds the population or the breed: CEU, YRI.
            are_populations = name == "FID" and all(map(str.isalpha, values))
            if len(values) > 3 and not (are_populations and len(found) >= 10 * len(values)):
                codes[name] = own
    return codes


def missing_codes(names: Sequence[str], values: Floats) -> dict[str, list[int]]:
    """The features whose only negative values are usual codes for "no answer", and those codes."""
    found = {}
    lowest = np.fmin.reduce(values, initial=0) if len(names) <= 10 * NARROW else []
    for at in np.flatnonzero(np.isin(lowest, [*_CODES])).tolist():
        column = values[:, at]
        codes, rest = {*column[column < 0].tolist()}, column[column >= 0]
        # -1 beside 0, 1 and 2 is a copy number.
        if codes <= _CODES and len(rest) and (codes != {-1} or rest.max() > 2):
            found[names[at]] = sorted(map(int, codes), reverse=True)
    return found
