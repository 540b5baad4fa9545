"""What is handed to MLflow, as plain values that can be sent to another process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

if TYPE_CHECKING:
    import pandas as pd

    from fusebench.study.identity import Identity

Point = tuple[str, float, int]
"""A metric's name, value and step."""


@dataclass(frozen=True)
class RunRecord:
    description: str
    """Markdown."""
    tags: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    curves: list[Point] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def all_tags(self) -> dict[str, Any]:
        """MLflow keeps the description in a tag."""
        return self.tags | {"mlflow.note.content": self.description}


@dataclass(frozen=True)
class Dataset:
    name: str
    digest: str
    profile: Mapping[str, Any]


@dataclass(frozen=True)
class Opening:
    """What is known of an execution before anything is fitted."""

    identity: Identity
    targets: list[str]
    simulated: bool
    upload_training_rows: bool
    started: int
    """In milliseconds."""
    key: UUID = field(default_factory=uuid4)


@dataclass(frozen=True)
class MethodRuns:
    """The child runs of one target."""

    target: str
    kind: str
    metric: str
    dataset: Dataset
    children: dict[str, RunRecord]
    models: dict[str, RunRecord]
    """Of the methods that are saved."""
    failed: frozenset[str]
    """The methods that failed."""


@dataclass(frozen=True)
class TargetRuns:
    methods: MethodRuns
    folder: Path
    """Its result files."""
    parent: RunRecord
    has_failed: bool
    """Whether a failure has left it without a verdict."""


def labelled(name: str, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else name


def numbers(table: pd.DataFrame, method: str) -> dict[str, Any]:
    """The numeric cells of a method's row, or nothing if it has none."""
    for row in table.to_numpy(object):  # many times as fast as selecting, on so small a table
        cells = dict(zip(table.columns, row, strict=True))
        if cells["method"] == method:
            return {name: cell for name, cell in cells.items() if type(cell) in (int, float)}
    return {}
