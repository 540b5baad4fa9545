"""Groups, confounds, missing modalities, repeats and several targets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fusebench.reading import load_cohort
from fusebench.simulate import Simulator, neuro
from fusebench.stats import delong_test
from fusebench.stats.verdict import holm
from fusebench.study.bundled import locate
from fusebench.study.file import load_study
from support import QUICK, cohort, run, scores


def test_groups_take_away_the_score_that_repeated_samples_give():
    subjects, s, row = Simulator(50, 1), Simulator(200), np.arange(200) // 4
    modalities = {m: subjects.noise(80)[row] + 0.2 * s.noise(80) for m in "ab"}
    study = s.study(modalities, y=subjects.labels()[row], subject=row) | QUICK
    assert scores(run(study | {"groups": "none"}))["stacking"] > 0.95
    grouped = run(study | {"groups": "subject"})
    assert scores(grouped)["stacking"] < 0.68
    # Inner splits that divided a subject would make the base models look excellent.
    assert grouped.trials.loss.min() > 0.5


def test_a_confound_is_removed_and_gets_its_own_baseline():
    s = Simulator(300)
    site = s.labels((1, 1, 1))
    y = (s.rng.random(300) < 0.1 + 0.4 * site).astype(int)
    study = (
        s.study({m: s.noise(10) + site[:, None] for m in "ab"}, y=y, site=[f"s{i}" for i in site])
        | QUICK
    )
    assert scores(run(study))["stacking"] > 0.75
    adjusted = scores(run(study | {"confounds": ["site"]}))
    assert adjusted["stacking"] < 0.6
    assert adjusted["confounds_only"] > 0.75


def test_an_unseen_site_and_a_modality_s_own_confound():
    study = cohort(150, confounds=["site"], protocol={"fold_column": "site", "inner_folds": 3})
    scanned = study["modalities"]["b"].iloc[:120]
    study["samples"] = study["samples"].assign(
        site=["x", "y", "z"] * 50, motion=scanned.iloc[:, -1]
    )
    study["modalities"]["b"] = {"path": scanned, "confounds": ["motion"]}
    results = run(study)
    assert set(results.predictions.fold) == {"x", "y", "z"}
    assert scores(results)["stacking"] > 0.85


def test_the_availability_pattern_does_not_pass_for_a_gain():
    s = Simulator(400)
    y = s.labels()
    b = s.table(s.noise(10), keep=s.rng.random(400) < np.where(y, 0.9, 0.3))
    results = run(
        s.study({"a": s.planted(y, 10, 3, 0.4), "b": b}, y=y) | QUICK | {"primary": "averaging"}
    )
    board = results.leaderboard.set_index("method")
    assert board.pooled_auroc["averaging"] > board.pooled_auroc["single:a"] + 0.05
    assert board.auroc["averaging"] < board.auroc["single:a"] + 0.01
    assert results.summary["verdict"] != "fusion_wins"
    assert any("predicts its label by itself" in remark for remark in results.summary["remarks"])
    assert results.leaderboard.set_index("method").n[["stacking", "single:b"]].tolist() == [
        400,
        len(b),
    ]
    assert results.comparisons.query("question == 'verdict'").n.tolist() == [400, len(b)]
    assert set(results.pattern_scores.pattern) == {"a", "a + b"}


def test_the_pooled_figures_can_be_reproduced_from_the_predictions():
    results = run(cohort())
    table = results.predictions.pivot(
        index=["sample_id", "label"], columns="method", values="p_c1"
    ).reset_index()
    row = results.comparisons.query("method == 'stacking' and baseline == 'single:a'").iloc[0]
    assert row.pooled_p_two_sided == pytest.approx(
        delong_test(table.label, table.stacking, table["single:a"]).p_value
    )
    pooled = results.leaderboard.set_index("method").pooled_auroc["stacking"]
    assert pooled == pytest.approx(roc_auc_score(table.label, table.stacking))


def test_repeats_are_averaged_and_not_counted_as_patients():
    once, repeated = (
        run(cohort(150, shift=0.6, protocol={"folds": 3, "inner_folds": 3, "repeats": r}))
        for r in (1, 4)
    )
    each = repeated.predictions.query("method == 'stacking'").groupby("repeat")
    assert repeated.leaderboard.set_index("method").pooled_auroc["stacking"] == pytest.approx(
        np.mean([roc_auc_score(t.label, t.p_c1) for _, t in each])
    )
    assert repeated.splits.groupby("sample_id").fold.nunique().mean() > 2
    widths = [r.summary["ci_high"] - r.summary["ci_low"] for r in (once, repeated)]
    assert widths[1] > 0.6 * widths[0]  # four times the patients would halve it


def test_ablations_find_the_assay_that_can_go():
    study = cohort(300, shift=0.8)
    study["modalities"]["noise"] = Simulator(300, 5).table(Simulator(300, 5).noise(20))
    results = run(study)
    lost = results.ablations.set_index("ablation").auroc_lost
    assert min(lost["without a"], lost["without b"]) > 0.03 > abs(lost["without noise"])
    assert results.summary["smallest_subset"]["modalities"] == ["a", "b"]
    assert (results.summary["stable"], results.summary["next_step"]) == (True, "two_tower")


def test_a_model_at_chance_does_not_win_over_a_baseline_below_chance():
    s = Simulator(600)
    y, is_test = s.labels(), np.arange(600) >= 300
    reversed_later = np.where(is_test, 1 - y, y)
    modalities = {"a": s.planted(reversed_later, 3, 3, 0.8), "b": s.planted(y, 3, 3, 0.6)}
    study = s.study(modalities, y=y, part=np.where(is_test, "test", "train")) | QUICK
    summary = run(study | {"reference": "a", "protocol": {"test_column": "part"}}).summary
    assert summary["p_value"] < 0.001
    assert (summary["better_than_chance"], summary["verdict"]) == (False, "inconclusive")
    assert "must also beat chance" in summary["headline"]


def test_a_win_over_the_reference_alone_is_no_reason_to_try_joint_models():
    s = Simulator(200)
    y = s.labels()
    study = s.study({"a": s.noise(3), "b": s.planted(y, 10, 5, 1.0)}, y=y) | QUICK
    summary = run(study | {"reference": "a"}).summary
    assert (summary["verdict"], summary["stable"]) == ("fusion_wins", True)
    assert not summary["escalate"]


@pytest.mark.parametrize("shift", [0, 1.5])
def test_the_permutation_tests_tell_signal_from_none(shift):
    summary = run(cohort(shift=shift, permutations=19, coupling=[["a", "b"]])).summary
    assert summary["chance"]["null_mean"] == pytest.approx(0.5, abs=0.05)
    assert (summary["chance"]["p_value"] == 0.05) == bool(shift)
    assert (summary["coupling"][0]["p_value"] < 0.05) == bool(shift)


def test_neuro_gives_its_three_known_answers():
    study = load_study(locate("neuro"))
    bundled, simulated = (
        load_cohort(study)[0].samples.modalities["brain"],
        neuro()["modalities"]["brain"],
    )
    assert bundled.read() == pytest.approx(simulated.to_numpy(), abs=0.01)

    results = run(neuro() | QUICK)
    summaries = pd.DataFrame(result.summary for result in results.values())
    assert summaries.verdict.tolist() == ["fusion_wins", "no_useful_gain", "no_useful_gain"]
    assert summaries.p_adjusted.tolist() == pytest.approx(holm(summaries.p_value))
    assert not summaries.escalate.any()  # one target of three is not enough
    assert summaries.headline.str.contains("simulated").all()


def test_brca_is_as_its_data_card_says():
    cohort, _ = load_cohort(load_study(locate("brca")))
    [target] = cohort.targets
    assert dict(zip(target.classes, np.bincount(target.y), strict=True)) == {
        "Basal": 130,
        "Her2": 46,
        "LumA": 419,
        "LumB": 140,
        "Normal": 34,
    }
    assert [len(m.features) for m in cohort.samples.modalities.values()] == [6, 1000, 503, 1000]


def test_a_modality_that_no_fold_can_both_train_and_test_rules_nothing_out():
    study = cohort(150, protocol={"test_column": "set", "inner_folds": 3})
    study["samples"]["set"] = ["train"] * 100 + ["test"] * 50
    b = study["modalities"]["b"]
    study["modalities"]["b"] = b[:100]
    assert run(study).summary["verdict"] == "inconclusive"
    study["modalities"]["b"] = b[100:]
    results = run(study | {"integrators": ["stacking", "multi_encoder"], "explain": True})
    assert (results.summary["failures"], scores(results)["single:b"]) == ({}, 0.5)


def test_one_subject_with_two_labels_leaves_the_others_free_to_be_permuted():
    study = cohort(80, shift=1.5, groups="subject", permutations=19)
    samples = study["samples"].sort_values("y").assign(subject=(np.arange(80) + 1) // 2)
    chance = run(study | {"samples": samples}).summary["chance"]
    assert chance["null_mean"] == pytest.approx(0.5, abs=0.06)
    assert chance["p_value"] == 0.05


def test_small_batches_are_no_coupling():
    s, batch = Simulator(120), np.arange(120) // 3
    modalities = {m: s.noise(20) + 2 * s.noise(20)[batch] for m in "ab"}
    study = s.study(modalities, y=s.labels(), batch=[f"b{i}" for i in batch]) | QUICK
    assert (
        run(study | {"confounds": ["batch"], "coupling": [["a", "b"]]}).summary["coupling"][0][
            "p_value"
        ]
        > 0.05
    )
