"""Questions beside the verdict: chance, coupling, and labels that the missing data gives away."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from fusebench.analysis.evidence import Evidence
from fusebench.core.preparation import Preparation
from fusebench.core.seeds import derive
from fusebench.core.splits import stratified
from fusebench.core.view import Prepared, View
from fusebench.errors import InputError
from fusebench.run.permutation import permuted_labels
from fusebench.run.plan import Problem
from fusebench.stats.auroc import independent
from fusebench.stats.coupling import coupling_test, permutation_p_value
from fusebench.stats.verdict import holm

COUPLED_SAMPLES = 20
"""The fewest independent samples with both modalities on which coupling is tested."""


def chance(evidence: Evidence) -> dict[str, Any] | None:
    """The primary integrator's AUROC in the first repeat, among those on permuted labels."""
    if not evidence.permuted or evidence.primary not in evidence.records:
        return None
    problem, seed = evidence.problem, evidence.plan.protocol.seed
    labels = [
        problem.y,
        *(permuted_labels(problem, seed, n) for n in range(len(evidence.permuted))),
    ]
    records = [evidence.records[evidence.primary], *evidence.permuted]
    observed, *null = (
        independent(y, problem.classes).auroc(record.probabilities[:1]).value
        for y, record in zip(labels, records, strict=True)
    )
    p_value = permutation_p_value(observed, np.array(null))
    return {
        "auroc": observed,
        "null_mean": float(np.mean(null)),
        "permutations": len(null),
        "p_value": p_value,
    }


def pattern_p_value(evidence: Evidence) -> float | None:
    """Chi-squared test of the label against the availability pattern, on one row a group."""
    problem, rows = (
        evidence.problem,
        _one_row_a_group(evidence.problem, np.arange(len(evidence.patterns))),
    )
    table = pd.crosstab(evidence.patterns[rows], problem.y[rows])
    return float(chi2_contingency(table).pvalue) if min(table.shape) > 1 else None


def _one_row_a_group(problem: Problem, rows: Any) -> Any:
    return (
        rows
        if problem.groups is None
        else rows[np.unique(problem.groups[rows], return_index=True)[1]]
    )


def coupled_rows(problem: Problem, pair: tuple[str, str]) -> Any:
    rows = _one_row_a_group(problem, np.flatnonzero(problem.samples.present(pair).all(axis=1)))
    if len(rows) < COUPLED_SAMPLES:
        raise InputError(
            f"`coupling` needs {COUPLED_SAMPLES} independent samples with both {pair[0]!r} and "
            f"{pair[1]!r}, but there are {len(rows)}. Take that pair out."
        )
    return rows


def coupling(problem: Problem, pairs: list[tuple[str, str]], seed: int) -> pd.DataFrame:
    """Regularised CCA for each pair of modalities, once their confounds are removed."""
    results = []
    for pair in pairs:
        samples = problem.samples[coupled_rows(problem, pair)]
        unlabelled = np.zeros(len(samples), int)
        splits = stratified(unlabelled, samples.present(pair), None, 5, derive(seed, "coupling"))
        scores: dict[str, list[Any]] = {name: [] for name in pair}
        for name, (train, _) in ((name, split) for name in pair for split in splits):
            prepared, own = Prepared(*Preparation.fit(samples[train], name)), np.arange(len(train))
            reader = View(prepared, own, own[:0], unlabelled[train]).read("components").reader
            scores[name].append(reader(prepared.preparation.transform(samples), prepared.values))
        correlation, p_value = coupling_test(
            scores[pair[0]], scores[pair[1]], splits, derive(seed, *pair)
        )
        results.append(
            {
                "first": pair[0],
                "second": pair[1],
                "n": len(samples),
                "correlation": correlation,
                "p_value": p_value,
            }
        )
    return pd.DataFrame(results).assign(p_adjusted=holm([row["p_value"] for row in results]))
