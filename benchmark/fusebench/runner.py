"""One study, end to end: read, fit, judge, write, log."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import joblib
import psutil
from threadpoolctl import threadpool_limits

from fusebench import outputs
from fusebench.analysis import checks
from fusebench.analysis.result import Result, analyse, gather
from fusebench.bundled import locate
from fusebench.cohort import Cohort
from fusebench.errors import InputError, RunError
from fusebench.files import file_name
from fusebench.inputs import DataSummary, load_cohort, load_study, make_study, memory_needed
from fusebench.report import write_reports
from fusebench.run.lanes import open_lanes
from fusebench.run.plan import Plan, make_plan, resolve
from fusebench.run.schedule import Schedule
from fusebench.store import Store
from fusebench.study import Study
from fusebench.terminal import Terminal
from fusebench.tracking import records
from fusebench.tracking.ledger import Ledger

if TYPE_CHECKING:
    from fusebench.tracking.client import Tracker


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, Result]):
    """A `Result` for each target. With one target, its tables are attributes of this too."""

    targets: dict[str, Result]
    data: DataSummary
    computed: int
    reused: int
    """Tasks that the store held already."""

    def __getitem__(self, target: str) -> Result:
        return self.targets[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self.targets)

    def __len__(self) -> int:
        return len(self.targets)

    def __getattr__(self, name: str) -> Any:
        if name not in Result.__dataclass_fields__:
            raise AttributeError(name)
        if len(self) > 1:
            raise AttributeError(f"The study has several targets: ask for results[target].{name}")
        return getattr(next(iter(self.values())), name)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values()))


def run_study(
    study: str | Path | Mapping[str, Any] | Study | None = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    track: bool = True,
    resume: bool = True,
    fresh: bool = False,
    verbose: bool = False,
    **settings: Any,
) -> Results:
    """Run a study file, a bundled study, or a study's keys as keywords, with DataFrames as tables.

    Without `track` nothing goes to MLflow, and without `resume` nothing is read from the store or
    kept in it. `fresh` computes everything again. A method that fails is named in its target's
    `summary["failures"]`; bad input raises `InputError`.
    """
    if isinstance(study, str | Path | Study) and settings:
        raise InputError("Give a study file or its settings as keywords, not both.")
    if isinstance(study, str | Path):
        study = load_study(locate(study))
    elif not isinstance(study, Study):
        study = make_study(**{**(study or {}), **settings})
    try:
        with ExitStack() as stack:
            store = Store(fresh=fresh) if resume else None
            return _run(
                study,
                Path(out) if out else None,
                jobs,
                scheduler,
                track,
                store,
                Terminal(verbose),
                stack,
            )
    except OSError as error:
        cause = "The disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else str(error)
        raise RunError(
            f"{cause}. Finished work is kept: put that right, and run the study again."
        ) from error


def _run(
    study: Study,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    track: bool,
    store: Store | None,
    terminal: Terminal,
    stack: ExitStack,
) -> Results:
    methods = resolve(study)
    cohort, data = load_cohort(study)
    plan, jobs = (
        make_plan(study, cohort, methods, save=track or out is not None),
        _workers(cohort, jobs),
    )
    del cohort  # the plan's data may be swapped for a copy that the workers share
    for pair in study.coupling:
        for problem in plan.problems:
            checks.coupled_rows(problem, pair)
            del problem
    if out:
        _make_folder(out := out / file_name(study.name))
    terminal.data(study, data)

    scratch = (
        stack.enter_context(store.scratch())
        if store
        else Path(stack.enter_context(TemporaryDirectory()))
    )
    ledger = (
        stack.enter_context(Ledger(study, [p.target.name for p in plan.problems]))
        if track
        else None
    )
    stack.enter_context(threadpool_limits(1))  # more threads would change the sums' rounding
    schedule = Schedule(plan, store)
    with (
        open_lanes(
            plan,
            study.folder.resolve(),
            jobs if schedule.waiting else 1,
            scheduler if schedule.waiting else None,
            scratch,
        ) as lanes,
        terminal.progress(schedule) as finished,
    ):
        evidence = gather(plan, schedule.run(lanes, finished))

    results = analyse(study, evidence)
    if ledger or out:
        folder = scratch / "results"
        with terminal.status("Writing the results"):
            for own, result in zip(evidence, results, strict=True):
                outputs.write_tables(
                    target := folder / file_name(own.problem.target.name), study, data, own, result
                )
                outputs.write_models(target, study, own)
            write_reports(folder, study, data, evidence, results, store, schedule.digest())
            if out:
                outputs.publish(folder, out)
            for number, result in enumerate(results if ledger else ()):
                assert ledger is not None
                ledger.write(
                    partial(_log, study, plan, data, result, folder, schedule.keys.data(number))
                )
    for result in results:
        terminal.result(result)
    terminal.where(out, bool(ledger and not ledger.fault))
    by_target = {result.summary["target"]: result for result in results}
    return Results(by_target, data, len(schedule.needs) - schedule.reused, schedule.reused)


def _log(
    study: Study,
    plan: Plan,
    data: DataSummary,
    result: Result,
    folder: Path,
    digest: str,
    tracker: Tracker,
) -> None:
    parent, children = (
        records.parent(study, plan, result, data.notes),
        records.children(plan, result),
    )
    tracker.log(
        result.summary, parent, children, folder / file_name(result.summary["target"]), digest
    )


def _workers(cohort: Cohort, asked: int | None) -> int:
    """As many as asked for, or else as there are cores and memory for."""
    if asked is not None:
        if asked < 1:
            raise InputError("`jobs` must be 1 or more.")
        return asked
    free = psutil.virtual_memory().available
    return max(
        n for n in range(1, joblib.cpu_count() + 1) if n == 1 or memory_needed(cohort, n) < free
    )


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The results cannot be written to {folder}: {error.strerror}. Choose another folder."
        ) from error
