"""The cohort by outcome: the first table of a paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation
from fusebench.arrays import Bools

MOST_LEVELS = 20
"""Of a variable with more categories, only the commonest are listed."""

Row = list[str]


def characteristics(evaluation: Evaluation) -> pd.DataFrame:
    """Cells are text: a count with its share of the column, or a median with its quartiles.

    It covers the outcome, who has each modality, the confounds and the subgroups.
    """
    problem, outcome = evaluation.problem, evaluation.presenter.outcome_groups()
    columns = {"all": np.ones(len(outcome), bool)}
    for name in outcome.categories:
        if (members := np.asarray(outcome == name)).any():
            columns[f"{problem.target.name}: {name}"] = members
    masks = list(columns.values())
    rows = [["samples", "n", *(str(mask.sum()) for mask in masks)]]
    if (groups := problem.groups) is not None:
        rows.append(["groups", "n", *(str(len(np.unique(groups[mask]))) for mask in masks)])
    for name, present in zip(evaluation.plan.modalities, evaluation.present.T, strict=True):
        rows.append([name, "available", *_counts(present, masks)])
    for name, values in _variables(evaluation).items():
        rows += [[name, *row] for row in _describe(values, masks)]
    return pd.DataFrame(rows, columns=["characteristic", "level", *columns])


def _variables(evaluation: Evaluation) -> dict[str, pd.Series]:
    problem, found = evaluation.problem, {}
    if problem.target.kind == "survival":
        found["time to event or censoring"] = pd.Series(problem.y["time"])
    elif problem.target.kind == "regression":
        found[problem.target.name] = pd.Series(problem.y)
    if confounds := problem.samples.confounds:
        for name, column in zip(confounds.features, confounds.filled().read().T, strict=True):
            values = pd.Series(column)
            if name in confounds.levels:
                values = values.map(dict(enumerate(confounds.levels[name]))).astype(object)
            elif values.nunique() <= 2:
                values = values.map("{:g}".format, na_action="ignore").astype(object)
            found[name] = values
    for name, labels in problem.subgroups.items():
        found[name] = pd.Series(labels, dtype=object).where(labels != "")
    return found


def _describe(values: pd.Series, masks: list[Bools]) -> Iterator[Row]:
    if values.dtype.kind == "f":
        yield ["median (quartiles)", *(_quartiles(values[mask].dropna()) for mask in masks)]
    else:
        listed = sorted(values.value_counts().index[:MOST_LEVELS])
        for level in listed:
            yield [str(level), *_counts((values == level).to_numpy(), masks)]
        if (others := (values.notna() & ~values.isin(listed)).to_numpy()).any():
            yield ["(others)", *_counts(others, masks)]
    if values.isna().any():
        yield ["(missing)", *_counts(values.isna().to_numpy(), masks)]


def _counts(members: Bools, masks: list[Bools]) -> Row:
    return [f"{members[mask].sum()} ({members[mask].mean():.0%})" for mask in masks]


def _quartiles(values: pd.Series) -> str:
    if not len(values):
        return ""
    low, median, high = (float(f"{value:.4g}") for value in values.quantile([0.25, 0.5, 0.75]))
    return f"{median:zg} ({low:zg} to {high:zg})"
