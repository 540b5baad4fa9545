"""Harrell's C against R's survival package, and R² against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from fusebench.arrays import survival_labels
from fusebench.outcomes import Survival
from fusebench.stats.concordance import Concordance
from fusebench.stats.r_squared import RSquared
from fusebench.stats.verdict import beats_chance
from support import DATA

ROWS = pd.read_csv(DATA / "survival_scores.csv")
FROM_R = pd.read_csv(DATA / "survival_expected.csv", index_col=["case", "quantity"]).value
Y = survival_labels(ROWS.time, ROWS.event)


def column(values):
    """As the predictions, or the strata, of one repeat."""
    return np.asarray(values)[None, :, None]


@pytest.mark.parametrize(
    ("case", "strata", "groups"),
    [
        ("plain", 0 * ROWS.block, ROWS.index),
        ("strata", ROWS.block, ROWS.index),
        ("clusters", 0 * ROWS.block, ROWS.subject),
        ("strata and clusters", ROWS.block, ROWS.subject),
        ("unequal strata", ROWS.site, ROWS.index),
    ],
)
def test_c_and_its_paired_test_equal_r(case, strata, groups):
    scorer = Concordance(Y, groups.to_numpy(), column(strata))
    a, b = column(ROWS.a), column(ROWS.b)
    found = {
        "c_a": scorer.score(a).value,
        "c_b": scorer.score(b).value,
        "error_a": scorer.score(a).error,
        "error_difference": scorer.score(a, b).error,
    }
    assert found == pytest.approx(FROM_R[case].to_dict(), abs=1e-9)


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 9), st.integers(-1, 1)),
        min_size=1,
        max_size=40,
    )
)
def test_c_is_the_weighted_mean_over_comparable_pairs(rows):
    time, event, risk, stratum = np.array(rows).T
    right, weights = [], []
    for i in np.flatnonzero(event):
        outlived = (time > time[i]) | ((time == time[i]) & (event == 0))
        for j in np.flatnonzero(outlived & (stratum == stratum[i])):
            right.append(0.5 + np.sign(risk[i] - risk[j]) / 2)
            weights.append(1 / (stratum == stratum[i]).sum())
    found = Concordance.independent(survival_labels(time, event), 1, stratum).score(column(risk))
    expected = np.average(right, weights=weights) if right else np.nan
    assert (found.value, found.pairs) == pytest.approx((expected, len(right)), nan_ok=True)


def test_cox_coefficients_with_ties_equal_r():
    likelihood = Survival().likelihood(ROWS[["a", "b"]].to_numpy().T[:, None], Y)
    coefficients = np.zeros(2)
    for _ in range(10):
        gradient, hessian = likelihood(coefficients)[1]()
        coefficients -= np.linalg.solve(hessian, gradient)
    errors = np.sqrt(np.linalg.inv(hessian).diagonal())
    assert [*coefficients, *errors] == pytest.approx(FROM_R["cox"].tolist(), abs=1e-7)


def test_r_squared_and_its_gain_equal_scikit_learn():
    y, a, b = ROWS.time.to_numpy(), 5 - 2 * ROWS.a, 5 - ROWS.b
    scorer = RSquared.independent(y, 1, ROWS.site.to_numpy())
    assert scorer.score(column(a)).value == pytest.approx(r2_score(y, a))
    gain = scorer.score(column(a), column(b))
    assert gain.value == pytest.approx(r2_score(y, a) - r2_score(y, b))


@pytest.mark.parametrize("levelled", [False, True])
def test_the_error_of_a_gain_in_r_squared_matches_its_spread_over_cohorts(levelled):
    rng, site, gains = np.random.default_rng(0), np.arange(200) % 8, []
    for _ in range(400):
        a, b, noise = rng.normal(size=(3, 200))
        scorer = RSquared(a + b + noise + site / 2, np.arange(200), column(site), levelled)
        gains.append(scorer.score(column(a + b + site / 2), column(a + 1.75)))
    spread = np.std([gain.value for gain in gains])
    assert np.mean([gain.error for gain in gains]) == pytest.approx(spread, rel=0.15)


def test_knowing_the_stratum_is_no_gain_in_r_squared():
    site, a = np.arange(200) % 2, np.random.default_rng(0).normal(size=200)
    cohort = a + 3 * site, np.arange(200), column(site)
    predictions = column(a + 3 * site), column(a + 1.5)
    assert RSquared(*cohort).score(*predictions).value > 0.5
    assert RSquared(*cohort, levelled=True).score(*predictions).value == pytest.approx(0)


def test_the_gain_in_r_squared_holds_its_level_with_heavy_tails():
    rng, wins = np.random.default_rng(0), []
    for _ in range(1000):
        y = rng.lognormal(size=100)
        equally_good = np.exp(0.5) + rng.standard_t(3, size=(2, 100)) / 2
        wins.append(RSquared.independent(y, 1).score(*map(column, equally_good)).p_value < 0.05)
    assert np.mean(wins) <= 0.05


def test_knowing_a_stratum_s_slope_is_no_gain_in_r_squared():
    rng, site = np.random.default_rng(0), np.arange(4000) % 2
    a = site + rng.normal(size=4000)
    y = 0.2 * a + 3 * site + rng.normal(size=4000)
    ignorant = np.polyval(np.polyfit(a, y, 1), a)
    scorer = RSquared(y, np.arange(4000), column(site), levelled=True)
    assert scorer.score(column(0.2 * a + 3 * site), column(ignorant)).value == pytest.approx(0)
    assert scorer.score(column(5 * a), column(ignorant)).value < -1


@pytest.mark.parametrize(
    ("n", "explained", "low", "high"), [(100, 0, 0, 0.05), (100, 0.2, 0.85, 1), (20, 0.8, 0.9, 1)]
)
def test_a_quantity_s_predictions_are_told_from_chance(n, explained, low, high):
    rng, passed = np.random.default_rng(0), []
    for _ in range(200):
        x, noise = rng.normal(size=(2, n))
        y = explained**0.5 * x + (1 - explained) ** 0.5 * noise
        predictions = column((explained**0.5 or 0.2) * x)
        passed.append(beats_chance(RSquared.independent(y, 1), predictions))
    assert low <= np.mean(passed) <= high
