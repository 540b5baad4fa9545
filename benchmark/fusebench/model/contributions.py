"""Why this sample: the features that moved its scores most."""

import numpy as np
import pandas as pd

from fusebench.core.explanation import contributions
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.new_rows import NewRows
from fusebench.model.card import Card

MAIN = 10
"""The contributions given for each sample, by default."""


def main_contributions(card: Card, model: FittedIntegrator, new: NewRows, top: int) -> pd.DataFrame:
    """`sample_id, modality, feature, contribution`: each sample's `top` largest, largest first.

    For classes, a further column names the `class` whose score they move: the positive one of two,
    or else the sample's likeliest.
    """
    rows, scored = np.arange(len(new)), np.zeros(len(new), int)
    if card.positive is not None:
        scored[:] = card.classes.index(card.positive)
    elif card.classes:
        scored = model.predict(new).argmax(axis=1)
    tables = []
    for modality, every in contributions(model, new).items():
        values = every[rows, :, scored]
        most = min(top, values.shape[1])
        columns = np.argpartition(-np.abs(values), most - 1, axis=1)[:, :most].ravel()
        row = np.repeat(rows, most)
        table = {
            "sample_id": new.samples.ids[row],
            "modality": modality,
            "feature": model.preparations[modality].scaler.features[columns],
            "contribution": values[row, columns],
        }
        tables.append(pd.DataFrame(table, index=row))
    found = pd.concat(tables)
    found = found[found.contribution != 0]
    found = found.iloc[np.lexsort((-found.contribution.abs(), found.index))]
    found = found.groupby(level=0).head(top)
    if card.classes:
        found = found.assign(**{"class": np.array(card.classes, object)[scored[found.index]]})
    return found.reset_index(drop=True)
