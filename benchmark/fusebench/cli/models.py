"""The commands that take a saved model."""

import sys
from os.path import expanduser
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fusebench.cli.exits import plain_errors
from fusebench.errors import InputError

app = typer.Typer()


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
    times: Annotated[
        list[str] | None, Option(metavar="T,T,...", help="When to give survival probabilities.")
    ] = None,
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
        from fusebench.data.files import file_name, write_table
        from fusebench.model.saved import load_model

        if trust:
            sys.path.append(str(Path.cwd()))
        loaded = load_model(model, trust or ())
        found = loaded.read(files, samples)
        spaces = loaded.embeddings(found) if embeddings else {}
        write_table(loaded.predict(found, threshold=threshold, times=_numbers(times)), out)
        for space, table in spaces.items():
            write_table(table.reset_index(), Path(embeddings or "", f"{file_name(space)}.csv"))
        typer.echo(f"Wrote {len(found):,} predictions to {out}.")


def _numbers(times: list[str] | None) -> list[float] | None:
    if not times:
        return None
    try:
        return [float(time) for given in times for time in given.split(",")]
    except ValueError:
        raise InputError("Write --times as numbers with commas between, such as 12,36.") from None
