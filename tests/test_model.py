import errno
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from fusebench import InputError, load_model
from fusebench.cli.models import app
from fusebench.plugins.catalogue import available
from support import cli, cohort, run


def clinical(n, seed):
    """A cohort with a confound and a text feature."""
    study = cohort(n, seed=seed, confounds=["site"])
    study["modalities"]["a"]["stage"] = np.where(study["samples"].y == "c1", "late", "early")
    study["modalities"]["a"].loc[::2, "stage"] = "unsure"
    study["samples"]["site"] = ["north", "south", "west"] * (n // 3)
    return study


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    settings = {
        "learners": [*available("learner"), "sklearn.naive_bayes:GaussianNB"],
        "integrators": ["stacking", "multi_encoder"],
        "save": ["multi_encoder"],
    }
    run(
        clinical(90, 0) | settings | {"protocol": {"folds": 2, "inner_folds": 2, "trials": 1}},
        out=folder,
    )
    return folder / "study" / "y"


@pytest.fixture
def new():
    study = clinical(90, 1)
    rename = "new_{}".format
    return {name: t.rename(index=rename) for name, t in study["modalities"].items()}, study[
        "samples"
    ].rename(index=rename)


def test_three_ways_to_predict_agree_in_new_processes_on_shuffled_columns(saved, new):
    tables, samples = new
    expected = load_model(saved / "model").predict(tables, samples)
    assert roc_auc_score(samples.y, expected.p_c1) > 0.9

    samples.to_csv("samples.csv")
    for name, table in tables.items():
        table.assign(extra=1).sample(frac=1, axis=1).sample(frac=1).to_csv(f"{name}.csv")
    cli(
        "predict",
        saved / "model",
        "--modality",
        "a=a.csv",
        "--modality",
        "b=b.csv",
        "--samples",
        "samples.csv",
        "--out",
        "cli.csv",
    )
    script = (
        "import fusebench.tracking, mlflow, pandas as pd, sys\n"
        "tables = {k: pd.read_csv(f'{k}.csv', index_col=0) for k in ('a', 'b', 'samples')}\n"
        "mlflow.pyfunc.load_model(sys.argv[1]).predict(tables).to_csv('pyfunc.csv', index=False)"
    )
    subprocess.run([sys.executable, "-c", script, saved / "model"], check=True)
    for name in ("cli.csv", "pyfunc.csv"):
        pd.testing.assert_frame_equal(
            pd.read_csv(name).sort_values("sample_id", ignore_index=True), expected, atol=1e-5
        )


def test_what_is_missing_is_named(saved, new, caplog):
    (tables, samples), model = new, load_model(saved / "model")
    assert roc_auc_score(samples.y, model.predict({"a": tables["a"]}, samples).p_c1) > 0.8
    assert caplog.messages == ["Predicting without 'b'."]
    with pytest.raises(InputError, match="'a03'"):
        model.predict({"a": tables["a"].drop(columns="a03")}, samples)
    with pytest.raises(InputError, match="'site'"):
        model.predict(tables)


def test_a_new_category_is_pointed_out_and_a_respelt_column_refused(saved, new, caplog):
    (tables, samples), model = new, load_model(saved / "model")
    model.predict({"a": tables["a"].replace("late", "IV"), "b": tables["b"]}, samples)
    [categories] = caplog.messages
    assert "'stage' has the categories 'IV'" in categories
    with pytest.raises(InputError, match="'stage' is blank or a new category in 100%"):
        model.predict({"a": tables["a"].assign(stage="IV"), "b": tables["b"]}, samples)


def test_training_samples_are_pointed_out_without_the_model_holding_their_ids(saved, caplog):
    training = clinical(90, 0)
    some = {name: table[:30] for name, table in training["modalities"].items()}
    load_model(saved / "model").predict(some, training["samples"])
    assert "30 of the 30 samples have the ids of training samples" in caplog.text
    moved = load_model(shutil.copytree(saved / "model", "moved"))
    moved.predict(training["modalities"], training["samples"])
    assert "as many as the training samples and have the same means" in caplog.text


def test_a_column_names_the_modalities_of_each_row(saved, new):
    tables, samples = new
    found = load_model(saved / "model").predict(
        {"a": tables["a"][:60], "b": tables["b"][30:]}, samples
    )
    assert list(found.modalities) == ["a"] * 30 + ["a+b"] * 30 + ["b"] * 30


def test_ids_that_differ_only_in_case_are_refused(saved, new):
    tables, samples = new
    with pytest.raises(InputError, match="NEW_S"):
        load_model(saved / "model").predict(
            {"a": tables["a"], "b": tables["b"].rename(index=str.upper)}, samples
        )


@pytest.fixture
def command(saved, new):
    """Predicts the files in `new/` with a copy of the network's model."""
    tables, samples = new
    Path("new").mkdir()
    for name, table in {**tables, "samples": samples}.items():
        table.to_csv(f"new/{name}.csv")
    shutil.copytree(saved / "models" / "multi_encoder", "model")

    def predict(*options, modalities="ab"):
        given = [f"--modality={name}=new/{name}.csv" for name in modalities]
        return CliRunner().invoke(
            app, ["predict", "model", *given, "--samples=new/samples.csv", *options]
        )

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, listeners = sys.unraisablehook, logging.getLogger("fusebench").handlers[:]
    yield predict
    sys.unraisablehook, logging.getLogger("fusebench").handlers = hook, listeners
    for number, handler in handlers.items():
        signal.signal(number, handler)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "modalities"),
    [
        (["--out=new/a.csv"], "ab"),
        (["--out=new/samples.csv"], "ab"),
        (["--out=model/data/model.json"], "ab"),
        (["--out=p.csv", "--explain=new/b.csv"], "ab"),
        (["--out=p.csv", "--explain=p.csv"], "ab"),
        (["--out=p.csv", "--embeddings=new"], "ab"),
        (["--out=p.csv", "--embeddings=new"], "a"),
        (["--out=p.csv", "--embeddings=model/data"], "ab"),
        (["--out=z/joint.csv", "--embeddings=z"], "ab"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(command, options, modalities):
    before = contents()
    assert command(*options, modalities=modalities).exit_code == 2
    assert contents() == before


def test_outputs_are_replaced_together_or_not_at_all(command, monkeypatch):
    options = "--out=p.csv", "--explain=why.csv", "--embeddings=z"
    assert command(*options).exit_code == 0
    assert command(*options).exit_code == 0
    assert len(pd.read_csv("why.csv")) == 900
    assert len(pd.read_csv("z/joint.csv")) == 90
    before = contents()

    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    done = command(*options, modalities="a")
    assert (done.exit_code, "the disk is full" in done.output) == (1, True)
    assert contents() == before


def test_a_confound_may_be_blank_where_its_modality_is_absent(caplog):
    study = cohort()
    study["samples"]["motion"] = np.r_[np.full(20, np.nan), np.linspace(0, 1, 70)]
    tables = study["modalities"] | {"b": study["modalities"]["b"][20:]}
    run(
        study | {"modalities": tables | {"b": {"path": tables["b"], "confounds": "motion"}}},
        out=".",
    )
    load_model("study/y/model").predict(tables, study["samples"])
    assert "motion" not in caplog.text
    load_model("study/y/model").predict(study["modalities"], study["samples"])
    assert "'motion' is blank" in caplog.text


def test_a_text_feature_has_no_direction():
    features = run(clinical(90, 0), explain=True).features
    assert list(features.feature[features.direction_c1.isna()].unique()) == ["stage"]


def test_one_sample_alone_and_the_threshold(saved, new):
    (tables, samples), model = new, load_model(saved / "model")
    everyone = model.predict(tables, samples, threshold=True).set_index("sample_id")
    alone = model.predict({name: table.iloc[[7]] for name, table in tables.items()}, samples)
    assert alone.p_c1[0] == pytest.approx(everyone.p_c1.iloc[7], abs=1e-5)
    k = model.card.classes.index(model.card.positive)
    assert (everyone.prediction == model.card.positive).equals(
        everyone[f"p_{model.card.positive}"] >= model.card.thresholds[k]
    )


def test_a_network_gives_embeddings_and_holds_no_training_rows(saved, new):
    network = load_model(saved / "models" / "multi_encoder")
    assert {space: t.shape for space, t in network.embeddings(*new).items()} == {
        "joint": (90, 8),
        "a": (90, 32),
        "b": (90, 32),
    }
    assert (network.card.holds_training_rows, network.integrator.rows) == (False, {})
    assert load_model(saved / "model").card.holds_training_rows


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", {"format": 99}, "format 99"),
        ("objects.json", {"object": ["planted", "Planted", {"dict": []}]}, "no installed plugin"),
        ("objects.json", {"object": ["fusebench.core.fold", "replace", {"dict": []}]}, "no class"),
        ("arrays.npz", "cut short", "damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_model_is_refused(saved, file, content, message):
    shutil.copytree(saved / "model", "model")
    Path("model/data", file).write_text(json.dumps(content))
    Path("planted.py").write_text("open('imported', 'w')")
    sys.path.append(str(Path.cwd()))
    with pytest.raises(InputError, match=message):
        load_model("model")
    assert not Path("imported").exists()
