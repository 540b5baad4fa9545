"""`run_study`: the way in from Python."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from fusebench.analysis.result import Results
from fusebench.errors import InputError
from fusebench.pipeline.destination import JOINT_FILES
from fusebench.pipeline.execution import Execution, machine_faults
from fusebench.pipeline.options import Options, open_resources
from fusebench.study.bundled import locate
from fusebench.study.file import load_study, make_study
from fusebench.study.schema import Study
from fusebench.tracking.session import autolog_paused

StudyLike = str | Path | Mapping[str, Any] | Study
"""A study file, its folder, a bundled study's name, or a study's keys."""


def run_study(
    study: StudyLike | None = None,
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
    if study is None or isinstance(study, Mapping):
        study = {**(study or {}), **settings}
    elif settings:
        raise InputError("Give a study file or its settings as keywords, not both.")
    options = Options(Path(out) if out else None, jobs, scheduler, track, resume, fresh, verbose)
    return run_one(as_study(study), options)


def as_study(study: StudyLike) -> Study:
    if isinstance(study, str | Path):
        return load_study(locate(study))
    return study if isinstance(study, Study) else make_study(**study)


def run_one(study: Study, options: Options) -> Results:
    joint = list(options.out.glob(JOINT_FILES[0])) if options.out else []
    with (
        machine_faults(),
        autolog_paused(),
        open_resources(options, [study]) as resources,
        closing(Execution(study, resources)) as execution,
    ):
        execution.start()
        finished = execution.finish()
    if joint and not joint[0].exists():
        logging.getLogger("fusebench").warning(
            "The joint leaderboard %s was removed, as it showed this study's earlier results. Run "
            "all its studies again to rebuild it from the stored fits.",
            joint[0],
        )
    if finished.fault:
        raise finished.fault
    return finished.results
