"""One self-contained page for each target, and an overview where a study has several."""

from __future__ import annotations

from importlib.metadata import distributions
from pathlib import Path
from typing import TYPE_CHECKING

from fusebench.data.files import file_name
from fusebench.reading import DataSummary
from fusebench.run.fingerprint import digest, engine
from fusebench.study.file import study_yaml

if TYPE_CHECKING:
    from fusebench.analysis.evaluation import Evaluation
    from fusebench.analysis.result import Result
    from fusebench.run.store import Store
    from fusebench.study.schema import Study


def has_umap() -> bool:
    """By its distribution, since a user's own folder or script may be called `umap`."""
    return any(distributions(name="umap-learn"))


def write_reports(
    folder: Path,
    study: Study,
    data: DataSummary,
    evaluation: list[Evaluation],
    results: list[Result],
    store: Store | None,
    tasks: str,
) -> None:
    """`tasks` is the digest of all that was fitted. With it, a rerun draws nothing."""
    account = [table.to_csv() for table in data.tables().values()], data.notes
    shown = [
        (result.summary, result.leaderboard.to_csv(), result.splits.to_csv()) for result in results
    ]
    key = digest(engine(), tasks, study_yaml(study), account, shown, has_umap())
    files: dict[str, str] | None = store.get(key) if store else None
    if files is None:
        from fusebench.report import page  # with matplotlib

        files = {"overview.html": page.overview(study, results)} if len(results) > 1 else {}
        for own, result in zip(evaluation, results, strict=True):
            with result.guard("the report"):
                drawn = page.report(study, data, own, result, results)
                files |= {
                    f"{file_name(result.summary['target'])}/{name}": text
                    for name, text in drawn.items()
                }
        if store and not any(result.summary["failures"] for result in results):
            store.put(key, files)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
