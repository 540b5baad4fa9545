"""Rows that are evidently not independent: several of one patient, or of one family.

Split over folds, they let a model recognise the patient instead of the outcome.
"""

import numpy as np
import pandas as pd

from fusebench.arrays import Ints, Texts
from fusebench.data.cohort import Cohort
from fusebench.errors import InputError
from fusebench.reading.cells import has_fractions
from fusebench.reading.headings import CLINICAL, PLACE, SETTING, SUBJECT, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.likeness import LEAST_SETS, Repeats, most_alike
from fusebench.reading.sample_table import SampleTable
from fusebench.study.schema import Study

_HARM = "With such rows in different folds, the scores would be too high."
_ID_STEMS = (
    r"^([^-_. ]+)[-_. ].",  # 001_26_A
    r"^(.+)[-_. ][^-_. ]+$",  # BF.13.1
    r"^(.*\d)[A-Za-z]+\d?$",  # P07a, P07V2
)
"""The part of an id that may name its subject."""
_TCGA_PATIENT = r"^(TCGA.\w\w.\w{4})"
"""Any shorter part of such a barcode names a hospital."""


def check_independence(
    study: Study, cohort: Cohort, table: SampleTable, rows: Ints, conventions: Conventions
) -> None:
    """Refuse the `cohort`, at `rows` of the sample table, if a column ties rows of its groups."""
    if study.independent:
        return
    exempt = [*study.target_columns, *study.all_confounds, *study.subgroups]
    labelled = np.any([target.known for target in cohort.targets], axis=0)
    rows = np.where(labelled, rows, -1)
    columns = repeated_columns(table, rows, cohort.groups, conventions, exempt)
    if named := [column for column in columns if column.is_subject]:
        raise _refusal(study, table, named[0], "it is named like a subject")
    if column := most_alike(columns, cohort):
        raise _refusal(study, table, column, "rows that share one are alike")
    if not study.groups and (stem := most_alike(_id_stems(cohort, table, rows), cohort)):
        raise InputError(
            f"{table.raw.place}: the rows are not independent. The ids of {stem.samples:,} samples "
            f"begin in {stem.values:,} ways, such as {stem.name!r}, and rows whose ids begin alike "
            f"are alike. {_HARM} Add a column that names each row's subject, and give it as "
            "`groups`. If the rows are independent, set `groups: none`."
        )


def _refusal(study: Study, table: SampleTable, column: Repeats, reason: str) -> InputError:
    if study.groups:
        remedy = f"Group by {column.name!r} instead of {study.groups!r}, or remove that column"
    else:
        remedy = f"Set `groups: {column.name}`. If the rows are independent, set `groups: none`"
    return InputError(
        f"{table.raw.place}: the rows are not independent. The column {column.name!r} has "
        f"{column.values:,} values for {column.samples:,} samples, and {reason}. {_HARM} {remedy}."
    )


def repeated_columns(
    table: SampleTable,
    rows: Ints,
    groups: Texts | None,
    conventions: Conventions,
    exempt: list[str],
) -> list[Repeats]:
    """The columns that could name subjects, those with the fewest values first.

    `rows` is -1 for a sample that does not count. A column that is `exempt`, or named like a site
    or a measurement, counts only if it is also named like a subject.
    """
    raw = table.raw
    columns = [at for at in raw.texts if raw.names[at] != table.matcher.id_heading]
    words = spaced([raw.names[at] for at in columns])
    is_subject, is_other = matches(words, SUBJECT), matches(words, f"{SETTING}|{CLINICAL}")
    exempt = [name.casefold() for name in exempt]
    found = []
    for at, subject, other in zip(columns, is_subject, is_other, strict=True):
        if not subject and (other or raw.names[at].casefold() in exempt):
            continue
        if has_fractions(raw.values[rows, at]):  # A measurement, whatever it is called.
            continue
        codes, values = raw.codes(at, rows, conventions.missing_spellings)
        pairs = _pairs(codes, groups)
        if subject:
            is_candidate = len(pairs) > 0 and len(values) > 3  # `family: yes` names nobody.
        else:
            is_candidate = len(np.unique(codes[pairs[:, 0]])) >= LEAST_SETS
        if is_candidate:
            numbers = np.where(codes >= 0, raw.values[rows, at], np.nan)
            own = None if np.isnan(numbers[codes >= 0]).any() else numbers
            found.append(Repeats(raw.names[at], codes, pairs, bool(subject), own))
    return sorted(found, key=lambda column: column.values)


def _id_stems(cohort: Cohort, table: SampleTable, rows: Ints) -> list[Repeats]:
    """The ways to cut the ids that make many small sets, other than the sites or the batches.

    Each is named by one of its values. `rows` is as for `repeated_columns`.
    """
    ids = pd.Series(cohort.samples.ids, dtype="str").where(rows >= 0)
    is_tcga = ids.str.startswith("TCGA").mean() > 0.5
    found = []
    for pattern in [_TCGA_PATIENT] if is_tcga else _ID_STEMS:
        codes, stems = pd.factorize(ids.str.extract(pattern, expand=False))
        if len(pairs := _pairs(codes, cohort.groups)):
            found.append(Repeats(stems[codes[pairs[0, 0]]], codes, pairs, is_subject=False))
    return [stem for stem in found if stem.is_fine and not _is_a_place(stem, table, rows)]


def _is_a_place(stem: Repeats, table: SampleTable, rows: Ints) -> bool:
    """Whether a column such as `site` makes the same sets."""
    raw, counted = table.raw, stem.codes >= 0
    columns = np.array(list(raw.texts), int)
    for column in columns[matches(spaced([raw.names[at] for at in columns]), PLACE)]:
        places = raw.texts[column].take(rows[counted]).to_pylist()
        if len({*places}) == len({*zip(places, stem.codes[counted], strict=True)}) == stem.values:
            return True
    return False


def _pairs(codes: Ints, groups: Texts | None) -> Ints:
    """Each group is paired with the next one of its value, in an order that means nothing."""
    units = np.arange(len(codes)) if groups is None else pd.factorize(groups)[0]
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[codes[order] >= 0]
    is_repeat = pd.DataFrame({"value": codes[order], "unit": units[order]}).duplicated()
    order = order[~is_repeat.to_numpy()]
    order = order[np.argsort(codes[order], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    return pairs[codes[pairs[:, 0]] == codes[pairs[:, 1]]]
