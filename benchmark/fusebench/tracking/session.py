"""The ways into tracking. Each imports MLflow only when needed, and fails with one message."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import Lock
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from fusebench.errors import RunError

if TYPE_CHECKING:
    import pandas as pd

    from fusebench.analysis.result import Result
    from fusebench.run.plan import Plan
    from fusebench.study.identity import Identity
    from fusebench.study.schema import Study
    from fusebench.tracking.links import RunLink
    from fusebench.tracking.tracker import Tracker

_OPENING = Lock()
"""MLflow's circular imports can fail when two threads run them at once."""


class Session:
    """Tracking that cannot cost a study its results: its faults wait until the session ends."""

    def __init__(
        self,
        study: Study,
        targets: list[str],
        identity: Identity | None,
        started: float | None = None,
    ) -> None:
        """`started` is the `time.time()` at which the fitting began, if that was before now."""
        self._study = study
        self._targets = targets
        self._identity = identity
        self._started = int(1000 * (started or time.time()))
        self.fault: Exception | None = None
        self.experiment_name: str | None = None
        self.links: dict[str, RunLink] = {}
        """The parent run of each target that has been logged."""

    def __enter__(self) -> Self:
        # Importing MLflow takes a second or two, which the workers can use.
        self._thread = ThreadPoolExecutor(1)
        self._tracker = self._thread.submit(self._open)
        return self

    def _open(self) -> Tracker:
        with _OPENING:
            from fusebench.tracking.tracker import Tracker

            return Tracker(self._study, self._targets, self._identity, self._started)

    def log(
        self,
        plan: Plan,
        results: Sequence[Result],
        folder: Path,
        notes: tuple[str, ...],
        digests: Sequence[str],
    ) -> None:
        """`folder` holds each target's result files. `digests` are those of each target's data."""
        from fusebench.data.files import file_name
        from fusebench.tracking import params
        from fusebench.tracking.records import TargetRecords

        try:
            if self._tracker.exception():  # the server may be back by now
                self._tracker = self._thread.submit(self._open)
            tracker = self._tracker.result()
            tracker.show(sorted({result.findings.metric for result in results}))
            for problem, result, digest in zip(plan.problems, results, digests, strict=True):
                shared = params.shared(self._study, plan, problem, result.findings, digest)
                records = TargetRecords(self._study, plan, result, shared, notes)
                target = problem.target.name
                self.links[target] = tracker.log(records, folder / file_name(target))
            self.experiment_name = tracker.experiment.name
        except Exception as error:
            self.fault = error

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with suppress(Exception):  # the next run closes what this one cannot
            status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            self._tracker.result().close(status)
        self._thread.shutdown()
        if self.fault and not error:
            remedy = "Put that right and run the study again: it logs the stored fits."
            with plain_faults("The results could not be logged to", remedy):
                raise self.fault


def log_leaderboard(
    folder: Path,
    links: Mapping[str, RunLink],
    description: str,
    metrics: Mapping[str, float],
    params: Mapping[str, str],
) -> RunLink:
    """A run with the files of `folder`, linking each task's run. `description` is plain text."""
    remedy = "Put that right and run the studies again: it logs the stored fits."
    with plain_faults("The leaderboard could not be logged to", remedy):
        from fusebench.tracking import linked

        return linked.leaderboard(folder, links, description, metrics, params)


def log_validation(
    model: Path, summary: Mapping[str, Any], leaderboard: pd.DataFrame, files: Iterable[Path]
) -> RunLink:
    """A run with these files, under the run that saved the `model` folder if the store has it."""
    remedy = "Its files are written. Put that right and validate again to log them."
    with plain_faults("The validation could not be logged to", remedy):
        from fusebench.tracking import linked

        return linked.validation(model, summary, leaderboard, files)


def autolog_paused() -> AbstractContextManager[None]:
    """Keeps the user's `mlflow.autolog()` from making a run of each inner fit."""
    if "mlflow" not in sys.modules:
        return nullcontext()
    with _OPENING:
        from fusebench.tracking.client import autologging_disabled

    return autologging_disabled()


@contextmanager
def plain_faults(failure: str, remedy: str) -> Iterator[None]:
    """Turns any fault into a `RunError`: `failure`, the store, the cause and `remedy`."""
    try:
        yield
    except Exception as error:
        store = os.environ.get("MLFLOW_TRACKING_URI") or "mlruns"
        cause = str(error).partition("\n")[0] or type(error).__name__
        without_passwords = re.sub(r"//[^/\s]*@", "//", f"{store}: {cause}")
        raise RunError(f"{failure} {without_passwords[:600]}\n{remedy}") from error
