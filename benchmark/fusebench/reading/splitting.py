"""Groups and fixed splits, and whether the cohort can be split as the study asks."""

from collections import Counter
from itertools import count
from math import ceil

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Ints, Labels, Texts
from fusebench.data.cohort import Cohort, Target
from fusebench.errors import InputError, some
from fusebench.outcomes import outcome_of
from fusebench.reading.labels import Conventions
from fusebench.reading.sample_table import SampleTable
from fusebench.study.schema import NO_GROUPS, Study

MOST_SUBGROUPS = 100
_WITHIN_FOLDS = "Scores compare pairs of samples within a test fold, as each has a model of its own"
_TIED = (
    "samples (identical rows count once; so do those of one subject or family in a modality, "
    "unless the study says `groups: none`)"
)
_FEWER_FOLDS = "Use 5 or 10 `folds`, with `repeats` for a steadier estimate."


def read_splitting(
    study: Study, table: SampleTable, rows: Ints, labelled: Bools, conventions: Conventions
) -> tuple[Texts | None, Texts | None, Bools | None]:
    """The `groups`, `folds` and `held_out` at `rows`. Only `labelled` samples need them."""
    place, protocol = table.raw.place, study.protocol

    def column(name: str | None, key: str) -> Texts | None:
        if name is None:
            return None
        return read_design_column(table, name, key, rows, labelled, conventions)

    if study.independent and NO_GROUPS in map(str.casefold, table.raw.names):
        raise InputError(
            f"{place} has a column 'none', so `groups: none` could mean either. To group by it, "
            "write `groups: {column: none}`; otherwise rename it."
        )
    groups = column(study.groups, "groups")
    folds = column(protocol.fold_column, "fold_column")
    if folds is not None and len({*folds[labelled]}) < 2:
        raise InputError(
            f"{place}: {protocol.fold_column!r} is {folds[labelled][0]!r} throughout. "
            "`fold_column` needs two or more folds."
        )
    sides, held_out = column(protocol.test_column, "test_column"), None
    if sides is not None:
        sides = np.array([side.casefold() for side in sides], object)
        if {*sides[labelled]} != {"train", "test"}:
            raise InputError(
                f"{place}: {protocol.test_column!r} holds {some(sorted({*sides[labelled]}))}. "
                "A `test_column` holds just train and test; for other splits, use `fold_column`."
            )
        held_out = sides == "test"
    if groups is not None and (parts := sides if folds is None else folds) is not None:
        spread = pd.Series(parts[labelled]).groupby(groups[labelled]).nunique()
        if len(split := spread.index[spread > 1]):
            raise InputError(
                f"{place}: {protocol.fold_column or protocol.test_column!r} splits the groups "
                f"{some(split)} of {study.groups!r}, so they would be trained and tested on. "
                "Keep each group's rows together."
            )
    return groups, folds, held_out


def read_design_column(
    table: SampleTable, name: str, key: str, rows: Ints, labelled: Bools, conventions: Conventions
) -> Texts:
    """The column that the study names under `key`, at `rows`. No `labelled` one is blank."""
    raw = table.raw
    if key == "groups" and raw.names[raw.column(name)] == table.matcher.id_heading:
        return table.ids[rows]  # Among ids, `NA` is not a blank.
    values = table.labels(name, conventions)[rows]
    if (blank := (values == "") & labelled).any():
        raise InputError(
            f"{raw.place}: the `{key}` column {name!r} is blank for "
            f"{some(table.ids[rows][blank])}. Fill it in, or remove those samples."
        )
    return values


def read_subgroups(
    study: Study, table: SampleTable, rows: Ints, conventions: Conventions
) -> dict[str, Texts]:
    subgroups = {name: table.labels(name, conventions)[rows] for name in study.subgroups}
    for name, values in subgroups.items():
        sizes = Counter(value for value in values if value)
        where = f"{table.raw.place}: the `subgroups` column {name!r}"
        if not sizes:
            raise InputError(f"{where} is blank for every sample. Fill it in, or remove it.")
        if len(sizes) > min(MOST_SUBGROUPS, max(10, sizes.total() / 4)):
            raise InputError(
                f"{where} has {len(sizes):,} values among {sizes.total():,} samples, too many to "
                "score each. Cut it into a few bands first."
            )
    return subgroups


