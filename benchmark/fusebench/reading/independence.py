"""Rows that are evidently not independent: several of one patient, or of one family.

Split over folds, they let a model recognise the patient instead of the outcome.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusebench.arrays import Floats, Ints, Texts
from fusebench.data.cohort import Cohort, Target
from fusebench.data.samples import Modality
from fusebench.errors import InputError
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, has_fractions
from fusebench.reading.headings import CLINICAL, SETTING, SUBJECT, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.sampling import evenly_spaced
from fusebench.study.schema import Study

LEAST_SETS = 8
"""A column with fewer repeated values than this is a site or an arm, unless its name says not."""
CONTROLS = 5
"""The unrelated rows that each pair's distance is ranked among."""


@dataclass(frozen=True, eq=False)
class Repeats:
    """A column of the sample table in which different samples share values."""

    name: str
    codes: Ints
    """For each sample, a code for its value, or -1 where it has none."""
    pairs: Ints
    """(pairs, 2): samples that share a value and are not in one group."""
    is_subject: bool
    """Whether the column is named like a subject's id."""


def check_independence(
    study: Study, cohort: Cohort, table: SampleTable, rows: Ints, conventions: Conventions
) -> None:
    """Refuse the `cohort`, at `rows` of the sample table, if a column ties rows of its groups."""
    if study.independent:
        return
    exempt = [*study.target_columns, *study.all_confounds, *study.subgroups]
    labelled = np.any([target.known for target in cohort.targets], axis=0)
    columns = repeated_columns(
        table, np.where(labelled, rows, -1), cohort.groups, conventions, exempt
    )
    if named := [column for column in columns if column.is_subject]:
        found, reason = named[0], "and it is named like a subject"
    else:
        strengths = [_likeness(column, cohort) for column in columns]
        if not any(strengths):
            return
        found = columns[int(np.argmax(strengths))]
        reason = "and rows that share one are alike in their features and their label"
    if study.groups:
        remedy = f"Group by {found.name!r} instead of {study.groups!r}, or remove that column"
    else:
        remedy = f"Set `groups: {found.name}`. If the rows are independent, set `groups: none`"
    filled = found.codes[found.codes >= 0]
    raise InputError(
        f"{table.raw.place}: the rows are not independent. The column {found.name!r} has "
        f"{len(np.unique(filled)):,} values for {len(filled):,} samples, {reason}. With such rows "
        f"in different folds, the scores would be too high. {remedy}."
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
    missing = [*conventions.missing_spellings, *MISSING_AMONG_NUMBERS]
    units = np.arange(len(rows)) if groups is None else pd.factorize(groups)[0]
    found = []
    for at, subject, other in zip(columns, is_subject, is_other, strict=True):
        if not subject and (other or raw.names[at].casefold() in exempt):
            continue
        if has_fractions(raw.values[rows, at]):  # A measurement, whatever it is called.
            continue
        texts = pd.Series(pd.array(raw.texts[at].take(rows.clip(0)), dtype="str"))
        codes, values = pd.factorize(texts.mask(texts.str.lower().isin(missing) | (rows < 0)))
        pairs = _pairs(codes, units)
        if subject:
            is_candidate = len(pairs) > 0 and len(values) > 3  # `family: yes` names nobody.
        else:
            is_candidate = len(np.unique(codes[pairs[:, 0]])) >= LEAST_SETS
        if is_candidate:
            found.append(Repeats(raw.names[at], codes, pairs, bool(subject)))
    return sorted(found, key=lambda column: column.codes.max())


def _pairs(codes: Ints, units: Ints) -> Ints:
    """Each unit is paired with the next one of its value, in an order that means nothing."""
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[codes[order] >= 0]
    order = order[
        np.sort(np.unique(codes[order] * len(units) + units[order], return_index=True)[1])
    ]
    order = order[np.argsort(codes[order], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    return pairs[codes[pairs[:, 0]] == codes[pairs[:, 1]]]


def _likeness(column: Repeats, cohort: Cohort) -> float:
    """How alike its pairs are in features, from 0.65 to 1, if they are in a label too; else 0."""
    strengths = [
        _feature_likeness(column, modality, target)
        for target in cohort.targets
        if _labels_agree(column.pairs, target)
        for modality in cohort.samples.modalities.values()
    ]
    return max(strengths, default=0.0)


def _ranks(target: Target) -> Floats:
    values = target.y["time"] if target.kind == "survival" else target.y
    return pd.Series(values).where(target.known).rank().to_numpy()


def _labels_agree(pairs: Ints, target: Target) -> bool:
    """By Cohen's kappa for classes, and else by the intraclass correlation of ranks."""
    pairs = pairs[target.known[pairs].all(axis=1)]
    if len(pairs) < LEAST_SETS:
        return False
    if target.kind == "classification":
        shares = np.bincount(target.y[target.known]) / target.known.sum()
        observed = np.mean(target.y[pairs[:, 0]] != target.y[pairs[:, 1]])
        by_chance = 1 - shares @ shares
    else:
        ranks = _ranks(target)
        observed = np.mean((ranks[pairs[:, 0]] - ranks[pairs[:, 1]]) ** 2)
        by_chance = 2 * np.nanvar(ranks)
    return bool(by_chance and 1 - observed / by_chance >= max(0.6, 3 / np.sqrt(len(pairs))))


def _feature_likeness(column: Repeats, modality: Modality, target: Target) -> float:
    """How often a row is nearer its partner than an unrelated row with a like label, or 0.

    The controls have like labels so that a column that merely follows the label does not count.
    """
    usable = modality.present & target.known
    pairs = column.pairs[usable[column.pairs].all(axis=1)]
    pairs = pairs[evenly_spaced(len(pairs), 300)]
    if len(pairs) < LEAST_SETS:
        return 0.0
    controls = _controls(pairs[:, 1], np.flatnonzero(usable), _ranks(target))
    needed, position = np.unique(np.column_stack([pairs, controls]), return_inverse=True)
    features = modality.take(needed).read(evenly_spaced(len(modality.features), 1_000))
    ranked = pd.DataFrame(features).rank(pct=True).fillna(0.5).to_numpy(np.float32)
    own, *others = position.reshape(len(pairs), -1).T
    partner, *unrelated = (((ranked[own] - ranked[other]) ** 2).sum(axis=1) for other in others)
    counted = column.codes[controls] != column.codes[pairs[:, :1]]
    if not counted.any():
        return 0.0
    wins = (np.sign(np.transpose(unrelated) - partner[:, None]) + 1) / 2
    share = float(wins[counted].mean())
    standard_error = 0.37 / np.sqrt(counted.any(axis=1).sum())  # Of a rank among a few controls.
    return share if share >= max(0.65, 0.5 + 3.5 * standard_error) else 0.0


def _controls(samples: Ints, among: Ints, ranks: Floats) -> Ints:
    """(samples, `CONTROLS`): for each, others that stand beside it in the order of the labels."""
    rng = np.random.default_rng(0)
    order = among[np.lexsort((rng.random(len(among)), ranks[among]))]
    place = np.empty(len(ranks), int)
    place[order] = np.arange(len(order))
    steps = rng.integers(1, 13, (len(samples), CONTROLS)) * rng.choice([-1, 1], CONTROLS)
    return order[np.clip(place[samples, None] + steps, 0, len(order) - 1)]
