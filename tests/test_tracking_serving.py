"""A saved model in MLflow's hands: served, loaded by name, and run where fusebench is absent."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
import requests

from fusebench import InputError, load_model
from fusebench.model import signature
from fusebench.model.pyfunc import write_flavour
from support import DATA, cli, client, cohort, parents, run, write
from tracking_support import SURVIVAL, mlflow_server, of_every_kind

PLUGIN = """
from fusebench import LateFusion


class Even(LateFusion):
    def infer(self, inputs):
        from lab.weights import even

        return inputs.average(even(inputs.votes.shape[1]))
"""
WEIGHTS = "import filelock, numpy, openpyxl\n\neven = lambda n: numpy.full(n, 1 / n)\n"


def clinical(n, seed):
    """A cohort with a confound and a text feature."""
    study = cohort(n, seed=seed, confounds=["site"])
    study["modalities"]["a"]["stage"] = ["early", "late"] * (n // 2)
    study["samples"]["site"] = ["north", "south", "west"] * (n // 3)
    return study


def flat(tables):
    """Side by side, under the names of the signature."""
    table = pd.concat([own.add_prefix(f"{name}/") for name, own in tables.items()], axis=1)
    return table.rename_axis("sample_id").reset_index()


def assert_same(found, expected):
    """`found` has the rows of `expected`, in any order."""
    found, expected = (t.sort_values("sample_id", ignore_index=True) for t in (found, expected))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, check_dtype=False)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run(clinical(90, 0), track=True, out="out")
        patch.setenv("MLFLOW_TRACKING_URI", client().tracking_uri)
        [parent] = parents(client())
        mlflow.register_model(f"models:/{parent.outputs.model_outputs[0].model_id}", "diagnosis")
    return folder


@pytest.fixture(scope="module")
def model(project):
    return project / "out/study/y/model"


@pytest.fixture(scope="module")
def invoke(project):
    """Posts to `mlflow models serve`, started as docs/mlflow.md shows."""
    command = ["models", "serve", "-m", "models:/diagnosis/1", "--env-manager", "local"]
    uri = "sqlite:///mlruns/mlflow.db"
    with mlflow_server(project, *command, MLFLOW_TRACKING_URI=uri) as address:
        yield lambda **request: requests.post(f"{address}/invocations", timeout=120, **request)


@pytest.fixture
def new():
    """Tables in no order, with ids that look like numbers, a blank, and missing modalities."""
    study = clinical(90, 1)
    tables = study["modalities"] | {"samples": study["samples"][["site"]]}
    ids = pd.Index([f"{7 * row % 90:03}" for row in range(90)], name="sample_id")
    tables = {name: table.set_axis(ids) for name, table in tables.items()}
    tables["a"].iloc[5, 2] = np.nan
    return tables | {"a": tables["a"].iloc[2:], "b": tables["b"].iloc[:-3]}


def split(table):
    return {"dataframe_split": json.loads(table.to_json(orient="split", index=False))}


def answer(response):
    assert response.ok, response.text
    return pd.DataFrame(response.json()["predictions"])


def test_the_scoring_server_answers_as_fusebench_predict_does(model, invoke, new):
    for name, table in new.items():
        table.to_csv(f"{name}.csv")
    files = ["--modality", "a=a.csv", "--modality", "b=b.csv", "--samples", "samples.csv"]
    cli("predict", model, *files, "--out", "cli.csv")
    expected = pd.read_csv("cli.csv", dtype={"sample_id": str}, keep_default_na=False)
    table = flat(new).sample(frac=1, axis=1, random_state=0)
    as_json = answer(invoke(json=split(table)))
    as_csv = answer(invoke(data=table.to_csv(index=False), headers={"Content-Type": "text/csv"}))
    for found in (as_json, as_csv):
        assert found.sample_id.tolist() == table.sample_id.tolist()
        assert_same(found, expected)
    assert list(as_json) == mlflow.models.Model.load(model).get_output_schema().input_names()


def test_the_server_takes_whole_modalities_and_the_options_of_predict(model, invoke, new):
    ids = new["b"].index[:4]
    records = [
        {"sample_id": name, "b": new["b"].loc[name].to_dict(), "samples/site": site}
        for name, site in new["samples"].site[ids].items()
    ]
    found = answer(invoke(json={"dataframe_records": records, "params": {"threshold": True}}))
    expected = load_model(model).predict({"b": new["b"].loc[ids]}, new["samples"], threshold=True)
    assert_same(found, expected)


def test_the_server_refuses_shifted_samples_unless_told_otherwise(model, invoke, new):
    new["a"] = new["a"].assign(**new["a"].select_dtypes("number") * 1000 + 500)
    request = split(flat(new))
    refusal = invoke(json=request)
    assert (refusal.status_code, "restandardise" in refusal.text) == (400, True)
    found = answer(invoke(json=request | {"params": {"shifted": "restandardise"}}))
    assert_same(found, load_model(model).predict(new, shifted="restandardise"))


def test_the_server_says_what_is_wrong_and_opens_no_file(invoke, new):
    new["b"].to_csv(path := Path("b.csv").absolute())
    table = flat(new)
    faults = {
        "'a03'": table.drop(columns="a/a03"),
        "of its own": table.assign(sample_id="one"),
        "have no value that the model reads": table.rename(columns=lambda name: name[2:]).assign(
            sample_id=table.sample_id
        ),
        "must be an object": pd.DataFrame({"b": [str(path)], "samples/site": "west"}),
    }
    for message, given in faults.items():
        response = invoke(json=split(given))
        assert response.status_code == 400
        assert message in response.json()["message"].rpartition("Error: ")[2]


def test_a_registered_model_takes_a_dict_of_tables_or_a_flat_one(project, model, new, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client(project).tracking_uri)
    loaded = mlflow.pyfunc.load_model("models:/diagnosis/1")
    expected = load_model(model).predict(new)
    assert_same(loaded.predict(new), expected)
    table = flat(new)
    assert_same(loaded.predict(table.set_index("sample_id")), expected)
    assert loaded.predict(table.drop(columns="sample_id")).p_c1.equals(loaded.predict(table).p_c1)

    both = table.dropna()
    skipping = loaded.predict(both.assign(skip_modalities=[["a"]] * len(both)))
    assert_same(skipping, loaded.predict(both.filter(regex="^[^a]")))
    with pytest.raises(InputError, match="'c'"):
        loaded.predict(both.assign(skip_modalities=[["c"]] * len(both)))


@pytest.mark.parametrize(("target", "options"), [("score", {}), (SURVIVAL, {"times": [30, 60.5]})])
def test_the_signature_of_every_kind_and_of_a_panel_is_true(target, options):
    run(of_every_kind(target=target, integrators=["stacking"], panel=[3]), out="out")
    [results], tables = Path("out/study").glob("*/"), cohort(seed=1)["modalities"]
    for name, features in (("model", 132), ("models/panel-3", 3)):
        saved, loaded = load_model(results / name), mlflow.pyfunc.load_model(results / name)
        columns = [own for own in loaded.metadata.get_input_schema().input_names() if "/" in own]
        assert len(columns) == features
        table = flat(tables)[["sample_id", *columns]]
        outputs = mlflow.models.infer_signature(loaded.predict(table)).inputs
        assert outputs == loaded.metadata.get_output_schema()
        needed = {modality: tables[modality] for modality in saved.features}
        assert_same(loaded.predict(table, options), saved.predict(needed, **options))


def test_a_wide_modality_is_one_column_of_the_signature(model, new, monkeypatch):
    monkeypatch.setattr(signature, "MOST_COLUMNS", 50)
    saved = load_model(model)
    saved.save(Path("wide"))
    write_flavour(saved, Path("wide"))
    loaded = mlflow.pyfunc.load_model("wide")
    names = loaded.metadata.get_input_schema().input_names()
    assert [name for name in names if name.startswith("b")] == ["b"]
    table = flat({name: new[name] for name in ("samples", "a")})
    table["b"] = table.sample_id.map(new["b"].to_dict("index"))
    assert_same(loaded.predict(table), saved.predict(new))


def test_a_model_ships_source_alone_and_the_same_each_time(model):
    names = ZipFile(model / "code/source.zip").namelist()
    assert {Path(name).suffix for name in names} == {".py"}
    assert not [name for name in names if "studies" in Path(name).parts]
    assert sum(path.stat().st_size for path in (model / "code").glob("*.*")) < 500_000
    Path("again").mkdir()
    write_flavour(load_model(model), Path("again"))
    for path in filter(Path.is_file, Path("again").rglob("*")):
        assert path.read_bytes() == (model / path.relative_to("again")).read_bytes()


def test_a_large_library_is_required_by_the_models_that_use_it_alone():
    methods = {"integrators": ["stacking", "early_mlp"], "save": ["early_mlp"]}
    run(cohort(learners=["lightgbm"], ablations=False, **methods), out="out")
    for folder, used in (("model", "lightgbm"), ("models/early_mlp", "torch")):
        lines = Path("out/study/y", folder, "requirements.txt").read_text().split()
        assert {line.partition("==")[0] for line in lines} & {"lightgbm", "torch"} == {used}
        assert not [line for line in lines if "+" in line]  # no index has `2.13.0+cpu`


def test_a_model_with_a_plugin_predicts_where_neither_it_nor_fusebench_is_installed():
    Path("study/lab").mkdir(parents=True)
    Path("study/even.py").write_text(PLUGIN)
    Path("study/lab/weights.py").write_text(WEIGHTS)
    Path("study/lab/private.py").write_text("")
    study = cohort(integrators=["even:Even"], learners=["ridge", "sklearn.naive_bayes:GaussianNB"])
    run(write(study, "study"), out="out")
    model, tables = Path("out/study/y/model"), cohort(seed=1)["modalities"]
    expected = load_model(model, trust=["even"]).predict(tables)
    assert "lab/private.py" not in ZipFile(model / "code/source.zip").namelist()

    required = {
        line.partition("==")[0] for line in (model / "requirements.txt").read_text().split()
    }
    assert {"mlflow", "scikit-learn", "openpyxl"} < required
    absent = ("fusebench", "torch", "lightgbm", "xgboost", "shap")
    assert required.isdisjoint(absent)
    assert "fusebench==" not in (model / "conda.yaml").read_text()
    Path("libraries").mkdir()
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if not library.name.startswith(absent):
            Path("libraries", library.name).symlink_to(library)

    flat(tables).to_csv("new.csv", index=False)
    # -S leaves out the real site-packages, and with it the installed fusebench.
    command = [sys.executable, "-S", "-m", "mlflow", "models", "predict", "-m", model]
    command += ["-i", "new.csv", "-t", "csv", "--env-manager", "local"]
    environment = os.environ | {"PYTHONPATH": str(Path("libraries").absolute())}
    printed = subprocess.check_output(command, env=environment, text=True)
    assert_same(pd.DataFrame(json.loads(printed)["predictions"]), expected)


def test_mlflow_loads_a_model_of_format_1():
    with tarfile.open(DATA / "format_1" / "models.tar.xz") as archive:
        archive.extractall(filter="data")
    tables = {name: pd.read_csv(f"{name}.csv", index_col=0) for name in ("a", "b", "samples")}
    loaded = mlflow.pyfunc.load_model("models/stacking")
    expected = pd.read_csv("models/stacking/expected.csv")
    for given in (tables, flat(tables)):
        assert_same(loaded.predict(given)[expected.columns], expected)
