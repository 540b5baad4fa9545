"""The one module that calls MLflow. Names and values are cut here to what every server takes."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any

import mlflow
from mlflow import entities
from mlflow.exceptions import MlflowException
from mlflow.utils.autologging_utils import disable_autologging

from fusebench.tracking.entries import Dataset, RunRecord

PARENT = "mlflow.parentRunId"
SOURCE = {"mlflow.source.name": "fusebench", "mlflow.source.type": "LOCAL"}
MIGRATIONS = Path(mlflow.__file__).parent / "store" / "db_migrations"
"""The Alembic scripts that lead to the installed MLflow's schema."""


def now() -> int:
    """As MLflow counts time: in milliseconds."""
    return int(time.time() * 1000)


def preload_sql_store() -> None:
    """MLflow would import this only on connecting, which takes as long as its own import."""
    import_module("mlflow.store.tracking.sqlalchemy_store")


def autologging_disabled() -> AbstractContextManager[None]:
    return disable_autologging()


def upgrade_database(uri: str) -> None:
    """What `mlflow db upgrade URI` does."""
    from mlflow.db import commands

    commands.main(["upgrade", uri], standalone_mode=False)


class Client:
    """It never touches MLflow's active run or tracking URI, which belong to the user."""

    def __init__(self, uri: str) -> None:
        self.api = mlflow.MlflowClient(uri, uri)

    def databricks_user(self) -> str:
        from mlflow.utils.databricks_utils import get_databricks_host_creds
        from mlflow.utils.rest_utils import http_request_safe

        credentials = get_databricks_host_creds(self.api.tracking_uri)
        answer = http_request_safe(credentials, "/api/2.0/preview/scim/v2/Me", "GET")
        return str(answer.json()["userName"])

    def experiments(self, where: str = "") -> list[entities.Experiment]:
        """Those that are not deleted."""
        return list(_pages(partial(self.api.search_experiments, filter_string=where)))

    def create_experiment(self, name: str, location: str | None, tags: dict[str, str]) -> bool:
        """False if another process was quicker. A deleted experiment gives up its name."""
        deleted = self.api.get_experiment_by_name(name)
        if deleted and deleted.lifecycle_stage == "deleted":
            number = deleted.experiment_id
            self.api.restore_experiment(number)  # only a live experiment can be renamed
            try:
                self.api.rename_experiment(number, f"{name} (deleted {number})")
            finally:
                self.api.delete_experiment(number)
        # Without this tag, the UI opens on its GenAI pages.
        tags = tags | {"mlflow.experimentKind": "custom_model_development"}
        try:
            self.api.create_experiment(name, location, tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return False
        return True

    def tag_experiment(self, experiment: entities.Experiment, tags: Mapping[str, str]) -> None:
        for key, value in tags.items():
            if experiment.tags.get(key) != value:
                self.api.set_experiment_tag(experiment.experiment_id, key, value)

    def runs(
        self, experiments: list[str], where: str, most: int = 1000, deleted: bool = False
    ) -> list[entities.Run]:
        """The newest first."""
        view = entities.ViewType.ALL if deleted else entities.ViewType.ACTIVE_ONLY
        return list(self.api.search_runs(experiments, where, view, most)) if experiments else []

    def start_run(
        self, experiment: str, name: str, tags: Mapping[str, Any], start: int
    ) -> entities.RunInfo:
        return self.api.create_run(experiment, start, _texts(SOURCE | {**tags}), name[:250]).info

    def tag_run(self, run: str, tags: Mapping[str, Any]) -> None:
        self.api.log_batch(run, tags=[entities.RunTag(*tag) for tag in _texts(tags).items()])

    def end_run(self, run: str, status: str, end: int | None = None) -> None:
        self.api.set_terminated(run, status, end)

    def write(
        self, run: str, record: RunRecord, dataset: Dataset | None = None, model: str | None = None
    ) -> None:
        """All but its tags and tables. Its scores are also those of the logged `model`."""
        owner: dict[str, Any] = {}
        if model and dataset:
            owner = {"dataset_name": dataset.name, "dataset_digest": dataset.digest[:32]}
            owner["model_id"] = model
        at = now()
        metrics = [
            entities.Metric(_key(name), float(value), at, 0, **owner)
            for name, value in record.scores.items()
            if _is_finite(value)
        ]
        metrics += [
            entities.Metric(_key(name), float(value), at, step)
            for name, value, step in record.curves
            if _is_finite(value)
        ]
        params = [entities.Param(*pair) for pair in _texts(record.params).items()]
        self.api.log_batch(run, metrics, params)  # it splits the batch to the server's limits
        if dataset:
            source, profile = json.dumps({"tags": {}}), json.dumps(dataset.profile)
            data = entities.Dataset(
                dataset.name, dataset.digest[:32], "code", source, None, profile
            )
            context = entities.InputTag("mlflow.data.context", "evaluation")
            self.api.log_inputs(run, [entities.DatasetInput(data, [context])])

    def upload(self, run: str, path: Path, into: str | None = None) -> None:
        """A file or a folder, under its own name."""
        self.api.log_artifact(run, str(path), into)

    def upload_contents(
        self, run: str, folder: Path, but: Collection[Path] = (), into: str | None = None
    ) -> None:
        """All that the folder holds, except the folders `but`."""
        if not any(folder in path.parents for path in but):
            self.api.log_artifacts(run, str(folder), into)
            return
        for path in sorted(set(folder.iterdir()) - set(but)):
            if path.is_dir():
                self.upload_contents(run, path, but, f"{into}/{path.name}" if into else path.name)
            else:
                self.upload(run, path, into)

    def log_model(
        self, run: entities.RunInfo, name: str, folder: Path, kind: str, record: RunRecord
    ) -> str | None:
        """Its id, or `None` on a server from before MLflow 3, which has no logged models."""
        try:
            model: str = self.api.create_logged_model(
                run.experiment_id,
                re.sub(r"[^\w -]", "_", name)[:200],
                run.run_id,
                _texts(record.all_tags()),
                _texts(record.params),
                kind,
            ).model_id
        except MlflowException as error:
            if error.error_code != "ENDPOINT_NOT_FOUND":
                raise
            return None
        try:
            self.api.log_model_artifacts(model, str(folder))
        except BaseException:
            self.api.finalize_logged_model(model, "FAILED")
            raise
        self.api.finalize_logged_model(model, "READY")
        self.api.log_outputs(run.run_id, [entities.LoggedModelOutput(model, 0)])
        return model

    def use_model(self, run: str, model: str) -> None:
        self.api.log_inputs(run, models=[entities.LoggedModelInput(model)])


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(key): str(value)[:5000] for key, value in values.items() if value is not None}


def _key(name: str) -> str:
    """One key with a character that MLflow refuses would lose its whole batch."""
    if re.fullmatch(r"\w[\w .-]{0,99}(/\w[\w .-]{0,99})*", name) and len(name) < 250:
        return name
    plain = re.sub(r"[^\w.-]", "_", name[:200]).lstrip(".")
    return f"{plain}-{sha256(name.encode()).hexdigest()[:6]}"
