"""Groups and fixed splits, and whether the cohort can be split as the study asks."""

from itertools import count
from math import ceil

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Ints, Texts
from fusebench.data.cohort import Cohort, Target
from fusebench.errors import InputError, some
from fusebench.reading.labels import Conventions
from fusebench.reading.sample_table import SampleTable
from fusebench.study.schema import Study


def read_splitting(
    study: Study, table: SampleTable, rows: Ints, conventions: Conventions
) -> tuple[Texts | None, Texts | None, Bools | None]:
    """The `groups`, `folds` and `held_out` of the samples at `rows`."""
    place, protocol = table.raw.place, study.protocol

    def column(name: str | None, key: str, conventions: Conventions = conventions) -> Texts | None:
        if name is None:
            return None
        if key == "groups" and table.raw.names[table.raw.column(name)] == table.matcher.id_heading:
            return table.ids[rows]  # Among ids, `NA` is not a blank.
        values = table.labels(name, conventions)[rows]
        if (blank := values == "").any():
            raise InputError(
                f"{place}: the `{key}` column {name!r} is blank for "
                f"{some(table.ids[rows][blank])}. Fill it in, or remove those samples."
            )
        return values

    groups = column(study.groups, "groups")
    folds = column(protocol.fold_column, "fold_column")
    if folds is not None and len({*folds}) < 2:
        raise InputError(
            f"{place}: {protocol.fold_column!r} is {folds[0]!r} throughout. "
            "`fold_column` needs two or more folds."
        )
    sides, held_out = column(protocol.test_column, "test_column"), None
    if sides is not None:
        sides = np.array([side.casefold() for side in sides], object)
        if {*sides} != {"train", "test"}:
            raise InputError(
                f"{place}: {protocol.test_column!r} holds {some(sorted({*sides}))}. "
                "A `test_column` holds just train and test; for other splits, use `fold_column`."
            )
        held_out = sides == "test"
    if groups is not None and (parts := sides if folds is None else folds) is not None:
        spread = pd.Series(parts).groupby(groups).nunique()
        if len(split := spread.index[spread > 1]):
            raise InputError(
                f"{place}: {protocol.fold_column or protocol.test_column!r} splits the groups "
                f"{some(split)} of {study.groups!r}, so they would be trained and tested on. "
                "Keep each group's rows together."
            )
    return groups, folds, held_out


def check_classes(study: Study, cohort: Cohort, target: Target, place: str) -> None:
    """Every training set must hold enough of each class for the inner folds."""
    folds, inner = study.protocol.folds, study.protocol.inner_folds
    units = cohort.samples.ids if cohort.groups is None else cohort.groups
    unit = "samples" if cohort.groups is None else f"groups of {study.groups!r}"

    def require(among: Bools, least: int, where: str, purpose: str, remedy: str) -> None:
        sizes = {c: len({*units[among & (target.y == at)]}) for at, c in enumerate(target.classes)}
        if small := [f"{c!r} has {size}" for c, size in sizes.items() if size < least]:
            raise InputError(
                f"{place}: a class of {target.name!r} has too few {unit}{where}: "
                f"{', '.join(small[:10])}, and {purpose} at least {least}. "
                f"List the classes to keep under `classes`, or {remedy}."
            )

    purpose, remedy = f"{inner} inner folds need", "lower `protocol.inner_folds`"
    if cohort.held_out is not None:
        require(~cohort.held_out, inner, " in the training set", purpose, remedy)
        require(cohort.held_out, 1, " in the test set", "scoring needs", "change the split")
    elif cohort.folds is not None:
        for fold in sorted({*cohort.folds[target.y >= 0]}):
            require(cohort.folds != fold, inner, f" outside the fold {fold!r}", purpose, remedy)
    else:
        least = next(n for n in count(folds) if n - ceil(n / folds) >= inner)
        purpose = f"{folds} folds with {purpose}"
        require(target.y >= 0, least, "", purpose, "lower `protocol.folds` and `inner_folds`")
    for name, modality in cohort.samples.modalities.items():
        seen = [target.classes[at] for at in np.unique(target.y[modality.present]) if at >= 0]
        if len(seen) < 2:
            has = f"only the class {seen[0]!r}" if seen else "no labelled sample"
            raise InputError(
                f"The modality {name!r} has {has} of {target.name!r}, so nothing can be learnt "
                "from it. Remove it from the study."
            )
