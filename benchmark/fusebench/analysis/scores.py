"""Each method's predictions and scores: overall, by fold, availability pattern and subgroup."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation
from fusebench.arrays import Bools

COMPARED = ("integrator", "panel", "baseline")
RANKED = (*COMPARED, "base model")
MOST_PATTERNS = 16
"""Of more patterns than this, only the commonest are scored apart."""
PATTERN_SIZE = 10


def predictions(evaluation: Evaluation) -> pd.DataFrame:
    ids, fold_names, tables = evaluation.problem.samples.ids, evaluation.problem.fold_names, []
    for method, record in evaluation.having(*RANKED).items():
        table = evaluation.presenter.predictions(record.forecast, ids, fold_names)
        table.insert(0, "method", method)
        tables.append(table)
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


def leaderboard(evaluation: Evaluation) -> pd.DataFrame:
    """Beside each baseline stands the primary on the baseline's samples, as `primary_<metric>`."""
    metric, rows = evaluation.presenter.metric, []
    primary = evaluation.records.get(evaluation.primary)
    for method, record in evaluation.having(*RANKED).items():
        scores = evaluation.presenter.scores(record.forecast, evaluation.scorer_for(method))
        beside = np.nan
        if primary and record.role == "baseline":
            gain = evaluation.scorer_for(method).score(primary.predictions, record.predictions)
            beside = scores[metric] + gain.value
        extra = {f"primary_{metric}": beside, "seconds": _seconds(evaluation, method)}
        rows.append({"method": method, **scores, **extra, "role": record.role})
    table = pd.DataFrame(rows, columns=None if rows else ["method", "n", metric, "role"])
    return table.sort_values([metric, "method"], ascending=[False, True], ignore_index=True)


def fold_scores(evaluation: Evaluation) -> pd.DataFrame:
    rows = []
    for method, record in evaluation.having(*RANKED).items():
        for repeat, name, inside, _ in each_fold(evaluation):
            forecast = record.forecast.within(inside)
            scores = evaluation.presenter.scores(
                forecast, evaluation.scorer_for(method), full=False
            )
            rows.append({"method": method, "repeat": repeat, "fold": name, **scores})
    return pd.DataFrame(rows)


def each_fold(evaluation: Evaluation) -> Iterator[tuple[int, str, Bools, Bools]]:
    """Its repeat and name, and (repeats, samples) masks of it and of its repeat's other folds."""
    folds = evaluation.presenter.folds
    for repeat, own in enumerate(evaluation.problem.splits):
        this = (np.arange(len(folds)) == repeat)[:, None]
        for fold in range(len(own)):
            name = evaluation.problem.fold_names[fold]
            yield repeat, name, this & (folds == fold), this & (folds != fold)


def pattern_scores(evaluation: Evaluation) -> pd.DataFrame:
    """Empty where every sample has the same modalities."""
    sizes = np.bincount(evaluation.patterns)
    if len(sizes) == 1:
        return pd.DataFrame()
    apart = np.argsort(-sizes, kind="stable")[:MOST_PATTERNS]
    if len(sizes) > MOST_PATTERNS:
        apart = apart[sizes[apart] >= PATTERN_SIZE]
    names, sets = np.array(evaluation.plan.modalities, object), {}
    for pattern in apart:
        among = evaluation.patterns == pattern
        sets[" + ".join(names[evaluation.present[among][0]])] = among
    sets["(rarer patterns)"] = ~np.isin(evaluation.patterns, apart)
    return pd.DataFrame(
        {"pattern": name, "method": method, **scores}
        for name, among in sets.items()
        for method, scores in _among(evaluation, among, full=False)
    )


def subgroup_scores(evaluation: Evaluation) -> pd.DataFrame:
    """Samples without a value in a column are in none of its subgroups."""
    return pd.DataFrame(
        {"method": method, "column": column, "value": value, **scores}
        for column, values in evaluation.problem.subgroups.items()
        for value in sorted(set(values) - {""})
        for method, scores in _among(evaluation, values == value, full=True)
    )


def _among(
    evaluation: Evaluation, among: Bools, full: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The counts and scores of each method that predicted some of the (samples,) `among`."""
    presenter = evaluation.presenter
    for method, record in evaluation.having(*COMPARED).items():
        forecast = record.forecast.within(among)
        if forecast.made.any():
            scores = presenter.scores(forecast, evaluation.scorer_for(method), full)
            yield method, scores | presenter.counts(np.asarray(forecast.made.any(axis=0)))


def _seconds(evaluation: Evaluation, method: str) -> float:
    """With those of the base models that it used."""
    plan, names = evaluation.plan, [method]
    if evaluation.records[method].role != "base model":
        names += [f"{modality}/{learner}" for modality, learner in plan.members(plan.arm(method))]
    records = [evaluation.records[name] for name in names if name in evaluation.records]
    return sum(fold.seconds for record in records for fold in record.folds.values())
