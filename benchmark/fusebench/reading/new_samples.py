"""Samples without labels, read as a saved model needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some, suggest
from fusebench.reading.features import to_modality
from fusebench.reading.formats import read_raw
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.ids import IdRule
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import orient
from fusebench.reading.matching import Matcher, no_known_features
from fusebench.reading.sample_table import read_sample_table
from fusebench.study.file import validated
from fusebench.study.schema import ModalitySource, Source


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
) -> Samples:
    """Every sample of any modality, sorted by id, with those of the model's `features` that it has.

    A table is a path, a DataFrame, or a dict of the keys that a study would give it. Categories
    are coded by the `levels` of the modalities returned, in the model's spelling where it has one.
    `sample_id` is the heading that the ids had in training, and `missing` is the study's.
    """
    if not modalities:
        raise InputError(f"No modality was given. The model takes {some(features, 20)}.")
    if confounds and samples is None:
        raise InputError(
            f"The model removes the confounds {some(confounds, 20)}. "
            "Give a sample table that has them."
        )
    folder, rule, table = Path.cwd(), IdRule(id_pattern), None
    matcher = Matcher(rule, id_heading=sample_id)
    if samples is not None:
        source = validated(Source, samples, "The sample table")
        table = read_sample_table(source, folder, rule, confounds, likely_id=sample_id)
        matcher = table.matcher

    read = {}
    names: dict[str, str] = {}
    for name in sorted(modalities):
        if name not in features:
            raise InputError(f"The model has no modality {name!r}. {suggest(name, features)}")
        known, text = dict.fromkeys(features[name]), levels.get(name, {})
        source = validated(ModalitySource, modalities[name], f"The modality {name!r}")
        raw = read_raw(source, folder, repr(name), [matcher.id_heading or "", *ID_HEADINGS, *text])
        found = orient(raw, source, replace(matcher, features=known), folder)
        if not (shared := known.keys() & found.features):
            raise no_known_features(raw, known, found.features)
        keys = rule.keys(found.ids, raw.place)
        names = dict(zip(keys, map(rule.name, found.ids), strict=True)) | names
        read[name] = found, keys, shared

    names = {key: matcher.ids.get(key, name) for key, name in names.items()}
    order = sorted(names, key=names.__getitem__)
    aligned = {}
    for name, (found, keys, shared) in read.items():
        rows = np.append(found.rows, -1)[_positions(order, keys)]
        aligned[name] = to_modality(
            found, shared, rows, Conventions(missing, levels=levels.get(name, {}))
        )
    new = Samples(np.array([names[key] for key in order], object), aligned)
    if table is None or not confounds:
        return new
    rows = _positions(order, list(matcher.ids))
    if (rows < 0).any():
        lacking = new.ids[rows < 0]
        raise InputError(
            f"{table.raw.place} lacks the samples {some(lacking)}, whose confounds the model "
            f"needs. Add their rows, or spell the ids as it does: {some(table.ids, 3)}."
        )
    conventions = Conventions(missing, levels=confound_levels)
    return replace(new, confounds=table.confounds(confounds, rows, conventions))


def _positions(wanted: list[str], keys: list[str]) -> Ints:
    return pd.Index(keys).get_indexer(wanted)
