"""The command line. Each command imports what it needs, so that `--help` is instant."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import expanduser
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fusebench import __version__
from fusebench.bundled import DEFAULT, bundled, locate
from fusebench.errors import InputError, RunError
from fusebench.run.startup import collect_garbage_rarely

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with 2 on bad input, 1 when the machine fails us, and 130 on Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("fusebench").addHandler(logging.StreamHandler())
    try:
        yield
    except (InputError, RunError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished work is kept.", err=True)
        raise typer.Exit(130) from None


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fusebench {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Does combining modalities predict better than the best one alone?"""
    collect_garbage_rarely()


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
        from fusebench.inputs import load_study

        loaded = [load_study(locate(study)) for study in studies or [DEFAULT]]
        names = [study.name for study in loaded]
        if out and len(set(names)) < len(names):
            raise InputError(
                "Two of the studies have one name, and so one folder. Give each a `name`."
            )
        from fusebench.runner import run_study

        failed = False
        for study in loaded:
            results = run_study(
                study, out=out, jobs=jobs, scheduler=scheduler, fresh=fresh, verbose=True
            )
            failed |= any(result.summary["failures"] for result in results.values())
    raise typer.Exit(int(failed))


@app.command()
def check(study: str) -> None:
    """Read, align and describe a study's data. Fit nothing."""
    with plain_errors():
        from fusebench.catalogue import check_names
        from fusebench.inputs import load_cohort, load_study
        from fusebench.terminal import Terminal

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
        from fusebench.inputs import write_starter

        study = write_starter(folder)
        typer.echo(f"Wrote {study} and its simulated data. Next: fusebench run {study}")


@app.command()
def predict(
    model: Annotated[Path, Argument(help="The model folder that a run wrote.")],
    modality: Annotated[
        list[str], Option(metavar="NAME=FILE", help="Once for each modality at hand.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    samples: Annotated[Path | None, Option(metavar="FILE", help="The table of confounds.")] = None,
    embeddings: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the embeddings here.")
    ] = None,
    threshold: Annotated[
        bool, Option("--threshold", help="Call two classes by the F-max threshold.")
    ] = False,
    trust: Annotated[
        list[str] | None, Option(metavar="MODULE", help="A plugin that is not installed.")
    ] = None,
) -> None:
    """Predict new samples with a saved model."""
    with plain_errors():
        files = {
            name: Path(expanduser(file))
            for name, _, file in (given.partition("=") for given in modality)
            if file
        }
        if len(files) < len(modality):
            raise InputError("Write each --modality as NAME=FILE, and each name once.")
        if out.resolve() in {path.resolve() for path in (*files.values(), samples) if path}:
            raise InputError(f"--out would overwrite the input {out}. Choose another file.")
        if out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
            raise InputError(f"--out writes CSV. Name it {out.with_suffix('.csv')}.")
        from fusebench.files import file_name, write_table
        from fusebench.model import load_model

        if trust:
            sys.path.append(str(Path.cwd()))
        loaded = load_model(model, trust or ())
        found = loaded.read(files, samples)
        spaces = loaded.embeddings(found) if embeddings else {}
        write_table(loaded.predict(found, threshold=threshold), out)
        for space, table in spaces.items():
            write_table(table.reset_index(), Path(embeddings or "", f"{file_name(space)}.csv"))
        typer.echo(f"Wrote {len(found):,} predictions to {out}.")


@app.command("list")
def list_() -> None:
    """List the integrators, the base learners and the bundled studies."""
    with plain_errors():
        import pandas as pd

        from fusebench.catalogue import available, describe
        from fusebench.inputs import load_study
        from fusebench.terminal import Terminal

        sections = {
            "Integrators": {
                name: describe(target) for name, target in available("integrator").items()
            },
            "Base learners": {
                name: describe(target) for name, target in available("learner").items()
            },
            "Bundled studies": {
                name: load_study(path).description for name, path in bundled().items()
            },
        }
        for title, entries in sections.items():
            Terminal().table(title, pd.DataFrame(entries.items(), columns=["name", "what it is"]))


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI for ./mlruns on loopback."""
    with plain_errors():
        from fusebench.tracking.server import serve

        try:
            serve(port, lambda link: typer.echo(f"Open {link}"))
        except KeyboardInterrupt:
            return


@app.command()
def store(
    clear: Annotated[bool, Option("--clear", help="Empty it. mlruns is not touched.")] = False,
) -> None:
    """Show the size of the resume store."""
    with plain_errors():
        from fusebench.store import Store

        own = Store()
        entries, size = own.size()
        if clear:
            own.clear()
        typer.echo(
            f"{own.root} {'held' if clear else 'holds'} {entries:,} results, {size / 1e6:,.1f} MB."
        )


@app.command("new-integrator")
def new_integrator(name: str) -> None:
    """Write a working plugin and its test."""
    with plain_errors():
        from fusebench.scaffold import write_plugin

        plugin, test, use = write_plugin(name, Path())
        typer.echo(
            f"Wrote {plugin} and {test}.\nList it in a study as: integrators: [stacking, {use}]"
        )
