"""What the runs in a real MLflow store hold."""

import json
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.entities import ViewType

from fusebench.tracking import markdown
from fusebench.tracking.links import RunLink
from fusebench.tracking.session import log_leaderboard, log_validation
from support import ROOT, client, cohort, parents, run, runs, write
from tracking_support import SURVIVAL, artifacts, children, description, history, of_every_kind

CAVEAT = "Features were chosen with the *labels*."
FAILING = """
from fusebench import Integrator


class Failing(Integrator):
    def learn(self, inputs, y):
        raise ValueError("no luck")
"""


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """One study's results, its project folder, and the parent and child runs."""
    folder = tmp_path_factory.mktemp("project")
    study = cohort(
        integrators=["stacking", "early_mlp"],
        learners=["logistic", {"use": "knn", "params": {"top": 5}}],
        protocol={"folds": 3, "inner_folds": 3, "trials": 2, "seed": 7},
        caveats=[CAVEAT],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        results = run(study, track=True, out="out")
    [parent] = parents(client(folder))
    return results, folder, parent, children(client(folder), parent)


def test_the_parent_holds_the_verdict_and_the_files(logged):
    results, folder, parent, _ = logged
    assert results.summary["headline"] in unescape(description(parent))
    assert parent.data.metrics["gain"] == results.summary["gain"]
    written = {path.name for path in (folder / "out/study/y").glob("[!.]*")}
    assert artifacts(client(folder), parent) == written
    assert {"splits.csv", "study.yaml", "versions.json", "report.html", "model"} < written
    assert parent.inputs.dataset_inputs[0].dataset.digest == parent.data.params["data_digest"][:32]
    assert mlflow.telemetry.utils.is_telemetry_disabled()


def test_the_parent_names_the_best_method_and_does_not_pose_as_one(logged):
    results, _, parent, methods = logged
    scores = results.leaderboard.set_index("method").auroc[list(methods)]
    assert parent.data.tags["best_method"] == scores.idxmax()
    assert parent.data.metrics["best_auroc"] == scores.max()
    assert "auroc" not in parent.data.metrics
    assert f"| stacking | 90 | {scores['stacking']:.3f} |" in description(parent)


def test_each_child_holds_its_method_s_scores_and_time(logged):
    results, folder, _, methods = logged
    assert set(methods) == {"stacking", "early_mlp", "single:a", "single:b"}
    board = results.leaderboard.set_index("method")
    for name, child in methods.items():
        assert child.data.metrics["auroc"] == board.auroc[name]
        by_fold = results.fold_scores.query("method == @name").auroc.tolist()
        assert list(history(client(folder), child, "fold/auroc").values()) == by_fold
        seconds = (child.info.end_time - child.info.start_time) / 1000
        assert seconds == pytest.approx(board.seconds[name], abs=0.002)
    assert methods["stacking"].data.metrics["gain"] == pytest.approx(results.summary["gain"])


def test_the_seed_and_the_learners_settings_are_parameters(logged):
    _, _, parent, methods = logged
    assert {own.data.params["seed"] for own in (parent, *methods.values())} == {"7"}
    for own in (parent, methods["stacking"], methods["single:a"]):
        assert own.data.params["a/knn.top"] == "5"
    assert methods["stacking"].data.params["a/logistic.budget"] == "2"
    assert len(methods["early_mlp"].data.params["dropout"].split(",")) == 3


def test_a_loss_chart_runs_to_the_longest_fold(logged):
    results, folder, _, methods = logged
    folds = [fold for _, fold in results.losses.groupby("fold")]
    assert len(set(map(len, folds))) > 1
    chart = history(client(folder), methods["early_mlp"], "loss/validation")
    assert list(chart) == list(range(1, max(map(len, folds)) + 1))
    last = [fold.validation_loss.iloc[-1] for fold in folds]
    assert chart[max(chart)] == pytest.approx(sum(last) / len(last))


def test_the_logged_model_has_a_description_metrics_and_parameters(logged):
    _, folder, parent, methods = logged
    [model] = client(folder).search_logged_models([parent.info.experiment_id])
    assert "stacking, fitted to predict y from the simulated" in model.tags["mlflow.note.content"]
    assert model.params == methods["stacking"].data.params
    scores = {metric.key: metric.value for metric in model.metrics}
    assert scores["auroc"] == methods["stacking"].data.metrics["auroc"]
    assert (model.source_run_id, model.model_type) == (parent.info.run_id, "classifier")


def test_a_caveat_shows_on_every_run(logged):
    _, _, parent, methods = logged
    for own in (parent, *methods.values()):
        assert own.data.tags["caveats"] == CAVEAT
        assert CAVEAT in unescape(description(own))
        assert "*labels*" not in description(own)


@pytest.mark.parametrize(
    ("target", "metric", "model_type"),
    [("score", "r2", "regressor"), (SURVIVAL, "c_index", "survival")],
)
def test_every_kind_is_logged_with_its_reference_and_panel(target, metric, model_type):
    study = of_every_kind(target=target, integrators=["stacking"], reference=["a"], panel=[3])
    results = run(study, track=True)
    [parent] = parents(client())
    methods, board = children(client(), parent), results.leaderboard.set_index("method")
    assert set(methods) == {"stacking", "single:a", "single:b", "reference", "panel:3"}
    assert {name: own.data.metrics[metric] for name, own in methods.items()} == dict(
        board[metric][list(methods)]
    )
    assert not [key for own in runs(client()) for key in own.data.metrics if "auroc" in key]
    assert (parent.data.tags["baseline"], parent.data.params["reference"]) == ("reference", "a")
    gains = results.comparisons.set_index(["method", "baseline"]).gain
    assert methods["stacking"].data.metrics["gain"] == gains["stacking", "reference"]
    assert methods["panel:3"].data.metrics["vs_primary/gain"] == gains["panel:3", "stacking"]
    logged = {key: z for key, z in parent.data.metrics.items() if key.endswith("/z")}
    tested = results.information.dropna(subset="z")
    assert logged == {f"information/{row.modality}/z": row.z for row in tested.itertuples()} != {}

    models = client().search_logged_models([parent.info.experiment_id])
    assert {own.tags["role"] for own in models} == {"primary", "panel"}
    assert {own.model_type for own in models} == {model_type}


def test_executions_are_numbered_and_differ_in_what_decided_them():
    study = cohort(integrators=["averaging"], target=["y", "z"])
    study["samples"]["z"] = study["samples"].y
    run(study, track=True)
    client().delete_run(parents(client())[-1].info.run_id)
    run(study | {"learners": [{"use": "ridge", "params": {"top": 3}}], "margin": 0.1}, track=True)
    first, second, third = parents(client())
    names = [parent.info.run_name for parent in (first, second, third)]
    assert names == ["y (simulated) #1", "y (simulated) #2", "z (simulated) #2"]
    old, new = (children(client(), parent)["averaging"] for parent in (first, second))
    assert (new.data.tags["execution"], new.data.tags["target"]) == ("2", "y")
    assert {"a/ridge.top": "3", "margin": "0.1"}.items() <= (
        new.data.params.items() - old.data.params.items()
    )


@pytest.mark.parametrize("others", [["stacking"], []])
def test_a_method_that_fails_gets_a_failed_run_with_the_reason(others):
    Path("failing.py").write_text(FAILING)
    run(cohort(integrators=["failing:Failing", *others]), track=True)
    [parent] = parents(client())
    failed = children(client(), parent)["Failing"]
    assert (failed.info.status, description(failed)) == ("FAILED", "ValueError: no luck")
    assert "Failing failed: ValueError: no luck" in description(parent)
    assert parent.info.status == ("FINISHED" if others else "FAILED")


def test_the_runs_of_a_deleted_experiment_stay_deleted():
    run(cohort(), track=True, resume=True)
    tracking = client()
    deleted = tracking.get_experiment_by_name("study").experiment_id
    before = len(runs(tracking))
    tracking.delete_experiment(deleted)
    run(cohort(), track=True, resume=True)
    everywhere = [own.experiment_id for own in tracking.search_experiments(ViewType.ALL)]
    assert len(tracking.search_runs(everywhere)) == len(runs(tracking)) == before
    assert len(tracking.search_runs([deleted], run_view_type=ViewType.DELETED_ONLY)) == before


def test_two_studies_of_one_name_get_an_experiment_each():
    for seed, folder in enumerate(["adni", "ppmi", "adni"]):
        run(write(cohort(seed=seed % 2, integrators=["averaging"]), folder), track=True)
    assert [len(parents(client(), name)) for name in ("study", "study-ppmi")] == [2, 1]


def test_the_user_s_autolog_gets_no_run_from_a_study():
    script = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
import fusebench.tracking.backend, mlflow, support
from sklearn.naive_bayes import GaussianNB

mlflow.set_tracking_uri("sqlite:///mlruns/mlflow.db")
fusebench.tracking.backend.Backend.open()
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
support.run(support.cohort(learners=["sklearn.naive_bayes:GaussianNB"]), track=False)
print(len(mlflow.search_runs()))
GaussianNB().fit([[0.0], [1.0]], [0, 1])
print(len(mlflow.search_runs()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["0", "1"]


def test_a_session_with_a_host_logs_without_loading_mlflow_itself():
    script = f"""
import sys
sys.path.append({str(ROOT / "tests")!r})
import support
from fusebench.pipeline import execution
from fusebench.run.process import Process

host = Process()
session = execution.Session
execution.Session = lambda *given, **_: session(*given[:4], host)
support.run(support.cohort(), track=True)
host.close()
print("mlflow" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert {own.info.status for own in runs(client())} == {"FINISHED"}


def test_the_joint_leaderboard_is_a_run_that_links_the_others():
    Path("board").mkdir()
    Path("board/index.html").write_text("<p>ranks</p>")
    links = {"brca/pam50": RunLink("4", "a" * 32), "HER2+ [new]/y": RunLink("5", "b" * 32)}
    link = log_leaderboard(Path("board"), links, "Two tasks.", {"mean_rank/panel:10": 1.5}, {})
    logged = client().get_run(link.run_id)
    assert (logged.info.status, list(logged.data.metrics.values())) == ("FINISHED", [1.5])
    assert artifacts(client(), logged) == {"index.html"}
    assert {"a" * 32, "b" * 32} < set(logged.data.tags.values())
    assert f"[brca/pam50](#/experiments/4/runs/{'a' * 32}?" in description(logged)


def test_a_validation_finds_the_run_of_any_copy_of_its_model(monkeypatch):
    run(cohort(), track=True, out="out")
    run(cohort(seed=1), track=True)
    model = Path(shutil.copytree("out/study/y/model", "elsewhere/copy")).absolute()
    summary = {"headline": "It holds.", "n_samples": 40, "shifted": "accept"}
    scores = pd.DataFrame({"method": ["single:a", "stacking"], "auroc": [0.6, 0.8]})
    file = Path("summary.json").absolute()
    file.write_text(json.dumps(summary))

    logged = client().get_run(log_validation(model, summary, scores, [file]).run_id)
    origin = client().get_run(logged.data.tags["mlflow.parentRunId"])
    assert origin.info.run_name == "y (simulated) #1"
    assert logged.inputs.model_inputs[0].model_id == origin.outputs.model_outputs[0].model_id
    assert logged.data.metrics == {"auroc": 0.8, "n_samples": 40}
    assert logged.data.params["shifted"] == "accept"
    assert artifacts(client(), logged) == {"summary.json"}

    monkeypatch.chdir("elsewhere")
    logged = log_validation(model, summary, scores, [file])
    alone = client().get_run(logged.run_id)
    assert (alone.info.status, alone.data.metrics["auroc"]) == ("FINISHED", 0.8)
    assert "not found in this store" in description(alone)


def test_a_long_description_ends_at_a_whole_line():
    notes = [f"note {number} is whole." for number in range(1000)]
    *lines, _, last = markdown.document("**Verdict**", markdown.bullets(notes)).splitlines()
    assert 4900 < len("\n".join([*lines, last])) <= 5000
    assert (lines[-1].endswith("is whole."), last) == (True, "The rest is under Artifacts.")
