"""The outcomes of another cohort, read as those of a saved model's training cohort were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints, Kind, Labels, Texts, survival_labels
from fusebench.data.cohort import Target
from fusebench.errors import InputError, some
from fusebench.reading.classes import coded
from fusebench.reading.ids import IdRule, check_spelling
from fusebench.reading.independence import repeated_columns
from fusebench.reading.labels import Conventions, find_label
from fusebench.reading.sample_table import SampleTable, read_sample_table
from fusebench.reading.splitting import read_design_column
from fusebench.reading.survival import evident_events, read_survival
from fusebench.study.file import validated
from fusebench.study.schema import NO_GROUPS
from fusebench.study.sections import Source, TargetSource


@dataclass(frozen=True, eq=False)
class NewLabels:
    target: Target
    """One label for each id asked for, coded as the model's. `target.known` tells who has one."""
    groups: Texts | None
    """For each id, its subject. A sample without a label stands for itself."""
    notes: tuple[str, ...]


def load_new_labels(
    samples: Any,
    ids: Sequence[str] | Texts,
    *,
    name: str,
    kind: Kind = "classification",
    classes: Sequence[str] = (),
    recipe: Mapping[str, Any] | None = None,
    id_pattern: str | None = None,
    id_column: str | None = None,
    missing: Sequence[str] = (),
    groups: str | None = None,
) -> NewLabels:
    """The labels of `ids`, which `load_new_samples` gave, from the sample table `samples`.

    `name`, `kind`, `classes` and `recipe` are those of the model's `Target`. Without a recipe the
    column is called `name`. `groups` is a column, or `none`; the default is the training study's
    column where this table has it too, else one that is named like a subject and repeats.
    """
    recipe = recipe or {}
    columns = recipe.get("columns", [name])
    source, rule = validated(Source, samples, "The sample table"), IdRule(id_pattern)
    likely = [groups or recipe.get("groups") or ""]
    table = read_sample_table(source, Path.cwd(), rule, columns, likely_id=id_column, likely=likely)
    conventions = Conventions(missing, levels={columns[0]: classes})
    keys = [rule.key(text) for text in ids]
    check_spelling(
        dict(zip(keys, ids, strict=True)), table.matcher.ids, "The new samples", table.raw.place
    )
    found = pd.Index(list(table.matcher.ids)).get_indexer(keys)
    rows = found[found >= 0]

    y: Labels
    if kind == "classification":
        y = np.full(len(keys), -1)
        y[found >= 0] = _classes(table, rows, columns[0], classes, recipe, conventions)
    elif kind == "regression":
        y = np.full(len(keys), np.nan)
        y[found >= 0] = table.numbers(columns[0], conventions, rows)
    else:
        y = survival_labels(np.full(len(keys), np.nan), False)
        y[found >= 0] = _survival(table, rows, recipe, conventions)
    target = Target(name, tuple(classes), y, kind=kind, recipe=dict(recipe))
    known = target.known
    if not known.any():
        raise InputError(
            f"{table.raw.place} has no {name!r} for any of the samples, such as {some(ids, 3)}. "
            f"Its ids are {some(table.ids, 3)}."
        )
    if not known.all():
        unlabelled = np.array(ids, object)[~known]
        conventions.notes.append(
            f"{len(unlabelled):,} of the {len(keys):,} samples are not in the sample table, or "
            f"have no {name!r} that the model knows. They are not scored: {some(unlabelled)}."
        )
    subjects = None
    if column := _groups_column(table, found, groups, recipe.get("groups"), conventions):
        subjects = np.array(ids, object)
        subjects[known] = read_design_column(
            table, column, "groups", found[known], known[known], conventions
        )
    return NewLabels(target, subjects, tuple(conventions.notes))


def _classes(
    table: SampleTable,
    rows: Ints,
    column: str,
    classes: Sequence[str],
    recipe: Mapping[str, Any],
    conventions: Conventions,
) -> Ints:
    labels = table.labels(column, conventions)[rows]
    unknown = sorted({*labels} - {*classes, ""})
    if unknown and not recipe.get("chosen_classes"):
        raise InputError(
            f"{table.raw.place}: {column!r} has {some(unknown)}, and the model knows only "
            f"{some(classes, 20)}. Spell them as the model does, or leave them blank."
        )
    return coded(labels, classes)


def _survival(
    table: SampleTable, rows: Ints, recipe: Mapping[str, Any], conventions: Conventions
) -> Labels:
    """In the training cohort's coding, or else in one that speaks for itself."""
    time, event = recipe["columns"]
    values = sorted({*table.labels(event, conventions)} - {""})
    spellings = [*recipe["events"], *recipe["censored"]]
    meant = {value: find_label(value, spellings) for value in values}
    if not all(meant.values()):
        if evident_events(event, values) is None:
            raise InputError(
                f"{table.raw.place}: {event!r} holds {some(values)}. Write it as in training: "
                f"{some(recipe['events'])} for the event, else {some(recipe['censored'])}."
            )
        events = []
    elif not (events := [value for value in values if meant[value] in recipe["events"]]):
        raise InputError(f"{table.raw.place}: {event!r} has no events, so nothing can be scored.")
    source = TargetSource.model_validate({"time": time, "event": event, "event_value": events})
    return read_survival(source, table, rows, conventions)[0]


def _groups_column(
    table: SampleTable,
    rows: Ints,
    given: str | None,
    in_training: str | None,
    conventions: Conventions,
) -> str | None:
    if given is not None:
        return None if given.casefold() == NO_GROUPS else given
    if in_training and in_training.casefold() in map(str.casefold, table.raw.names):
        return in_training
    for column in repeated_columns(table, rows, None, conventions, exempt=[]):
        if column.is_subject:
            conventions.notes.append(f"Samples with the same {column.name!r} count as one group.")
            return column.name
    return None
