"""Samples without labels, read as a saved model needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints
from fusebench.errors import InputError, some, suggest
from fusebench.inputs.clues import Clues, no_known_features
from fusebench.inputs.features import to_modality
from fusebench.inputs.formats import read_grid
from fusebench.inputs.header import ID_HEADINGS
from fusebench.inputs.ids import IdRule
from fusebench.inputs.labels import Reading
from fusebench.inputs.layout import orient
from fusebench.inputs.sample_table import read_sample_table
from fusebench.inputs.study_file import validated
from fusebench.samples import Samples
from fusebench.study import ModalitySource, Source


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
    clues = Clues(rule, id_heading=sample_id)
    if samples is not None:
        source = validated(Source, samples, "The sample table")
        table = read_sample_table(source, folder, rule, confounds, likely_id=sample_id)
        clues = table.clues

    read = {}
    names: dict[str, str] = {}
    for name in sorted(modalities):
        if name not in features:
            raise InputError(f"The model has no modality {name!r}. {suggest(name, features)}")
        known, text = dict.fromkeys(features[name]), levels.get(name, {})
        source = validated(ModalitySource, modalities[name], f"The modality {name!r}")
        grid = read_grid(source, folder, repr(name), [clues.id_heading or "", *ID_HEADINGS, *text])
        found = orient(grid, source, replace(clues, features=known), folder)
        if not (shared := known.keys() & found.features):
            raise no_known_features(grid, known, found.features)
        keys = rule.keys(found.ids, grid.place)
        names = dict(zip(keys, map(rule.name, found.ids), strict=True)) | names
        read[name] = found, keys, shared

    names = {key: clues.ids.get(key, name) for key, name in names.items()}
    order = sorted(names, key=names.__getitem__)
    aligned = {}
    for name, (found, keys, shared) in read.items():
        rows = np.append(found.rows, -1)[_positions(order, keys)]
        aligned[name] = to_modality(
            found, shared, rows, Reading(missing, levels=levels.get(name, {}))
        )
    new = Samples(np.array([names[key] for key in order], object), aligned)
    if table is None or not confounds:
        return new
    rows = _positions(order, list(clues.ids))
    if (rows < 0).any():
        lacking = new.ids[rows < 0]
        raise InputError(
            f"{table.grid.place} lacks the samples {some(lacking)}, whose confounds the model "
            f"needs. Add their rows, or spell the ids as it does: {some(table.ids, 3)}."
        )
    reading = Reading(missing, levels=confound_levels)
    return replace(new, confounds=table.confounds(confounds, rows, reading))


def _positions(wanted: list[str], keys: list[str]) -> Ints:
    return pd.Index(keys).get_indexer(wanted)
