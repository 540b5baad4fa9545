"""What a session asks of the thread or the process in which MLflow runs.

This module imports MLflow only within its calls, and a fault leaves as a `RunError`: so a driver
that sends the calls to another process never loads MLflow, not even to unpickle an exception.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING
from uuid import UUID

from fusebench.errors import RunError

if TYPE_CHECKING:
    from fusebench.tracking.entries import MethodRuns, Opening, TargetRuns
    from fusebench.tracking.links import RunLink
    from fusebench.tracking.tracker import Tracker

IMPORTING = RLock()
"""MLflow's circular imports can fail when two threads run them at once."""
_TRACKERS: dict[UUID, Tracker] = {}


def preload() -> None:
    """Import all that opening the project's store takes, and touch no file."""
    with IMPORTING:
        import_module("fusebench.tracking.tracker")
        import_module("fusebench.tracking.client").preload_sql_store()


@contextmanager
def _as_text() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RunError(str(error) or type(error).__name__) from error


@_as_text()
def open_runs(opening: Opening) -> None:
    with IMPORTING:
        from fusebench.tracking.tracker import Tracker

        _TRACKERS[opening.key] = Tracker(opening)


@_as_text()
def log_methods(opening: Opening, targets: list[MethodRuns]) -> None:
    if opening.key not in _TRACKERS:  # the server was down, and may be back by now
        open_runs(opening)
    tracker = _TRACKERS[opening.key]
    tracker.show(sorted({own.metric for own in targets}))
    for own in targets:
        tracker.log_unsaved_methods(own)


@_as_text()
def log_rest(opening: Opening, targets: list[TargetRuns]) -> tuple[str, dict[str, RunLink]]:
    """The experiment's name, and each target's parent run."""
    tracker = _TRACKERS[opening.key]
    return tracker.experiment_name, {own.methods.target: tracker.log_rest(own) for own in targets}


@_as_text()
def close_runs(opening: Opening, status: str) -> None:
    if tracker := _TRACKERS.pop(opening.key, None):
        tracker.close(status)


@_as_text()
def leaderboard(
    folder: Path,
    links: Mapping[str, RunLink],
    description: str,
    metrics: Mapping[str, float],
    params: Mapping[str, str],
) -> RunLink:
    from fusebench.tracking import linked

    return linked.leaderboard(folder, links, description, metrics, params)
