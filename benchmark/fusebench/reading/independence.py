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
from fusebench.reading.cells import has_fractions
from fusebench.reading.headings import CLINICAL, PLACE, SETTING, SUBJECT, matches, spaced
from fusebench.reading.labels import Conventions
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.sampling import evenly_spaced
from fusebench.study.schema import Study

LEAST_SETS = 8
"""A column with fewer repeated values than this is a site or an arm, unless its name says not."""
MOST_VISITS = 8
"""Sets of more rows than this, on average, may well be batches."""
CONTROLS = 5
"""The unrelated rows that each pair's distance is ranked among."""
_HARM = "With such rows in different folds, the scores would be too high."
_ID_STEMS = (
    r"^([^-_. ]+)[-_. ].",  # 001_26_A
    r"^(.+)[-_. ][^-_. ]+$",  # BF.13.1
    r"^(.*\d)[A-Za-z]+\d?$",  # P07a, P07V2
)
"""The part of an id that may name its subject."""
_TCGA_PATIENT = r"^(TCGA.\w\w.\w{4})"
"""Any shorter part of such a barcode names a hospital."""


@dataclass(frozen=True, eq=False)
class Repeats:
    """A column of the sample table, or a part of its ids, in which samples share values."""

    name: str
    codes: Ints
    """For each sample, a code for its value, or -1 where it has none."""
    pairs: Ints
    """(pairs, 2): samples that share a value and are not in one group."""
    is_subject: bool
    """Whether the column is named like a subject's id."""

    @property
    def values(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def samples(self) -> int:
        return int((self.codes >= 0).sum())

    @property
    def is_fine(self) -> bool:
        """Whether it makes many small sets, as subjects do and batches seldom."""
        sizes = np.bincount(self.codes[self.codes >= 0])
        sizes = sizes[sizes > 1]
        return len(sizes) >= 1.5 * LEAST_SETS and bool(sizes.mean() <= MOST_VISITS)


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
    if column := _most_alike(columns, cohort):
        raise _refusal(study, table, column, "rows that share one are alike")
    if not study.groups and (stem := _most_alike(_id_stems(cohort, table, rows), cohort)):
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
            found.append(Repeats(raw.names[at], codes, pairs, bool(subject)))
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


def _most_alike(candidates: list[Repeats], cohort: Cohort) -> Repeats | None:
    """The one whose sets are most alike in features, among those that are evidently subjects."""
    strengths = [
        max(_likeness(candidate, cohort, target) for target in cohort.targets)
        for candidate in candidates
    ]
    return candidates[int(np.argmax(strengths))] if any(strengths) else None


def _likeness(column: Repeats, cohort: Cohort, target: Target) -> float:
    """How alike its pairs are in features, up to 1; or 0 if that is no evidence of subjects.

    The less they agree in the label, the more they must in features. A quantity may change freely
    from visit to visit. Pairs whose classes differ are a matched design, which inflates no score.
    """
    if _labels_agree(column.pairs, target, 0.6):
        least = 0.65
    elif not column.is_fine:
        return 0.0
    elif target.kind == "regression" or _labels_agree(column.pairs, target, 0.25):
        least = 0.7
    else:
        return 0.0
    modalities = cohort.samples.modalities.values()
    likeness = max(_feature_likeness(column, modality, target) for modality in modalities)
    return likeness if likeness >= least else 0.0


def _ranks(target: Target) -> Floats:
    values = target.y["time"] if target.kind == "survival" else target.y
    return pd.Series(values).where(target.known).rank().to_numpy()


def _labels_agree(pairs: Ints, target: Target, least: float) -> bool:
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
    return bool(by_chance and 1 - observed / by_chance >= max(least, 3 / np.sqrt(len(pairs))))


def _feature_likeness(column: Repeats, modality: Modality, target: Target) -> float:
    """How often a row is nearer its partner than an unrelated row with a like label.

    It is 0 unless that is well beyond chance. The controls have like labels so that a column
    that merely follows the label does not count.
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
    return share if share >= 0.5 + 3.5 * standard_error else 0.0


def _controls(samples: Ints, among: Ints, ranks: Floats) -> Ints:
    """(samples, `CONTROLS`): for each, others that stand beside it in the order of the labels."""
    rng = np.random.default_rng(0)
    order = among[np.lexsort((rng.random(len(among)), ranks[among]))]
    place = np.empty(len(ranks), int)
    place[order] = np.arange(len(order))
    steps = rng.integers(1, 13, (len(samples), CONTROLS)) * rng.choice([-1, 1], CONTROLS)
    return order[np.clip(place[samples, None] + steps, 0, len(order) - 1)]
