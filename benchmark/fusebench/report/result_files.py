"""A target's result files: the same folder goes to `--out` and to MLflow."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.data.files import file_name, write_table
from fusebench.model.final import final_model
from fusebench.model.pyfunc import write_flavour
from fusebench.reading import DataSummary
from fusebench.run.fingerprint import versions
from fusebench.study.file import study_yaml
from fusebench.study.schema import Study

ALWAYS = ("predictions", "leaderboard", "comparisons", "features")
"""Tables that are written even when empty."""
OTHERS = (
    "summary.json",
    "study.yaml",
    "versions.json",
    "data_summary.json",
    "errors.txt",
    "report.html",
    "figures",
    "embeddings",
    "model",
    "models",
)


def write_tables(folder: Path, result: Result) -> None:
    for name in result.table_names():
        if name in ALWAYS or len(getattr(result, name)):
            write_table(getattr(result, name), folder / f"{name}.csv")
    for (method, space), table in result.embeddings.items():
        write_table(table, folder / "embeddings" / file_name(method) / f"{file_name(space)}.csv")


def write_documents(
    folder: Path, study: Study, data: DataSummary, evaluation: Evaluation, result: Result
) -> None:
    """These come last, as they name whatever failed before them."""
    account = {title: table.to_dict("records") for title, table in data.tables().items()}
    account["Left out"] = [vars(entry) for entry in data.left_out]
    documents = {
        "summary": result.summary,
        "versions": versions(),
        "data_summary": account | {"Notes": data.notes},
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(
            json.dumps(document, indent=2, ensure_ascii=False), "utf-8"
        )
    (folder / "study.yaml").write_text(study_yaml(study), "utf-8")
    if evaluation.failures:
        traces = (
            f"{name}: {failure.message}\n{failure.trace}"
            for name, failure in evaluation.failures.items()
        )
        (folder / "errors.txt").write_text("\n".join(traces), "utf-8")


def write_models(folder: Path, study: Study, evaluation: Evaluation, result: Result) -> None:
    """The primary integrator goes to `model/`, any other to `models/<name>/`."""
    for name, done in evaluation.models.items():
        place = folder / "model"
        if name != evaluation.primary:
            place = folder / "models" / file_name(name)
        with result.guard(f"saving {name}"):
            model = final_model(study, evaluation.problem, name, done)
            model.save(place)
            write_flavour(model, place)


def publish(folder: Path, destination: Path) -> None:
    """Copy a study's folder, in place of an earlier run's files. Any other file is left alone."""
    names = [*OTHERS, *(f"{table}.csv" for table in Result.table_names())]
    for old in (destination / target.name / name for target in folder.glob("*/") for name in names):
        if old.is_dir() and not old.is_symlink():
            shutil.rmtree(old)
        else:
            old.unlink(missing_ok=True)
    shutil.copytree(folder, destination, dirs_exist_ok=True)
