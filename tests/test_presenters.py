"""Scores, intervals and curves of each kind of outcome, for fixed predictions of one cohort."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import linregress, spearmanr
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from fusebench.analysis.external import Frozen, assess
from fusebench.analysis.presenters import presenter_of
from fusebench.arrays import survival_labels
from fusebench.data.cohort import Target
from fusebench.outcomes.classification import Thresholds
from fusebench.outcomes.regression import Interval
from fusebench.outcomes.survival import BaselineHazard
from fusebench.stats.calibration import cox_slope
from fusebench.stats.censoring import KaplanMeier, status_weights
from fusebench.stats.concordance import concordance
from support import DATA

ROWS = pd.read_csv(DATA / "survival_scores.csv")
FROM_R = pd.read_csv(DATA / "survival_expected.csv", index_col=["case", "quantity"]).value
Y = survival_labels(ROWS.time, ROWS.event)
UNIT_HAZARD = BaselineHazard(np.array([0, 99.0]), np.array([0, 99.0]), 99, np.array([-0.43, 0.43]))


def assessed(target, predictions, readout, groups=None):
    n = len(predictions)
    models = {"model": Frozen(predictions.reshape(n, -1), readout)}
    return assess(target, np.arange(n).astype(str), groups, np.ones((n, 1), bool), models)


def two_classes(rng, n, slope=1.0, intercept=0.0):
    x = rng.normal(size=n)
    y = (rng.random(n) < expit(intercept + slope * x)).astype(int)
    return Target("y", ("no", "yes"), y, 1), expit(np.c_[-x, x]), Thresholds(np.full(2, 0.4))


def quantity(rng, n):
    x = rng.normal(size=n)
    return Target("y", (), x + rng.normal(size=n), kind="regression"), x, Interval(1.645)


def survival(rng, n, censoring=0.7):
    """The risks and the baseline hazard are the true ones."""
    x = rng.normal(size=n)
    death, lost = rng.exponential(np.exp(-x)), rng.exponential(size=n) / max(censoring, 1e-9)
    y = survival_labels(np.minimum(death, lost), death <= lost)
    return Target("y", (), y, kind="survival", times=(0.5,)), x, UNIT_HAZARD


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_equal_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    y = rng.integers(classes, size=200)
    p = np.eye(classes)[y] + rng.integers(1, 5, (200, classes))  # with ties
    p /= p.sum(axis=1, keepdims=True)
    target = Target("y", tuple("abcd"[:classes]), y, 1 if classes == 2 else None)
    found = assessed(target, p, Thresholds(np.full(classes, 0.3))).leaderboard.iloc[0]
    called = p.argmax(axis=1)
    truth, own = (y, p[:, 1]) if classes == 2 else (np.eye(classes)[y], p)
    expected = {
        "auroc": sk.roc_auc_score(truth, own),
        "auprc": sk.average_precision_score(truth, own),
        "accuracy": sk.accuracy_score(y, called),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called),
        "macro_f1": sk.f1_score(y, called, average="macro"),
        "mcc": sk.matthews_corrcoef(y, called),
        "log_loss": sk.log_loss(y, p),
        "brier": sk.brier_score_loss(y, own),
        "fmax": sk.f1_score(truth, own >= 0.3, average="binary" if classes == 2 else "macro"),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_quantity_scores_equal_scikit_learn_and_skip_unlabelled_samples():
    target, x, readout = quantity(np.random.default_rng(0), 200)
    x, target.y[:20] = x.round(1), np.nan
    found = assessed(target, x, readout).leaderboard.iloc[0]
    y, x = target.y[20:], x[20:]
    expected = {
        "n": 180,
        "r2": sk.r2_score(y, x),
        "rmse": sk.root_mean_squared_error(y, x),
        "mae": sk.mean_absolute_error(y, x),
        "spearman": spearmanr(y, x).statistic,
        "coverage": np.mean(abs(y - x) <= 1.645),
        "calibration_slope": linregress(x, y).slope,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("simulate", [two_classes, quantity, survival])
def test_every_interval_matches_the_spread_over_cohorts(simulate):
    rng, rows = np.random.default_rng(0), []
    for _ in range(150):
        target, predictions, readout = simulate(rng, 200)
        presenter = presenter_of(target, None, np.zeros((1, 200), int))
        part = pd.Series({"predictions": predictions.reshape(200, -1), "readout": readout})
        part["rows"] = np.arange(200)
        scorer = presenter.scorer(np.zeros((1, 200, presenter.width), int))
        rows.append(presenter.scores(presenter.forecast([(0, part)]), scorer))
    table = pd.DataFrame(rows)
    names = [name.removesuffix("_low") for name in table if name.endswith("_low")]
    assert len(names) >= 6
    errors = {name: (table[f"{name}_high"] - table[f"{name}_low"]).mean() / 4 for name in names}
    assert errors == pytest.approx(table[names].std().to_dict(), rel=0.2)


@pytest.mark.parametrize("simulate", [two_classes, quantity, survival])
def test_copies_within_groups_narrow_no_interval(simulate):
    target, predictions, readout = simulate(np.random.default_rng(0), 150)
    rows = np.tile(np.arange(150), 3)
    copied = Target("y", target.classes, target.y[rows], target.positive, target.kind, target.times)
    once = assessed(target, predictions, readout).leaderboard.filter(like="_low")
    thrice = assessed(copied, predictions[rows], readout, rows.astype(str)).leaderboard
    assert thrice[once.columns].to_numpy() == pytest.approx(once.to_numpy(), abs=2e-3)


def test_calibration_shows_risks_that_are_too_low_and_too_extreme():
    target, p, readout = two_classes(np.random.default_rng(0), 4000, slope=0.6, intercept=1)
    found = assessed(target, p, readout)
    board, curve = found.leaderboard.iloc[0], found.curves["calibration_curve"]
    fit = LogisticRegression(C=np.inf, tol=1e-9).fit(logit(p[:, 1:]), target.y)
    assert board.calibration_slope == pytest.approx(fit.coef_.item(), abs=1e-4)
    shifted = expit(logit(p[:, 1]) + board.calibration_intercept)
    assert shifted.mean() == pytest.approx(target.y.mean(), abs=1e-4)
    truth = expit(1 + 0.6 * logit(curve.predicted))
    assert truth.between(curve.low, curve.high).mean() > 0.9
    assert (curve.high - curve.low).median() < 0.06


def test_net_benefit_follows_its_definition():
    target, p, readout = two_classes(np.random.default_rng(0), 300)
    at = assessed(target, p, readout).curves["decision_curve"].set_index("threshold").loc[0.2]
    worth = np.where(target.y, 1, -0.2 / 0.8)
    assert (at.net_benefit, at.treat_all) == pytest.approx(
        (np.mean(worth * (p[:, 1] >= 0.2)), worth.mean())
    )


def test_kaplan_meier_equals_r():
    curve = KaplanMeier.of(Y)
    at = np.searchsorted(curve.times, [0, 3, 10])
    found = np.array([curve.survival, *curve.band(), curve.at_risk])[:, at]
    assert found.ravel() == pytest.approx(FROM_R["kaplan_meier"].to_numpy())


def test_uno_s_c_and_the_cox_slope_equal_r():
    followed = KaplanMeier.of_censoring(Y).at(Y["time"], "left")
    uno = concordance(ROWS.a.to_numpy(), Y, np.zeros(len(Y), int), followed**-2)
    assert uno.value == pytest.approx(FROM_R["uno", "c_a"])
    slope = cox_slope(ROWS.a.to_numpy(), Y)
    found = slope.value, np.linalg.norm(slope.influence)
    assert found == pytest.approx(FROM_R["cox_robust"].tolist())


def test_weights_make_up_for_the_censored():
    times = np.array([0, 3, 10])
    weights = status_weights(Y, times, KaplanMeier.of_censoring(Y))
    had_event = (weights * (Y["time"][:, None] <= times)).mean(axis=0)
    assert 1 - had_event == pytest.approx(FROM_R["kaplan_meier"].to_numpy()[:3])


def test_censoring_does_not_move_the_weighted_scores_and_curves():
    (whole, x, _), (censored, _, _) = (
        survival(np.random.default_rng(0), 4000, censoring) for censoring in (0, 0.7)
    )
    found, death = assessed(censored, x, UNIT_HAZARD), whole.y["time"]
    board, until = found.leaderboard.iloc[0], found.presenter.until
    grid = np.linspace(0, until, 200)
    brier = np.mean(((death[:, None] > grid) - np.exp(-np.outer(np.exp(x), grid))) ** 2)
    cut = survival_labels(death, death <= until)
    c_index = concordance(x, cut, np.zeros(4000, int), np.ones(4000)).value
    assert (board.integrated_brier, board.uno_c) == pytest.approx((brier, c_index), abs=0.008)
    assert (board.calibration_slope, board.calibration_intercept) == pytest.approx((1, 0), abs=0.06)
    over_time, curve = found.curves["auc_over_time"], found.curves["calibration_curve"]
    expected = [sk.roc_auc_score(death <= time, x) for time in over_time.time]
    assert over_time.auc.tolist() == pytest.approx(expected, abs=0.015)
    assert curve.observed.to_numpy() == pytest.approx(curve.predicted, abs=0.05)
    groups = found.curves["kaplan_meier"].groupby("risk_group").at_risk.first()
    assert groups.to_dict() == found.predictions.risk_group.value_counts().to_dict()
    assert found.predictions["survival_0.5"].to_numpy() == pytest.approx(np.exp(-np.exp(x) / 2))


def test_a_fold_s_censoring_weights_come_from_its_training_rows():
    y = survival_labels([1, 2, 3, 4, 1, 2, 3, 4], [0, 0, 1, 1, 1, 1, 1, 1])
    folds = np.repeat([[0, 1]], 4, axis=1)
    presenter = presenter_of(Target("y", (), y, kind="survival"), None, folds)
    assert presenter._weights(np.array([3.0])).ravel().tolist() == pytest.approx(
        [0, 0, 1, 1, 1, 4 / 3, 2, 2]
    )


def test_a_cohort_is_scored_no_further_than_the_model_was_trained():
    target, x, _ = survival(np.random.default_rng(0), 200)
    found = assessed(target, x, BaselineHazard(np.array([0, 0.3]), np.array([0, 0.3]), 0.3, x[:2]))
    assert (found.presenter.until, found.presenter.horizon) == (0.3, 0.3)
    assert found.predictions["survival_0.5"].isna().all()


def test_a_frozen_baseline_is_compared_on_its_own_samples():
    rng = np.random.default_rng(0)
    target, x, readout = quantity(rng, 200)
    has = np.arange(200) < 120
    weak = np.where(has, x + rng.normal(size=200), np.nan)
    models = {"fused": Frozen(x[:, None], readout), "weak": Frozen(weak[:, None], readout)}
    found = assess(target, np.arange(200).astype(str), None, np.c_[has | True, has], models)
    assert found.leaderboard.primary_r2[1] == pytest.approx(sk.r2_score(target.y[has], x[has]))
    assert (found.comparisons.n.item(), found.comparisons.p_value.item() < 0.01) == (120, True)
