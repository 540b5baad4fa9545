"""Several studies in one run: they share the workers, and end in one leaderboard."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fusebench.analysis.ranking import Ranking
from fusebench.analysis.result import Results
from fusebench.data.folders import check_free
from fusebench.errors import InputError, RunError
from fusebench.pipeline import leaderboard
from fusebench.pipeline.destination import JOINT_FILES, LEADERBOARD
from fusebench.pipeline.execution import Execution, Finished, input_files, machine_faults
from fusebench.pipeline.options import Options, Resources, open_resources
from fusebench.pipeline.study import StudyLike, as_study
from fusebench.plugins.catalogue import checked_additions, shadowed_by
from fusebench.study.additions import with_integrators
from fusebench.study.bundled import expand
from fusebench.study.schema import Study
from fusebench.tracking.session import autolog_paused

SMALL_DATA = 200_000_000
"""Bytes. Beside a study of up to this size, the next is read and fitted before it is written."""


@dataclass(frozen=True, eq=False, repr=False)
class Suite(Mapping[str, Results]):
    """The `Results` of each study that has them, by the study's name."""

    studies: dict[str, Results]
    leaderboard: pd.DataFrame
    """A row for each integrator: `leaderboard.csv`."""
    scores: pd.DataFrame
    """A row for each integrator on each task: `scores.csv`."""
    errors: dict[str, Exception]
    """For each study that was refused, failed or could not be logged."""

    def __getitem__(self, study: str) -> Results:
        return self.studies[study]

    def __iter__(self) -> Iterator[str]:
        return iter(self.studies)

    def __len__(self) -> int:
        return len(self.studies)

    def __repr__(self) -> str:
        errors = (f"{study}: {error}" for study, error in self.errors.items())
        return "\n".join([self.leaderboard.to_string(index=False), *errors])


def run_studies(
    studies: StudyLike | Iterable[StudyLike],
    *,
    add: str | Sequence[str] = (),
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    track: bool = True,
    resume: bool = True,
    fresh: bool = False,
    verbose: bool = False,
) -> Suite:
    """Run studies as `run_study` does, and rank their integrators. "suite" is all the real bundled.

    `add` names integrators to add to every study, as `--with` does. A study that cannot be run is
    in the result's `errors`, and does not stop the others.
    """
    listed = [studies] if isinstance(studies, str | Path | Mapping | Study) else studies
    options = Options(Path(out) if out else None, jobs, scheduler, track, resume, fresh, verbose)
    return run_several(expand(listed), [add] if isinstance(add, str) else add, options)


def run_several(studies: Sequence[StudyLike], add: Sequence[str], options: Options) -> Suite:
    additions = checked_additions(add)
    errors = _Errors()
    loaded = []
    for number, given in enumerate(studies, 1):
        with errors.of(str(given) if isinstance(given, str | Path) else f"study {number}"):
            loaded.append(with_integrators(as_study(given), additions))
    inputs = [file for study in loaded for file in input_files(study)]
    if options.out:
        check_free(options.out, JOINT_FILES, inputs, LEADERBOARD)
    with machine_faults(), autolog_paused(), open_resources(options, loaded) as resources:
        finished = _named(_run_in_turn(loaded, resources, errors))
    joint = Ranking(pd.DataFrame(), pd.DataFrame(), [])
    if finished:
        joint = leaderboard.rank_studies(finished)
        resources.terminal.ranking(joint)
        messages = {study: message_of(error) for study, error in errors.items()}
        if options.out or options.track:
            with errors.of("the leaderboard"):
                leaderboard.publish(joint, finished, messages, options, inputs)
                resources.terminal.where_ranking(options.out, options.track)
    errors |= {name: own.fault for name, own in finished.items() if own.fault}
    results = {name: own.results for name, own in finished.items()}
    return Suite(results, joint.leaderboard, joint.scores, dict(errors))


def message_of(error: Exception) -> str:
    is_plain = isinstance(error, InputError | RunError)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


class _Errors(dict[str, Exception]):
    @contextmanager
    def of(self, study: str) -> Iterator[None]:
        """Keep what the block raises, and go on."""
        try:
            with machine_faults():
                yield
        except Exception as error:
            self[f"{study} ({len(self) + 1})" if study in self else study] = error


def _run_in_turn(studies: list[Study], resources: Resources, errors: _Errors) -> list[Finished]:
    """The workers fit one study while this thread writes and logs the one before it."""
    started: deque[Execution] = deque()
    finished = []
    folders: set[Path] = set()

    def finish_all_but(remaining: int) -> None:
        while len(started) > remaining:
            with closing(started.popleft()) as first, errors.of(_label(first.study)):
                finished.append(first.finish())

    try:
        for study in studies:
            is_large = any(execution.data_size > SMALL_DATA for execution in started)
            has_namesakes = shadowed_by(study.folder.resolve())  # which cannot be loaded at once
            finish_all_but(0 if is_large or has_namesakes else 1)
            with errors.of(_label(study)):
                execution = Execution(study, resources, taken=folders)
                if execution.destination:
                    folders.add(execution.destination.folder)
                execution.start()
                started.append(execution)
        finish_all_but(0)
    finally:
        for execution in started:
            execution.close()
    return finished


def _label(study: Study) -> str:
    """For a message. Names may be shared, so the file is given too."""
    return f"{study.name} ({study.file})" if study.file else study.name


def _named(studies: list[Finished]) -> dict[str, Finished]:
    """Each by its folder's name, or else by a name that is chosen likewise."""
    named: dict[str, Finished] = {}
    for own in studies:
        if own.folder:
            named[own.folder.name] = own
        else:
            named[own.identity.choose(dict.fromkeys(named, ""), None)] = own
    return named
