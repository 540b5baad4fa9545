"""Each kind of model on a second cohort: `predict`, `--explain` and `validate`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from fusebench import InputError, load_model, validate_model
from fusebench.simulate import Simulator
from support import QUICK, cli, client, run, runs

SURVIVAL = {"name": "os", "time": "months", "event": "dead", "times": [6, 12]}


def simulated(n, seed):
    """Every outcome rests on `a0` and `b0`. The last tenth of the samples lack `b`."""
    s = Simulator(n, seed)
    s.ids = s.ids.map(f"{seed}_{{}}".format)
    a, b = s.noise(8), s.noise(8)
    risk = a[:, 0] + b[:, 0]
    noisy = risk + 0.7 * s.noise(1)[:, 0]
    death, lost = s.rng.exponential(12 / np.exp(risk)), s.rng.uniform(0, 48, n)
    return s.study(
        {"a": a, "b": s.table(b, "b", np.arange(n) < 0.9 * n)},
        status=np.where(noisy > 0, "case", "control"),
        grade=np.array(["g1", "g2", "g3"])[np.searchsorted([-0.7, 0.7], noisy)],
        weight=70 + 10 * noisy,
        months=np.minimum(death, lost),
        dead=1 * (death < lost),
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    settings = {"target": ["status", "grade", "weight", SURVIVAL], "integrators": ["stacking"]}
    run(simulated(300, 0) | QUICK | settings | {"panel": [2], "ablations": False}, out=folder)
    return folder / "study"


@pytest.fixture(scope="module")
def new():
    study = simulated(400, 1)
    return study["modalities"], study["samples"]


def predicted(results, target, new, **options):
    model = load_model(results / target / "model")
    found = model.predict(new[0], **options)
    if not options:
        assert list(found) == list(model.output_columns())
    return found.set_index("sample_id")


def validated(results, target, tables, samples, **options):
    return validate_model(results / target / "model", tables, samples, track=False, **options)


def test_a_quantity_comes_in_its_units_with_an_interval_that_covers(results, new):
    found, truth = predicted(results, "weight", new), new[1].weight
    assert list(found) == ["prediction", "low", "high", "modalities", "unusual"]
    assert metrics.r2_score(truth, found.prediction) > 0.6
    assert 0.85 < truth.between(found.low, found.high).mean() < 0.95


def test_survival_probabilities_match_the_truth_and_end_with_the_follow_up(results, new):
    found, (tables, _) = predicted(results, "os", new), new
    assert list(found)[:4] == ["risk", "survival_6", "survival_12", "risk_group"]
    truth = np.exp(-np.exp(tables["a"].a0 + tables["b"].b0)).dropna()
    assert (found.survival_12 - truth).abs().mean() < 0.1
    chosen = predicted(results, "os", new, times=[30, 0])
    assert (chosen.survival_0 == 1).all()
    assert (chosen.survival_30 < found.survival_12).all()
    with pytest.raises(InputError, match="nothing of survival at 60"):
        predicted(results, "os", new, times=[60])


@pytest.mark.parametrize(
    ("target", "option"),
    [("status", {"times": [1]}), ("weight", {"threshold": True}), ("grade", {"threshold": True})],
)
def test_an_option_of_another_kind_is_refused(results, new, target, option):
    with pytest.raises(InputError, match="which this model does not"):
        predicted(results, target, new, **option)


@pytest.mark.parametrize("target", ["status", "weight", "os"])
def test_contributions_add_up_to_the_score_and_name_the_planted_features(
    results, new, target, monkeypatch
):
    model = load_model(results / target / "model")
    tables = {name: table[:50] for name, table in new[0].items()}
    found = model.predict(tables).set_index("sample_id")
    every = model.explain(tables, top=16).groupby("sample_id").contribution.sum()
    if target == "status":
        score = logit(found.p_case) / 2 * (1 if model.card.positive == "case" else -1)
    else:
        score = (
            found.risk if target == "os" else found.prediction / model.integrator.outcome.deviation
        )
    assert np.ptp(score - every) < 1e-3

    main = model.explain(tables)
    assert list(main)[:4] == ["sample_id", "modality", "feature", "contribution"]
    assert (
        main.groupby("sample_id")
        .contribution.agg(lambda own: len(own) == 10 and own.abs().is_monotonic_decreasing)
        .all()
    )
    assert main.groupby("sample_id").feature.first().isin(["a0", "b0"]).mean() > 0.8
    monkeypatch.setattr("fusebench.model.saved.CELLS", 1000)
    pd.testing.assert_frame_equal(model.explain(tables), main, atol=1e-5)


def test_of_several_classes_the_called_one_is_explained(results, new):
    model = load_model(results / "grade" / "model")
    explained = model.explain(new[0], top=1).set_index("sample_id")["class"]
    assert list(explained) == list(predicted(results, "grade", new).prediction)


@pytest.mark.parametrize("target", ["status", "weight", "os"])
def test_a_panel_predicts_from_its_features_alone(results, new, target):
    model, (tables, _) = load_model(results / target / "models" / "panel-2"), new
    assert model.features == {"a": ["a0"], "b": ["b0"]}
    for name, features in model.features.items():
        tables[name][features].to_csv(f"{name}.csv")
    few = {"a": "a.csv", "b": "b.csv"}
    pd.testing.assert_frame_equal(model.predict(few), model.predict(tables), atol=1e-5)
    assert set(model.explain(few).feature) == {"a0", "b0"}


def test_classes_are_scored_as_scikit_learn_scores_the_predictions(results, new):
    validation, found = validated(results, "status", *new), predicted(results, "status", new)
    scores, s = validation.leaderboard.iloc[0], validation.summary
    truth, risk = new[1].status == s["class"], found[f"p_{s['class']}"]
    assert s["score"] == scores.auroc == pytest.approx(metrics.roc_auc_score(truth, risk))
    assert scores.auprc == pytest.approx(metrics.average_precision_score(truth, risk))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, risk))
    fit = LogisticRegression(C=1e9, tol=1e-8).fit(logit(risk).to_frame(), truth)
    assert s["calibration_slope"] == pytest.approx(fit.coef_[0, 0], abs=1e-3)
    assert (s["mean_predicted"], s["mean_observed"]) == pytest.approx((risk.mean(), truth.mean()))

    found = predicted(results, "grade", new).filter(like="p_")
    expected = metrics.roc_auc_score(new[1].grade, found, multi_class="ovr")
    assert validated(results, "grade", *new).summary["score"] == pytest.approx(expected)


def test_a_quantity_and_survival_are_scored_as_their_definitions_say(results, new):
    samples, found = new[1], predicted(results, "weight", new).prediction
    scores = validated(results, "weight", *new).leaderboard.iloc[0]
    assert scores.r2 == pytest.approx(metrics.r2_score(samples.weight, found))
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(samples.weight, found))
    assert scores.calibration_slope == pytest.approx(np.polyfit(found, samples.weight, 1)[0])

    risk, time = predicted(results, "os", new).risk.to_numpy(), samples.months.to_numpy()
    pairs = (time[:, None] < time) & (samples.dead.to_numpy()[:, None] == 1)
    s = validated(results, "os", *new).summary
    assert s["score"] == pytest.approx((risk[:, None] > risk)[pairs].mean())
    assert s["mean_predicted"] == pytest.approx(s["mean_observed"], abs=0.08)


def test_the_gain_is_over_each_saved_baseline_on_its_own_samples(results, new):
    validation = validated(results, "weight", *new)
    gains = validation.comparisons.set_index("baseline")
    assert dict(gains.n) == {"single:a": 400, "single:b": 360}
    assert (gains.ci_low > 0.1).all()
    rows = validation.predictions.pivot(index="sample_id", columns="method", values="prediction")
    rows = rows.assign(truth=new[1].weight).dropna()
    fused, alone = (metrics.r2_score(rows.truth, rows[m]) for m in ("stacking", "single:b"))
    assert gains.gain["single:b"] == pytest.approx(fused - alone, abs=0.01)
    assert validation.summary["gain"] == gains.gain.min()


def test_nothing_is_refitted_so_a_shift_in_the_outcome_shows(results, new):
    tables, samples = new
    plain = validated(results, "weight", tables, samples)
    heavier = validated(results, "weight", tables, samples.assign(weight=samples.weight + 15))
    assert heavier.predictions.prediction.equals(plain.predictions.prediction)
    intercepts = (own.summary["calibration_intercept"] for own in (heavier, plain))
    assert np.subtract(*intercepts) == pytest.approx(15)
    assert "too low" in " ".join(heavier.summary["remarks"])


def test_intervals_are_clustered_by_group(results, new):
    def fourfold(table):
        return pd.concat([table[:100].rename(index=f"{{}}_{k}".format) for k in range(4)])

    def width(tables, samples, **options):
        s = validated(results, "status", tables, samples, **options).summary
        return s["score_high"] - s["score_low"]

    tables, samples = new
    once = width({name: table[:100] for name, table in tables.items()}, samples)
    copies = {name: fourfold(table) for name, table in tables.items()}
    visits = fourfold(samples.assign(patient=samples.index))
    assert width(copies, visits, groups="patient") == pytest.approx(once, rel=0.1)
    assert width(copies, visits, groups="none") == pytest.approx(once / 2, rel=0.15)


def test_a_shifted_cohort_is_refused_until_the_user_chooses(results, new):
    (tables, samples), plain = new, validated(results, "status", *new)
    tables = tables | {"b": tables["b"] * 1000 - 5000}
    with pytest.raises(InputError, match="In 'b'"):
        validated(results, "status", tables, samples, out="refused")
    assert not Path("refused").exists()
    accepted = validated(results, "status", tables, samples, shifted="accept")
    assert list(accepted.shift.shifted) == [False, True]
    assert "used as given: b" in accepted.summary["headline"]
    assert abs(accepted.summary["mean_predicted"] - accepted.summary["mean_observed"]) > 0.2
    mended = validated(results, "status", tables, samples, shifted="restandardise").summary
    assert mended["score"] == pytest.approx(plain.summary["score"], abs=0.01)


def test_what_cannot_be_scored_and_training_samples_are_refused(results, new):
    with pytest.raises(InputError, match="do not differ in 'status'"):
        validated(results, "status", new[0], new[1].assign(status="case"))
    training = simulated(300, 0)
    with pytest.raises(InputError, match="on its training samples"):
        validated(results, "status", training["modalities"], training["samples"])


def test_samples_without_a_label_play_no_part(results, new):
    (tables, samples), others = new, simulated(300, 0)["modalities"]
    both = {name: pd.concat([1000 * others[name], tables[name]]) for name in tables}
    found, alone = (validated(results, "status", own, samples).summary for own in (both, tables))
    assert found["headline"] == alone["headline"]
    assert "300 of the 700 samples are not in the sample table" in found["remarks"][-1]


@pytest.mark.parametrize("target", ["grade", "weight", "os"])
def test_each_kind_gets_its_files_and_they_replace_none_of_the_users(results, new, target):
    validation = validated(results, target, *new, out="checked")
    assert json.loads(Path("checked/summary.json").read_text()) == validation.summary
    assert "Shift in each modality" in Path("checked/report.html").read_text("utf-8")
    new[1].to_csv("predictions.csv")
    for out in (".", results / target, results / target / "model"):
        with pytest.raises(InputError):
            validated(results, target, new[0], "predictions.csv", out=out)


def test_the_command_writes_its_files_and_logs_a_run_under_the_models(new):
    run(simulated(90, 0) | QUICK | {"integrators": ["stacking"]}, out="out", track=True)
    for name, table in {**new[0], "samples": new[1]}.items():
        table.to_csv(f"{name}.csv")
    tables = "--modality", "a=a.csv", "--modality", "b=b.csv", "--samples", "samples.csv"
    done = cli("validate", "out/study/status/model", *tables, "--out", "second")
    summary = json.loads(Path("second/summary.json").read_text())
    assert summary["headline"] in done.stdout
    tracking = client()
    *earlier, logged = runs(tracking)
    assert logged.data.metrics["auroc"] == pytest.approx(summary["score"])
    assert logged.data.tags["mlflow.parentRunId"] in [own.info.run_id for own in earlier]
    assert {file.path for file in tracking.list_artifacts(logged.info.run_id)} >= {
        "predictions.csv",
        "leaderboard.csv",
        "summary.json",
        "report.html",
    }
