"""What a run shows in the terminal. Users' text is never read as markup."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

if TYPE_CHECKING:
    from fusebench.analysis.ranking import Ranking
    from fusebench.analysis.result import Result
    from fusebench.reading import DataSummary
    from fusebench.run.schedule import Schedule
    from fusebench.study.schema import Study

STAGES = {
    "member": "Base models",
    "arm": "Integrators",
    "permutation": "Permutations",
    "model": "Final models",
}
BASE_MODELS_SHOWN = 3


class Terminal:
    def __init__(self, verbose: bool = True) -> None:
        self.console = Console(quiet=not verbose, markup=False, highlight=False, emoji=False)
        if not self.console.is_terminal and not self.console.is_jupyter:
            self.console.width = 160

    def say(self, text: str = "", style: str | None = None) -> None:
        self.console.print(_printable(text), style=style, soft_wrap=True)

    def table(self, title: str, frame: pd.DataFrame) -> None:
        table = Table(
            title=_printable(title),
            title_justify="left",
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            collapse_padding=True,
        )
        for name, cells in frame.items():
            table.add_column(
                str(name), justify="right" if cells.dtype.kind in "iuf" else "left", overflow="fold"
            )
        for row in frame.itertuples(index=False):
            table.add_row(*map(_cell, row))
        self.console.print(table)

    def data(self, study: Study, data: DataSummary) -> None:
        simulated = " (simulated data)" if study.simulated else ""
        self.say(f"Study {study.name}{simulated}", "bold")
        self.say(study.description.strip())
        for title, frame in data.tables().items():
            self.table(title, frame)
        for note in data.notes:
            self.say(f"- {note}")
        self.say(f"- {data.memory}")
        for caveat in study.caveats:
            self.say(f"Caveat: {caveat}", "yellow")

    def progress(self, schedule: Schedule) -> AbstractContextManager[Any]:
        self.say()
        if schedule.reused:
            self.say(
                f"Reusing {schedule.reused:,} of {len(schedule.needs):,} tasks from the store."
            )
        return _Bars(schedule, self.console)

    def status(self, text: str) -> AbstractContextManager[Any]:
        return self.console.status(text, refresh_per_second=4)

    def result(self, result: Result) -> None:
        summary = result.summary
        self.say()
        if len(result.leaderboard):
            self.table(f"Leaderboard for {summary['target']} (* primary)", _short_board(result))
        for name, message in summary["failures"].items():
            self.say(f"{name} failed: {message}", "red")
        self.say(summary["headline"], "bold")
        for remark in summary["remarks"]:
            self.say(remark)

    def where(self, out: Path | None, experiment: str | None) -> None:
        self.say()
        if out:
            self.say(f"Results: {out} (open report.html in a target's folder)")
        if experiment:
            is_remote = os.environ.get("MLFLOW_TRACKING_URI")
            place = "the server of MLFLOW_TRACKING_URI" if is_remote else "./mlruns"
            self.say(
                f"Logged to {place}, as {experiment}. "
                "To open the runs and the report: `make ui` or `fusebench ui`"
            )

    def ranking(self, ranking: Ranking) -> None:
        board = ranking.leaderboard
        shown = {
            "method": board.method,
            "tasks": board.tasks,
            "mean rank": [
                f"{rank:.2f} of {of:.3g}"
                for rank, of in zip(board.mean_rank, board.out_of, strict=True)
            ],
            "gain": board.gain,
            **board[["wins", "losses", "failures"]],
            "seconds": board.seconds.round().astype(int),
        }
        self.say()
        self.table(f"Leaderboard of {ranking.scores.task.nunique()} tasks", pd.DataFrame(shown))
        self.say("Gain, wins and losses are against each task's best single modality.")

    def where_ranking(self, out: Path | None, logged: bool) -> None:
        if out:
            self.say(f"Open {out / 'index.html'}")
        elif logged:
            self.say("Its page is `index.html` in the leaderboard's run: `fusebench ui`")


class _Bars(Progress):
    """A bar for each stage, read off the schedule whenever it is drawn."""

    def __init__(self, schedule: Schedule, console: Console) -> None:
        self._finished = schedule.finished
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=console,
            refresh_per_second=2,
            disable=console.quiet,
        )
        totals = Counter[str](task.kind for task in schedule.needs)
        for kind, label in STAGES.items():
            if kind in totals:
                self.add_task(label, total=totals[kind], kind=kind)

    def get_renderables(self) -> Iterable[RenderableType]:
        for bar in self.tasks:
            self.update(bar.id, completed=self._finished[bar.fields["kind"]])
        return super().get_renderables()


def _short_board(result: Result) -> pd.DataFrame:
    from fusebench.analysis.presenters import PRESENTERS

    board, summary = result.leaderboard, result.summary
    presenter = PRESENTERS[summary["kind"]]
    is_base = board.role == "base model"
    shown = board[~is_base | (is_base.cumsum() <= BASE_MODELS_SHOWN)]
    bounds = zip(shown[f"{presenter.metric}_low"], shown[f"{presenter.metric}_high"], strict=True)
    columns = {
        "method": shown.method.replace({summary["primary"]: f"{summary['primary']} *"}),
        "n": shown.n,
        presenter.title: shown[presenter.metric],
        "95% CI": ["" if pd.isna(low) else f"{low:z.3f} to {high:z.3f}" for low, high in bounds],
    }
    others = {heading: shown[column] for column, heading in presenter.shown.items()}
    return pd.DataFrame(columns | others)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:z.3f}"
    return _printable(str(value))


def _printable(text: str) -> str:
    """Without the control characters by which a name could steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
