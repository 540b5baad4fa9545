"""Every built-in integrator keeps the contract, and does what defines it."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from fusebench import Batch, InputError, Inputs
from fusebench.core.devices import usable_device
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.simulate import Simulator
from fusebench.study.schema import Method
from fusebench.testing import check_integrator
from fusebench_integrators.two_tower import TEMPERATURE, info_nce


def build(name, **params):
    return registry.build("integrator", Method(use=name, params=params)).set_params(inner_folds=3)


def joined(s, **modalities):
    return pd.concat({name: s.table(values, name) for name, values in modalities.items()}, axis=1)


def held_out_auroc(model, X, y, cut):
    return roc_auc_score(y[cut:], model.fit(X[:cut], y[:cut]).predict_proba(X[cut:])[:, 1])


def blocks_of(*blocks):
    n, centred = len(blocks[0]), tuple(block - block.mean(axis=0) for block in blocks)
    return Inputs(
        np.ones((n, len(blocks)), bool),
        centred,
        np.zeros((n, 0, 2)),
        np.zeros((0, 2)),
        np.zeros(0, int),
        Classification(2),
    )


def votes_of(*shifts, n=600):
    s = Simulator(n)
    y = s.labels()
    log_odds = np.column_stack(
        [d * (d * (y - 0.5) + s.noise(1)[:, 0]) if d else s.noise(1) for d in shifts]
    )
    p = 1 / (1 + np.exp(-log_odds))
    priors, owners = np.full((len(shifts), 2), 0.5), np.zeros(len(shifts), int)
    return Inputs(
        np.ones((n, 1), bool), (), np.stack([1 - p, p], axis=2), priors, owners, Classification(2)
    ), y


@pytest.mark.parametrize("name", available("integrator"))
def test_the_contract(name):
    check_integrator(build(name))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("stacking", {"meta": "logistic"}),
        ("stacking", {"meta": "ridge"}),
        ("early_mlp", {"full_width": True}),
    ],
)
def test_the_contract_with_other_settings(name, params):
    check_integrator(build(name, **params))


def test_an_integrator_works_alone_and_joins_by_id():
    s = Simulator(120)
    y = pd.Series(np.array(["no", "yes"])[codes := s.labels()], s.ids)
    X = joined(s, a=s.planted(codes, 5, 3, 1.5), b=s.noise(5))
    model = build("stacking").set_params(learners=["ridge", GaussianNB()])
    assert cross_val_score(model, X, y, cv=3, scoring="roc_auc").min() > 0.85
    expected = model.fit(X, y).predict_proba(X)
    assert model.fit({"b": X.b, "a": X.a[::-1]}, y[::-1]).predict_proba(X) == pytest.approx(
        expected
    )
    with pytest.raises(InputError, match="Series indexed by id"):
        model.fit({"b": X.b, "a": X.a[::-1]}, y.to_numpy())


def test_late_fusion_weighs_its_members_as_defined():
    inputs, y = votes_of(0, 1.5, 1.5, 0)
    averaging, selection, stacking = (
        build(name) for name in ("averaging", "selection", "stacking")
    )
    for model in (averaging, selection, stacking):
        model.learn(inputs, y)
    assert averaging.infer(inputs) == pytest.approx(inputs.votes.mean(axis=1))
    assert selection.weights_[[1, 2]].sum() > 0.9
    assert stacking.weights_ == pytest.approx(
        [0, 1, 1, 0], abs=0.25
    )  # independent evidence adds up


def test_cooperative_spans_early_to_late_fusion():
    s = Simulator(100)
    y = s.labels()
    inputs = blocks_of(s.planted(y, 6, 2, 1), s.planted(y, 9, 2, 1))
    a, b = (block / length for block, length in zip(inputs.blocks, inputs.lengths(), strict=True))

    def fitted(agreement):
        model = build("cooperative", agreement=agreement, penalty=2.0)
        model.learn(inputs, y)
        return model.infer(inputs.through(model.entry_))[:, 1]

    def ridge(X, penalty):
        return Ridge(penalty).fit(X, y - y.mean()).predict(X)

    assert fitted(0.0) == pytest.approx(ridge(np.hstack([a, b]), 2), abs=1e-4)
    assert fitted(1.0) == pytest.approx((ridge(a, 1) + ridge(b, 1)) / 2, abs=1e-4)


def test_early_linear_is_logistic_regression_on_the_concatenation():
    s = Simulator(100)
    y = s.labels()
    inputs = blocks_of(s.planted(y, 6, 2, 1), s.noise(9))
    model = build("early_linear").having(modalities_=("a", "b"))
    model.learn(inputs, y)
    X = np.hstack(
        [block / length for block, length in zip(inputs.blocks, inputs.lengths(), strict=True)]
    )
    assert np.diff(model.infer(inputs.through(model.entry_)))[:, 0] == pytest.approx(
        X @ LogisticRegression(tol=1e-8).fit(X, y).coef_[0], abs=1e-3
    )


@pytest.mark.parametrize("name", ["early_linear", "kernel_fusion"])
def test_a_noise_modality_is_tuned_to_a_lower_weight(name):
    s = Simulator(300)
    y = s.labels()
    chosen = (
        build(name)
        .fit(joined(s, signal=s.planted(y, 10, 5, 0.7), noise=s.noise(60)), y)
        .fitted_.search.params
    )
    assert chosen["weight[signal]"] > 2 * chosen["weight[noise]"]


def test_kernel_fusion_sees_a_change_in_variance():
    s = Simulator(400)
    y = s.labels()
    assert (
        held_out_auroc(
            build("kernel_fusion"), joined(s, a=s.noise(5) * (1 + y[:, None]), b=s.noise(5)), y, 300
        )
        > 0.85
    )


def test_block_pls_keeps_just_the_planted_features():
    s = Simulator(200)
    y = s.labels()
    model = build("block_pls", keep=5, components=1).fit(
        joined(s, a=s.planted(y, 80, 5, 1.2), b=s.planted(y, 40, 5, 1.2)), y
    )
    assert [np.flatnonzero(weights).tolist() for weights in model.fitted_.method.entry_] == [
        [0, 1, 2, 3, 4]
    ] * 2


def test_two_tower_retrieves_a_held_out_sample_s_partner():
    s = Simulator(400)
    shared = 3 * s.noise(4)
    X, y = (
        joined(s, a=s.embedding(shared, 40, 2), b=s.embedding(shared, 40, 2)),
        (shared[:, 0] > 0).astype(int),
    )
    spaces = (
        build("two_tower", alignment=1.0)
        .set_params(trials=1)
        .fit(X[:300], y[:300])
        .embeddings(X[300:])
    )
    assert (
        (spaces["a"].to_numpy() @ spaces["b"].to_numpy().T).argmax(axis=1) == np.arange(100)
    ).mean() > 0.15  # chance: 0.01


def test_info_nce_is_the_cross_entropy_of_picking_the_partner():
    a, b = torch.nn.functional.normalize(torch.randn(2, 30, 4), dim=2)
    present = torch.ones(30, 2)
    present[20:, 1] = 0
    likeness, partner = a[:20] @ b[:20].T / TEMPERATURE, torch.arange(20)
    expected = sum(torch.nn.functional.cross_entropy(x, partner) for x in (likeness, likeness.T))
    assert float(info_nce([a, b], present)) == pytest.approx(float(expected) / 2, abs=1e-5)


def test_the_gate_of_the_experts_varies_by_sample_and_masks_what_is_absent():
    s = Simulator(150)
    y = s.labels()
    X = joined(s, a=s.planted(y, 5, 2, 1), b=s.planted(y, 5, 2, 1))
    model = build("mixture_of_experts").set_params(trials=1).fit(X, y)
    X.iloc[:50, :5] = np.nan
    inputs, network = model.fitted_.inputs(NewRows(Samples.of(X))), model.fitted_.method.trained()
    batch = Batch(
        [torch.tensor(block) for block in inputs.blocks], torch.tensor(inputs.present), None, None
    )
    shares = network.shares(batch.activations(network.bias), batch.present).detach().numpy()
    assert shares[:50].tolist() == [[0, 1]] * 50
    assert shares[50:, 0].std() > 0.01


@pytest.mark.parametrize(
    "name", ["early_mlp", "multi_encoder", "hub_tokens", "token_fusion", "averaging"]
)
def test_only_joint_models_learn_an_interaction_between_modalities(name):
    s = Simulator(1640)
    a, b = s.noise(6), s.noise(6)
    auroc = held_out_auroc(
        build(name).set_params(trials=2),
        joined(s, a=a, b=b),
        (a[:, 0] * b[:, 0] > 0).astype(int),
        640,
    )
    assert auroc == pytest.approx(0.5, abs=0.06) if name == "averaging" else auroc > 0.85


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(InputError, match="no GPU"):
        usable_device("cuda")
