"""What a method relies on: features, modalities and base models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fusebench.data.cohort import Target
from fusebench.report.figures.rows import Row, RowChart
from fusebench.report.templating import cell, rounded
from fusebench.run.tally import TOP

MOST_WEIGHTS = 20


def top_features(features: pd.DataFrame, target: Target, folds: int) -> RowChart | None:
    """Of one method's rows of `features`. `folds` is the number of fits that they average."""
    rows = []
    for row in features[features.importance > 0].head(TOP).to_dict("records"):
        numbers = [rounded(row["importance"])]
        if folds > 1:
            numbers.append(f"{round(row['stability'] * folds)} of {folds}")
        names = [row["feature"], row["modality"], direction(row, target)]
        rows.append(Row(names, numbers, row["importance"]))
    if not rows:
        return None
    headings = ["importance", "folds"] if folds > 1 else ["importance"]
    names = ["feature", "modality", "high values point to"]
    return RowChart("The most important features", names, headings, rows, bars=True)


def direction(feature: Mapping[str, Any], target: Target) -> str:
    """In words: what high values of a feature point to."""
    columns = [f"direction_{name}" for name in target.classes] or ["direction"]
    directions = np.array([feature[column] for column in columns])
    if np.isnan(directions).any():
        return "(it is a category)"
    if not directions.any():
        return "(no direction)"
    if len(directions) > 2 and -directions.min() > directions.max():
        return f"classes other than {target.classes[directions.argmin()]}"
    if target.classes:
        return target.classes[directions.argmax()]
    if target.kind == "survival":
        return "an earlier event" if directions[0] > 0 else "a later event"
    return f"higher {target.name}" if directions[0] > 0 else f"lower {target.name}"


def modality_shares(shares: pd.DataFrame, features: pd.DataFrame) -> RowChart | None:
    """Of one method's rows of `modality_shares` and of `features`."""
    importance = features.groupby("modality", observed=True).importance
    sizes, medians, largest = importance.size(), importance.median(), importance.max()
    rows = []
    for row in shares.dropna().itertuples():
        name = row.modality
        numbers = [f"{sizes[name]:,}", rounded(medians[name], 2), rounded(largest[name], 2)]
        rows.append(Row([name], [f"{row.share:.0%}", *numbers], row.share, row.low, row.high))
    if not rows:
        return None
    headings = ["share", "features", "median", "largest"]
    return RowChart("Each modality's share of importance", ["modality"], headings, rows, rules=[0])


def weights(table: pd.DataFrame, primary: str) -> RowChart | None:
    """Of the primary; or, if it weighs all base models alike, of the first method that does not."""
    if table.empty:
        return None
    means = table.pivot_table("weight", "member", "method", sort=False)
    differing = [method for method in means if means[method].std() > 1e-9]
    if not differing:
        return None
    method = primary if primary in differing else differing[0]
    heaviest = means[method].dropna().nlargest(MOST_WEIGHTS)
    rows = [Row([member], [cell(weight)], weight) for member, weight in heaviest.items()]
    title = f"The weights of the base models in {method}"
    return RowChart(title, ["base model"], ["weight"], rows, bars=True)
