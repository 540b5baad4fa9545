"""The joint leaderboard of a run of several studies: made, written and logged."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pandas as pd

from fusebench.analysis import ranking
from fusebench.analysis.ranking import Ranking
from fusebench.data.files import file_name, write_table
from fusebench.data.folders import replace_files
from fusebench.pipeline.destination import JOINT_FILES, LEADERBOARD
from fusebench.pipeline.execution import Finished
from fusebench.pipeline.options import Options
from fusebench.report.ranking_page import TaskEntry, ranking_page
from fusebench.run.process import Process
from fusebench.tracking.links import RunLink
from fusebench.tracking.session import log_leaderboard


def rank_studies(studies: Mapping[str, Finished]) -> Ranking:
    marks = {name: {*own.identity.marks, *own.tables} for name, own in studies.items()}
    cohorts = ranking.cohorts(marks)
    scores = [
        ranking.task_scores(name, cohorts[name], result, own.integrators)
        for name, own in studies.items()
        for result in own.results.values()
    ]
    return ranking.rank(pd.concat(scores, ignore_index=True))


def publish(
    joint: Ranking,
    studies: Mapping[str, Finished],
    errors: Mapping[str, str],
    options: Options,
    inputs: Collection[Path],
) -> None:
    """To `options.out` and to MLflow, as far as the options ask for those."""
    tasks = {}
    links: dict[str, RunLink] = {}
    for name, own in studies.items():
        for target, result in own.results.items():
            report = None
            if own.folder:
                report = quote(f"{own.folder.name}/{file_name(target)}/report.html")
            tasks[f"{name}/{target}"] = TaskEntry(result.summary, report)
        links |= {f"{name}/{target}": link for target, link in own.links.items()}
    with TemporaryDirectory() as aside:
        page, leaderboard, scores = files = [Path(aside, name) for name in JOINT_FILES]
        page.write_text(ranking_page(joint, tasks, errors), "utf-8")
        write_table(joint.leaderboard, leaderboard)
        write_table(joint.scores, scores)
        if options.out:
            contents = {file.name: file.read_bytes() for file in files}
            replace_files(options.out, contents, inputs, LEADERBOARD)
        if options.track:
            _log(Path(aside), joint, links, errors, studies, options.host)


def _log(
    folder: Path,
    joint: Ranking,
    links: Mapping[str, RunLink],
    errors: Mapping[str, str],
    studies: Mapping[str, Finished],
    host: Process | None,
) -> None:
    board = joint.leaderboard.set_index("method")
    order = ", ".join(f"{method} {rank:.2f}" for method, rank in board.mean_rank.items())
    lines = [f"Mean rank over {joint.scores.task.nunique()} tasks: {order}."]
    for study, own in studies.items():
        findings = next(iter(own.results.values())).findings
        if findings.simulated:
            lines.append(f"The data of {study} is simulated.")
        lines += [f"Caveat on {study}: {caveat}" for caveat in findings.caveats]
    lines += [f"{study} has no results: {message}" for study, message in errors.items()]
    metrics = {
        f"{column}/{method}": value
        for column in ("mean_rank", "gain", "seconds")
        for method, value in board[column].items()
    }
    params = {"studies": ", ".join(studies), "integrators": ", ".join(board.index)}
    log_leaderboard(folder, links, "\n".join(lines), metrics, params, host)
