"""The commands around a study: what is installed, the UI, the store and a new plugin."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fusebench.cli.exits import plain_errors
from fusebench.study.bundled import bundled

app = typer.Typer()


@app.command("list")
def list_() -> None:
    """List the integrators, the base learners and the bundled studies."""
    with plain_errors():
        import pandas as pd

        from fusebench.plugins.catalogue import available, describe
        from fusebench.report.terminal import Terminal
        from fusebench.study.file import load_study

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
            serve(port, typer.echo)
        except KeyboardInterrupt:
            return


@app.command()
def store(
    clear: Annotated[bool, Option("--clear", help="Empty it. mlruns is not touched.")] = False,
) -> None:
    """Show the size of the resume store."""
    with plain_errors():
        from fusebench.run.store import Store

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
        from fusebench.plugins.scaffold import write_plugin

        plugin, test, use = write_plugin(name, Path())
        typer.echo(
            f"Wrote {plugin} and {test}.\nList it in a study as: integrators: [stacking, {use}]"
        )
