"""The fast path gives what the slow, obvious one does."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from fusebench.core import view as view_module
from fusebench.core.fold import Fold
from fusebench.core.preparation import Preparation
from fusebench.core.response import Response
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.plugins import registry
from fusebench.simulate import Simulator


def fold_of(width, learner, n=100, confounds=False, shift=0.8):
    s = Simulator(n)
    y, site = s.labels(), s.labels((1, 1, 1))
    table = s.table(s.planted(y, width, 5, shift) + confounds * site[:, None])
    samples = Samples.of(
        {"m": table}, pd.DataFrame({"site": site.astype(str)}, s.ids) if confounds else None
    )
    cut = n * 4 // 5
    return (
        Fold(samples[:cut], y[:cut], Classification(2), {"m": registry.learners([learner])}),
        samples[cut:],
        y[cut:],
    )


def direct(name, Z, y, new):
    """The score of class 1, from scikit-learn on the full-width features."""
    length, centred = np.square(Z).sum(axis=1).mean(), y - y.mean()
    if name == "ridge":
        return Ridge(0.5 * length).fit(Z, centred).predict(new)
    if name == "logistic":
        return LogisticRegression(C=2 / length, tol=1e-8).fit(Z, y).decision_function(new)
    if name == "kernel_ridge":
        return KernelRidge(0.5, kernel="rbf", gamma=0.5 / length).fit(Z, centred).predict(new)
    if name == "svm":
        return SVC(gamma=0.5 / length).fit(Z, y).decision_function(new)
    return KNeighborsClassifier(7).fit(Z, y).predict_proba(new)[:, 1]


FIXED = {
    "ridge": {"penalty": 0.5},
    "logistic": {"penalty": 0.5},
    "kernel_ridge": {"penalty": 0.5, "gamma": 1.0},
    "svm": {"C": 1.0, "gamma": 1.0},
    "knn": {"neighbours": 7},
}


@pytest.mark.parametrize("width", [20, 600])
@pytest.mark.parametrize("name", FIXED)
def test_predictions_equal_the_direct_ones(name, width):
    fold, test, _ = fold_of(width, {"name": name, "params": FIXED[name]})
    member, prepared = fold.member("m", name).member, fold.prepared("m")
    new = prepared.preparation.transform(test)
    found = member.model.scores(member.reader(new, prepared.values))
    found = found[:, 1] - found[:, 0] if name in ("logistic", "svm") else found[:, 1]
    expected = direct(name, prepared.values.astype(float), fold.y, new.astype(float))
    assert found - found.mean() == pytest.approx(
        expected - expected.mean(), abs=2e-3 * np.ptp(expected)
    )


@pytest.mark.parametrize("width", [20, 600])
def test_an_inner_view_equals_removing_the_confounds_afresh(width):
    fold, _, _ = fold_of(width, "ridge", confounds=True)
    view, prepared = fold.view("m", 0), fold.prepared("m")
    fit = LinearRegression().fit(prepared.covariates[view.train, 1:], prepared.values[view.train])
    residuals = prepared.values - fit.predict(prepared.covariates[:, 1:])
    train, held = residuals[view.train], residuals[view.held]
    components, distances = view.read("components"), view.read("distances")
    assert components.held @ components.train.T == pytest.approx(held @ train.T, abs=0.02)
    assert distances.held * distances.reader.unit == pytest.approx(
        cdist(held, train, "sqeuclidean"), rel=1e-3
    )
    assert set(view.read("features", 8).reader.index) == set(
        np.argsort(-f_classif(train, view.response.y)[0])[:8]
    )


@pytest.mark.parametrize("name", ["ridge", "sparse_ridge", "kernel_ridge"])
def test_inner_scores_on_wide_noise_are_at_chance(name):
    fold, _, _ = fold_of(2000, name, n=300, confounds=True, shift=0)
    assert roc_auc_score(fold.y, fold.member("m", name).oof[:, 1]) == pytest.approx(0.5, abs=0.11)


@pytest.mark.parametrize("name", ["kernel_ridge", "svm", "knn", "ridge"])
def test_the_routes_for_tall_cohorts_lose_little(name, monkeypatch):
    def auroc(**params):
        fold, test, y = fold_of(30, {"name": name, "params": FIXED[name] | params}, n=600)
        prepared = fold.prepared("m")
        member = fold.member("m", name).member
        return roc_auc_score(
            y, member.predict(prepared.preparation.transform(test), prepared.values)[:, 1]
        )

    exact = auroc()
    monkeypatch.setattr(view_module, "EXACT", 28)
    assert auroc(**{} if name == "ridge" else {"top": 240}) > exact - 0.05


def test_preparation_ignores_units_and_takes_unseen_values_as_average():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"count": rng.lognormal(0, 2, 60), "level": rng.normal(size=60), "sex": ["f", "m"] * 30}
    )
    preparation, values, _ = Preparation.fit(Samples.of({"m": table}), "m")
    rescaled = table.assign(count=1e9 * table["count"], level=1e-6 * table.level)
    assert Preparation.fit(Samples.of({"m": rescaled}), "m")[1] == pytest.approx(values, abs=1e-4)
    assert pd.Series(values[:, 0]).skew() < table["count"].skew() / 3
    unseen = pd.DataFrame({"sex": ["other"], "level": [np.nan], "count": [np.nan]})
    assert preparation.transform(Samples.of({"m": unseen})) == pytest.approx(0, abs=0.02)


def test_the_forest_s_arrays_predict_as_scikit_learn_does_and_shap_adds_up():
    s = Simulator(200)
    y = s.labels((2, 1, 1))
    X, new = s.planted(y, 10, 2, 1.0), s.noise(10)
    ours = registry.learners(["random_forest"])["random_forest"]
    ours.learn(X, Response(Classification(3), y))
    theirs = RandomForestClassifier(60, min_samples_leaf=3, max_samples=200, random_state=0).fit(
        X, y
    )
    assert ours.scores(new) + np.array([0.5, 0.25, 0.25]) == pytest.approx(
        theirs.predict_proba(new)
    )
    assert np.ptp(ours.contributions(new).sum(axis=2).T - ours.scores(new), axis=0).max() < 1e-5
