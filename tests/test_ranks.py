"""The joint leaderboard's statistics, against scipy and against cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fusebench.analysis import ranking
from fusebench.stats import ranks


@pytest.mark.parametrize("seed", range(5))
def test_ranks_and_both_tests_agree_with_scipy_also_with_ties(seed):
    scores = np.random.default_rng(seed).integers(0, 6, (9, 4)) + np.arange(4) // 2 * 1.0
    assert ranks.ranks(scores) == pytest.approx(stats.rankdata(-scores, axis=1))
    assert ranks.friedman(scores) == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    differences = scores[:, 3] - scores[:, 0]
    exact = stats.wilcoxon(differences[differences != 0], method=stats.PermutationMethod())
    assert ranks.signed_rank(differences) == pytest.approx(exact.pvalue)


def test_identical_methods_and_a_single_cohort_show_no_difference():
    assert ranks.friedman(np.ones((5, 3))) == ranks.friedman(np.array([[1.0, 2, 3]])) == 1
    assert ranks.signed_rank(np.zeros(5)) == 1


@pytest.mark.parametrize("cohorts", [6, 7])
def test_a_clear_order_passes_holm_exactly_when_there_are_cohorts_enough(cohorts):
    p_values = ranks.paired_tests(np.tile([3.0, 2, 1], (cohorts, 1)))
    assert p_values[0, 2] == pytest.approx(3 * 2 / 2**cohorts)
    assert (p_values[0, 2] <= 0.05) == ranks.can_differ(cohorts, 3, 0.05) == (cohorts == 7)


def test_a_bar_never_joins_two_that_differ():
    p_values = np.ones((5, 5))
    p_values[0, 2:] = p_values[:4, 4] = 0.01
    assert ranks.cliques(p_values, 0.05) == [(0, 1), (1, 3)]


def scores_of(tasks):
    """From {(cohort, target): {method: score, or NaN for a failure}}."""
    tables = []
    for (cohort, target), own in tasks.items():
        values = np.array(list(own.values()))
        columns = {"task": f"{cohort}/{target}", "cohort": cohort, "kind": "classification"}
        columns |= {"method": list(own), "score": values, "gain": values - 0.75, "seconds": 1.0}
        columns |= {"rank": stats.rankdata(-np.nan_to_num(values)), "failed": np.isnan(values)}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def test_the_targets_of_one_cohort_count_once():
    tasks = {("one", target): {"a": 0.9, "b": 0.8} for target in range(20)}
    found = ranking.rank(scores_of(tasks | {("two", 0): {"a": 0.7, "b": 0.8}}))
    assert list(found.leaderboard.mean_rank) == [1.5, 1.5]
    assert list(found.leaderboard.wins) == [20, 21]
    [standing] = found.standings
    assert (standing.cohorts, standing.friedman, standing.cliques) == (2, 1, [(0, 1)])


def test_a_method_that_ran_some_tasks_meets_the_others_on_those_and_a_failure_is_last():
    tasks = {
        ("one", 0): {"a": 0.9, "b": 0.7, "partial": 0.8},
        ("two", 0): {"a": np.nan, "b": 0.6},
        ("three", 0): {"a": 0.5, "b": 0.6},
    }
    everywhere, where_all_ran = ranking.rank(scores_of(tasks)).standings
    assert everywhere.mean_ranks.to_dict() == pytest.approx({"b": 4 / 3, "a": 5 / 3})
    assert where_all_ran.mean_ranks.to_dict() == {"a": 1, "partial": 2, "b": 3}


def test_studies_that_share_data_even_through_a_third_are_one_cohort():
    marks = {"a": {1}, "b": {2}, "c": {3}, "d": {2, 1}}
    assert ranking.cohorts(marks) == {"a": "a", "b": "a", "c": "c", "d": "a"}
