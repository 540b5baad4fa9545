"""Every built-in integrator keeps the contract, and does what defines it."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from fusebench import Batch, InputError, Inputs
from fusebench.core import devices
from fusebench.core.devices import usable_device
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.outcomes import Classification
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.simulate import Simulator
from fusebench.study.schema import Method
from fusebench.testing import check_integrator
from fusebench_integrators.early_linear import relevance
from fusebench_integrators.two_tower import TEMPERATURE, info_nce
from fusebench_integrators.vae_fusion import product_of_experts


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
    gains = np.sqrt(relevance(inputs, y)) / inputs.lengths()
    assert gains[0] > 2 * gains[1]
    X = np.hstack([block * gain for block, gain in zip(inputs.blocks, gains, strict=True)])
    assert np.diff(model.infer(inputs.through(model.entry_)))[:, 0] == pytest.approx(
        X @ LogisticRegression(tol=1e-8).fit(X, y).coef_[0], abs=1e-3
    )


def test_a_noise_modality_is_tuned_to_a_lower_weight():
    s = Simulator(300)
    y = s.labels()
    chosen = (
        build("kernel_fusion")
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


@pytest.mark.parametrize("name", ["early_mlp", "multi_encoder"])
def test_networks_find_a_few_features_among_thousands(name):
    s = Simulator(500)
    y = s.labels()
    X = joined(s, a=s.planted(y, 3000, 4, 0.9), b=s.planted(y, 3000, 4, 0.9))
    assert held_out_auroc(build(name).set_params(trials=1), X, y, 200) > 0.88


def test_priority_leaves_to_a_copy_only_what_the_reference_left():
    s = Simulator(300)
    signal = s.noise(1)[:, 0]
    clinic = s.loaded(signal, 3, 3, 2.0)
    X, y = joined(s, clinic=clinic, copy=clinic + 0.1 * s.noise(3)), s.quantity(2 * signal)
    for first, second in (("clinic", "copy"), ("copy", "clinic")):
        model = build("priority", reference=[first]).fit(X, y)
        sizes = {m: np.abs(reader.weights).sum() for m, reader in model.fitted_.readers.items()}
        assert model.order_ == [first, second]
        assert sizes[first] > 5 * sizes[second]


def test_the_product_of_experts_is_the_normalised_product_of_their_densities():
    grid = np.linspace(-8, 8, 4001)
    density = norm.pdf(grid) * norm.pdf(grid, 1, 0.5) * norm.pdf(grid, -2, 2)
    mean = np.average(grid, weights=density)
    found = product_of_experts(
        torch.tensor([[[1.0], [-2], [9]]]), torch.tensor([[[4], [0.25], [0]]])
    )
    assert list(map(float, found)) == pytest.approx(
        [mean, np.average((grid - mean) ** 2, weights=density)]
    )


def test_the_vae_reconstructs_a_modality_from_the_other():
    s = Simulator(400)
    shared = 3 * s.noise(3)
    X = joined(s, a=s.embedding(shared, 20, 0), b=s.embedding(shared, 20, 0))
    model = build("vae_fusion", full_width=True, pretraining=150).set_params(trials=1)
    model.fit(X[:300], s.labels()[:300])  # labels that say nothing
    latent = torch.tensor(model.embeddings({"a": X.a[300:]})["joint"].to_numpy())
    guessed = model.fitted_.method.trained().decoders[1](latent).detach().numpy()
    assert np.corrcoef(guessed.ravel(), (X.b[300:] / X.b.std()).to_numpy().ravel())[0, 1] > 0.5


def test_a_new_sample_attaches_to_its_nearest_training_samples():
    s = Simulator(100)
    y = s.labels()
    X = joined(s, a=s.planted(y, 6, 2, 2))
    fitted = (
        build("graph_fusion", neighbours=3, guided=False)
        .set_params(trials=1)
        .fit(X[:80], y[:80])
        .fitted_
    )
    [graph], [new] = (
        fitted.method.trained().graphs,
        fitted.inputs(NewRows(Samples.of(X[80:]))).blocks,
    )
    nearest = np.sort(cdist(new, graph.nodes, "cosine").argsort(axis=1)[:, :3])
    assert graph.edges(torch.tensor(new)).nonzero()[:, 1].tolist() == nearest.ravel().tolist()
    assert len(graph.nodes) == 80
    assert fitted.holds_training_rows()


def test_auto_falls_back_to_the_cpu_on_a_gpu_that_cannot_compute(monkeypatch):
    def unusable(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(devices, "_gpu_fault", devices._gpu_fault.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", unusable)
    assert usable_device("auto") == "cpu"
    with pytest.raises(InputError, match="no kernel image"):
        usable_device("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(InputError, match="no GPU"):
        usable_device("cuda")
