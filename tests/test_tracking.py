import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from fusebench.errors import RunError
from fusebench.tracking.destination import Destination
from support import (
    DATA,
    FUSEBENCH,
    background,
    client,
    cohort,
    free_port,
    listening,
    parents,
    run,
    runs,
    wait_for,
    write,
)


def artifacts(tracking, run):
    return {item.path for item in tracking.list_artifacts(run.info.run_id)}


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_runs_hold_the_whole_study():
    study = cohort(integrators=["stacking", "early_mlp"], learners=["logistic"])
    results, tracking = run(study, track=True, out="out"), client()
    parent, *children = runs(tracking)
    by_name = {child.info.run_name: child for child in children}
    assert set(by_name) == {"stacking", "early_mlp", "single:a", "single:b"}
    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {parent.info.run_id}
    assert (
        results.summary["headline"].replace("_", "&#95;").replace("<", "&#60;")
        in parent.data.tags["mlflow.note.content"]
    )
    assert artifacts(tracking, parent) == {path.name for path in Path("out/study/y").iterdir()}
    assert {
        "splits.csv",
        "study.yaml",
        "trials.csv",
        "versions.json",
        "report.html",
        "model",
    } < artifacts(tracking, parent)
    assert parent.inputs.dataset_inputs[0].dataset.digest == parent.data.params["data_digest"][:32]
    assert json.loads(Path("out/study/y/summary.json").read_text()) == results.summary

    for name, auroc in results.leaderboard.set_index("method").auroc[list(by_name)].items():
        assert by_name[name].data.metrics["auroc"] == auroc
        history = tracking.get_metric_history(by_name[name].info.run_id, "fold/auroc")
        assert [
            point.value for point in sorted(history, key=lambda point: point.step)
        ] == results.fold_scores.query("method == @name").auroc.tolist()
    assert {"loss/training", "loss/validation", "search/best_loss"} < set(
        by_name["early_mlp"].data.metrics
    )
    assert by_name["stacking"].data.params["a/logistic.budget"] == "2"
    assert len(by_name["early_mlp"].data.params["dropout"].split(",")) == 3

    [logged] = tracking.search_logged_models([parent.info.experiment_id])
    mlflow.set_tracking_uri(tracking.tracking_uri)
    try:
        version = mlflow.register_model(logged.model_uri, "classifier")
        assert (
            len(
                mlflow.pyfunc.load_model(f"models:/classifier/{version.version}").predict(
                    study["modalities"]
                )
            )
            == 90
        )
    finally:
        mlflow.set_tracking_uri(None)
    assert mlflow.telemetry.utils.is_telemetry_disabled()


def test_two_studies_start_at_once_on_a_new_mlruns():
    study = write(cohort())
    command = [*FUSEBENCH, "run", study, "--jobs", 1]
    with (
        background(*command, stdout=subprocess.DEVNULL) as first,
        background(*command, stdout=subprocess.DEVNULL) as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    assert [parent.info.status for parent in parents(client())] == ["FINISHED"] * 2


def test_a_moved_or_copied_folder_keeps_to_its_own_artifacts(tmp_path, monkeypatch):
    original, copy, moved = (tmp_path / name for name in ("my project #1 100%", "copy", "moved"))
    original.mkdir()
    monkeypatch.chdir(original)
    run(cohort(), track=True, resume=True)
    shutil.copytree(original, copy)
    before = files(original)
    monkeypatch.chdir(copy)
    run(cohort(), track=True, resume=True)
    assert files(original) == before

    shutil.rmtree(original)
    monkeypatch.chdir(copy.rename(moved))
    tracking = Destination.open().client.api
    assert ["report.html" in artifacts(tracking, parent) for parent in parents(tracking)] == [
        True,
        True,
    ]


def test_mlruns_of_format_1_opens_whole():
    with tarfile.open(DATA / "format_1" / "mlruns.tar.xz") as archive:
        archive.extractall(filter="data")
    tracking = Destination.open().client.api
    [parent] = parents(tracking)
    board = pd.read_csv(
        tracking.download_artifacts(parent.info.run_id, "leaderboard.csv"), index_col="method"
    )
    assert {r.info.run_name: r.data.metrics["auroc"] for r in runs(tracking)[1:]} == pytest.approx(
        board.auroc[board.role != "base model"].to_dict()
    )
    run(cohort(), track=True)
    assert len(parents(tracking)) == 2


def test_a_server_that_was_down_gets_everything_from_the_next_run(monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(RunError, match=f"could not be logged to {uri}"):
        run(cohort(), track=True, resume=True, out="out")
    assert Path("out/study/y/report.html").exists()

    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
    ]
    command += ["--backend-store-uri", "sqlite:///server.db", "--artifacts-destination", "served"]
    environment = os.environ | {
        "PATH": str(Path(sys.executable).parent),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with background(
        *command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        wait_for(lambda: listening(port))
        assert run(cohort(), track=True, resume=True).computed == 0
        [parent] = parents(mlflow.MlflowClient(uri))
    assert parent.info.status == "FINISHED"
    assert len(list(Path("served").rglob("MLmodel"))) == 2  # the run's, and the logged model's
    assert not Path("mlruns").exists()
