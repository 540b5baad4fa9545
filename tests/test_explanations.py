import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import IntegratedGradients

from fusebench import Batch
from fusebench.arrays import largest
from fusebench.core import attribution
from fusebench.core.attribution import among_classes, of_slopes, of_values
from fusebench.core.explanation import explain
from fusebench.core.fold import Fold
from fusebench.core.neural import PATH_STEPS
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.simulate import Simulator
from fusebench_integrators.multi_encoder import MultiEncoder
from support import QUICK, cohort, run


def test_planted_features_rank_above_a_wide_noise_modality():
    s = Simulator(400)
    y = s.labels()
    modalities = {
        "a": 1e4 * s.planted(y, 100, 5, 0.8),
        "b": s.planted(y, 100, 5, 0.8),
        "noise": s.noise(5000),
    }
    results = run(
        s.study(modalities, y=y)
        | {"integrators": ["stacking", "multi_encoder"], "protocol": {"trials": 2}}
    )
    planted = results.features[results.features.feature.str.fullmatch("[ab]00[0-4]")]
    found = planted[planted["rank"] <= 15].method.value_counts()
    assert found["stacking"] >= 9
    assert found["multi_encoder"] >= 6
    assert (planted.direction_1 > 0).all()
    assert planted.query("method == 'stacking'").stability.min() == 1
    shares = results.modality_shares.query("method == 'stacking'").set_index("modality").share
    assert shares.sum() == pytest.approx(1)
    assert len(results.features) == 2 * 5200


@pytest.mark.parametrize("learner", [*available("learner"), "sklearn.naive_bayes:GaussianNB"])
def test_every_learner_points_to_the_planted_features(learner):
    s = Simulator(240)
    y = s.labels((1, 1, 1))
    samples = Samples.of({"m": s.table(s.planted(y, 30, 2, 2.0))})
    fold = Fold(
        samples[:180],
        y[:180],
        Classification(3),
        {"m": registry.learners([learner])},
        inner_folds=3,
        trials=1,
    )
    [entry], prepared = fold.bank(), fold.prepared("m")
    found = entry.member.contributions(
        prepared.preparation.transform(samples[180:]), prepared.values
    ).summary
    assert set(np.argsort(-found[:, 0])[:4]) == {0, 1, 2, 3}
    assert found[:4, 1:].argmax(axis=1).tolist() == [1, 1, 2, 2]


def test_every_integrator_points_to_the_planted_features():
    study = cohort(150, shift=1.5) | QUICK | {"integrators": "all", "explain": True}
    results = run(
        study | {"protocol": {"folds": 2, "inner_folds": 2, "trials": 1}, "ablations": False}
    )
    best = results.features[results.features["rank"] <= 2]
    assert set(best.method) == set(available("integrator"))
    assert best.feature.str.fullmatch("a0[0-2]|b00[0-5]").all()
    table = results.embeddings["multi_encoder", "a"]
    held = results.splits.sample_id[results.splits.fold == "0"]
    assert set(table.sample_id[table.set == "held-out"]) == set(held)
    assert len(table) == 150


def test_integrated_gradients_equal_captum_s_and_are_complete():
    study = cohort(120)
    X = pd.concat(study["modalities"], axis=1)
    model, test = (
        MultiEncoder(trials=1).fit(X[:100], study["samples"].y[:100]).fitted_,
        NewRows(Samples.of(X[100:])),
    )
    z = tuple(torch.tensor(test.prepared(model.preparations[name])) for name in "ab")
    weights, network = (
        [torch.tensor(reader.weights) for reader in model.readers.values()],
        model.method.trained(),
    )

    def logits(*features):
        batch = Batch(list(features), torch.ones(len(features[0]), 2), None, None)
        return model.calibration.slope * network(batch.through(weights)).logits

    inputs = model.inputs(test)
    ours = sum(
        (block * slopes).sum(axis=2)
        for block, slopes in zip(inputs.blocks, model.method.slopes(inputs), strict=True)
    )
    change = (logits(*z) - logits(*(0 * own for own in z))).detach().numpy().T
    assert model.calibration.slope * ours == pytest.approx(
        change, abs=0.02 * float(np.abs(change).max())
    )

    theirs = np.stack(
        [
            IntegratedGradients(logits).attribute(z, target=k, n_steps=PATH_STEPS)[1].numpy()
            for k in range(2)
        ]
    )
    assert explain(model, test)["b"] == pytest.approx(
        attribution.of_values(z[1].numpy(), np.arange(z[1].shape[1]), theirs).summary, abs=1e-4
    )


@pytest.mark.parametrize("width", [1, 3])
def test_a_summary_of_slopes_equals_that_of_the_contributions_themselves(width):
    rng = np.random.default_rng(0)
    z, slopes = rng.normal(size=(20, 50)), among_classes(rng.normal(size=(width, 20, 50)))
    quick = of_slopes(z, width, lambda columns: slopes[:, :, columns])
    plain = of_values(z, np.arange(50), z * slopes)
    assert quick.summary == pytest.approx(plain.summary, abs=1e-6)


@pytest.mark.parametrize("count", [0, 1, 7, 40, 99])
def test_the_largest_values_are_the_start_of_a_stable_sort(count):
    values = np.random.default_rng(count).choice([0.0, 1.0, 2.0, np.nan], 40)
    assert list(largest(values, count)) == list(np.argsort(-values, kind="stable")[:count])
