"""The commands that take a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fusebench.cli.exits import plain_errors, status_of
from fusebench.pipeline.head_start import head_start
from fusebench.study.bundled import DEFAULT, SUITE, expand, locate

app = typer.Typer()


@app.command()
def run(
    studies: Annotated[
        list[str] | None,
        Argument(
            metavar="[STUDY]...",
            help=f"Study files, bundled studies, or `{SUITE}`. [default: {DEFAULT}]",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write DIR/<study>/<target>/.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Worker processes. [default: the cores]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Compute everything again.")] = False,
    add: Annotated[
        list[str] | None,
        Option("--with", metavar="MODULE:CLASS", help="Add this integrator to every study."),
    ] = None,
) -> None:
    """Run studies, and log them to MLflow. Several end in one leaderboard."""
    with plain_errors(), head_start() as host:
        listed = expand(studies or [DEFAULT])

        from fusebench.pipeline.options import Options
        from fusebench.pipeline.study import as_study, run_one
        from fusebench.pipeline.suite import message_of, run_several
        from fusebench.plugins.catalogue import checked_additions
        from fusebench.study.additions import with_integrators

        options = Options(
            out, jobs, scheduler, fresh=fresh, verbose=True, fork=bool(host), host=host
        )
        statuses = [0]
        if len(listed) == 1:
            study = with_integrators(as_study(listed[0]), checked_additions(add or []))
            finished = [run_one(study, options)]
        else:
            suite = run_several(listed, add or [], options)
            finished = list(suite.values())
            for name, error in suite.errors.items():
                typer.echo(f"Error in {name}: {message_of(error)}", err=True)
                statuses.append(status_of(error))
        if any(result.summary["failures"] for own in finished for result in own.values()):
            statuses.append(1)
    raise typer.Exit(max(statuses))


@app.command()
def check(study: str) -> None:
    """Read, align and describe a study's data. Fit nothing."""
    with plain_errors():
        from fusebench.plugins.catalogue import check_names
        from fusebench.reading import load_cohort
        from fusebench.report.terminal import Terminal
        from fusebench.study.file import load_study

        loaded = load_study(locate(study))
        check_names(loaded)
        methods = None
        # Building the methods takes seconds, so it is spared where only their names can be wrong.
        if any(method.params or method.space or ":" in method.use for method in loaded.methods):
            from fusebench.run.methods import resolve

            methods = resolve(loaded)
        cohort, data = load_cohort(loaded, unlabelled=bool(methods and methods.use_unlabelled))
        if methods:
            methods.for_kinds({target.kind for target in cohort.targets})
        Terminal().data(loaded, data)


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write a small study, with simulated CSV files, that runs as it stands."""
    with plain_errors():
        from fusebench.study.starter import write_starter

        study = write_starter(folder)
        typer.echo(f"Wrote {study} and its simulated data. Next: fusebench run {study}")
