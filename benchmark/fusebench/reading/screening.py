"""What is not a measurement, told by its name or by the form of its values."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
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
    UNASSIGNED: r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|X?_*(no_feature|too_low_aQual|not_aligned|alignment_not_unique)|X__ambiguous"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned([_;].*)?|UNINTEGRATED(\|.*)?"
    r"|UNGROUPED(\|.*)?",
    CONTROL: r"(REV__|CON__|(?i:decoy_|contam_|cont_|rev_(sp|tr)\|)|#DECOY#).*",
}
_BY_WORDS = {
    UNASSIGNED: r"(grand |row |col(umn)? )?(totals?|sums?)|(total|mapped|raw) (reads?|counts?)"
    r"|(unassigned|unmapped|unaligned)( reads)?|lib(rary)? size|(sequencing|read) depth",
    METADATA: r"(\w+ )?(batch|plate|flow ?cell|sentrix)( (id|no|nr|number|name|position))?"
    r"|(sample )?well( (id|position))?|(box|lane|slide|run)( (id|no|nr|number))?|operator"
    r"|(run|injection|acquisition) (order|day)|sample type|qc (warning|flag|status)|redcap .*",
    DATE: r"(date|dob|dod|timestamp|datetime)( .*)?|(\w+ ){1,3}(date|timestamp|datetime)"
    r"|(birth|visit|start|end)date",
}
_ID = (
    rf"{SUBJECT}|(.* )?(id|uid|uuid|identifier|barcode|accession)|iid|ssn|zip( ?code)?|post ?code"
    r"|(record|case|sample|specimen|study|hospital|nhs|chart|serial|lab|tube) ?(no|nr|num|number)"
    r"|record|(\w+ )?(tele)?phone( .*)?|tel|fax|mobile( number)?"
)
_REMARK = r"(.* )?(comments?|notes?|remarks?|free text|specify)( .*)?|description"
_ENDPOINT = r"(os|dfs|pfs|rfs|efs|dss|pfi|dfi|survival|vital|death|follow ?up)"
_OUTCOME = (
    rf"(.* )?{_ENDPOINT} (status|event|time|days|months|years)"
    r"|(days|months|time) to (death|last .*)"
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
    table: Table, names: Sequence[str], rows: Ints, conventions: Conventions, of_survival: bool
) -> dict[str, str]:
    """Why each of some `names` is no feature, judged on the raw table's `rows`."""
    typed, words = pa.array(names, pa.large_string()), spaced(names)
    reasons: dict[str, str] = {}

    def named(spelling: pa.Array, pattern: str) -> list[str]:
        return [names[at] for at in np.flatnonzero(matches(spelling, pattern)).tolist()]

    def numbers(name: str) -> Floats:
        values = table.raw.values[rows, table.features[name]].astype(float)
        return values[~np.isnan(values)]

    texts = {name: [*own.values()] for name, own in worded(table, names, rows, conventions)}
    for name, own in texts.items():
        if why := _kind_of_text(own):
            reasons[name] = why
    reasons |= dict.fromkeys(filter(texts.get, named(words, _REMARK)), FREE_TEXT)
    if len(names) <= NARROW:  # An assay's features are not searched.
        plain = sorted({*names} - {*texts, *named(words, CLINICAL)})
        numbered = list(_numbered(table, plain, rows, conventions.missing_numbers))
        if len(numbered) <= 4 and len(numbered) < len(names):
            reasons |= dict.fromkeys(numbered, IDENTIFIER)
    for name in named(words, _ID):
        variety = len({*numbers(name), *texts.get(name, ())})
        # A gene may be called TEL or PID, and `patient` may be yes or no.
        if not has_fractions(numbers(name)) and (variety > 3 or numbers(name).max(initial=0) > 1e4):
            reasons[name] = IDENTIFIER
    for name in named(words, r".* complete"):  # REDCap's status of a form.
        if {2} <= {*numbers(name)} <= {0, 1, 2}:
            reasons[name] = METADATA
    for spelling, patterns in ((words, _BY_WORDS), (typed, _AS_TYPED)):
        for why, pattern in patterns.items():
            reasons |= dict.fromkeys(named(spelling, pattern), why)
    if of_survival:
        reasons |= dict.fromkeys(named(words, _OUTCOME), OUTCOME)
    if marked := table.raw.dialect.not_measured:
        reasons |= {name: marked[at] for name in names if (at := table.features[name]) in marked}
    return reasons


def _kind_of_text(words: list[str]) -> str | None:
    words = [words[at] for at in evenly_spaced(len(words), 200)]
    words = [word for word in words if word.lower() not in MISSING_AMONG_NUMBERS]
    if not words:
        return None
    if np.mean([bool(_DATE.fullmatch(word)) for word in words]) >= 0.8:
        return DATE
    is_prose = np.mean([len(word.split()) for word in words]) >= 4
    return FREE_TEXT if is_prose and len({*words}) > max(2, 0.7 * len(words)) else None


def _numbered(table: Table, names: Sequence[str], rows: Ints, missing: Floats) -> Iterator[str]:
    """Whole numbers that were handed out, not measured."""
    if not names or len(rows) < 12:
        return
    values = table.numbers(rows, table.columns(names), missing)
    few_are_large = (np.fmax.reduce(values) >= 1e5).sum() <= max(3, len(names) / 10)
    for name, column in zip(names, values.T, strict=True):
        if has_fractions(column[:100]):
            continue
        own = column[np.isfinite(column)].astype(float)
        if len(own) < 12 or has_fractions(own) or own.min() < 0:
            continue
        distinct, span = len(np.unique(own)), np.ptp(own) + 1
        # Measurements of this range would tie somewhere, as birthdays do.
        never_ties = distinct == len(own) and len(own) ** 2 / span > 24
        is_counter = distinct == len(own) == span
        is_serial = distinct > 0.9 * len(own) and own.min() >= 1e4 and span < 0.02 * own.min()
        digits = {len(f"{value:.0f}") for value in (own.min(), own.max())}
        is_long = distinct > 0.9 * len(own) and len(digits) == 1 and min(digits) >= 8
        if never_ties or is_counter or (few_are_large and (is_serial or is_long)):
            yield name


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
    for at in np.flatnonzero(matches(spaced(names), SUBJECT)).tolist() if names else ():
        column = table.features[names[at]]
        if column in table.raw.texts:
            texts = pd.Series(table.raw.text(column)).iloc[found]
            missing = [*conventions.missing_spellings, *MISSING_AMONG_NUMBERS, "0"]
            own, values = pd.factorize(texts.mask(texts.str.lower().isin(missing) | (found < 0)))
            if len(values) > 3:
                codes[names[at]] = own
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
