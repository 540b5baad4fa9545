"""Quantities and survival go through all that classes do, and confounds stay out of each."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score

from fusebench import ALL_KINDS, InputError, Response, load_model
from fusebench.outcomes import Regression, Survival
from fusebench.plugins.catalogue import available
from fusebench.simulate import Simulator
from fusebench.study.schema import DEFAULT_INTEGRATORS
from fusebench_integrators.stacking import Stacking
from support import QUICK, run, study_of

NEW_KINDS = ALL_KINDS[1:]
CHANCE = {"classification": 0.5, "regression": 0, "survival": 0.5}


def headline(results):
    return results.leaderboard.set_index("method")[results.summary["metric"]]


def informative(kind, n=150, **columns):
    s = Simulator(n)
    first, second = s.noise(2).T
    modalities = {"a": s.loaded(first, 10, 4, 1.0), "b": s.loaded(second, n + 20, 8, 1.0)}
    return study_of(kind, s, modalities, 1.5 * (first + second), **columns)


@pytest.mark.parametrize("kind", NEW_KINDS)
def test_everything_runs_together(kind):
    study = informative(kind, subject=np.arange(150) // 2, age=np.arange(150.0) % 37)
    study["modalities"]["b"] = study["modalities"]["b"][20:]
    settings = {
        "integrators": "all",
        "learners": list(available("learner")),
        "protocol": {"folds": 2, "inner_folds": 2, "trials": 1},
        "groups": "subject",
        "confounds": "age",
        "explain": True,
        "permutations": 1,
        "panel": 6,
    }
    results = run(study | settings)
    assert (results.summary["failures"], results.summary["skipped"]) == ({}, {})
    assert headline(results)[list(available("integrator"))].min() > CHANCE[kind] + 0.04
    best = results.features[results.features["rank"] == 1]
    assert set(best.method) == set(available("integrator"))
    assert best.feature.str.fullmatch("a0[0-3]|b00[0-7]").all()
    assert (best.direction > 0).all()


@pytest.mark.parametrize("kind", NEW_KINDS)
def test_wide_noise_scores_at_chance(kind):
    s = Simulator(300)
    study = study_of(kind, s, {"a": s.noise(4000), "b": s.noise(1000)}, s.noise(1)[:, 0])
    results = run(study | {"integrators": DEFAULT_INTEGRATORS, "learners": None, "panel": 5})
    assert headline(results).max() < CHANCE[kind] + 0.08
    assert headline(results).mean() == pytest.approx(CHANCE[kind], abs=0.04)
    assert results.summary["verdict"] != "fusion_wins"


@pytest.mark.parametrize("kind", NEW_KINDS)
def test_a_fold_s_own_outcomes_cannot_move_its_predictions(kind):
    study = informative(kind, 90, part=np.arange(90) % 3, age=np.arange(90.0)) | {
        "integrators": DEFAULT_INTEGRATORS,
        "learners": None,
        "confounds": "age",
        "panel": 3,
        "protocol": {"fold_column": "part", "inner_folds": 2, "trials": 1},
    }
    if kind == "survival":
        study["target"] = [study["target"][0] | {"times": [0.5]}]
    before, samples = run(study).predictions, study["samples"]
    own, columns = samples.part == 0, ["y"] if kind == "regression" else ["time", "event"]
    samples.loc[own, columns] = samples.loc[own, columns][::-1].set_axis(samples.index[own])
    samples.loc[own, columns[0]] *= 3
    after = run(study).predictions
    outputs = before.columns.difference(["label", "time", "event"])
    first = before.fold == "0"
    pd.testing.assert_frame_equal(before[first][outputs], after[first][outputs], check_exact=True)
    assert not before[~first][outputs].equals(after[~first][outputs])


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_modality_that_knows_only_a_removed_confound_scores_at_chance(kind):
    found = []
    for seed in range(3):
        s = Simulator(300, seed)
        age = s.rng.normal(size=300)
        genotypes = (s.noise(20) + 0.7 * age[:, None] > 0).astype(float)
        study = study_of(kind, s, {"geno": genotypes}, 1.5 * age, age=age) | {
            "integrators": ["stacking", "kernel_fusion"],
            "learners": ["lightgbm", "sklearn.naive_bayes:GaussianNB"],
            "confounds": "age",
        }
        board = run(study).leaderboard.set_index("method")
        pooled = board[
            {"classification": "pooled_auroc", "survival": "pooled_c_index"}.get(kind, "r2")
        ]
        assert pooled["confounds_only"] > CHANCE[kind] + 0.2
        found.append(pooled.drop("confounds_only"))
    assert pd.concat(found, axis=1).mean(axis=1).max() < CHANCE[kind] + 0.05


def test_one_modality_s_own_confound_stays_out_of_a_pipeline_on_the_raw_table():
    s = Simulator(300)
    age = s.rng.normal(size=300)
    study = study_of(
        "classification", s, {"a": s.loaded(age, 5, 5, 1.0), "b": s.noise(5)}, 2 * age, age=age
    )
    a = study["modalities"]["a"]
    study["modalities"]["a"] = {"path": a, "confounds": "age"}
    results = run(study | {"integrators": "sklearn.linear_model:LogisticRegression"}, out="out")
    pooled = results.leaderboard.set_index("method").pooled_auroc
    assert pooled["LogisticRegression"] < 0.58 < 0.85 < pooled["confounds_only"]
    new = {"a": a, "b": study["modalities"]["b"]}
    found = load_model("out/study/y/model").predict(new, study["samples"])
    assert roc_auc_score(study["samples"].y, found.p_1) < 0.62


def test_a_plugin_for_classes_is_skipped_in_a_study_of_another_kind():
    study = informative("regression") | {"integrators": ["stacking", "test_plugins:Reversed"]}
    summary = run(study).summary
    assert summary["skipped"] == {"Reversed": "it does not support regression"}
    assert summary["failures"] == {}
    with pytest.raises(InputError, match="'Reversed' cannot be used"):
        run(study | {"primary": "Reversed"})


def test_a_lone_estimator_takes_a_quantity_or_survival():
    study = informative("regression")
    X, y = pd.concat(study["modalities"], axis=1), study["samples"].y
    model = Stacking(learners=["ridge", "sparse_ridge"], inner_folds=3)
    assert cross_val_score(model, X, y, cv=3, scoring="r2").mean() > 0.4
    assert model.fit(X, y).score(X, y) == pytest.approx(r2_score(y, model.predict(X)))
    assert not hasattr(model, "predict_proba")

    study = informative("survival")
    X, y = pd.concat(study["modalities"], axis=1), study["samples"][["time", "event"]]
    assert cross_val_score(model, X, y, cv=3).min() > 0.68


def test_penalised_regression_equals_scikit_learn_s_and_zeroes_cox_s_score():
    s = Simulator(200)
    X = s.noise(5).astype(float)
    X -= X.mean(axis=0)
    y = s.quantity(X[:, 0])
    weights, _ = Response(Regression().fitted(y), y).regress(X, 7.0)
    assert y.std() * weights[:, 0] == pytest.approx(Ridge(7.0).fit(X, y).coef_, abs=1e-2)

    y = s.survival(X[:, 0])
    y["time"] = y["time"].round(1)
    risks = np.exp(X @ Response(Survival(), y).regress(X, 1e-6)[0][:, 0])
    at_risk = (y["time"][y["event"], None] <= y["time"]) * risks
    score = X[y["event"]] - at_risk @ X / at_risk.sum(axis=1, keepdims=True)
    assert score.mean(axis=0) == pytest.approx(0, abs=2e-3)


def test_a_panel_finds_planted_features_skips_their_copies_and_needs_only_its_own():
    s = Simulator(250)
    y = s.labels()
    a, b = s.planted(y, 1000, 2, 1.0), s.planted(y, 1000, 2, 1.0)
    a[:, 2:6] = a[:, :1] + 0.05 * s.noise(4)
    study = s.study({"a": a, "b": b}, y=y) | QUICK | {"panel": 5}
    results = run(study, out="out")
    assert results.summary["failures"] == {}
    chosen = set(results.panel.feature)
    assert {"a0001", "b0000", "b0001"} < chosen
    assert len(chosen & {"a0000", "a0002", "a0003", "a0004", "a0005"}) in (1, 2)
    assert headline(results)["panel:5"] > 0.85

    few = {m: study["modalities"][m][own.feature] for m, own in results.panel.groupby("modality")}
    assert roc_auc_score(y, load_model("out/study/y/models/panel-5").predict(few).p_1) > 0.88


def test_a_panel_on_permuted_labels_scores_at_chance():
    found = []
    for seed in range(4):
        s = Simulator(150, seed)
        study = s.study({"a": s.planted(s.labels(), 2000, 4, 1.0)}, y=s.labels()) | QUICK
        found.append(headline(run(study | {"panel": 10}))["panel:10"])
    assert np.mean(found) == pytest.approx(0.5, abs=0.06)


def test_with_a_hold_out_the_saved_model_is_the_one_that_was_scored():
    study = informative("classification", 90, part=["train", "train", "test"] * 30)
    results = run(study | {"protocol": {"test_column": "part", "inner_folds": 3}}, out="out")
    scored = results.predictions.query("method == 'stacking'")
    test = {name: table.loc[scored.sample_id] for name, table in study["modalities"].items()}
    found = load_model("out/study/y/model").predict(test)
    assert found.p_1.tolist() == pytest.approx(scored.p_1.tolist(), abs=1e-5)
