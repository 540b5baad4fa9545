"""What a plugin can ask to be shown, and that it is never a held-out row."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

from fusebench import InputError, Integrator, Neural, Output
from fusebench.simulate import Simulator
from fusebench_integrators.cooperative import Cooperative
from support import QUICK, cohort, run

SEEN = []


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


class Witness(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        SEEN.append(X)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X.a00 > 0.5).to_numpy(int)


def test_an_estimator_gets_the_training_rows_as_they_were_read():
    study = cohort(integrators=["test_plugin_inputs:Witness"], ablations=False)
    a, b = study["modalities"].values()
    a["stage"], a["shared"], b["shared"] = ["I", "II", None] * 30, 1000 * a.a01, b.b001
    study["modalities"]["b"] = b[10:]
    results = run(study)
    held = results.splits.groupby("fold").sample_id.agg(set)
    whole = [X for X in SEEN if len(X) == 60 and "a00" in X and "b000" in X]
    assert sorted(map(sorted, held)) == sorted(sorted(set(a.index) - set(X.index)) for X in whole)
    X = whole[0]
    assert X["a.shared"].tolist() == pytest.approx(a.shared[X.index].tolist())
    assert X.stage.fillna("").tolist() == a.stage[X.index].fillna("").tolist()
    assert X.b000.isna().tolist() == list(X.index.isin(b.index[:10]))


class Named(Cooperative):
    reads = "features"
    top = 3
    files = ["notes"]
    notes: str = "notes.txt"

    def learn(self, inputs, y):
        SEEN.append([list(names) for names in inputs.features])
        super().learn(inputs, y)


def test_screened_features_keep_their_names_and_an_edited_data_file_is_noticed():
    study = cohort(shift=3, integrators=["stacking", "test_plugin_inputs:Named"])
    with pytest.raises(InputError, match=r"needs the file 'notes\.txt'"):
        run(study)
    Path("notes.txt").write_text("one")
    run(study, resume=True)
    assert {tuple(a) for a, _ in SEEN} == {("a00", "a01", "a02")}
    assert run(study, resume=True).computed == 0
    Path("notes.txt").write_text("two")
    assert run(study, resume=True).computed == 3


class Pretrained(Integrator):
    reads = "table"
    uses_unlabelled = True

    def learn(self, inputs, y):
        SEEN.append((set(inputs.table.index), set(inputs.unlabelled.table.index)))

    def infer(self, inputs):
        return np.zeros((len(inputs), 2))


def test_unlabelled_rows_are_shown_unless_they_share_a_group_with_held_out_ones():
    study = cohort(120, integrators=["stacking", "test_plugin_inputs:Pretrained"], groups="family")
    samples = study["samples"].assign(family=np.arange(120) // 3)
    unlabelled = set(samples.index[::3]) | set(samples.index[:9])
    samples.loc[sorted(unlabelled), "y"] = None
    results = run(study | {"samples": samples})
    assert results.summary["failures"] == {}
    for _, held in results.splits.groupby("fold").sample_id:
        training = set(results.splits.sample_id) - set(held)
        apart = {s for s in unlabelled if samples.family[s] not in set(samples.family[held])}
        assert (training, apart) in SEEN


class Reconstructing(Neural):
    def network(self, shape):
        return Spy(shape)


class Spy(nn.Linear):
    def __init__(self, shape):
        super().__init__(shape.widths[0], shape.classes)
        self.shape = shape

    def forward(self, batch):
        if self.training:
            SEEN.append((self.shape.inputs, batch.inputs[0].numpy()))
        return Output(super().forward(batch.blocks[0]))


def test_a_network_is_shown_the_features_that_it_might_reconstruct():
    s = Simulator(60)
    X = s.table(s.noise(7))
    Reconstructing(full_width=True, trials=1, epochs=2).fit({"a": X}, s.labels())
    widths, shown = SEEN[-1]
    assert widths == (7,)
    assert shown == pytest.approx(((X - X.mean()) / X.std(ddof=0)).to_numpy(), abs=1e-4)


def test_an_unlabelled_row_moves_the_vae_and_no_other_method():
    study = cohort(integrators=["stacking", "vae_fusion"]) | {"protocol": QUICK["protocol"]}
    study["samples"].iloc[:15, 0] = None
    before = run(study).predictions
    study["modalities"]["a"].iloc[:15] += 2
    moved = (before.p_c1 != run(study).predictions.p_c1).groupby(before.method).any()
    pd.testing.assert_index_equal(moved.index[moved], pd.Index(["vae_fusion"], name="method"))
