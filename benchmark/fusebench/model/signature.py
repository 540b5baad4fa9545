"""The flat table that MLflow's scoring server takes: one row a sample, all modalities side by side.

A column `rna/TP53` holds one feature. A column `rna` holds the whole modality: in each cell an
object of values by feature. The confounds are a modality called `samples`.
"""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from fusebench.model.card import Card
from fusebench.model.saved import Model

ID = "sample_id"
CONFOUNDS = "samples"
SKIP = "skip_modalities"
"""A list in each cell. MLflow passes a dict of DataFrames on only if some column holds lists."""
MOST_COLUMNS = 10_000
"""MLflow parses the signature on loading, and checks each column on every request."""
_TYPES = {str: "string", float: "double", int: "long", bool: "boolean"}


@dataclass(frozen=True)
class Column:
    table: str
    feature: str
    is_text: bool


def table_features(model: Model) -> dict[str, list[str]]:
    """The columns of each table that the model reads, the confounds' included."""
    features = model.features
    if model.confounds:
        features[CONFOUNDS] = list(dict.fromkeys([*features.get(CONFOUNDS, ()), *model.confounds]))
    return features


def feature_columns(model: Model) -> dict[str, Column]:
    """By name. The narrowest tables get a column for each feature, up to `MOST_COLUMNS` in all."""
    features = table_features(model)
    room, listed = MOST_COLUMNS, set()
    for table in sorted(features, key=lambda name: len(features[name])):
        room -= len(features[table])
        if room >= 0:
            listed.add(table)
    columns = []
    for table in filter(listed.__contains__, features):
        texts = {*model.card.levels.get(table, ())}
        if table == CONFOUNDS:
            texts.update(model.card.confound_levels)
        columns += [Column(table, feature, feature in texts) for feature in features[table]]
    names = [f"{column.table}/{column.feature}" for column in columns]
    # `a/b` with `c` and `a` with `b/c` would share a name. Such tables can only be given whole.
    uses = Counter([*names, *features])
    ambiguous = {own.table for name, own in zip(names, columns, strict=True) if uses[name] > 1}
    named = zip(names, columns, strict=True)
    return {name: column for name, column in named if column.table not in ambiguous}


def signature(model: Model) -> dict[str, str]:
    """As an `MLmodel` file has it. No input is required, since any modality may be missing."""
    inputs: list[dict[str, Any]] = [{"name": ID, "type": "string"}]
    for name, column in feature_columns(model).items():
        inputs.append({"name": name, "type": "string" if column.is_text else "double"})
    inputs += [{"name": table, "type": "any"} for table in table_features(model)]
    inputs.append({"name": SKIP, "type": "array", "items": {"type": "string"}})
    outputs = [{"name": n, "type": _TYPES[kind]} for n, kind in model.output_columns().items()]
    return {
        "inputs": json.dumps([column | {"required": False} for column in inputs]),
        "outputs": json.dumps([column | {"required": True} for column in outputs]),
        "params": json.dumps(_params(model.card)),
    }


def _params(card: Card) -> list[dict[str, Any]]:
    """The keywords of `Model.predict`, with their defaults."""
    params: list[dict[str, Any]] = [
        {"name": "shifted", "type": "string", "default": "refuse"},
        {"name": "threshold", "type": "boolean", "default": False},
    ]
    if card.kind == "survival":
        params.append({"name": "times", "type": "double", "default": card.times, "shape": [-1]})
    return params
