"""Questions beside the verdict: chance, coupling, and labels that the missing data gives away."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from fusebench.analysis.evaluation import Evaluation
from fusebench.arrays import Floats, Ints
from fusebench.core.preparation import Preparation
from fusebench.core.seeds import derive
from fusebench.core.splits import stratified
from fusebench.core.view import Prepared, View
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.run.permutation import permuted_labels
from fusebench.run.plan import Problem
from fusebench.stats.auroc import independent
from fusebench.stats.coupling import coupling_test, permutation_p_value
from fusebench.stats.verdict import holm

COUPLED_SAMPLES = 20
"""The fewest independent samples with both modalities on which coupling is tested."""


def chance(evaluation: Evaluation) -> dict[str, Any] | None:
    """The primary integrator's AUROC in the first repeat, among those on permuted labels."""
    if not evaluation.permuted or evaluation.primary not in evaluation.records:
        return None
    problem, seed = evaluation.problem, evaluation.plan.protocol.seed
    labels = [
        problem.y,
        *(permuted_labels(problem, seed, n) for n in range(len(evaluation.permuted))),
    ]
    records = [evaluation.records[evaluation.primary], *evaluation.permuted]
    observed, *null = (
        independent(y, problem.classes).score(record.probabilities[:1]).value
        for y, record in zip(labels, records, strict=True)
    )
    p_value = permutation_p_value(observed, np.array(null))
    return {
        "auroc": observed,
        "null_mean": float(np.mean(null)),
        "permutations": len(null),
        "p_value": p_value,
    }


def pattern_p_value(evaluation: Evaluation) -> float | None:
    """Chi-squared test of the label against the availability pattern, on one row a group."""
    problem, rows = (
        evaluation.problem,
        _one_row_a_group(evaluation.problem, np.arange(len(evaluation.patterns))),
    )
    table = pd.crosstab(evaluation.patterns[rows], problem.y[rows])
    return float(chi2_contingency(table).pvalue) if min(table.shape) > 1 else None


def _one_row_a_group(problem: Problem, rows: Ints) -> Ints:
    return (
        rows
        if problem.groups is None
        else rows[np.unique(problem.groups[rows], return_index=True)[1]]
    )


def coupled_rows(problem: Problem, pair: tuple[str, str]) -> Ints:
    rows = _one_row_a_group(problem, np.flatnonzero(problem.samples.present(pair).all(axis=1)))
    if len(rows) < COUPLED_SAMPLES:
        raise InputError(
            f"`coupling` needs {COUPLED_SAMPLES} independent samples with both {pair[0]!r} and "
            f"{pair[1]!r}, but there are {len(rows)}. Take that pair out."
        )
    return rows


def coupling(problem: Problem, pairs: list[tuple[str, str]], seed: int) -> pd.DataFrame:
    """Regularised CCA for each pair of modalities, once their confounds are removed."""
    results: list[dict[str, Any]] = []
    for first, second in pairs:
        samples = problem.samples[coupled_rows(problem, (first, second))]
        cells, own_seed = _cells(samples), derive(seed, "coupling", first, second)
        splits = stratified(cells, samples.present(), None, 5, own_seed)
        a, b = (
            [_components(samples, name, train) for train, _ in splits] for name in (first, second)
        )
        correlation, p_value = coupling_test(a, b, splits, cells, own_seed)
        results.append(
            {
                "first": first,
                "second": second,
                "n": len(samples),
                "correlation": correlation,
                "p_value": p_value,
            }
        )
    return pd.DataFrame(results).assign(p_adjusted=holm([row["p_value"] for row in results]))


def _cells(samples: Samples) -> Ints:
    """A code for each combination of the categorical confounds."""
    if samples.confounds is None or not samples.confounds.levels:
        return np.zeros(len(samples), int)
    text = np.flatnonzero([name in samples.confounds.levels for name in samples.confounds.features])
    codes = np.nan_to_num(samples.confounds.filled().read(text), nan=-1)
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def _components(samples: Samples, modality: str, train: Ints) -> Floats:
    """Every sample's scores on the principal components of the `train` rows."""
    prepared, own = Prepared(*Preparation.fit(samples[train], modality)), np.arange(len(train))
    reader = View(prepared, own, own[:0], 0 * own).read("components").reader
    return reader(prepared.preparation.transform(samples), prepared.values)
