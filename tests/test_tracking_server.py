"""A real tracking server on loopback, and MLflow's UI in a browser."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import mlflow
import pytest
from playwright.sync_api import expect, sync_playwright

from fusebench import load_model
from fusebench.errors import RunError
from fusebench.tracking import local
from fusebench.tracking.backend import Backend
from support import FUSEBENCH, background, cli, client, cohort, free_port, parents, run
from tracking_support import artifacts, children, mlflow_server

WITH_ROWS = {"learners": ["knn"], "integrators": ["stacking", "early_linear"]}
"""k-NN keeps its training rows, and `early_linear` uses no base learner."""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its address, and the folder of its artifacts."""
    folder = tmp_path_factory.mktemp("server")
    uri = local.open_folder(folder / "store")
    with mlflow_server(folder, "server", "--backend-store-uri", uri) as address:
        yield address, folder / "mlartifacts"


@pytest.fixture
def remote(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server[0])
    return mlflow.MlflowClient(server[0], server[0])


@contextmanager
def in_front_of(address, answer):
    """A server that passes requests on, unless `answer(path, body)` gives a status and a text."""

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, text = answer(self.path, body) or self.pass_on(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text)

        def pass_on(self, body):
            with closing(http.client.HTTPConnection(address.removeprefix("http://"))) as real:
                real.request(self.command, self.path, body, dict(self.headers))
                response = real.getresponse()
                return response.status, response.read()

        def log_message(self, *_):
            pass

        do_GET = do_POST = do_PUT = do_PATCH = handle_request

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{front.server_port}"
        finally:
            front.shutdown()


def test_a_server_that_was_down_gets_everything_from_the_next_run(server, monkeypatch):
    down = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{down}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(RunError, match=f"could not be logged to http://{down}") as raised:
        run(cohort(), track=True, resume=True, out="out")
    assert Path("out/study/y/report.html").exists()
    complaint = cli("ui", status=1).stderr
    assert f"cannot be read from http://{down}" in complaint
    assert "secret" not in complaint + str(raised.value)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", server[0])
    assert run(cohort(), track=True, resume=True).computed == 0
    tracking = mlflow.MlflowClient(server[0], server[0])
    [parent] = parents(tracking)
    assert parent.info.status == "FINISHED"
    assert "predictions.csv" in artifacts(tracking, children(tracking, parent)["stacking"])
    assert f"Open {server[0]}/#/experiments/" in cli("ui").stdout
    assert not Path("mlruns").exists()

    mlflow.register_model(f"models:/{parent.outputs.model_outputs[0].model_id}", "diagnosis")
    tables = cohort(seed=1)["modalities"]
    found = mlflow.pyfunc.load_model("models:/diagnosis/1").predict(tables)
    assert found.equals(load_model("out/study/y/model").predict(tables))


@pytest.mark.parametrize("allowed", [False, True])
def test_training_rows_reach_a_server_only_if_the_study_allows_it(server, remote, allowed, caplog):
    name = f"rows-{allowed}"
    study = cohort(name=name, save=["early_linear"], upload_training_rows=allowed, **WITH_ROWS)
    run(study, track=True, out="out")
    assert load_model(f"out/{name}/y/model").card.holds_training_rows
    [parent] = parents(remote, name)
    arrived = (server[1] / parent.info.experiment_id).rglob("data/*")
    cards = [json.loads((file.parent / "model.json").read_text()) for file in arrived]
    methods = {"early_linear", "stacking"} if allowed else {"early_linear"}
    assert {card["method"] for card in cards} == methods
    assert len(remote.search_logged_models([parent.info.experiment_id])) == len(methods)
    assert {"report.html", "figures", "models"} < artifacts(remote, parent)
    assert ("upload_training_rows: true" in caplog.text) != allowed


def test_training_rows_stay_in_the_project_s_own_store():
    run(cohort(**WITH_ROWS), track=True)
    assert "model" in artifacts(client(), parents(client())[0])


def test_a_server_without_logged_models_gets_the_model_as_artifacts(server, monkeypatch, caplog):
    def as_mlflow_2(path, _):
        return (404, b"<title>404 Not Found</title>") if "/logged-models" in path else None

    with in_front_of(server[0], as_mlflow_2) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        run(cohort(name="old"), track=True)
    tracking = mlflow.MlflowClient(server[0])
    [parent] = parents(tracking, "old")
    assert parent.info.status == "FINISHED"
    assert "model/MLmodel" in artifacts(tracking, parent, "model")
    assert f"runs:/{parent.info.run_id}/model" in caplog.text


def test_on_databricks_the_experiment_is_in_the_user_s_folder(server, remote, monkeypatch):
    def as_databricks(path, _):
        return (200, b'{"userName": "ada@example.org"}') if path.endswith("/scim/v2/Me") else None

    with in_front_of(server[0], as_databricks) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
        monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")
        monkeypatch.setenv("DATABRICKS_HOST", address)
        monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
        first, again = (Backend.open().experiment("brca") for _ in range(2))
    assert first.experiment_id == again.experiment_id
    assert remote.get_experiment(first.experiment_id).name == "/Users/ada@example.org/brca"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
def test_the_ui_s_links_lead_to_the_verdict_the_scores_and_the_report():
    results = run(cohort(), track=True)
    headline, verdict = results.summary["headline"], results.summary["verdict"]
    score = results.leaderboard.set_index("method").auroc["stacking"]
    flags = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        background(*FUSEBENCH, "ui", "--port", free_port(), stdout=subprocess.PIPE) as ui,
        sync_playwright() as playwright,
    ):
        table, latest = (ui.stdout.readline().split()[-1] for _ in range(2))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 850})
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page.goto(table)
        for shown in (verdict, str(score)[:5]):
            expect(page.get_by_role("gridcell", name=shown).first).to_be_in_viewport(ratio=0.9)
        page.goto(latest)
        expect(page.get_by_text(headline)).to_be_visible()
        expect(page.get_by_role("row", name=f"stacking 90 {score:.3f}")).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html", exact=True).click()
        expect(page.frame_locator("iframe").locator("h1")).to_be_visible()
