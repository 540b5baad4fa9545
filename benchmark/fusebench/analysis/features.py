"""One ranking of the features of all modalities, for each integrator."""

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation

COLUMNS = ["method", "rank", "modality", "feature", "importance"]
TOP = 20
"""A feature's stability is the share of folds in which it is among this many."""


def ranking(evaluation: Evaluation) -> pd.DataFrame:
    """Importance is the mean absolute contribution to held-out log-odds, over all folds."""
    modalities, classes = evaluation.plan.modalities, evaluation.problem.target.classes
    used = [evaluation.problem.samples.modalities[name] for name in modalities]
    names = [modality.features for modality in used]
    text = np.concatenate([pd.Index(m.features, object).isin(list(m.levels)) for m in used])
    owner = pd.Categorical.from_codes(
        np.repeat(range(len(names)), [len(own) for own in names]), modalities
    )
    features, tables = pd.array(np.concatenate(names), dtype="str"), []
    for method, record in evaluation.having("integrator").items():
        folds = [done.attributions for done in record.folds.values() if done.attributions]
        if not folds:
            continue
        mean, stability = (
            np.zeros((len(features), 1 + len(classes)), np.float32),
            np.zeros(len(features)),
        )
        for fold in folds:
            own = np.concatenate([fold[name] for name in modalities])
            mean += own / len(folds)
            top = np.argsort(-own[:, 0], kind="stable")[:TOP]
            stability[top[own[top, 0] > 0]] += 1
        mean[text, 1:] = np.nan  # categories have no direction
        order = np.argsort(-mean[:, 0], kind="stable")
        columns = [
            method,
            np.arange(1, len(order) + 1),
            owner[order],
            features[order],
            mean[order, 0],
        ]
        table = dict(zip(COLUMNS, columns, strict=True)) | {
            "stability": stability[order] / len(folds)
        }
        tables.append(
            pd.DataFrame(
                table | {f"direction_{name}": mean[order, 1 + k] for k, name in enumerate(classes)}
            )
        )
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def shares(evaluation: Evaluation) -> pd.DataFrame:
    """Each modality's share of a method's total attribution: the mean over folds, and its range."""
    rows = []
    for method, record in evaluation.having("integrator").items():
        totals = pd.DataFrame(
            [
                {k: v[:, 0].sum() for k, v in fold.attributions.items()}
                for fold in record.folds.values()
            ]
        )
        for modality, own in totals.div(totals.sum(axis=1), axis=0).items():
            rows.append(
                {
                    "method": method,
                    "modality": modality,
                    "share": own.mean(),
                    "low": own.min(),
                    "high": own.max(),
                }
            )
    return pd.DataFrame(rows)
