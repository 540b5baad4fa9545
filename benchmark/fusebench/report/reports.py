"""One self-contained page for each target, and an overview where a study has several."""

from __future__ import annotations

from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from fusebench.data.files import file_name
from fusebench.reading import DataSummary
from fusebench.report.faults import Faults, noting
from fusebench.run.fingerprint import digest, engine, versions
from fusebench.study.file import study_yaml

if TYPE_CHECKING:
    from fusebench.analysis.evaluation import Evaluation
    from fusebench.analysis.result import Result
    from fusebench.run.store import Store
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
    store: Store | None,
    fits: str,
) -> list[Faults]:
    """Returns each target's faults. `fits` is the digest of all that was fitted: with it, a rerun
    draws nothing."""
    account = [table.to_csv() for table in data.tables().values()], data.notes
    shown = [(own.summary, own.leaderboard.to_csv(), own.splits.to_csv()) for own in results]
    unfitted = [digest(*own.problem.subgroups.values(), own.problem.recipes) for own in evaluations]
    key = digest(
        engine(), versions(), fits, unfitted, study_yaml(study), account, shown, has_umap()
    )
    faults: list[Faults] = [{} for _ in results]
    files: dict[str, str] | None = store.get(key) if store else None
    if files is None:
        from fusebench.report import page  # only when there is something to draw

        files = {OVERVIEW: page.overview(study, results)} if len(results) > 1 else {}
        for evaluation, result, own_faults in zip(evaluations, results, faults, strict=True):
            with noting(own_faults, "the report"):
                drawn = page.report(study, data, evaluation, result, results)
                target = file_name(result.summary["target"])
                files |= {f"{target}/{name}": text for name, text in drawn.items()}
        if store and not any(faults):
            store.put(key, files)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return faults
