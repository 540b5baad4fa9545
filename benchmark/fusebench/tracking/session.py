"""The ways into tracking. Each imports MLflow only when needed, and fails with one message."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fusebench.errors import RunError
from fusebench.tracking import calls
from fusebench.tracking.entries import MethodRuns, Opening

if TYPE_CHECKING:
    import pandas as pd

    from fusebench.analysis.result import Result
    from fusebench.run.plan import Plan
    from fusebench.run.process import Process
    from fusebench.study.identity import Identity
    from fusebench.study.schema import Study
    from fusebench.tracking.links import RunLink
    from fusebench.tracking.records import TargetRecords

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
        self._aside = ThreadPoolExecutor(1)
        self._targets: list[tuple[TargetRecords, MethodRuns]] = []
        self.fault: Exception | None = None
        self.experiment_name: str | None = None
        self.links: dict[str, RunLink] = {}
        """The parent run of each target, once all are logged."""

    def __enter__(self) -> Self:
        # Importing MLflow takes a second or two, which the workers can use.
        self._send(partial(calls.open_runs, self._opening))
        return self

    def log_methods(
        self, plan: Plan, results: Sequence[Result], notes: tuple[str, ...], digests: Sequence[str]
    ) -> None:
        """Start on the runs that need no result file. `digests` are those of each target's data."""
        from fusebench.tracking import params
        from fusebench.tracking.records import TargetRecords

        try:
            for problem, result, digest in zip(plan.problems, results, digests, strict=True):
                shared = params.shared(self._study, plan, problem, result.findings, digest)
                records = TargetRecords(self._study, plan, result, shared, notes)
                self._targets.append((records, records.method_runs()))
            methods = [own for _, own in self._targets]
            self._methods_logged = self._send(partial(calls.log_methods, self._opening, methods))
        except Exception as error:
            self.fault = error

    def log_rest(self, results: Sequence[Result], folder: Path) -> None:
        """`folder` holds each target's files, and `results` name any that could not be written."""
        from fusebench.data.files import file_name

        if self.fault:
            return
        try:
            targets = [
                replace(records, result=result).runs(methods, folder / file_name(methods.target))
                for (records, methods), result in zip(self._targets, results, strict=True)
            ]
            _result_of(self._methods_logged)
            logged = self._send(partial(calls.log_rest, self._opening, targets))
            self.experiment_name, self.links = _result_of(logged)
        except Exception as error:
            self.fault = error

    def _send(self, function: Callable[[], T]) -> Future[T]:
        """The calls run in turn, beside this thread."""
        return self._host.call(function) if self._host else self._aside.submit(function)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
        with suppress(Exception):  # the next run closes what this one cannot
            _result_of(self._send(partial(calls.close_runs, self._opening, status)))
        self._aside.shutdown()
        if self.fault and not error:
            remedy = "Put that right and run the study again: it logs the stored fits."
            with plain_faults("The results could not be logged to", remedy):
                raise self.fault


def _result_of(future: Future[T]) -> T:
    while not future.done():
        wait([future], 0.2)  # a wait without end could miss a signal
    return future.result()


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
        log = partial(calls.leaderboard, folder, links, description, metrics, params)
        return _result_of(host.call(log)) if host else log()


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
