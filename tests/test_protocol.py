"""No method sees a test row, and every one gets the same folds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fusebench.core.fold import Fold
from fusebench.core.splits import stratified
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.simulate import Simulator
from fusebench.study.schema import DEFAULT_INTEGRATORS
from support import QUICK, cohort, run, scores

LEARNERS = list(available("learner"))
EVERYTHING = {"integrators": DEFAULT_INTEGRATORS, "learners": LEARNERS}


def test_permuted_labels_score_at_chance_on_wide_noise():
    s = Simulator(300)
    study = s.study({"a": s.noise(5000), "b": s.noise(2000)}, y=s.labels()) | QUICK
    results = run(study | {"integrators": DEFAULT_INTEGRATORS, "learners": None})
    assert scores(results).between(0.38, 0.62).all()
    assert scores(results).mean() == pytest.approx(0.5, abs=0.04)
    assert results.summary["verdict"] != "fusion_wins"


def test_a_test_fold_changes_nothing_that_is_fitted():
    study = cohort(
        **EVERYTHING,
        confounds=["age"],
        protocol={"test_column": "set", "inner_folds": 2, "trials": 2},
    )
    samples = study["samples"].assign(set=["train", "train", "test"] * 30, age=np.arange(90.0))
    before = run(study | {"samples": samples})

    witnesses, changed = samples.index[2:30:3], samples.index[32::3]
    samples.loc[samples.set == "test", "y"] = samples.y[samples.set == "test"].map(
        {"c0": "c1", "c1": "c0"}
    )
    samples.loc[changed, "age"] *= 9
    for table in study["modalities"].values():
        table.loc[changed] = 100 * table.loc[changed] + 7
    after = run(study | {"samples": samples})

    for name in ("trials", "settings", "weights", "losses"):
        pd.testing.assert_frame_equal(getattr(before, name), getattr(after, name), check_exact=True)
    kept = before.predictions.sample_id.isin(witnesses)
    assert before.predictions.p_c1[kept].tolist() == after.predictions.p_c1[kept].tolist()
    assert not np.allclose(before.predictions.p_c1[~kept], after.predictions.p_c1[~kept])


@pytest.mark.parametrize("name", LEARNERS)
def test_oof_predictions_line_up_with_their_samples_and_are_calibrated(name):
    s = Simulator(240)
    y = s.labels((2, 1, 1))
    strong = s.table(s.planted(y, 8, 2, 3.0), keep=s.labels((1, 3)) == 1).sample(
        frac=1, random_state=0
    )
    samples = Samples.of({"anchor": s.table(s.noise(2)), "strong": strong})
    fold = Fold(
        samples,
        y,
        Classification(3),
        {"strong": registry.learners([name])},
        inner_folds=3,
        trials=2,
    )
    oof, own = fold.member("strong", name).oof, y[s.ids.isin(strong.index)]
    assert roc_auc_score(own, oof, multi_class="ovr") > 0.97
    assert oof.max(axis=1).mean() == pytest.approx((oof.argmax(axis=1) == own).mean(), abs=0.04)


def test_one_worker_and_two_give_the_same_results():
    study = cohort(**EVERYTHING, protocol={"folds": 2, "inner_folds": 2, "trials": 2})
    one, two = run(study), run(study, jobs=2)
    assert one.summary == two.summary
    assert one.summary["failures"] == {}
    pd.testing.assert_frame_equal(one.predictions, two.predictions, check_exact=True)


def test_each_prediction_comes_from_a_model_that_was_not_trained_on_its_sample():
    Path("roll.py").write_text(
        "import numpy as np\nfrom fusebench import Integrator\n"
        "class Roll(Integrator):\n"
        "    reads, gives = 'table', 'probabilities'\n"
        "    def learn(self, inputs, y): self.ids_ = list(inputs.table.index)\n"
        "    def infer(self, inputs):\n"
        "        mark = sum(map(hash, self.ids_)) % 997 / 1e3\n"
        "        p = np.where(inputs.table.index.isin(self.ids_), 1, mark)\n"
        "        return np.column_stack([1 - p, p])\n"
    )
    results = run(cohort(integrators=["stacking", "roll:Roll"]))
    own = results.predictions.query("method == 'Roll'").set_index("sample_id")
    for fold, held in results.splits.groupby("fold").sample_id:
        others = results.splits.sample_id[results.splits.fold != fold]
        assert set(own.p_c1[held]) == {sum(map(hash, others)) % 997 / 1e3}


def test_the_order_of_rows_columns_and_modalities_does_not_matter():
    study = cohort(learners=None)
    shuffled = {
        name: t.sample(frac=1).sample(frac=1, axis=1)
        for name, t in reversed(study["modalities"].items())
    }
    other = study | {"modalities": shuffled, "samples": study["samples"].iloc[::-1]}
    pd.testing.assert_frame_equal(run(study).predictions, run(other).predictions, check_exact=True)


def test_tuning_starts_from_the_defaults_and_keeps_to_its_budget():
    learners = [
        "ridge",
        "lightgbm",
        {"name": "logistic", "space": {"penalty": {"low": 0.01, "high": 100, "log": True}}},
    ]
    results = run(cohort(learners=learners, protocol={"folds": 3, "inner_folds": 3, "trials": 5}))
    budgets = results.settings.groupby("method").budget.max()
    assert (budgets["a/lightgbm"], budgets["a/logistic"]) == (1, 5)
    trials = results.trials[results.trials.method.str.endswith("logistic")]
    assert set(trials.params[trials.trial == 0]) == {'{"penalty": 0.3}'}
    assert set(trials.state) == {"complete", "pruned"}


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2)), min_size=5, max_size=40),
    st.integers(0, 99),
)
def test_groups_stay_whole_and_classes_spread_over_the_folds(subjects, seed):
    sizes, labels = np.array(subjects).T
    groups = np.repeat(np.arange(len(sizes)), sizes)
    splits = stratified(labels[groups], np.ones((len(groups), 1), bool), groups, 5, seed)
    assert sorted(np.concatenate([split.held for split in splits])) == list(range(len(groups)))
    assert all(not set(groups[train]) & set(groups[held]) for train, held in splits)
    for k in np.unique(labels):
        assert sum(k in labels[groups[held]] for _, held in splits) == min(5, (labels == k).sum())


def test_an_awkward_cohort_just_works():
    s = Simulator(31)
    y = s.labels()
    clinic = s.table(s.noise(2)).assign(
        constant=1.0, rare=np.r_[1.0, [np.nan] * 30], stage=["IV", *["I", "II"] * 15]
    )
    modalities = {"clinic": clinic, "one": s.planted(y, 1, 1, 3.0), "flat": np.ones((31, 2))}
    settings = {
        "integrators": "all",
        "learners": LEARNERS,
        "protocol": {"folds": 2, "inner_folds": 2, "trials": 1},
    }
    results = run(s.study(modalities, y=y) | settings)
    assert results.summary["failures"] == {}
    assert scores(results)["stacking"] > 0.8


def test_one_modality_gives_scores_and_no_verdict():
    study = cohort(shift=1.5)
    results = run(study | {"modalities": {"a": study["modalities"]["a"]}}, out="out")
    assert (results.summary["verdict"], results.summary["failures"]) == (None, {})
    assert scores(results)["stacking"] > 0.75
