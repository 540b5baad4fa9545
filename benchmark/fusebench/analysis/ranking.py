"""One leaderboard for several studies. A task is one target of one study."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusebench.analysis.result import Result
from fusebench.arrays import Floats
from fusebench.stats import ranks

LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class Standing:
    """Methods that all ran the same tasks, ranked among themselves. Each cohort counts once."""

    tasks: int
    cohorts: int
    kinds: tuple[str, ...]
    mean_ranks: pd.Series
    """By method, the best first."""
    friedman: float
    p_values: Floats
    """(methods, methods), in that order, with Holm's correction."""

    @property
    def cliques(self) -> list[tuple[int, int]]:
        """Runs of methods that are not shown to differ: all of them, unless Friedman rejects."""
        if self.friedman > LEVEL:
            return [(0, len(self.mean_ranks) - 1)]
        return ranks.cliques(self.p_values, LEVEL)

    @property
    def can_differ(self) -> bool:
        return ranks.can_differ(self.cohorts, len(self.mean_ranks), LEVEL)


@dataclass(frozen=True, eq=False)
class Ranking:
    leaderboard: pd.DataFrame
    """A row for each method, the best first."""
    scores: pd.DataFrame
    """A row for each method on each task that it ran or failed."""
    standings: list[Standing]
    """One for each set of tasks that some method ran, the largest first."""


def task_scores(study: str, cohort: str, result: Result, methods: Collection[str]) -> pd.DataFrame:
    """The rows of `Ranking.scores` for one task. Those of `methods` that have no score failed."""
    summary, names = result.summary, list(methods)
    board = result.leaderboard.set_index("method").reindex(
        index=names, columns=[summary["metric"], "seconds"]
    )
    comparisons = result.comparisons
    over_singles = comparisons[comparisons.baseline.astype(str).str.startswith("single:")]
    scores = board[summary["metric"]].to_numpy(float)
    failed = ~np.isin(names, result.leaderboard.method)
    return pd.DataFrame(
        {
            "task": f"{study}/{summary['target']}",
            "cohort": cohort,
            "kind": summary["kind"],
            "metric": summary["metric"],
            "method": names,
            "score": scores,
            # Last for a failure: else a method would rise by failing where it does badly.
            "rank": ranks.ranks(np.where(np.isnan(scores), -np.inf, scores)),
            "gain": over_singles.groupby("method").gain.min().reindex(names).to_numpy(float),
            "seconds": board.seconds.to_numpy(float),
            "failed": failed,
        }
    )


def cohorts(marks: Mapping[str, Collection[Hashable]]) -> dict[str, str]:
    """For each study, its cohort's first study. Those that share a mark are of one cohort."""
    cohort = {study: study for study in marks}
    owners: dict[Hashable, str] = {}
    for study, own in marks.items():
        joined = {cohort[owners.setdefault(mark, study)] for mark in own} | {cohort[study]}
        first = next(name for name in marks if name in joined)
        cohort = {name: first if old in joined else old for name, old in cohort.items()}
    return cohort


def rank(scores: pd.DataFrame) -> Ranking:
    """`scores` are the `task_scores` of all the tasks."""
    return Ranking(_leaderboard(scores), scores, _standings(scores))


def _leaderboard(scores: pd.DataFrame) -> pd.DataFrame:
    scores = scores.assign(
        field=scores.groupby("task").method.transform("size"),
        win=scores.gain > 0,
        loss=scores.gain < 0,
    )
    by_cohort = scores.groupby(["method", "cohort"])[["rank", "field", "gain"]].mean()
    means = by_cohort.groupby("method").mean()
    by_method = scores.groupby("method")
    columns = {
        "tasks": by_method.size(),
        "mean_rank": means["rank"],
        "out_of": means.field,
        "gain": means.gain,
        "wins": by_method.win.sum(),
        "losses": by_method.loss.sum(),
        "failures": by_method.failed.sum(),
        "seconds": by_method.seconds.sum(),
    }
    table = pd.DataFrame(columns).reset_index()
    return table.sort_values(["mean_rank", "method"], ignore_index=True)


def _standings(scores: pd.DataFrame) -> list[Standing]:
    ran = {method: frozenset(own.task) for method, own in scores.groupby("method")}
    standings = []
    for tasks in sorted(dict.fromkeys(ran.values()), key=len, reverse=True):
        methods = [method for method, own in ran.items() if own >= tasks]
        if len(methods) > 1:
            standings.append(_standing(scores[scores.task.isin(tasks)], methods))
    return standings


def _standing(scores: pd.DataFrame, methods: list[Hashable]) -> Standing:
    table = scores.set_index(["cohort", "task", "method"]).score.unstack()[methods]
    # A failure counts as worse than any score of its task.
    table = table.T.fillna(table.min(axis=1).fillna(0) - 1).T
    task_ranks = pd.DataFrame(ranks.ranks(table.to_numpy()), table.index, table.columns)
    cohort_ranks = task_ranks.groupby("cohort").mean()
    mean_ranks = cohort_ranks.mean().sort_values(kind="stable")
    cohort_scores = table.groupby("cohort").mean()[mean_ranks.index]
    return Standing(
        tasks=len(table),
        cohorts=len(cohort_ranks),
        kinds=tuple(sorted(set(scores.kind))),
        mean_ranks=mean_ranks,
        friedman=ranks.friedman(-cohort_ranks.to_numpy()),
        p_values=ranks.paired_tests(cohort_scores.to_numpy()),
    )
