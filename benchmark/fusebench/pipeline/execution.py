"""One execution of a study: read, fit, judge, write, log."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from os.path import expanduser
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from fusebench.analysis.checks import coupled_rows
from fusebench.analysis.result import Result, Results, analyse, gather
from fusebench.core.devices import usable_device
from fusebench.data.files import cause_of, file_name
from fusebench.data.limits import affordable_workers, memory_needed
from fusebench.errors import RunError
from fusebench.pipeline.destination import Destination
from fusebench.pipeline.options import Resources
from fusebench.reading import load_cohort
from fusebench.report.result_files import write_results
from fusebench.run.derived import Derived
from fusebench.run.executors import Here, Parcel
from fusebench.run.fingerprint import data_files, digest
from fusebench.run.methods import resolve
from fusebench.run.placement import with_devices
from fusebench.run.plan import make_plan
from fusebench.run.schedule import PATIENCE, Schedule
from fusebench.study.bundled import bundled
from fusebench.study.identity import Identity
from fusebench.study.schema import Study
from fusebench.study.sections import Source
from fusebench.tracking.links import RunLink
from fusebench.tracking.session import Session


@dataclass(frozen=True)
class Finished:
    """A study that has its results."""

    results: Results
    identity: Identity
    integrators: list[str]
    """Those that were to run: without any that lack its kind of outcome."""
    tables: frozenset[Path]
    """The files that hold its data."""
    folder: Path | None
    links: dict[str, RunLink]
    """Each target's run in MLflow."""
    fault: RunError | None
    """Why it could not be logged."""


