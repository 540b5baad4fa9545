"""The ways into tracking. Each imports MLflow only when needed, and fails with one message."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fusebench.errors import RunError
from fusebench.tracking import calls
from fusebench.tracking.entries import Opening

if TYPE_CHECKING:
    import pandas as pd

    from fusebench.analysis.result import Result
    from fusebench.run.plan import Plan
    from fusebench.run.process import Process
    from fusebench.study.identity import Identity
    from fusebench.study.schema import Study
    from fusebench.tracking.links import RunLink

T = TypeVar("T")


class Session:
    """Tracking that cannot cost a study its results: its faults wait until the session ends."""

    def __init__(
        self,
        study: Study,
        targets: list[str],
        identity: Identity,
        started: float,
        host: Process | None = None,
    ) -> None:
        """Fitting began at the time `started`. With a `host`, only that process loads MLflow."""
        self._study = study
        self._host = host
        self._opening = Opening(
            identity, targets, study.simulated, study.upload_training_rows, int(1000 * started)
        )
        self.fault: Exception | None = None
        self.experiment_name: str | None = None
        self.links: dict[str, RunLink] = {}
        """The parent run of each target, once all are logged."""

    def __enter__(self) -> Self:
        # Importing MLflow takes a second or two, which the workers can use.
        opening = partial(calls.open_runs, self._opening)
        if self._host:
            self._opened = self._host.call(opening)
        else:
            aside = ThreadPoolExecutor(1)
            self._opened = aside.submit(opening)
            aside.shutdown(wait=False)
        return self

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
            targets = []
            for problem, result, digest in zip(plan.problems, results, digests, strict=True):
                shared = params.shared(self._study, plan, problem, result.findings, digest)
                records = TargetRecords(self._study, plan, result, shared, notes)
                targets.append(records.runs(folder / file_name(problem.target.name)))
            _wait_for(self._opened)
            log = partial(calls.log_runs, self._opening, targets)
            self.experiment_name, self.links = _call(log, self._host)
        except Exception as error:
            self.fault = error

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        _wait_for(self._opened)
        with suppress(Exception):  # the next run closes what this one cannot
            _call(partial(calls.close_runs, self._opening, status), self._host)
        if self.fault and not error:
            remedy = "Put that right and run the study again: it logs the stored fits."
            with plain_faults("The results could not be logged to", remedy):
                raise self.fault


def _call(function: Callable[[], T], host: Process | None) -> T:
    if host is None:
        return function()
    _wait_for(answer := host.call(function))
    return answer.result()


def _wait_for(future: Future[Any]) -> None:
    while not future.done():
        wait([future], 0.2)  # a wait without end could miss a signal


def log_leaderboard(
    folder: Path,
    links: Mapping[str, RunLink],
    description: str,
    metrics: Mapping[str, float],
    params: Mapping[str, str],
    host: Process | None = None,
) -> RunLink:
    """A run with the files of `folder`, linking each task's run. `description` is plain text."""
    remedy = "Put that right and run the studies again: it logs the stored fits."
    with plain_faults("The leaderboard could not be logged to", remedy):
        return _call(partial(calls.leaderboard, folder, links, description, metrics, params), host)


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
    with calls.IMPORTING:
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
