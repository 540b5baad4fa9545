"""Where runs go: the project's `mlruns`, or the store that `MLFLOW_TRACKING_URI` names."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusebench.errors import RunError
from fusebench.tracking import local
from fusebench.tracking.client import SOURCE, Client

if TYPE_CHECKING:
    from mlflow.entities import Experiment

    from fusebench.study.identity import Identity

FOLDER = "mlruns"
STUDY = "fusebench.study"
"""The tag that says which study an experiment belongs to."""
OURS = f"tags.`mlflow.source.name` = '{SOURCE['mlflow.source.name']}'"


def project_folder() -> Path | None:
    """`./mlruns`, unless `MLFLOW_TRACKING_URI` names some other store."""
    root = Path(FOLDER).resolve()
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    return root if not uri or local.is_database_of(root, uri) else None


@dataclass(frozen=True)
class Backend:
    uri: str
    root: Path | None
    """The project's `mlruns`, if that is where runs go."""
    client: Client

    @classmethod
    def open(cls) -> Backend:
        root = project_folder()
        uri = local.open_folder(root) if root else os.environ["MLFLOW_TRACKING_URI"]
        return cls(uri, root, Client(uri))

    def lock(self) -> AbstractContextManager[Any]:
        """Keeps other processes out of the project's `mlruns`. A server has no such lock."""
        return local.lock(self.root) if self.root else nullcontext()

    def is_remote(self, artifact_uri: str) -> bool:
        """Whether a run's files go anywhere but to a folder of a store on this machine."""
        store_is_here = self.uri.startswith("sqlite:") or _is_path(self.uri)
        return not (store_is_here and _is_path(artifact_uri))

    def experiment(self, name: str) -> Experiment:
        """The experiment of this name, which is created if there is none."""
        if name not in (existing := self._named_like(name)):
            self._create(name, {})
            existing = self._named_like(name)
        return existing[name]

    def experiment_of(self, study: Identity) -> Experiment:
        """The study's own experiment, which no other study shares."""
        tags = {STUDY: study.record(self.root)}
        for _ in range(5):  # another process may take the name first
            existing = self._named_like(study.name)
            owners = {name: found.tags.get(STUDY, "") for name, found in existing.items()}
            if owners.get(study.name) == "" and self._may_adopt(existing[study.name], study):
                del owners[study.name]
            name = study.choose(owners, self.root)
            if name in existing:
                self.client.tag_experiment(existing[name], tags)
                return existing[name]
            if self._create(name, tags):
                return self._named_like(name)[name]
        raise RunError(
            f"The experiment {name!r} is somebody else's. Give the study another `name`."
        )

    def _may_adopt(self, experiment: Experiment, study: Identity) -> bool:
        """An experiment with no owner was made by hand, or by version 0.1 for some study."""
        where = f"{OURS} AND params.n_samples != ''"
        parents = [run.data.params for run in self.client.runs([experiment.experiment_id], where)]
        return not parents or any(
            study.resembles(own["target"], int(own["n_samples"]), own["modalities"].split(", "))
            for own in parents
        )

    def _named_like(self, name: str) -> dict[str, Experiment]:
        """By name, at least those whose name starts with this one."""
        # Filters have no way to escape a quote, but `_` stands for any character.
        home = self.home_of(name)
        pattern = "".join(c if c.isascii() and c.isalnum() else "_" for c in home + name)
        found = self.client.experiments(f"name ILIKE '{pattern}%'")
        return {own.name.removeprefix(home): own for own in found}

    def _create(self, name: str, tags: dict[str, str]) -> bool:
        location = local.artifact_location(self.root, name) if self.root else None
        return self.client.create_experiment(self.home_of(name) + name, location, tags)

    def home_of(self, name: str) -> str:
        """What precedes an experiment's name: Databricks wants an absolute path."""
        if name.startswith("/") or not self.uri.startswith("databricks"):
            return ""
        return self._user_folder

    @cached_property
    def _user_folder(self) -> str:
        """Unlike `/Shared`, the rest of the workspace cannot read it."""
        return f"/Users/{self.client.databricks_user()}/"


def _is_path(uri: str) -> bool:
    return uri.startswith("file:") or Path(uri).is_absolute()
