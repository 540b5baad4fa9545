import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn import metrics as sk

from fusebench import InputError, Pool
from fusebench.stats import delong_test
from fusebench.stats.auroc import Auroc
from fusebench.stats.estimate import Estimate
from fusebench.stats.metrics import best_thresholds
from fusebench.stats.strata import strata
from fusebench.stats.verdict import decide, holm
from support import DATA

SCORES = pd.read_csv(DATA / "delong_scores.csv")


def two_columns(values):
    """Scores as the probabilities of one repeat."""
    return np.stack([-np.asarray(values, float), values], axis=1)[None]


@pytest.mark.parametrize("row", list(pd.read_csv(DATA / "delong_expected.csv").itertuples()))
def test_delong_equals_proc(row):
    test = delong_test(SCORES.label, SCORES[row.first], SCORES[row.second])
    found = test.auroc_a, test.auroc_b, test.variance_a, test.variance_b, test.z, test.p_value
    assert found == pytest.approx(row[3:], abs=1e-9)
    general = Auroc.independent(SCORES.label.to_numpy(), 2).score(
        two_columns(SCORES[row.first]), two_columns(SCORES[row.second])
    )
    assert general.value / general.error == pytest.approx(row.z, abs=1e-9)


def test_one_sided_and_identical_scores():
    two_sided = delong_test(SCORES.label, SCORES.a, SCORES.b).p_value
    assert delong_test(SCORES.label, SCORES.a, SCORES.b, "greater").p_value == pytest.approx(
        two_sided / 2
    )
    assert delong_test(SCORES.label, SCORES.a, SCORES.a, "greater").p_value == 1


@pytest.mark.parametrize("y", [[0, 0, 0, 0], [0, 1, 2, 2], [0, 1, 1, 1], [0, 1]])
def test_delong_refuses_labels_it_cannot_test(y):
    with pytest.raises(InputError):
        delong_test(y, [1, 2, 3, 4], [4, 3, 2, 1])


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 2)), min_size=2, max_size=40
    )
)
def test_stratified_auroc_is_the_weighted_mean_over_pairs(rows):
    y, values, layer = np.array(rows).T
    pairs = [
        (0.5 + np.sign(values[i] - values[j]) / 2, 1 / (layer == layer[i]).sum())
        for i in np.flatnonzero(y)
        for j in np.flatnonzero((y == 0) & (layer == layer[i]))
    ]
    expected = np.average([p[0] for p in pairs], weights=[p[1] for p in pairs]) if pairs else np.nan
    assert Auroc.independent(y, 2, layer).score(two_columns(values)).value == pytest.approx(
        expected, nan_ok=True
    )


def test_copies_within_groups_and_repeats_add_no_information():
    y, a, b = SCORES.label.to_numpy(), two_columns(SCORES.a), two_columns(SCORES.b)
    once, rows = Auroc.independent(y, 2).score(a, b), np.tile(np.arange(len(y)), 3)
    grouped = Auroc(y[rows], rows, np.zeros((1, len(rows), 2), int)).score(a[:, rows], b[:, rows])
    repeated = Auroc(y, np.arange(len(y)), np.zeros((3, len(y), 2), int)).score(
        a.repeat(3, 0), b.repeat(3, 0)
    )
    for other in (grouped, repeated):
        assert (other.value, other.error, other.freedom) == pytest.approx(
            (once.value, once.error, once.freedom)
        )


