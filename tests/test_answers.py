"""What a study says beside its verdict, for every kind of outcome."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from fusebench.simulate import Simulator
from fusebench.stats.verdict import holm
from support import DATA, QUICK, cohort, run

KINDS = {"classification": "auroc", "regression": "r2", "survival": "c_index"}
ONE = QUICK | {"integrators": ["stacking"], "ablations": False}


def study_of(s, kind, effect, modalities, **columns):
    """An outcome of that kind which follows `effect`, beside noise of unit variance."""
    latent = effect + s.rng.normal(size=s.n)
    if kind == "survival":
        death, lost = np.exp(-latent), 4 * s.rng.exponential(size=s.n)
        study = s.study(modalities, time=np.minimum(death, lost), dead=death <= lost, **columns)
        return study | ONE | {"target": {"name": "y", "time": "time", "event": "dead"}}
    y = latent if kind == "regression" else np.where(latent > 0, "case", "control")
    return s.study(modalities, y=y, **columns) | ONE


@pytest.fixture(scope="module", params=KINDS)
def results(request):
    """`a` and `b` inform, `noise` does not, a third lack `b`, and nothing is known at one site."""
    s = Simulator(450)
    a, b, site = s.noise(6), s.noise(6), s.labels((3, 1))
    effect = np.where(site, 0, 1.3 * (a[:, 0] + b[:, 0]))
    modalities = {"a": a, "b": s.table(b, "b", s.labels((1, 2)) == 1), "noise": s.noise(6)}
    study = study_of(s, request.param, effect, modalities, site=np.array(["in", "out"])[site])
    settings = {
        "integrators": ["averaging", "stacking"],
        "reference": ["a", "noise"],
        "subgroups": ["site"],
        "panel": [2],
        "ablations": True,
        "explain": True,
    }
    return run(study | settings)


def test_the_verdict_is_against_the_reference_and_has_one_p_value(results):
    summary, table = results.summary, results.comparisons
    assert (summary["verdict"], summary["baseline"]) == ("fusion_wins", "reference")
    assert "adding b predicts" in summary["headline"]
    assert summary["metric"] == KINDS[summary["kind"]]
    assert ("delta_auroc" in summary) == ("delta_auroc" in table) == (summary["metric"] == "auroc")
    [row] = table[~table.exploratory].to_dict("records")
    for key in ("baseline", "gain", "ci_low", "ci_high", "p_value", "p_adjusted"):
        assert row[key] == summary[key]
    rivals = table[table.baseline == "stacking"]
    assert rivals.method.tolist() == ["averaging", "panel:2"]
    assert rivals.p_adjusted.tolist() == pytest.approx(holm(rivals.p_value))


def test_the_leaderboard_s_differences_are_the_gains(results):
    metric, board = results.summary["metric"], results.leaderboard.set_index("method")
    gains = results.comparisons.query("method == 'stacking'").set_index("baseline").gain
    beside = board.loc[gains.index]
    assert (beside[f"primary_{metric}"] - beside[metric]).tolist() == pytest.approx(gains.tolist())
    assert (board[f"{metric}_low"] < board[metric]).all()
    assert results.summary["score"] == board[metric]["stacking"]


def test_information_is_found_where_it_was_planted(results):
    table = results.information.set_index("modality")
    assert (table.p_adjusted < 0.05).to_dict() == {"a": True, "b": True, "noise": False}
    assert table.n.to_dict() == {"a": 450, "b": 300, "noise": 450}
    assert "each carry information about y that the rest lacks" in results.summary["remarks"][0]


def test_a_subgroup_where_it_fails_is_named(results):
    table = results.subgroup_scores.query("method == 'stacking'").set_index("value")
    metric = results.summary["metric"]
    assert table.n.to_dict() == {"in": 338, "out": 112}
    assert table[f"{metric}_high"]["out"] < table[f"{metric}_low"]["in"]
    assert any("less well where site is out" in remark for remark in results.summary["remarks"])
    counts = results.characteristics.set_index(["characteristic", "level"])["all"]
    assert (counts["site", "out"], counts["b", "available"]) == ("112 (25%)", "300 (67%)")


def test_the_panel_and_the_directions_are_the_planted_ones(results):
    assert set(results.panel.feature) == {"a0", "b0"}
    assert results.panel.selected_share.tolist() == [1, 1]
    top = results.features.query("method == 'stacking'").head(2)
    assert (top["direction" if "direction" in top else "direction_case"] > 0).all()


def test_the_predictions_give_the_scores_back(results):
    rows = results.predictions.query("method == 'stacking'")
    row = results.leaderboard.set_index("method").loc["stacking"]
    if results.summary["kind"] == "regression":
        assert row.r2 == pytest.approx(r2_score(rows.label, rows.prediction))
        assert row.coverage == pytest.approx(rows.label.between(rows.low, rows.high).mean())
        assert row.coverage == pytest.approx(0.9, abs=0.03)
    elif results.summary["kind"] == "survival":
        time, risk = rows.time.to_numpy(), rows.risk.to_numpy()
        pairs = (time[:, None] < time) & (rows.event.to_numpy()[:, None] == 1)
        assert row.pooled_c_index == pytest.approx((risk[:, None] > risk)[pairs].mean(), abs=1e-3)
        assert (np.diff(rows.filter(like="survival_")) < 0).all()
        assert rows.groupby("risk_group").time.median().idxmin() == "high"
    else:
        assert row.pooled_auroc == pytest.approx(roc_auc_score(rows.label == "case", rows.p_case))


def test_leaving_a_site_out_scores_within_the_sites():
    s = Simulator(300)
    site, a = s.labels((1, 1, 1)), s.noise(5)
    study = study_of(
        s, "classification", a[:, 0] / 2 + site - 1, {"a": a, "b": s.noise(5)}, site=site
    )
    results = run(study | {"protocol": {"fold_column": "site", "inner_folds": 3}})
    each = results.fold_scores.query("method == 'single:a'").auroc
    row = results.leaderboard.set_index("method").loc["single:a"]
    assert row.pooled_auroc < each.min() < row.auroc < each.max()


def test_a_hold_out_that_lacks_a_modality_is_judged_on_the_others():
    study = cohort(300, shift=0.9, protocol={"test_column": "set", "inner_folds": 3})
    study["samples"]["set"] = ["train"] * 150 + ["test"] * 150
    study["modalities"]["c"] = Simulator(300, 1).table(Simulator(300, 1).noise(5))[:150]
    results = run(study)
    summary = results.summary
    assert (summary["verdict"], summary["untested"]) == ("fusion_wins", ["c"])
    assert "No held-out sample has c, so fusion is judged on the other" in summary["headline"]
    assert results.information.p_value.isna().tolist() == [False, False, True]


def test_the_reported_hold_out_without_a_modality_finishes():
    summary = run(DATA / "cases" / "holdout_lacks_modality" / "study.yaml").summary
    assert (summary["untested"], summary["failures"]) == (["c"], {})
    assert summary["ci_low"] < summary["gain"] < summary["ci_high"]


@pytest.mark.parametrize("kind", KINDS)
def test_patterns_that_are_all_rare_give_scores_and_earn_nothing(kind):
    s = Simulator(300)
    sick, a = s.rng.normal(size=300), s.noise(3)
    kept = s.rng.random((12, 300)) < np.where(sick > 0, 0.85, 0.5)
    modalities = {"a": a} | {f"m{k}": s.table(s.noise(2), keep=own) for k, own in enumerate(kept)}
    results = run(study_of(s, kind, a[:, 0] + 2 * sick, modalities))
    summary = results.summary
    assert summary["verdict"] != "fusion_wins"
    assert summary["ci_high"] - summary["ci_low"] < 0.2
    assert summary["pattern_p_value"] < 0.001
    assert results.leaderboard[summary["metric"]].notna().all()
    assert results.pattern_scores.pattern.nunique() <= 17


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_random_labels_says_so(kind):
    s = Simulator(120, 1)
    summary = run(study_of(s, kind, 0, {"a": s.noise(10), "b": s.noise(200)})).summary
    assert (summary["better_than_chance"], summary["samples_needed"]) == (False, None)
    assert "no better than chance" in summary["headline"]
    assert not any("settle" in remark or "detected" in remark for remark in summary["remarks"])


DERIVED = {
    "subset": (300, lambda a, rng: a[:, :4]),
    "projection": (10, lambda a, rng: a @ rng.normal(size=(10, 40))),
    "squares": (10, lambda a, rng: a**2),
    "products": (10, lambda a, rng: a * np.roll(a, 1, axis=1)),
    "saturating": (10, lambda a, rng: np.tanh(a @ rng.normal(size=(10, 5)))),
    "means": (600, lambda a, rng: a[:, :80].reshape(-1, 10, 8).mean(axis=2)),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_modality_that_is_computed_from_another_adds_no_information(name):
    s, (width, function) = Simulator(240), DERIVED[name]
    a = s.noise(width)
    b = function(a, s.rng)
    results = run(study_of(s, "regression", 1.5 * b[:, 0] / b[:, 0].std(), {"a": a, "b": b}))
    assert results.leaderboard.set_index("method").r2["single:b"] > 0.3
    row = results.information.set_index("modality").loc["b"]
    assert row.p_value > 0.05 or (pd.isna(row.p_value) and "easier to learn" in row.note)


def test_repeated_samples_add_no_certainty_to_the_information_test():
    subjects, s, subject = Simulator(80), Simulator(320), np.arange(320) // 4
    y = subjects.labels()
    a, b = (subjects.planted(y, 8, 4, 0.8) for _ in "ab")
    once = run(subjects.study({"a": a, "b": b}, y=y) | ONE).information
    copies = {"a": a[subject] + 0.05 * s.noise(8), "b": b[subject] + 0.05 * s.noise(8)}
    grouped = run(s.study(copies, y=y[subject], subject=subject) | ONE | {"groups": "subject"})
    # Taken as independent, four copies would double z.
    assert grouped.information.z.mean() == pytest.approx(once.z.mean(), rel=0.2)
    assert once.z.min() > 2
