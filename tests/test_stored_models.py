"""What a saved model's folder holds, and what it takes to read it back."""

import json
import shutil
import subprocess
import sys
import tarfile
from hashlib import md5, sha1, sha256
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fusebench import InputError, load_model
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.model import archive
from fusebench.plugins.catalogue import available
from support import DATA, cohort, run

TABLES = {"a": "a.csv", "b": "b.csv"}
PLUGIN = """
import threading
from collections import OrderedDict

import torch
from torch import nn

from fusebench import Integrator


class Head(nn.Module):
    def __init__(self, columns, classes):
        super().__init__()
        layers = OrderedDict(linear=nn.Linear(columns, 8), norm=nn.BatchNorm1d(8), act=nn.ReLU())
        self.body = nn.Sequential(layers)
        self.attend = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.0, batch_first=True)
        self.out = nn.Linear(8, classes)

    def forward(self, x):
        return self.out(self.attend(self.body(x)[:, None])[:, 0])


class Net(Integrator):
    reads = "features"
    top = 5

    def learn(self, inputs, y):
        torch.manual_seed(self.seed)
        X = torch.cat([torch.tensor(block) for block in inputs.blocks], dim=1)
        self.scale_ = X.std(dim=0).to(torch.bfloat16)
        self.net_ = Head(X.shape[1], inputs.classes)
        for _ in range(30):
            self.net_.zero_grad()
            nn.functional.cross_entropy(self.net_(X / self.scale_), torch.tensor(y)).backward()
            for p in self.net_.parameters():
                p.data -= 0.1 * p.grad
        self.best_ = self.net_.eval().state_dict()

    def infer(self, inputs):
        X = torch.cat([torch.tensor(block) for block in inputs.blocks], dim=1)
        with torch.no_grad():
            return self.net_(X / self.scale_).numpy()
"""
PIPELINE = """
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

pipeline = make_pipeline(
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["stage"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector("^a0")),
    ),
    LogisticRegression(),
)
"""


def unpacked(path):
    with tarfile.open(DATA / path) as packed:
        packed.extractall(filter="data")
    return sorted(card.parents[1] for card in Path("models").rglob("model.json"))


def predicts_what_it_did(folder):
    model, expected = load_model(folder), pd.read_csv(folder / "expected.csv")
    found = model.predict({name: TABLES[name] for name in model.features}, "samples.csv")
    pd.testing.assert_frame_equal(
        found[expected.columns], expected, atol=1e-4, rtol=1e-4, obj=str(folder)
    )


@pytest.mark.parametrize(("file", "count"), [("models.tar.xz", 13), ("scikit_learn.tar.xz", 1)])
def test_models_of_format_1_predict_what_they_did(file, count):
    folders = unpacked(f"format_1/{file}")
    assert len(folders) == count
    for folder in folders:
        predicts_what_it_did(folder)


def test_a_model_of_format_1_refuses_other_units_explains_and_saves_as_format_2():
    unpacked("format_1/models.tar.xz")
    model, b = load_model("models/stacking"), pd.read_csv("b.csv", index_col=0)
    for factor in (1000, 0.001):
        with pytest.raises(InputError, match="In 'b'"):
            model.predict({"a": "a.csv", "b": b * factor}, "samples.csv")
    assert model.explain(TABLES, "samples.csv").sample_id.nunique() == 12
    model.save(again := Path("again"))
    assert load_model(again).card.format == 2
    shutil.copy("models/stacking/expected.csv", again)
    predicts_what_it_did(again)


def test_models_of_format_2_predict_what_they_did():
    folders = unpacked("format_2/models.tar.xz")
    assert {folder.parent.name for folder in folders} == {
        "classification",
        "regression",
        "survival",
    }
    assert {folder.name for folder in folders} == {*available("integrator"), "panel-3"}
    for folder in folders:
        predicts_what_it_did(folder)


def everything_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    parts = [path.read_bytes() for path in files]
    for path in filter(is_zipfile, files):
        with ZipFile(path) as packed:
            parts += map(packed.read, packed.namelist())
    return b"".join(parts)


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    """A study with the default learners, in which much could give a patient away."""
    study, folder = cohort(60, confounds=["ward"], groups="family"), tmp_path_factory.mktemp("own")
    rename = "MRN-{}".format
    tables = {name: table.rename(index=rename) for name, table in study["modalities"].items()}
    tables["a"]["history"] = ["the mayor, a zebra bite", *["none"] * 30, *["smoker"] * 29]
    samples = study["samples"].rename(index=rename)
    samples["ward"] = ["Dr Rare's private room", *["east", "west"] * 29, "east"]
    samples["family"] = [f"Family-{row // 2}" for row in range(60)]
    del study["learners"]
    study |= {"modalities": tables, "samples": samples, "integrators": ["stacking"]}
    run(study, out=folder)
    return study, folder / "study" / "y" / "model"


def test_a_default_model_holds_no_id_digest_or_rare_category(patients):
    study, folder = patients
    held, ids = everything_in(folder), study["samples"].index
    secrets = [*ids, *study["samples"].family, "zebra", "Dr Rare"]
    for digest in (md5, sha1, sha256):
        secrets += [digest(sample.encode()).hexdigest()[:12] for sample in ids]
    assert b"smoker" in held
    assert [secret for secret in secrets if secret.encode() in held] == []


