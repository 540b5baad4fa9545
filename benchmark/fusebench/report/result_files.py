"""A study's result files: the same folder goes to `--out` and to MLflow."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.data.files import file_name, model_folder, write_table
from fusebench.model.final import final_model
from fusebench.model.pyfunc import write_flavour
from fusebench.reading import DataSummary
from fusebench.report.faults import Faults, noting
from fusebench.report.reports import write_reports
from fusebench.run.derived import Derived
from fusebench.run.fingerprint import versions
from fusebench.study.file import study_yaml
from fusebench.study.schema import Study

ALWAYS = ("predictions", "leaderboard", "comparisons", "features")
"""Tables that are written even when empty."""
DOCUMENTS = (
    "summary.json",
    "study.yaml",
    "versions.json",
    "data_summary.json",
    "errors.txt",
    "report.html",
)


def file_names() -> list[str]:
    """The files that may lie directly in a target's folder."""
    return [*DOCUMENTS, *(f"{table}.csv" for table in Result.table_names())]


def write_results(
    folder: Path,
    study: Study,
    data: DataSummary,
    evaluations: list[Evaluation],
    results: list[Result],
    derived: Derived,
) -> list[Result]:
    """Write a folder for each target.

    Returns the results anew, with any output that failed among their `summary["failures"]`.
    """
    targets = [folder / file_name(own.problem.target.name) for own in evaluations]
    with ThreadPoolExecutor(1) as aside:  # for a wide study, each side takes seconds
        tables = aside.map(_write_tables, targets, results)
        of_outputs = write_reports(folder, study, data, evaluations, results, derived)
        for target, evaluation, faults in zip(targets, evaluations, of_outputs, strict=True):
            faults.update(_write_models(target, study, evaluation, derived))
    list(tables)
    written = []
    for target, evaluation, result, faults in zip(
        targets, evaluations, results, of_outputs, strict=True
    ):
        messages = {output: fault.message for output, fault in faults.items()}
        summary = result.summary | {"failures": result.summary["failures"] | messages}
        written.append(replace(result, summary=summary))
        _write_documents(target, study, data, written[-1], evaluation.failures | faults)
    return written


def _write_tables(folder: Path, result: Result) -> None:
    for name in result.table_names():
        if name in ALWAYS or len(getattr(result, name)):
            write_table(getattr(result, name), folder / f"{name}.csv")
    for (method, space), table in result.embeddings.items():
        write_table(table, folder / "embeddings" / model_folder(method) / f"{file_name(space)}.csv")


def _write_models(folder: Path, study: Study, evaluation: Evaluation, derived: Derived) -> Faults:
    """The primary integrator and its baselines go to `model/`, any other to `models/<name>/`."""
    faults: Faults = {}
    fits = dict(evaluation.models)
    baselines = {name: fits.pop(name) for name in evaluation.plan.saved_baselines if name in fits}
    for name, fitted in fits.items():
        place, own = folder / "model", baselines
        if name != evaluation.primary:
            place, own = folder / "models" / model_folder(name), {}
        with noting(faults, f"saving {name}"):
            model = final_model(study, evaluation.problem, name, fitted, own, derived)
            model.save(place)
            write_flavour(model, place)
    return faults


def _write_documents(
    folder: Path, study: Study, data: DataSummary, result: Result, failures: Faults
) -> None:
    account = {title: table.to_dict("records") for title, table in data.tables().items()}
    account["Left out"] = [vars(entry) for entry in data.left_out]
    documents = {
        "summary": result.summary,
        "versions": versions(),
        "data_summary": account | {"Notes": data.notes},
    }
    for name, document in documents.items():
        text = json.dumps(document, indent=2, ensure_ascii=False)
        (folder / f"{name}.json").write_text(text, "utf-8")
    (folder / "study.yaml").write_text(study_yaml(study), "utf-8")
    if failures:
        traces = (f"{name}: {own.message}\n{own.trace}" for name, own in failures.items())
        (folder / "errors.txt").write_text("\n".join(traces), "utf-8")
