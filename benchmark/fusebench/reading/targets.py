"""A study's targets from the sample table: classes, quantities and survival."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusebench.arrays import Bools, Floats, Ints, Texts
from fusebench.data.cohort import Cohort, Target
from fusebench.data.limits import LIMITS, check_limit
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING_AMONG_NUMBERS, is_number
from fusebench.reading.classes import coded, likely_positive, named_value
from fusebench.reading.copies import MANY_VALUES
from fusebench.reading.labels import Conventions
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.splitting import shortage
from fusebench.reading.survival import read_survival, refuse_half_of_pair
from fusebench.study.schema import Study
from fusebench.study.sections import TargetSource


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """A target's text for each row of the sample table; for survival, that of the event."""

    source: TargetSource
    texts: Texts
    blank: Bools
    unwanted: Bools
    """Where the class is not among the study's `classes`."""

    @property
    def known(self) -> Bools:
        return ~self.blank & ~self.unwanted


def read_labels(
    study: Study, source: TargetSource, table: SampleTable, conventions: Conventions
) -> LabelColumn:
    """Enough to tell which samples have a label, before any modality is read."""
    place = table.raw.place
    texts = table.labels(source.columns[-1], conventions)
    blank = texts == ""
    if source.kind in ("regression", "survival"):
        blank |= np.isnan(table.numbers(source.columns[0], conventions, np.arange(len(texts))))
    elif sum(is_number(text.replace(",", ".")) for text in {*texts}) > MANY_VALUES:
        blank |= np.array([text.casefold() in MISSING_AMONG_NUMBERS for text in texts])
    if blank.all():
        raise InputError(
            f"{place}: the target {source.name!r} is blank. Choose a column of labels."
        )
    if source.kind is None:
        refuse_half_of_pair(source.columns[0], table)
    unwanted = np.zeros(len(texts), bool)
    if (wanted := _wanted(study, source)) is not None:
        found = sorted({*texts} - {""})
        kept = {named_value(name, found, f"{place}: `classes`", source.name) for name in wanted}
        unwanted = np.array([text not in kept for text in texts]) & ~blank
    return LabelColumn(source, texts, blank, unwanted)


def make_target(
    study: Study,
    column: LabelColumn,
    table: SampleTable,
    rows: Ints,
    cohort: Cohort,
    conventions: Conventions,
) -> Target:
    """For the `cohort`, whose samples are at `rows` of the sample table."""
    source, place = column.source, table.raw.place
    recipe: dict[str, Any] = {"columns": source.columns, "groups": study.groups}
    if source.kind == "survival":
        y, coding = read_survival(source, table, rows, conventions)
        _check_times(source, y["time"], y["event"], place)
        times = tuple(sorted(source.times))
        return Target(source.name, (), y, kind="survival", times=times, recipe=recipe | coding)

    labels = np.where(column.known, column.texts, "")[rows]
    if source.kind != "regression":
        classes = tuple(sorted({*labels} - {""}))
        recipe["chosen_classes"] = _wanted(study, source) is not None
        target = Target(source.name, classes, coded(labels, classes), recipe=recipe)
        if not _is_quantity(study, source, cohort, target):
            return _checked_classes(study, target, labels, place, conventions.notes)
        conventions.notes.append(
            f"The target {source.name!r} is read as a quantity, since its {len(classes):,} values "
            "are too many for classes."
        )
    y = table.numbers(source.columns[0], conventions, rows)
    if len(values := np.unique(y[~np.isnan(y)])) < 2:
        has = f"the single value {values[0]:g}" if len(values) else "no values"
        raise InputError(
            f"{place}: the target {source.name!r} has {has} among the samples with data. "
            "Choose a column that varies."
        )
    return Target(source.name, (), y, kind="regression", recipe=recipe)


def _wanted(study: Study, source: TargetSource) -> list[str] | None:
    if source.kind in ("regression", "survival"):
        return None
    return study.classes.get(source.name) if isinstance(study.classes, dict) else study.classes


def _positive(study: Study, name: str) -> str | None:
    return study.positive.get(name) if isinstance(study.positive, dict) else study.positive


def _insists_on_two(study: Study, name: str) -> bool:
    """Among several targets, a bare `positive` is meant for the binary ones."""
    for_this_one = isinstance(study.positive, dict) or len(study.target) == 1
    return for_this_one and _positive(study, name) is not None


def _is_quantity(study: Study, source: TargetSource, cohort: Cohort, target: Target) -> bool:
    """Whether these are many numbers that cannot serve as classes. Those that can are classes."""
    if source.kind or source.column in study.categorical or target.recipe["chosen_classes"]:
        return False
    if _insists_on_two(study, source.name):
        return False
    values = [name for name in target.classes if name.casefold() not in MISSING_AMONG_NUMBERS]
    numbers = sum(is_number(name.replace(",", ".")) for name in values)
    if numbers <= max(5, len(values) / 2):  # A few stray words are refused as such later.
        return False
    sizes = Counter(target.y[target.known].tolist()).values()
    if len(sizes) > LIMITS["classes"] or (numbers == len(sizes) > MANY_VALUES and min(sizes) < 3):
        return True
    mostly_small = np.median(list(sizes)) < study.protocol.folds + 2
    is_many = numbers > MANY_VALUES or mostly_small
    return bool(is_many) and shortage(study, cohort, target) is not None


def _checked_classes(
    study: Study, target: Target, labels: Texts, place: str, notes: list[str]
) -> Target:
    """With its positive class, if it has two."""
    classes, where = target.classes, f"{place}: the target {target.name!r}"
    if len(classes) < 2:
        has = f"a single class, {classes[0]!r}," if classes else "no labels"
        raise InputError(
            f"{where} has {has} among the samples with data. Classification needs two or more."
        )
    check_limit(where, len(classes), "classes", "Merge some, or choose some with `classes`.")
    if len(classes) > 2:
        if _insists_on_two(study, target.name):
            raise InputError(
                f"{where} has {len(classes)} classes, and `positive` is for two. "
                "Remove it, or choose two with `classes`."
            )
        return target
    if given := _positive(study, target.name):
        positive = named_value(given, classes, f"{place}: `positive`", target.name)
    else:
        positive = likely_positive(labels, classes)
        notes.append(
            f"The positive class of {target.name!r} is taken to be {positive!r}. "
            "Set `positive` to change it."
        )
    return replace(target, positive=classes.index(positive))


def _check_times(source: TargetSource, time: Floats, event: Bools, place: str) -> None:
    if not event.any():
        raise InputError(
            f"{place}: the target {source.name!r} has no events: every time in {source.time!r} is "
            f"censored according to {source.event!r}. Check the column, or set `event_value`."
        )
    if late := [f"{at:g}" for at in source.times if at > np.nanmax(time)]:
        raise InputError(
            f"{place}: `times` of {source.name!r} has {some(late)}, beyond the longest follow-up, "
            f"{np.nanmax(time):g}. Give earlier times, in the unit of {source.time!r}."
        )