def test_a_default_model_holds_no_rows_and_one_that_does_says_so(patients):
    def rows_found(folder):
        """In any array, by two neighbouring values of a row or of a column, raw or prepared."""
        model, held = load_model(folder), everything_in(folder)
        samples = model.read(study["modalities"], study["samples"])
        prepared = NewRows(samples).prepared(model.integrator.preparations["b"])
        for values in (samples.modalities["b"].read(), prepared):
            for dtype in (np.float32, float):
                pairs = [*values[:, :2].astype(dtype), *values[:2].T.astype(dtype)]
                if any(pair.tobytes() in held for pair in pairs):
                    return True
        return False

    study, default = patients
    run(study | {"learners": ["knn"]}, out=".")
    for folder, holds in ((default, False), (Path("study/y/model"), True)):
        assert rows_found(folder) == load_model(folder).card.holds_training_rows == holds


def test_baselines_are_saved_inside_the_model_and_share_its_arrays(patients):
    folder = patients[1]
    model = load_model(folder)
    assert list(model.baselines) == ["single:a", "single:b"]
    assert not (folder.parent / "models").exists()
    archive.write(Path(), model.integrator)
    alone = Path(archive.ARRAYS).stat().st_size
    archive.write(Path(), [model.integrator, *map(tuple, load_model(folder).baselines.values())])
    assert Path(archive.ARRAYS).stat().st_size < 1.1 * alone


def test_a_default_model_loads_without_torch_or_skops(patients):
    script = (
        "import fusebench, sys; fusebench.load_model(sys.argv[1])\n"
        "assert not {'torch', 'skops', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, patients[1]], check=True)


def test_with_a_test_set_the_saved_model_is_the_one_that_was_scored():
    study = cohort()
    study["samples"]["test"] = ["train"] * 60 + ["test"] * 30
    protocol = study["protocol"] | {"test_column": "test"}
    del protocol["folds"]
    scored = run(study | {"protocol": protocol}, out=".").predictions.query("method == 'stacking'")
    model = load_model("study/y/model")
    found = model.predict({name: table[60:] for name, table in study["modalities"].items()})
    assert model.card.training_samples == 60
    np.testing.assert_allclose(found.p_c1, scored.p_c1, atol=1e-5)


@pytest.fixture
def plugin(monkeypatch):
    """Writes a module beside the study, and forgets it afterwards."""

    def write(name, source):
        Path(f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(Path.cwd())
        written.append(name)
        return import_module(name)

    written = []
    yield write
    for name in written:
        del sys.modules[name]


def test_a_torch_module_is_saved_as_arrays_and_needs_its_plugin_trusted(plugin):
    study, new = cohort(shift=1.5), cohort(shift=1.5, seed=1)
    net = plugin("own_net", PLUGIN).Net(inner_folds=2).fit(study["modalities"], study["samples"].y)
    archive.write(Path(), net.fitted_)
    assert "skops" not in Path(archive.TREE).read_text()
    with pytest.raises(InputError, match="own_net"):
        archive.read(Path())
    loaded = archive.read(Path(), ["own_net"])
    found = loaded.predict(NewRows(Samples.of(new["modalities"])))
    np.testing.assert_array_equal(found, net.predict_proba(new["modalities"]))
    assert roc_auc_score(new["samples"].y, found[:, 1]) > 0.9
    assert list(loaded.method.best_) == list(net.best_)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("threading.Lock()", r"`Net.cache_` holds a _thread.lock"),
        ("{'f': lambda x: x}", r"`Net.cache_` holds a builtins.function"),
        ("torch.optim.SGD(nn.Linear(2, 2).parameters())", r"`Net.cache_` holds a torch.optim"),
        ("[net]", r"`Net.cache_` holds a own_net.Net.*refers back"),
    ],
)
def test_what_cannot_be_saved_is_named(plugin, value, message):
    module = plugin("own_net", PLUGIN)
    net = module.Net()
    net.cache_ = eval(value, vars(module) | {"net": net})
    with pytest.raises(InputError, match=message):
        archive.write(Path(), net)


@pytest.mark.parametrize(
    "node",
    [
        {"torch": {"tuple": ["activation", "load"]}},
        {"torch": {"tuple": ["dtype", "load"]}},
        {"object": ["torch.serialization", "_open_file", {"dict": []}]},
        {"object": ["torch.nn.modules.module", "torch.load", {"dict": []}]},
    ],
)
def test_no_other_part_of_torch_is_reached_from_a_file(node):
    archive.write(Path(), None)
    Path(archive.TREE).write_text(json.dumps(node))
    with pytest.raises(ValueError, match=r"torch has no|no installed plugin|no class"):
        archive.read(Path())


def test_scikit_learn_as_a_learner_and_as_an_integrator_is_saved(plugin):
    def staged(seed):
        study = cohort(shift=1.5, seed=seed)
        study["modalities"]["a"]["stage"] = ["I", "II", "III"] * 30
        return study

    pipeline = plugin("own_pipeline", PIPELINE).pipeline
    settings = {
        "integrators": ["stacking", "own_pipeline:pipeline"],
        "learners": ["sklearn.naive_bayes:GaussianNB"],
        "save": ["pipeline"],
    }
    study, new = staged(0), staged(1)
    assert not run(study | settings, out=".").summary["failures"]
    stacked = load_model("study/y/model").predict(new["modalities"])
    assert roc_auc_score(new["samples"].y, stacked.p_c1) > 0.9

    model = load_model("study/y/models/pipeline")
    found = model.predict(new["modalities"])
    alone = pipeline.fit(study["modalities"]["a"], study["samples"].y)
    expected = pd.Series(alone.predict_proba(new["modalities"]["a"])[:, 1])
    assert found.p_c1.corr(expected, "spearman") > 0.999
    with pytest.raises(InputError, match="'a00' is about"):
        model.predict({"a": new["modalities"]["a"].eval("a00 = a00 * 1000")})
    with pytest.raises(InputError, match="cannot be explained"):
        model.explain(new["modalities"])
