"""One self-contained page for each target, and an overview where a study has several."""

from __future__ import annotations

from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from fusebench.data.files import file_name
from fusebench.reading import DataSummary
from fusebench.report.faults import Faults, noting
from fusebench.run.fingerprint import digest

if TYPE_CHECKING:
    from fusebench.analysis.evaluation import Evaluation
    from fusebench.analysis.result import Result
    from fusebench.run.derived import Derived
    from fusebench.study.schema import Study

OVERVIEW = "overview.html"


def has_umap() -> bool:
    """By its distribution, since a user's own folder or script may be called `umap`."""
    return any(distributions(name="umap-learn"))


def write_reports(
    folder: Path,
    study: Study,
    data: DataSummary,
    evaluations: list[Evaluation],
    results: list[Result],
    derived: Derived,
) -> list[Faults]:
    """Returns each target's faults."""
    account = [table.to_csv() for table in data.tables().values()], data.notes
    entry = f"reports {digest(account, has_umap())}"
    faults: list[Faults] = [{} for _ in results]
    files: dict[str, str] | None = derived.get(entry)
    if files is None:
        from fusebench.report import page  # only when there is something to draw

        files = {OVERVIEW: page.overview(study, results)} if len(results) > 1 else {}
        for evaluation, result, own_faults in zip(evaluations, results, faults, strict=True):
            with noting(own_faults, "the report"):
                drawn = page.report(study, data, evaluation, result, results)
                target = file_name(result.summary["target"])
                files |= {f"{target}/{name}": text for name, text in drawn.items()}
        if not any(faults):
            derived.put(entry, files)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return faults
