"""One execution of a study in MLflow: a parent run for each target, and under it the methods."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from pathlib import Path
from platform import node
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import psutil

from fusebench.data.files import write_table
from fusebench.tracking import links
from fusebench.tracking.backend import OURS, Backend
from fusebench.tracking.client import PARENT
from fusebench.tracking.entries import MethodRuns, Opening, RunRecord, TargetRuns, labelled
from fusebench.tracking.models import SavedModel, model_folders

if TYPE_CHECKING:
    from mlflow.entities import RunInfo


OWNER = "fusebench.owner"
"""The tag that says which process a run belongs to."""
MODEL_TYPES = {"classification": "classifier", "regression": "regressor", "survival": "survival"}

log = logging.getLogger("fusebench")


class Tracker:
    """The parent runs are open from its creation until they are logged or closed."""

    def __init__(self, opening: Opening) -> None:
        self.opening = opening
        self.backend = Backend.open()
        self.client = self.backend.client
        self.open: list[str] = []
        self.parents: dict[str, RunInfo] = {}
        with self.backend.lock():
            self.experiment = self.backend.experiment_of(opening.identity)
            self._close_abandoned()
            self.execution = self._last_execution() + 1
            for number, target in enumerate(opening.targets):
                name = f"{labelled(target, opening.simulated)} #{self.execution}"
                start = opening.started + number
                self.parents[target] = self._start(name, target, start, {"role": "study"})

    @property
    def experiment_name(self) -> str:
        return str(
            self.experiment.name.removeprefix(self.backend.home_of(self.opening.identity.name))
        )

    def show(self, metrics: list[str]) -> None:
        """Let the table of runs open with these headline scores as columns."""
        self.client.tag_experiment(self.experiment, {links.VIEW_TAG: links.view(metrics)})

    def log_unsaved_methods(self, methods: MethodRuns) -> None:
        """The others wait for their models, to which their scores are linked."""
        for method in methods.children:
            if method not in methods.models:
                self._log_child(methods, method)

    def log_rest(self, runs: TargetRuns) -> links.RunLink:
        methods, folder = runs.methods, runs.folder
        run = self.parents[methods.target]
        # The flavour is written last, so a folder without it is a model that failed to save.
        folders = model_folders(folder)
        models = [SavedModel.at(path) for path in folders if (path / "MLmodel").is_file()]
        allowed = [model for model in models if self._may_upload(model, run)]
        self.client.upload_contents(run.run_id, folder, {*folders} - {m.folder for m in allowed})
        logged = self._log_models(run, allowed, methods)

        tags = {model.tag(): logged.get(model.method, model.method) for model in models}
        if withheld := [model.method for model in models if model not in allowed]:
            tags["models_not_uploaded"] = ", ".join(withheld)
        self.client.tag_run(run.run_id, runs.parent.all_tags() | tags)
        self.client.write(run.run_id, runs.parent, methods.dataset)
        for method in methods.models:
            self._log_child(methods, method, logged.get(method))
        self._end(run.run_id, "FAILED" if runs.has_failed else "FINISHED")
        return links.RunLink(run.experiment_id, run.run_id)

    def close(self, status: str) -> None:
        """End whatever is still open, as `KILLED` or `FAILED`."""
        for run in self.open[::-1]:
            self._end(run, status)

    def _log_child(self, methods: MethodRuns, method: str, model: str | None = None) -> None:
        parent, record = self.parents[methods.target], methods.children[method]
        # The methods ran interleaved, so each one's run lasts as long as its processor time.
        start = parent.start_time + len(self.parents) + list(methods.children).index(method)
        end = start + int(1000 * record.scores.get("seconds", 0))
        tags = record.all_tags() | {PARENT: parent.run_id}
        child = self._start(method, methods.target, start, tags).run_id
        self.client.write(child, record, methods.dataset, model)
        self._upload_tables(child, record)
        self._end(child, "FAILED" if method in methods.failed else "FINISHED", end)

    def _may_upload(self, model: SavedModel, run: RunInfo) -> bool:
        if not model.holds_training_rows or self.opening.upload_training_rows:
            return True
        if not self.backend.is_remote(run.artifact_uri):
            return True
        log.warning(
            f"The model {model.method!r} for {model.target!r} holds training rows, so it was not "
            "sent to the tracking server. Keep it with --out, or allow it with "
            "`upload_training_rows: true` in the study."
        )
        return False

    def _log_models(
        self, run: RunInfo, models: list[SavedModel], methods: MethodRuns
    ) -> dict[str, str]:
        """The id of each method's logged model."""
        logged = {}
        kind = MODEL_TYPES[methods.kind]
        for model in models:
            record = methods.models[model.method]
            record = replace(record, tags=record.tags | self._place(model.target))
            name = f"{model.study}-{model.target}-{model.method}"
            model_id = self.client.log_model(run, name, model.folder, kind, record)
            if model_id is None:
                log.warning(
                    "The tracking server is older than MLflow 3, so the model is among the "
                    f"run's artifacts only: runs:/{run.run_id}/model"
                )
                break
            logged[model.method] = model_id
        return logged

    def _upload_tables(self, run: str, record: RunRecord) -> None:
        tables = {name: table for name, table in record.tables.items() if len(table)}
        with TemporaryDirectory() as folder:
            for name, table in tables.items():
                write_table(table, Path(folder, f"{name}.csv"))
            if tables:
                self.client.upload_contents(run, Path(folder))

    def _place(self, target: str) -> dict[str, str]:
        return {"execution": str(self.execution), "target": target}

    def _start(self, name: str, target: str, start: int, tags: dict[str, Any]) -> RunInfo:
        tags = tags | self._place(target) | {OWNER: f"{node()} {_process(os.getpid())}"}
        run = self.client.start_run(self.experiment.experiment_id, name, tags, start)
        self.open.append(run.run_id)
        return run

    def _end(self, run: str, status: str, end: int | None = None) -> None:
        self.client.end_run(run, status, end)
        self.open.remove(run)

    def _last_execution(self) -> int:
        """Deleted runs count, since they can be restored."""
        where = f"{OURS} AND tags.role = 'study'"
        # Of executions that start together, the last to start need not have the highest number.
        latest = self.client.runs([self.experiment.experiment_id], where, most=5, deleted=True)
        numbers = (run.data.tags.get("execution", "") for run in latest)
        return max((int(number) for number in numbers if number.isdecimal()), default=0)

    def _close_abandoned(self) -> None:
        where = "attributes.status = 'RUNNING'"
        for run in self.client.runs([self.experiment.experiment_id], where):
            host, _, process = run.data.tags.get(OWNER, "").rpartition(" ")
            if host == node() and process != _process(int(process.partition("@")[0])):
                self.client.end_run(run.info.run_id, "KILLED")


def _process(pid: int) -> str | None:
    """With its start time, since process ids are used again. `None` if it has ended."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        return f"{pid}@{process.create_time() - psutil.boot_time():.0f}"
    except psutil.Error:
        return None
