"""Each method's predictions and scores: overall, by fold, and by availability pattern."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fusebench.analysis.evaluation import Evaluation, HeldOut
from fusebench.arrays import Bools
from fusebench.stats.metrics import score

RANKED = ("integrator", "baseline", "base model")


def predictions(evaluation: Evaluation) -> pd.DataFrame:
    problem, tables = evaluation.problem, []
    classes, names, folds = (
        np.array(problem.target.classes, object),
        np.array(problem.fold_names, object),
        problem.folds,
    )
    for method, record in evaluation.having(*RANKED).items():
        repeat, row = np.nonzero(~np.isnan(record.probabilities[:, :, 0]))
        columns = {
            "method": method,
            "repeat": repeat,
            "fold": names[folds[repeat, row]],
            "sample_id": problem.samples.ids[row],
            "label": classes[problem.y[row]],
        }
        shares = {
            f"p_{name}": record.probabilities[repeat, row, k] for k, name in enumerate(classes)
        }
        tables.append(pd.DataFrame(columns | shares))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["method"])


def splits(evaluation: Evaluation) -> pd.DataFrame:
    """The outer fold of each sample; blank for one that is only ever trained on."""
    problem = evaluation.problem
    repeat, row = np.indices(problem.folds.shape).reshape(2, -1)
    names = np.array([*problem.fold_names, ""], object)
    return pd.DataFrame(
        {
            "repeat": repeat,
            "sample_id": problem.samples.ids[row],
            "fold": names[problem.folds.ravel()],
        }
    )


def _scores(evaluation: Evaluation, record: HeldOut, among: Bools) -> dict[str, Any]:
    """On the (repeats, samples) `among`: the mean over repeats, never the score of their mean."""
    problem, scored = evaluation.problem, among & ~np.isnan(record.probabilities[:, :, 0])
    each = [
        score(
            record.probabilities[r, rows],
            problem.y[rows],
            record.thresholds[r, rows],
            problem.target.positive,
        )
        for r, rows in enumerate(scored)
        if rows.any()
    ]
    means = {name: np.mean([own[name] for own in each]) for name in each[0]} if each else {}
    return {"n": int(scored.any(axis=0).sum()), **means}


def leaderboard(evaluation: Evaluation) -> pd.DataFrame:
    pooled, everyone, rows = evaluation.design(False).pooled(), evaluation.problem.folds >= 0, []
    for method, record in evaluation.having(*RANKED).items():
        auroc = pooled.score(record.probabilities)
        low, high = np.clip(auroc.value + ndtri([0.025, 0.975]) * auroc.error, 0, 1)
        shared = (
            evaluation.plan.members(evaluation.plan.arm(method))
            if record.role != "base model"
            else []
        )
        members = [evaluation.records.get(f"{modality}/{learner}") for modality, learner in shared]
        seconds = sum(
            fold.seconds for own in [record, *members] if own for fold in own.folds.values()
        )
        extra = {"auroc_low": low, "auroc_high": high, "seconds": seconds, "role": record.role}
        rows.append({"method": method, **_scores(evaluation, record, everyone), **extra})
    table = pd.DataFrame(rows, columns=None if rows else ["method", "n", "auroc", "role"])
    return table.sort_values(["auroc", "method"], ascending=[False, True], ignore_index=True)


def fold_scores(evaluation: Evaluation) -> pd.DataFrame:
    folds, rows = evaluation.problem.folds, []
    for method, record in evaluation.having(*RANKED).items():
        for _, repeat, fold in record.folds:
            assert fold is not None
            among = (folds == fold) & (np.arange(len(folds)) == repeat)[:, None]
            place = {
                "method": method,
                "repeat": repeat,
                "fold": evaluation.problem.fold_names[fold],
            }
            rows.append(place | _scores(evaluation, record, among))
    return pd.DataFrame(rows)


def pattern_scores(evaluation: Evaluation) -> pd.DataFrame:
    """Empty where every sample has the same modalities."""
    names, rows = np.array(evaluation.plan.modalities, object), []
    present = evaluation.problem.samples.present(names)
    for pattern in range(evaluation.patterns.max() + 1 if evaluation.patterns.any() else 0):
        among = evaluation.patterns == pattern
        for method, record in evaluation.having("integrator", "baseline").items():
            if (scores := _scores(evaluation, record, among[None]))["n"]:
                rows.append(
                    {"pattern": " + ".join(names[present[among][0]]), "method": method, **scores}
                )
    return pd.DataFrame(rows)
