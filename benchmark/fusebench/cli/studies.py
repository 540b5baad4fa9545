"""The commands that take a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fusebench.cli.exits import plain_errors
from fusebench.study.bundled import DEFAULT, locate

app = typer.Typer()


@app.command()
def run(
    studies: Annotated[
        list[str] | None,
        Argument(
            metavar="[STUDY]...", help=f"Study files or bundled studies. [default: {DEFAULT}]"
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
) -> None:
    """Run studies, and log them to MLflow."""
    with plain_errors():
        from fusebench.pipeline.options import Options
        from fusebench.pipeline.study import as_study, run_one

        options = Options(out, jobs, scheduler, fresh=fresh, verbose=True)
        failed = False
        for study in [as_study(study) for study in studies or [DEFAULT]]:
            results = run_one(study, options)
            failed |= any(result.summary["failures"] for result in results.values())
    raise typer.Exit(int(failed))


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
        # Building the methods imports torch, so it is spared where only their names can be wrong.
        if loaded.device == "cuda" or any(
            m.params or m.space or ":" in m.use for m in loaded.methods
        ):
            from fusebench.run.plan import resolve

            resolve(loaded)
        Terminal().data(loaded, load_cohort(loaded)[1])


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write a small study, with simulated CSV files, that runs as it stands."""
    with plain_errors():
        from fusebench.study.starter import write_starter

        study = write_starter(folder)
        typer.echo(f"Wrote {study} and its simulated data. Next: fusebench run {study}")
