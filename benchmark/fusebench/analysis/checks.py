"""Questions beside the verdict: chance, coupling, and labels that the missing data gives away."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import chdtrc

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.summary import Chance, Coupling
from fusebench.arrays import Floats, Ints
from fusebench.core.preparation import Preparation
from fusebench.core.seeds import derive
from fusebench.core.splits import stratified
from fusebench.core.view import Prepared, View
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.run.permutation import permuted_labels
from fusebench.run.plan import Problem
from fusebench.stats.coupling import coupling_test, permutation_p_value
from fusebench.stats.verdict import LEVEL, beats_chance, holm

MOST_PATTERNS = 64
COUPLED_SAMPLES = 20
"""The fewest independent samples with both modalities on which coupling is tested."""


def chance(evaluation: Evaluation) -> Chance | None:
    """The primary integrator's score in the first repeat, among those on permuted labels."""
    if not evaluation.permuted or evaluation.primary not in evaluation.records:
        return None
    problem, seed = evaluation.problem, evaluation.plan.protocol.seed
    scorer = evaluation.scorer
    observed = scorer.score(evaluation.records[evaluation.primary].predictions[:1]).value
    null = np.array(
        [
            replace(scorer, y=permuted_labels(problem, seed, number)).score(predictions).value
            for number, predictions in sorted(evaluation.permuted.items())
        ]
    )
    mean = float(pd.Series(null).mean())
    return Chance(observed, mean, len(null), permutation_p_value(observed, null))


def better_than_chance(evaluation: Evaluation) -> bool | None:
    """Of the primary. Permutations decide, if there are enough. `None` where nothing can."""
    permuted = chance(evaluation)
    if permuted and 1 / (1 + permuted.permutations) <= LEVEL and np.isfinite(permuted.score):
        return permuted.p_value <= LEVEL
    scorer, predictions = evaluation.scorer, evaluation.records[evaluation.primary].predictions
    if not np.isfinite(scorer.score(predictions).error):
        return None
    return beats_chance(scorer, predictions)


def pattern_p_value(evaluation: Evaluation) -> float:
    """Tests the outcome against the availability pattern, on one row a group. NaN if all agree.

    For classes it is Pearson's chi-squared test. Where most patterns are rare, the columns that
    say which modalities a sample has stand in for them.
    """
    problem = evaluation.problem
    rows = _one_row_a_group(problem, np.arange(len(problem.y)))
    patterns = evaluation.patterns[rows]
    kinds = np.unique(patterns)
    few = len(kinds) <= max(evaluation.present.shape[1], min(len(rows) // 10, MOST_PATTERNS))
    columns = patterns[:, None] == kinds if few else evaluation.present[rows]
    targets = problem.outcome.fitted(problem.y[rows]).targets(problem.y[rows])
    first, second = (orth(x - x.mean(axis=0), rcond=1e-5) for x in (columns, targets))
    freedom = first.shape[1] * second.shape[1]
    if not freedom:
        return np.nan
    return float(chdtrc(freedom, len(rows) * np.square(first.T @ second).sum()))


def _one_row_a_group(problem: Problem, rows: Ints) -> Ints:
    if problem.groups is None:
        return rows
    return rows[np.unique(problem.groups[rows], return_index=True)[1]]


def coupled_rows(problem: Problem, pair: tuple[str, str]) -> Ints:
    rows = _one_row_a_group(problem, np.flatnonzero(problem.samples.present(pair).all(axis=1)))
    if len(rows) < COUPLED_SAMPLES:
        raise InputError(
            f"`coupling` needs {COUPLED_SAMPLES} independent samples with both {pair[0]!r} and "
            f"{pair[1]!r}, but there are {len(rows)}. Take that pair out."
        )
    return rows


def coupling(problem: Problem, pairs: list[tuple[str, str]], seed: int) -> tuple[Coupling, ...]:
    """Regularised CCA for each pair of modalities, once their confounds are removed."""
    found = []
    for first, second in pairs:
        samples = problem.samples[coupled_rows(problem, (first, second))]
        cells, own_seed = _cells(samples), derive(seed, "coupling", first, second)
        splits = stratified(cells, samples.present(), None, 5, own_seed)
        a, b = (
            [_components(samples, name, train) for train, _ in splits] for name in (first, second)
        )
        correlation, p_value = coupling_test(a, b, splits, cells, own_seed)
        found.append(Coupling(first, second, len(samples), correlation, p_value, p_value))
    adjusted = holm([pair.p_value for pair in found])
    return tuple(replace(own, p_adjusted=p) for own, p in zip(found, adjusted, strict=True))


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
    reader = View(prepared, own, own[:0]).read("components").reader
    return reader(prepared.preparation.transform(samples), prepared.values)
