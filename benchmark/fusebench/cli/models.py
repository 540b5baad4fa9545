"""The commands that take a saved model."""

import sys
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fusebench.cli.exits import plain_errors
from fusebench.errors import InputError

app = typer.Typer()

ModelFolder = Annotated[Path, Argument(help="The model folder that a run wrote.")]
Modalities = Annotated[
    list[str], Option(metavar="NAME=FILE", help="Once for each modality at hand.")
]
Shifted = Annotated[
    Literal["refuse", "restandardise", "accept"],
    Option(help="What to do with a modality that is unlike the training data."),
]
Times = Annotated[
    list[str] | None, Option(metavar="T,T,...", help="When to give survival probabilities.")
]
Trust = Annotated[
    list[str] | None, Option(metavar="MODULE", help="A plugin that is not installed.")
]


@app.command()
def predict(
    model: ModelFolder,
    modality: Modalities,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    samples: Annotated[Path | None, Option(metavar="FILE", help="The table of confounds.")] = None,
    explain: Annotated[
        Path | None, Option(metavar="FILE", help="Also write each sample's main contributions.")
    ] = None,
    embeddings: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the embeddings here.")
    ] = None,
    threshold: Annotated[
        bool, Option("--threshold", help="Call two classes by the F-max threshold.")
    ] = False,
    times: Times = None,
    shifted: Shifted = "refuse",
    trust: Trust = None,
) -> None:
    """Predict new samples with a saved model."""
    with plain_errors():
        for path in filter(None, (out, explain)):
            if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
                raise InputError(f"{path} would hold CSV. Name it {path.with_suffix('.csv')}.")
        from fusebench.pipeline.prediction import write_predictions

        table = write_predictions(
            model,
            _files(modality),
            samples,
            out,
            explain=explain,
            embeddings=embeddings,
            threshold=threshold,
            times=_numbers(times),
            shifted=shifted,
            trust=_trusted(trust),
        )
        typer.echo(f"Wrote {len(table):,} predictions to {out}.")
        if unusual := table.unusual.sum():
            typer.echo(f"Unlike the training samples, and marked as `unusual`: {unusual:,}.")


@app.command()
def validate(
    model: ModelFolder,
    modality: Modalities,
    samples: Annotated[
        Path, Option(metavar="FILE", help="The table of outcomes, and of any confounds.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Write the scores and the report here.")],
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Ties a subject's rows together. [default: the study's]"),
    ] = None,
    times: Times = None,
    shifted: Shifted = "refuse",
    trust: Trust = None,
) -> None:
    """Score a saved model on another, labelled cohort."""
    with plain_errors():
        from fusebench.pipeline.validation import validate_model

        summary = validate_model(
            model,
            _files(modality),
            samples,
            out,
            shifted=shifted,
            groups=groups,
            times=_numbers(times),
            trust=_trusted(trust),
        ).summary
        typer.echo(f"{summary['headline']}\nThe report is {out / 'report.html'}.")


def _files(modalities: list[str]) -> dict[str, Path]:
    pairs = (given.partition("=") for given in modalities)
    files = {name: Path(expanduser(file)) for name, _, file in pairs if file}
    if len(files) < len(modalities):
        raise InputError("Write each --modality as NAME=FILE, and each name once.")
    return files


def _numbers(times: list[str] | None) -> list[float] | None:
    if not times:
        return None
    try:
        return [float(time) for given in times for time in given.split(",")]
    except ValueError:
        raise InputError("Write --times as numbers with commas between, such as 12,36.") from None


def _trusted(modules: list[str] | None) -> list[str]:
    """They are looked for in the working directory too."""
    if modules:
        sys.path.append(str(Path.cwd()))
    return modules or []