def test_the_macro_error_matches_the_spread_over_cohorts():
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    scorer, estimates = Auroc.independent(y, 3, np.arange(150) // 30), []
    for _ in range(400):
        shared = np.eye(3)[y] + rng.normal(size=(1, 150, 3))
        estimates.append(scorer.score(*(shared + rng.normal(size=(2, 1, 150, 3)))))
    assert np.mean([e.error for e in estimates]) == pytest.approx(
        np.std([e.value for e in estimates]), rel=0.15
    )


def test_a_site_earns_nothing_within_the_strata():
    site = np.arange(300) % 3
    y = (np.random.default_rng(0).random(300) < 0.1 + 0.4 * site).astype(int)
    by_site, folds = two_columns(site), np.arange(300)[None] // 60
    scorer = Auroc(y, np.arange(300), strata(folds, np.zeros(300, int), 2, by_site))
    assert scorer.pooled().score(by_site).value > 0.75
    assert scorer.score(by_site).value == pytest.approx(0.5)


def test_the_threshold_gives_the_best_f1():
    y, values = SCORES.label.to_numpy(), SCORES.a.to_numpy()
    threshold = best_thresholds(two_columns(values)[0], y)[1]
    assert sk.f1_score(y, values >= threshold) == max(
        sk.f1_score(y, values >= cut) for cut in values
    )


def test_holm_equals_the_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize(
    ("over_a", "error", "conclusion"),
    [
        (0.05, 0.01, "fusion_wins"),
        (0.0, 0.003, "no_useful_gain"),
        (0.0, 0.0, "no_useful_gain"),
        (0.03, 0.03, "inconclusive"),
        (0.3, np.inf, "inconclusive"),
    ],
)
def test_fusion_must_beat_every_modality(over_a, error, conclusion):
    gains = {"a": Estimate(over_a, error, 100, 100), "b": Estimate(0.4, 0.01, 100, 100)}
    verdict = decide(gains, 0.02, 100)
    assert (verdict.conclusion, verdict.baseline) == (conclusion, "a")


def test_samples_needed_follow_the_power_formula():
    gains = {"a": Estimate(0.03, 0.03, 1e6, 100)}
    verdict = decide(gains, 0.02, 100)
    assert verdict.detectable_gain == pytest.approx((1.645 + 0.842) * 0.03, rel=1e-3)
    assert verdict.samples_needed == 620


def test_the_pool_finds_the_constrained_minimum():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    values = np.eye(3)[y][:, None] * np.array([1, 0.5, -1])[:, None] + rng.normal(size=(200, 3, 3))

    def loss(theta):
        fit = -log_softmax(theta[:3] @ values + theta[3:], axis=1)[np.arange(200), y].sum()
        return (
            fit
            + ((theta[:3] - 0.3) ** 2).sum()
            + 0.05 * ((theta[3:] - np.log(np.bincount(y) / 200)) ** 2).sum()
        )

    expected = minimize(loss, np.zeros(6), bounds=[(0, None)] * 3 + [(None, None)] * 3).x
    assert Pool.fit(values, y, np.full(3, 0.3), 2.0).weights == pytest.approx(
        expected[:3], abs=2e-3
    )
    assert expected[2] == 0


def test_knowing_a_stratum_s_class_frequencies_is_no_gain():
    rng, y = np.random.default_rng(0), np.arange(400) % 2 + 1  # class 0 is absent here
    baseline = softmax(
        -(((y + rng.normal(size=400))[None, :, None] - np.arange(3)) ** 2) / 2, axis=2
    )
    informed = softmax(np.log(baseline) + np.array([-6, 0, 0]), axis=2)
    frame = y, np.arange(400), np.zeros((1, 400, 3), int)
    assert Auroc(*frame).score(informed, baseline).value > 0.03
    assert Auroc(*frame, levelled=True).score(informed, baseline).value == pytest.approx(
        0, abs=1e-3
    )


def test_a_few_pairs_that_agree_rule_nothing_out():
    for pairs, conclusion in ((25, "inconclusive"), (2500, "no_useful_gain")):
        assert decide({"a": Estimate(0, 0, 30, 40, pairs)}, 0.02, 40).conclusion == conclusion


def test_delong_counts_copies_within_groups_once():
    thrice = pd.concat([SCORES] * 3)
    grouped = delong_test(thrice.label, thrice.a, thrice.b, groups=[f"s{i}" for i in thrice.index])
    assert grouped.z == pytest.approx(delong_test(SCORES.label, SCORES.a, SCORES.b).z)
    with pytest.raises(InputError, match="one group for each sample"):
        delong_test(thrice.label, thrice.a, thrice.b, groups=SCORES.index)


@given(
    st.lists(st.tuples(st.floats(-0.05, 0.15), st.floats(0, 0.05)), min_size=1, max_size=3),
    st.lists(st.floats(0, 0.08), max_size=3),
)
def test_the_verdict_s_interval_agrees_with_its_p_value(baselines, other_targets):
    gains = {str(k): Estimate(*gain, 50, 100) for k, gain in enumerate(baselines)}
    verdict = decide(gains, 0.02, 100, other_targets)
    low, high = verdict.interval
    assert (low > 0) == (verdict.p_adjusted < 0.05) == (verdict.conclusion == "fusion_wins")
    assert low <= verdict.gain.value <= high
