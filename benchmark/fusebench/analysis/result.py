"""All that a study found for each target."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any

import pandas as pd

from fusebench.analysis import comparisons, diagnostics, features, scores, wording
from fusebench.analysis.characteristics import characteristics
from fusebench.analysis.checks import better_than_chance
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.findings import summarise
from fusebench.analysis.information import information
from fusebench.analysis.summary import Summary
from fusebench.reading import DataSummary
from fusebench.run.schedule import Schedule
from fusebench.stats.verdict import LEVEL, Verdict, decide, worst_p_value
from fusebench.study.schema import Study

CURVES = ("calibration_curve", "decision_curve", "kaplan_meier", "auc_over_time")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One target. Each table is also a CSV file of the same name."""

    findings: Summary
    summary: dict[str, Any]
    """What `summary.json` holds: the findings as plain values, and their sentences."""
    predictions: pd.DataFrame
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    information: pd.DataFrame
    features: pd.DataFrame
    panel: pd.DataFrame
    modality_shares: pd.DataFrame
    fold_scores: pd.DataFrame
    pattern_scores: pd.DataFrame
    subgroup_scores: pd.DataFrame
    class_tests: pd.DataFrame
    stability: pd.DataFrame
    ablations: pd.DataFrame
    characteristics: pd.DataFrame
    calibration_curve: pd.DataFrame
    decision_curve: pd.DataFrame
    kaplan_meier: pd.DataFrame
    auc_over_time: pd.DataFrame
    weights: pd.DataFrame
    settings: pd.DataFrame
    trials: pd.DataFrame
    losses: pd.DataFrame
    splits: pd.DataFrame
    embeddings: dict[tuple[str, str], pd.DataFrame]
    """By integrator and space."""

    @classmethod
    def table_names(cls) -> list[str]:
        return [own.name for own in fields(cls) if own.type == "pd.DataFrame"]

    def __repr__(self) -> str:
        return f"<Result for {self.findings.target}: {self.summary['headline']}>"


@dataclass(frozen=True, eq=False)
class Results(Mapping[str, Result]):
    """A `Result` for each target. With one target, its tables are attributes of this too."""

    targets: dict[str, Result]
    data: DataSummary
    computed: int
    reused: int
    """Tasks that the store held already."""

    def __getitem__(self, target: str) -> Result:
        return self.targets[target]

    def __iter__(self) -> Iterator[str]:
        return iter(self.targets)

    def __len__(self) -> int:
        return len(self.targets)

    def __getattr__(self, name: str) -> Any:
        if name not in Result.__dataclass_fields__:
            raise AttributeError(name)
        if len(self) > 1:
            raise AttributeError(f"The study has several targets: ask for results[target].{name}")
        return getattr(next(iter(self.values())), name)

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.values()))


def gather(schedule: Schedule) -> list[Evaluation]:
    return [Evaluation.gather(schedule, number) for number in range(len(schedule.plan.problems))]


def judge(evaluations: list[Evaluation]) -> list[Verdict | None]:
    """Each target's verdict, corrected over the targets. One without a verdict counts as p = 1."""
    gains = [comparisons.gains(own, own.baselines) for own in evaluations]
    p_values = [worst_p_value(own) if own else 1.0 for own in gains]
    verdicts: list[Verdict | None] = []
    for k, own in enumerate(evaluations):
        verdict = None
        if gains[k]:
            verdict = decide(gains[k], own.plan.margin, len(own.problem.y), _but(p_values, k))
            # A baseline can fall below chance by luck, and then a useless model beats it.
            if verdict.conclusion == "fusion_wins" and better_than_chance(own) is False:
                verdict = replace(verdict, conclusion="inconclusive")
        verdicts.append(verdict)
    return verdicts


def analyse(study: Study, evaluations: list[Evaluation]) -> list[Result]:
    verdicts = judge(evaluations)
    p_values = [verdict.p_value if verdict else 1.0 for verdict in verdicts]
    tables, firm = [], []
    for k, (evaluation, verdict) in enumerate(zip(evaluations, verdicts, strict=True)):
        with ThreadPoolExecutor(1) as aside:  # that test takes as long as all the other tables
            tested = aside.submit(information, evaluation)
            own = _tables(evaluation, verdict, _but(p_values, k))
        tables.append(own | {"information": tested.result()})
        wins = verdict is not None and verdict.conclusion == "fusion_wins"
        stable = bool(comparisons.is_stable(tables[k]["stability"]))
        firm.append(wins and stable and _beats_every_modality(evaluation))
    replicated = sum(firm) >= min(2, len(evaluations))
    return [
        _result(
            own, summarise(study, own, verdicts[k], tables[k], firm[k] and replicated), tables[k]
        )
        for k, own in enumerate(evaluations)
    ]


def _beats_every_modality(evaluation: Evaluation) -> bool:
    """A win over a `reference` does not show that."""
    gains = comparisons.gains(evaluation, evaluation.singles)
    return bool(gains) and worst_p_value(gains) < LEVEL


def _result(evaluation: Evaluation, findings: Summary, tables: dict[str, pd.DataFrame]) -> Result:
    sentences = {"headline": wording.headline(findings), "remarks": wording.remarks(findings)}
    return Result(
        findings=findings,
        summary=findings.as_dict() | sentences,
        embeddings=diagnostics.embeddings(evaluation),
        **{name: evaluation.presenter.with_aliases(table) for name, table in tables.items()},
    )


def _but(p_values: list[float], target: int) -> list[float]:
    return p_values[:target] + p_values[target + 1 :]


def _tables(
    evaluation: Evaluation, verdict: Verdict | None, others: list[float]
) -> dict[str, pd.DataFrame]:
    """Curves are of the primary, and of the baseline that it is judged by."""
    drawn = [evaluation.primary, verdict.baseline] if verdict else [evaluation.primary]
    forecasts = {m: evaluation.records[m].forecast for m in drawn if m in evaluation.records}
    curves = evaluation.presenter.curves(forecasts, evaluation.scorer)
    stability = comparisons.stability(evaluation, verdict.baseline) if verdict else pd.DataFrame()
    return {
        "predictions": scores.predictions(evaluation),
        "leaderboard": scores.leaderboard(evaluation),
        "comparisons": comparisons.comparisons(evaluation, others),
        "features": features.ranking(evaluation),
        "panel": features.panels(evaluation),
        "modality_shares": features.shares(evaluation),
        "fold_scores": scores.fold_scores(evaluation),
        "pattern_scores": scores.pattern_scores(evaluation),
        "subgroup_scores": scores.subgroup_scores(evaluation),
        "class_tests": comparisons.class_tests(evaluation),
        "stability": stability,
        "ablations": comparisons.ablations(evaluation),
        "characteristics": characteristics(evaluation),
        **{name: curves.get(name, pd.DataFrame()) for name in CURVES},
        "weights": diagnostics.weights(evaluation),
        "settings": diagnostics.settings(evaluation),
        "trials": diagnostics.trials(evaluation),
        "losses": diagnostics.losses(evaluation),
        "splits": scores.splits(evaluation),
    }
