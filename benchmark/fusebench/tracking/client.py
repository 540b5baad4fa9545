"""The one module that calls MLflow."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path
from platform import node
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
from mlflow import MlflowClient
from mlflow.entities import (
    Dataset,
    DatasetInput,
    InputTag,
    LoggedModelOutput,
    Metric,
    Param,
    RunTag,
)
from mlflow.exceptions import MlflowException

from fusebench.data.files import file_name, write_table
from fusebench.tracking import local

if TYPE_CHECKING:
    from fusebench.tracking.records import RunRecord

OWNER = "fusebench.owner"
"""The tag that says which process a run belongs to."""


def connect() -> tuple[MlflowClient, Path | None]:
    """A client for `MLFLOW_TRACKING_URI` or else for `./mlruns`, and that folder if it is used."""
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return MlflowClient(uri, uri), None
    root = Path(local.FOLDER).resolve()
    uri = local.open_folder(root, create=lambda new: MlflowClient(new, new))
    return MlflowClient(uri, uri), root


def latest_experiment(client: MlflowClient) -> str | None:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, max_results=1)
    return runs[0].info.experiment_id if runs else None


def runs_page(server: str, experiment: str | None) -> str:
    """Without `workflowType`, a new browser lands on MLflow's GenAI pages."""
    page = f"experiments/{experiment}/runs" if experiment else "experiments"
    return f"{server.rstrip('/')}/#/{page}?workflowType=machine_learning"


class Tracker:
    """An experiment for the study, and a parent run for each target, open while the study runs."""

    def __init__(self, study: str, targets: Iterable[str], simulated: bool) -> None:
        self.client, root = connect()
        self.experiment = self._experiment(study, root)
        self._close_abandoned()
        self.open: list[str] = []
        suffix = " (simulated)" * simulated
        self.parents = {target: self._start(target + suffix, {}) for target in targets}

    def _experiment(self, name: str, root: Path | None) -> str:
        if self.client.get_experiment_by_name(name) is None:
            try:
                location = local.artifact_location(root, name) if root else None
                self.client.create_experiment(
                    name, location, {"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException as error:  # another run may have just created it
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        experiment: Any = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":  # its name stays taken
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def _close_abandoned(self) -> None:
        for run in self.client.search_runs([self.experiment], "attributes.status = 'RUNNING'"):
            host, _, process = run.data.tags.get(OWNER, "").rpartition(" ")
            if host == node() and process != _process(int(process.partition("@")[0])):
                self.client.set_terminated(run.info.run_id, "KILLED")

    def _start(self, name: str, tags: dict[str, str]) -> str:
        tags = tags | {
            OWNER: f"{node()} {_process(os.getpid())}",
            "mlflow.source.name": "fusebench",
            "mlflow.source.type": "LOCAL",
        }
        self.open.append(
            self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id
        )
        return self.open[-1]

    def _end(self, run: str, status: str) -> None:
        self.client.set_terminated(run, status)
        self.open.remove(run)

    def close(self, status: str) -> None:
        """End whatever is still open, as `KILLED` or `FAILED`."""
        for run in self.open[::-1]:
            self._end(run, status)

    def log(
        self,
        summary: dict[str, Any],
        parent: RunRecord,
        children: Iterable[tuple[str, RunRecord]],
        folder: Path,
        digest: str,
    ) -> None:
        run = self.parents[summary["target"]]
        profile = json.dumps(
            {"num_rows": summary["n_samples"], "modalities": summary["modalities"]}
        )
        name = summary["study"] + " (simulated)" * summary["simulated"]
        dataset = Dataset(name, digest[:32], "code", json.dumps({"tags": {}}), profile=profile)
        inputs = [DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])]
        parent.params["data_digest"] = digest
        self._write(run, parent, inputs)
        self.client.log_artifacts(run, str(folder))
        for method, record in children:
            child = self._start(method, {"mlflow.parentRunId": run})
            self._write(child, record, inputs)
            self._end(child, "FAILED" if method in summary["failures"] else "FINISHED")
        models = {summary["primary"]: folder / "model"} | {
            path.name: path for path in folder.glob("models/*")
        }
        for method, path in models.items():
            if (path / "MLmodel").exists():
                title = re.sub(r"[^\w -]", "_", f"{summary['study']}-{summary['target']}-{method}")[
                    :200
                ]
                model = self.client.create_logged_model(
                    self.experiment, title, run, model_type="classifier"
                ).model_id
                self.client.log_model_artifacts(model, str(path))
                self.client.finalize_logged_model(model, "READY")
                self.client.log_outputs(run, [LoggedModelOutput(model, 0)])
        self._end(
            run, "FAILED" if summary["verdict"] is None and summary["failures"] else "FINISHED"
        )

    def _write(self, run: str, record: RunRecord, inputs: list[DatasetInput]) -> None:
        now, tags = (
            int(time.time() * 1000),
            record.tags | {"mlflow.note.content": record.description[:5000]},
        )
        self.client.log_batch(  # it splits the batch to the server's limits itself
            run,
            [
                Metric(_key(k), float(v), now, step)
                for k, v, step in record.metrics
                if v is not None and np.isfinite(v)
            ],
            [Param(_key(k), str(v)[:6000]) for k, v in record.params.items() if v is not None],
            [RunTag(k, str(v)) for k, v in tags.items() if v is not None],
        )
        self.client.log_inputs(run, inputs)
        with TemporaryDirectory() as folder:
            for name, table in record.tables.items():
                if len(table):
                    write_table(table, Path(folder, f"{name}.csv"))
                    self.client.log_artifact(run, f"{folder}/{name}.csv")


def _key(name: str) -> str:
    """One key with a character that MLflow refuses would lose its whole batch."""
    if re.fullmatch(r"\w[\w .-]{0,99}(/\w[\w .-]{0,99})*", name) and len(name) < 250:
        return name
    return re.sub(r"[^\w-]", "_", file_name(f"{name}:"))


def _process(pid: int) -> str | None:
    """With its start time, since process ids are used again."""
    try:
        process = psutil.Process(pid)
        return (
            None
            if process.status() == psutil.STATUS_ZOMBIE
            else f"{pid}@{process.create_time() - psutil.boot_time():.0f}"
        )
    except psutil.Error:
        return None
