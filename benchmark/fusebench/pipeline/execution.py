"""One execution of a study: read, fit, judge, write, log."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import joblib
import psutil
from threadpoolctl import threadpool_limits

from fusebench.analysis.checks import coupled_rows
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result, Results, analyse, gather
from fusebench.data.cohort import Cohort
from fusebench.data.files import file_name
from fusebench.errors import InputError
from fusebench.reading import load_cohort, memory_needed
from fusebench.report import result_files
from fusebench.report.reports import write_reports
from fusebench.report.terminal import Terminal
from fusebench.run.executors import open_executors
from fusebench.run.plan import make_plan, resolve
from fusebench.run.schedule import Schedule
from fusebench.run.store import Store
from fusebench.study.schema import Study
from fusebench.tracking import records
from fusebench.tracking.session import Session

if TYPE_CHECKING:
    from fusebench.tracking.client import Tracker


@dataclass
class Execution:
    study: Study
    out: Path | None
    jobs: int | None
    scheduler: str | None
    track: bool
    store: Store | None
    terminal: Terminal

    def run(self) -> Results:
        self._plan()
        self.terminal.data(self.study, self.data)
        with ExitStack() as stack:
            place: Any = self.store.scratch() if self.store else TemporaryDirectory()
            scratch = Path(stack.enter_context(place))
            targets = [problem.target.name for problem in self.plan.problems]
            tracking = stack.enter_context(Session(self.study, targets)) if self.track else None
            stack.enter_context(threadpool_limits(1))  # more threads would change how sums round
            evaluation = self._fit(scratch)
            results = analyse(self.study, evaluation)
            if tracking or self.out:
                with self.terminal.status("Writing the results"):
                    self._write(scratch / "results", evaluation, results)
                    if tracking:
                        tracking.write(partial(self._log, scratch / "results", results))
            for result in results:
                self.terminal.result(result)
            self.terminal.where(self.out, logged=bool(tracking and not tracking.fault))
        computed = len(self.schedule.needs) - self.schedule.reused
        return Results(
            dict(zip(targets, results, strict=True)), self.data, computed, self.schedule.reused
        )

    def _plan(self) -> None:
        """Everything that can refuse the study, before anything is fitted or logged."""
        methods = resolve(self.study)
        cohort, self.data = load_cohort(self.study)
        self.plan = make_plan(self.study, cohort, methods, save=self.track or self.out is not None)
        self.workers = self.jobs or _affordable_workers(cohort)
        for problem in self.plan.problems:
            for pair in self.study.coupling:
                coupled_rows(problem, pair)
        try:
            if self.out:
                self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.out} cannot be written: {error.strerror}. Choose another folder."
            ) from error

    def _fit(self, scratch: Path) -> list[Evaluation]:
        self.schedule = schedule = Schedule(self.plan, self.store)
        who = (self.workers, self.scheduler) if schedule.waiting else (1, None)
        with (
            open_executors(self.plan, self.study.folder.resolve(), *who, scratch) as executors,
            self.terminal.progress(schedule) as finished,
        ):
            return gather(self.plan, schedule.run(executors, finished))

    def _write(self, folder: Path, evaluation: list[Evaluation], results: list[Result]) -> None:
        write_reports(
            folder, self.study, self.data, evaluation, results, self.store, self.schedule.digest()
        )
        for own, result in zip(evaluation, results, strict=True):
            target = folder / file_name(own.problem.target.name)
            with ThreadPoolExecutor(1) as aside:  # for a wide study, each takes seconds
                tables = aside.submit(result_files.write_tables, target, result)
                result_files.write_models(target, self.study, own, result)
            tables.result()
            result_files.write_documents(target, self.study, self.data, own, result)
        if self.out:
            result_files.publish(folder, self.out)

    def _log(self, folder: Path, results: list[Result], tracker: Tracker) -> None:
        for number, result in enumerate(results):
            tracker.log(
                result.summary,
                records.parent(self.study, self.plan, result, self.data.notes),
                records.children(self.plan, result),
                folder / file_name(result.summary["target"]),
                self.schedule.keys.data(number),
            )


def _affordable_workers(cohort: Cohort) -> int:
    """One for each core, as far as the memory goes."""
    free = psutil.virtual_memory().available
    return max(
        n for n in range(1, joblib.cpu_count() + 1) if n == 1 or memory_needed(cohort, n) < free
    )