class Execution:
    """Making one reads the data and raises whatever can refuse the study. Nothing is fitted yet."""

    def __init__(self, study: Study, resources: Resources, taken: Collection[Path] = ()) -> None:
        """`taken` are the folders of the run's other studies, which may have the same data."""
        self.study, self.resources = study, resources
        options, workers = resources.options, resources.workers
        self._keeps = options.track or options.out is not None
        methods = with_devices(resolve(study), workers.device if workers else usable_device)
        cohort, self.data = load_cohort(study, unlabelled=methods.use_unlabelled)
        self.plan = make_plan(study, cohort, methods, save=self._keeps)
        for problem in self.plan.problems:
            for pair in study.coupling:
                coupled_rows(problem, pair)
        self.data_size = memory_needed(cohort, 0)
        self._processes = options.jobs or affordable_workers(cohort, options.processes)
        self._parcel = Parcel.of(self.plan)  # now: the plugins' files may be edited meanwhile
        self.schedule = Schedule(self.plan, resources.store)
        self.identity = self._identity()
        self.destination = None
        if options.out:
            inputs = [*input_files(study), *data_files(self.plan)]
            self.destination = Destination.claim(options.out, self.identity, inputs, taken)
        self._held = ExitStack()
        self._fitting: Future[None] | None = None

    def _identity(self) -> Identity:
        study, problems = self.study, self.plan.problems
        marks = {self.schedule.keys.modalities[name][:16] for name in self.plan.modalities}
        file = study.file.resolve() if study.file else None
        if file in {path.resolve() for path in bundled().values()}:  # wherever it is installed
            file, marks = None, marks | {f"bundled {study.name}"}
        elif not file and "name" in study.model_fields_set:  # named for its samples
            marks.add(digest(study.name, problems[0].samples.ids)[:16])
        sizes = {problem.target.name: len(problem.y) for problem in problems}
        return Identity(study.name, file, frozenset(marks), sizes, frozenset(self.plan.modalities))

    def start(self) -> None:
        """Give the fitting to the workers, if there are any: they take it up once they are free."""
        store, workers = self.resources.store, self.resources.workers
        self._started = time.time()
        place: AbstractContextManager[Path | str] = (
            store.scratch() if store else TemporaryDirectory()
        )
        self._scratch = Path(self._held.enter_context(place))
        is_shared = self._processes > 1 or self.resources.options.scheduler
        if not (workers and is_shared and self.schedule.waiting):
            return

        def fit() -> None:
            with workers.serving(self.plan, self._parcel, self._scratch, self._processes) as all_:
                self.schedule.run(all_)

        self._fitting = self.resources.fitting.submit(fit)

    def finish(self) -> Finished:
        """Wait for the fitting. Then judge, write, log and show the results."""
        terminal, options = self.resources.terminal, self.resources.options
        terminal.data(self.study, self.data)
        targets = [problem.target.name for problem in self.plan.problems]
        session, finished, fault = None, None, None
        try:
            with ExitStack() as stack:
                if options.track:
                    session = Session(
                        self.study, targets, self.identity, self._started, options.host
                    )
                    stack.enter_context(session)
                stack.enter_context(threadpool_limits(1))  # more would change how sums round
                finished = self._conclude(session)
        except RunError as error:
            if finished is None:
                raise
            fault = error
        reused = self.schedule.reused
        by_target = dict(zip(targets, finished, strict=True))
        results = Results(by_target, self.data, len(self.schedule.needs) - reused, reused)
        folder = self.destination.folder if self.destination else None
        experiment = session.experiment_name if session and not fault else None
        terminal.where(folder, experiment)
        self._tell_of_longer_name(folder, experiment)
        tables = frozenset(
            _files_of(self.study, self.study.samples, *self.study.modalities.values())
        )
        links = dict(session.links) if session else {}
        methods = self.plan.methods
        integrators = [*methods.integrators, *methods.broken]
        return Finished(results, self.identity, integrators, tables, folder, links, fault)

    def _conclude(self, session: Session | None) -> list[Result]:
        terminal = self.resources.terminal
        with terminal.progress(self.schedule):
            self._fit()
        evaluations = gather(self.schedule)
        derived = Derived.of(self.study, self.schedule)
        results = derived.once("results", lambda: analyse(self.study, evaluations))
        if self._keeps:
            with terminal.status("Writing the results"):
                folder = self._scratch / "results"
                if session:
                    digests = [self.schedule.keys.data(number) for number in range(len(results))]
                    session.log_methods(self.plan, results, self.data.notes, digests)
                results = write_results(
                    folder, self.study, self.data, evaluations, results, derived
                )
                if self.destination:
                    self.destination.publish(folder)
                if session:
                    session.log_rest(results, folder)
        for result in results:
            terminal.result(result)
        return results

    def _fit(self) -> None:
        """Here, or by waiting for the workers."""
        if self._fitting is None:
            self.schedule.run([Here(self.plan)])
            return
        if self._keeps:
            import_module("fusebench.report.page")  # now, while there is nothing else to do
        while not self._fitting.done():  # a wait without end could miss a signal
            wait([self._fitting], PATIENCE)
        self._fitting.result()

    def _tell_of_longer_name(self, folder: Path | None, experiment: str | None) -> None:
        name = self.study.name
        places = []
        if folder and folder.name != file_name(name):
            places.append(f"the folder {folder}")
        if experiment and experiment != name:
            places.append(f"the experiment {experiment!r}")
        if places:
            logging.getLogger("fusebench").warning(
                "Another study is called %r, so this one has %s. Give it a `name` of its own to "
                "choose that yourself.",
                name,
                " and ".join(places),
            )

    def close(self) -> None:
        """Stop its fitting, if that goes on, and remove its passing files."""
        self.schedule.stop.set()
        if self._fitting:
            self._fitting.cancel()
        self._held.close()


def input_files(study: Study) -> list[Path]:
    """The study file, and every file that it names."""
    named = _files_of(study, study.samples, *study.modalities.values())
    return [study.file, *named] if study.file else named


def _files_of(study: Study, *sources: Source) -> list[Path]:
    given = (
        getattr(source, key, None) for source in sources for key in ("path", "ids", "features")
    )
    paths = (path for path in given if isinstance(path, str | Path))
    return [(study.folder / expanduser(path)).resolve() for path in paths]


@contextmanager
def machine_faults() -> Iterator[None]:
    """Turn a failure of the disk, or a lack of memory, into a plain `RunError`."""
    remedy = "Finished work is kept: put that right, and run the study again."
    try:
        yield
    except OSError as error:
        cause = cause_of(error)
        raise RunError(f"{cause[:1].upper()}{cause[1:]}. {remedy}") from error
    except MemoryError as error:
        raise RunError(f"The memory ran out. {remedy}") from error
