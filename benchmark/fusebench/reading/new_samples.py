"""Samples without labels, read as a saved model needs them."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints
from fusebench.data.samples import Modality, Samples
from fusebench.errors import InputError, some, suggest
from fusebench.reading.features import gather_features
from fusebench.reading.formats import read_raw
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.ids import IdRule, check_spelling
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table, orient
from fusebench.reading.matching import Matcher, no_known_features
from fusebench.reading.request import Request
from fusebench.reading.sample_table import read_sample_table
from fusebench.reading.totals import totals_as_trained
from fusebench.study.file import validated
from fusebench.study.schema import ModalitySource
from fusebench.study.sections import Source

_SUMMARY = re.compile(
    r"(?i)(grand |col(umn)? |row )?(totals?|sums?|means?|average|median)|st ?dev|std|base ?mean"
)
"""What a spreadsheet adds after the samples."""

log = logging.getLogger("fusebench")


@dataclass(frozen=True, eq=False)
class NewTable:
    table: Table
    ids: dict[str, str]
    """Its samples' ids, by key."""
    rows: Ints
    """For each of those, its row of the raw table."""


def load_new_samples(
    modalities: Mapping[str, Any],
    samples: Any,
    features: Mapping[str, Sequence[str]],
    levels: Mapping[str, Mapping[str, Sequence[str]]],
    confounds: Sequence[str],
    confound_levels: Mapping[str, Sequence[str]],
    id_pattern: str | None,
    sample_id: str | None,
    missing: Sequence[str] = (),
    recipes: Mapping[str, Mapping[str, Any]] | None = None,
    only_listed: bool = False,
) -> Samples:
    """Every sample of any modality, sorted by id, with those of the model's `features` that it has.

    A table is a path, a DataFrame, or a dict of the keys that a study would give it. Categories
    are coded by the `levels` of the modalities returned, in the model's spelling where it has one.
    `sample_id` is the heading that the ids had in training, and `missing` is the study's. Each
    table is read and normalised by its entry of `recipes`, as `Cohort.recipes` gave them.
    A sample without a row of confounds is refused; with `only_listed`, it is left out.
    """
    if not modalities:
        raise InputError(f"No modality was given. The model takes {some(features, 20)}.")
    if confounds and samples is None:
        raise InputError(
            f"The model removes the confounds {some(confounds, 20)}. "
            "Give a sample table that has them."
        )
    recipes = recipes or {}
    rule = IdRule(id_pattern)
    matcher = Matcher(rule, id_heading=sample_id)
    table = None
    if samples is not None:
        source = validated(Source, samples, "The sample table")
        table = read_sample_table(source, Path.cwd(), rule, confounds, likely_id=sample_id)
        matcher = table.matcher

    read = {}
    for name in sorted(modalities):
        if name not in features:
            raise InputError(f"The model has no modality {name!r}. {suggest(name, features)}")
        own = replace(matcher, features=dict.fromkeys(features[name]))
        read[name] = _read(name, modalities[name], own, levels.get(name, {}), recipes.get(name, {}))
    spellings = [(new.ids, f"the table of {name!r}") for name, new in read.items()]
    spellings.append((dict(matcher.ids), "the sample table"))
    for (ours, our_place), (theirs, their_place) in combinations(spellings, 2):
        check_spelling(ours, theirs, our_place.replace("the", "The", 1), their_place)

    names = {key: name for new in reversed(read.values()) for key, name in new.ids.items()}
    names = {key: matcher.ids.get(key, name) for key, name in names.items()}
    order = sorted(names, key=names.__getitem__)
    aligned = {
        name: _modality(
            new,
            order,
            features[name],
            Conventions(missing, levels=levels.get(name, {})),
            recipes.get(name, {}),
        )
        for name, new in read.items()
    }
    found = Samples(np.array([names[key] for key in order], object), aligned)
    if table is None or not confounds:
        return found
    rows = _positions(order, list(matcher.ids))
    if only_listed and 0 < (rows < 0).sum() < len(rows):
        log.warning("%s lacks %s, which are left out.", table.raw.place, some(found.ids[rows < 0]))
        found, rows = found[rows >= 0], rows[rows >= 0]
    if (rows < 0).any():
        raise InputError(
            f"{table.raw.place} lacks the samples {some(found.ids[rows < 0])}, whose confounds the "
            f"model needs. Add their rows, or spell the ids as it does: {some(table.ids, 3)}."
        )
    conventions = Conventions(missing, levels=confound_levels)
    return replace(found, confounds=table.confounds(confounds, rows, conventions))


