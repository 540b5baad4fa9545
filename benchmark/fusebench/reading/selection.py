"""Which of a table's features a modality takes, and why it leaves out the others."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fusebench.arrays import Ints, Texts
from fusebench.errors import InputError, some, suggest
from fusebench.reading.copies import copies_of, filled_by_class
from fusebench.reading.dialects.dialect import METADATA
from fusebench.reading.headings import matches
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table
from fusebench.reading.raw_table import NARROW
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.screening import (
    OUTCOME,
    copied_metadata,
    not_measurements,
    survival_outcomes,
)
from fusebench.study.schema import Study

TARGET, COPY = "the target", "a copy of the target"
BY_CLASS = "blank for just some classes of the target"


@dataclass(frozen=True, eq=False)
class ChosenFeatures:
    names: list[str]
    """The features to take, sorted."""
    insisted: set[str]
    """Those of them that the study lists by name."""
    measured: list[str]
    """Every measurement of the table that is not excluded, whether `columns` takes it or not."""
    left_out: dict[str, tuple[str, ...]]
    """For each reason, the features that would else have been taken."""


@dataclass(frozen=True, eq=False)
class Join:
    """How a modality's table lines up with the samples that are read."""

    samples: SampleTable
    rows: Ints
    """Each sample's row of the sample table."""
    found: Ints
    """Each sample's row of the modality's raw table, or -1."""
    labels: list[Texts]
    """For each target column, each sample's text."""
    is_sample_table: bool
    """Whether the two tables are one."""

    @property
    def present(self) -> Ints:
        """The raw table's rows that are some sample's, in rising order."""
        return np.unique(self.found[self.found >= 0])


def select_features(
    study: Study, name: str, table: Table, join: Join, conventions: Conventions
) -> ChosenFeatures:
    """For the modality `name`."""
    source, place = study.modalities[name], table.raw.place
    insisted = {*(source.columns or ()), *source.keep} - {*source.exclude}
    _check_known(table, [*(source.columns or ()), *source.keep, *source.exclude], name)
    of_survival = [c for t in study.target if t.kind == "survival" for c in t.columns]
    barred = study.target_columns if join.is_sample_table else of_survival
    if leaked := _named(sorted(insisted), barred):
        raise InputError(
            f"The modality {name!r} takes the target {some(leaked)} from {place} as a feature. "
            "Take it off the modality's list."
        )

    names = sorted(table.features.keys() - {*source.exclude})
    reasons = not_measurements(table, names, join.present, conventions)
    reasons |= dict.fromkeys(_outcomes(study, names), OUTCOME)
    reasons |= dict.fromkeys(_metadata(study, table, names, join), METADATA)
    if not source.columns and (rest := [own for own in names if own not in reasons]):
        for labels in join.labels:
            by_class = filled_by_class(labels, table, rest, join.found, conventions)
            reasons = dict.fromkeys(by_class, BY_CLASS) | reasons
            reasons |= dict.fromkeys(copies_of(labels, table, rest, join.found, conventions), COPY)
    targets = [*study.target_columns, *(target.name for target in study.target)]
    reasons |= dict.fromkeys(_named(names, targets), TARGET)

    measured = [own for own in names if own not in reasons or own in insisted]
    if source.columns:
        return ChosenFeatures(sorted(insisted & table.features.keys()), insisted, measured, {})
    by_reason = defaultdict(list)
    for feature in sorted(reasons.keys() - insisted):
        by_reason[reasons[feature]].append(feature)
    if not measured:
        what = "; ".join(f"{some(own)}: {why}" for why, own in by_reason.items())
        raise InputError(
            f"{place} has no features{f' ({what})' if what else ''}. Give it measurements, or "
            "list those that it has under `columns`."
        )
    left_out = {why: tuple(own) for why, own in by_reason.items()}
    return ChosenFeatures(measured, insisted, measured, left_out)


def _outcomes(study: Study, names: list[str]) -> list[str]:
    """The other endpoints, if a target is survival, or one half of it such as `OS_STATUS`."""
    is_survival = any(target.kind == "survival" for target in study.target)
    endpoints = survival_outcomes([*study.target_columns, *names[:NARROW]])
    if is_survival or {*endpoints} & {*study.target_columns}:
        return survival_outcomes(names)
    return []


def _metadata(study: Study, table: Table, names: list[str], join: Join) -> list[str]:
    """The columns of the design, and others that belong to the sample table."""
    design = [study.groups, study.protocol.fold_column, study.protocol.test_column]
    columns = [column for column in design if column]
    if join.is_sample_table:
        return _named(names, [*columns, *study.all_confounds])
    copied = copied_metadata(table, names, join.found, join.samples, join.rows)
    return _named(names, columns) + copied


def _check_known(table: Table, names: Iterable[str], modality: str) -> None:
    known = {*table.ignored, table.id_heading}
    if unknown := [name for name in names if name not in table.features and name not in known]:
        remedy = suggest(unknown[0], list(table.features)[:50_000])
        raise InputError(
            f"{table.raw.place} has no feature {some(unknown, 50)} for {modality!r}. {remedy}"
        )


def _named(names: list[str], columns: Collection[str]) -> list[str]:
    """The names that are one of the `columns`: in any case or spacing, or numbered as a repeat."""
    if not names or not columns:
        return []
    spellings = ("[ ._]".join(map(_literal, re.split("[ ._]", column))) for column in columns)
    pattern = rf"(?i)({'|'.join(spellings)})( \([^()]*\)|[._][xy]|\.\d)?"
    return [names[at] for at in np.flatnonzero(matches(pa.array(names), pattern))]


def _literal(text: str) -> str:
    """For Arrow's regular expressions, which refuse some of the escapes that `re.escape` makes."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)