def check_splits(study: Study, cohort: Cohort, target: Target, place: str) -> None:
    """Refuse a target that leaves some fold nothing to learn from, or nothing to score."""
    if cohort.folds is None and cohort.held_out is None:
        _check_fold_size(study.protocol.folds, int(target.known.sum()), place)
    if fault := shortage(study, cohort, target):
        raise InputError(f"{place}: {fault}")
    _check_given_split(study, cohort, target, place)
    for name, modality in cohort.samples.modalities.items():
        y = target.y[modality.present & target.known]
        if not _has_pair(target, y):
            raise InputError(
                f"The modality {name!r} has {_lack(target, y)} of {target.name!r}, so nothing can "
                "be learnt from it. Remove it from the study."
            )


def shortage(study: Study, cohort: Cohort, target: Target) -> str | None:
    """A message, unless each training set has enough of every class (or event) to be split."""
    folds, inner = study.protocol.folds, study.protocol.inner_folds
    units, unit = _units(study, cohort)
    if target.kind == "classification":
        members = {repr(name): target.y == at for at, name in enumerate(target.classes)}
        fault = f"a class of {target.name!r} has too few {unit}"
        first_remedy = "List the classes to keep under `classes`"
    else:
        is_survival = target.kind == "survival"
        members = {"it": target.y["event"] if is_survival else target.known}
        if is_survival:
            unit = "events" if cohort.groups is None else f"{unit} with an event"
        fault, first_remedy = f"{target.name!r} has too few {unit}", "Add samples"

    for_inner = f"{inner} inner folds need", "lower `protocol.inner_folds`"
    if cohort.held_out is not None:
        needs = [
            (~cohort.held_out, inner, " in the training set", *for_inner),
            (cohort.held_out, 1, " in the test set", "scoring needs", "change the split"),
        ]
    elif cohort.folds is not None:
        needs = [
            (cohort.folds != fold, inner, f" outside the fold {fold!r}", *for_inner)
            for fold in sorted({*cohort.folds[target.known]})
        ]
    else:
        least = next(n for n in count(folds) if n - ceil(n / folds) >= inner)
        purpose = f"{folds} folds with {inner} inner folds need"
        needs = [(target.known, least, "", purpose, "lower `protocol.folds` and `inner_folds`")]

    for among, least, where, purpose, remedy in needs:
        sizes = {name: len({*units[among & own]}) for name, own in members.items()}
        if small := [f"{name} has {size}" for name, size in sizes.items() if size < least]:
            return (
                f"{fault}{where}: {', '.join(small[:10])}, and {purpose} at least {least}. "
                f"{first_remedy}, or {remedy}."
            )
    return None


def _units(study: Study, cohort: Cohort) -> tuple[Texts, str]:
    """What is dealt into folds, and its name in a message."""
    if cohort.groups is None:
        return cohort.samples.ids, "samples"
    return (
        cohort.groups,
        f"groups of {study.groups!r}" if study.groups else _TIED,
    )


def _check_fold_size(folds: int, samples: int, place: str) -> None:
    if folds > samples / 2:
        remedy = _FEWER_FOLDS if folds > 10 else "Add samples, or lower `protocol.folds`."
        raise InputError(
            f"{place}: `folds: {folds}` of {samples} samples leaves a single sample in a test "
            f"fold, as leave-one-out does. {_WITHIN_FOLDS}, and one sample makes no pair. {remedy}"
        )


def _check_given_split(study: Study, cohort: Cohort, target: Target, place: str) -> None:
    y = target.y[target.known]
    if cohort.held_out is not None:
        tested = y[cohort.held_out[target.known]]
        if not _has_pair(target, tested):
            raise InputError(
                f"{place}: the test set has {_lack(target, tested)} of {target.name!r}, so it "
                "cannot be scored. Change the split."
            )
    elif cohort.folds is not None:
        folds = pd.Series(cohort.folds[target.known])
        if not any(_has_pair(target, y[own]) for own in folds.groupby(folds).indices.values()):
            raise InputError(
                f"{place}: no fold of {study.protocol.fold_column!r} holds two samples that "
                f"differ in {target.name!r}. {_WITHIN_FOLDS}. {_FEWER_FOLDS}"
            )


def _has_pair(target: Target, y: Labels) -> bool:
    """Whether any two of these labels can be put in order."""
    return outcome_of(target.kind, len(target.classes)).can_learn(y) if len(y) else False


def _lack(target: Target, y: Labels) -> str:
    """In words, why `y` has no such pair."""
    if not len(y):
        return "no labelled sample"
    if target.kind == "classification":
        return f"only the class {target.classes[y[0]]!r}"
    if target.kind == "regression":
        return f"only the value {y[0]:g}"
    return "no event that another sample outlives" if y["event"].any() else "no event"
