"""The command line. Each command imports what it needs, so that `--help` is instant."""

from typing import Annotated

import typer
from typer import Option

from fusebench import __version__
from fusebench.cli import models, studies, tools
from fusebench.run.startup import collect_garbage_rarely

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for topic in (studies, models, tools):
    app.add_typer(topic.app)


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
