"""`run_study`: the way in from Python, and from the command line."""

from __future__ import annotations

import errno
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fusebench.analysis.result import Results
from fusebench.data.files import file_name
from fusebench.errors import InputError, RunError
from fusebench.pipeline.execution import Execution
from fusebench.report.terminal import Terminal
from fusebench.run.store import Store
from fusebench.study.bundled import locate
from fusebench.study.file import load_study, make_study
from fusebench.study.schema import Study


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
    if jobs is not None and jobs < 1:
        raise InputError("`jobs` must be 1 or more.")
    folder = Path(out, file_name(study.name)) if out else None
    store = Store(fresh=fresh) if resume else None
    try:
        return Execution(study, folder, jobs, scheduler, track, store, Terminal(verbose)).run()
    except OSError as error:
        cause = "The disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else str(error)
        raise RunError(
            f"{cause}. Finished work is kept: put that right, and run the study again."
        ) from error