def _read(
    name: str,
    given: Any,
    matcher: Matcher,
    levels: Mapping[str, Sequence[str]],
    recipe: Mapping[str, Any],
) -> NewTable:
    source = _as_trained(validated(ModalitySource, given, f"The modality {name!r}"), recipe)
    likely = [matcher.id_heading or "", recipe.get("id") or "", *ID_HEADINGS, *levels]
    request = Request(source, repr(name), likely, id_pattern=matcher.rule.pattern, recipe=recipe)
    raw = read_raw(request, Path.cwd())
    if recipe.get("id") and recipe["id"] in raw.names and matcher.id_heading not in raw.names:
        matcher = replace(matcher, id_heading=recipe["id"])
    # A feature that was brought back in training is not passed over as an id now.
    source = source.model_copy(
        update={"keep": [n for n in raw.names[:300] if n in matcher.features]}
    )
    table = orient(raw, source, matcher, Path.cwd())
    _check_features(table, matcher.features)

    ids = np.array(table.ids, object)
    is_summary = np.array([bool(_SUMMARY.fullmatch(i)) and not matcher.is_sample(i) for i in ids])
    if is_summary.all():
        raise InputError(f"{raw.place} has no samples, only {some(ids)}. Give each its own id.")
    if dropped := [*ids[is_summary], *dict.fromkeys(raw.dialect.controls)]:
        log.warning("%s: %s left out, as totals or controls.", raw.place, some(dropped))
    ids = ids[~is_summary]
    keys = matcher.rule.keys(ids.tolist(), raw.place)
    names = dict(zip(keys, map(matcher.rule.name, ids), strict=True))
    return NewTable(table, names, table.rows[~is_summary])


def _check_features(table: Table, known: Collection[str]) -> None:
    stems = Counter(name.partition(" (")[0] for name in known)
    now_repeated = [name for name in table.repeated if stems[name] == 1]
    if len(now_repeated) > max(1, len(known) / 2):
        raise InputError(
            f"{table.raw.place} repeats most of the model's features, such as "
            f"{some(now_repeated, 3)}, as a long table does. Give it one row or one column for "
            "each sample, as in training."
        )
    if not table.features.keys() & known:
        raise no_known_features(table.raw, known, table.features)


def _as_trained(source: ModalitySource, recipe: Mapping[str, Any]) -> ModalitySource:
    """A file of the same format as in training has its `key` and `encoding`, unless it says not."""
    if hasattr(source.path, "iloc") or Path(source.path).suffix.lower() != recipe.get("format"):
        return source
    unsaid = [key for key in ("key", "encoding") if key not in source.model_fields_set]
    return source.model_copy(update={key: recipe[key] for key in unsaid if key in recipe})


def _modality(
    new: NewTable,
    order: list[str],
    features: Sequence[str],
    conventions: Conventions,
    recipe: Mapping[str, Any],
) -> Modality:
    table = new.table
    rows = np.append(new.rows, -1)[_positions(order, list(new.ids))]
    # A model without a recipe saw the zeros as zeros.
    if recipe and (recipe["zero_is_missing"] or table.raw.dialect.zero_is_missing):
        conventions = replace(conventions, missing=[*conventions.missing, "0"])
    scaling = None
    if "total_of" in recipe:
        scaling = totals_as_trained(recipe, table, np.sort(new.rows), conventions)
    found = gather_features(table, table.features.keys() & features, rows, conventions)
    return (scaling.scaled(found) if scaling else found).modality()


def _positions(wanted: list[str], keys: list[str]) -> Ints:
    return pd.Index(keys).get_indexer(wanted)
