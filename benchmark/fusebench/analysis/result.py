"""All that a study found for each target."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from fusebench.analysis import checks, comparisons, diagnostics, features, scores, wording
from fusebench.analysis.evaluation import Evaluation
from fusebench.reading import DataSummary
from fusebench.run.plan import Plan
from fusebench.run.tasks import Failure, Task, TaskResult
from fusebench.stats.verdict import Verdict, decide, holm, worst_p_value
from fusebench.study.schema import Study

STEPS_UP = ("two_tower", "hub_tokens", "token_fusion")
"""The advice on escalating names the first of these that the study has not run."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """One target. Each table is also a CSV file of the same name."""

    summary: dict[str, Any]
    predictions: pd.DataFrame
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    features: pd.DataFrame
    modality_shares: pd.DataFrame
    fold_scores: pd.DataFrame
    pattern_scores: pd.DataFrame
    class_tests: pd.DataFrame
    stability: pd.DataFrame
    ablations: pd.DataFrame
    weights: pd.DataFrame
    settings: pd.DataFrame
    trials: pd.DataFrame
    losses: pd.DataFrame
    splits: pd.DataFrame
    embeddings: dict[tuple[str, str], pd.DataFrame]
    """By integrator and space."""

    @classmethod
    def table_names(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.type == "pd.DataFrame"]

    @contextmanager
    def guard(self, what: str) -> Iterator[None]:
        """A fault in one output is listed with the failures, and does not cost the others."""
        try:
            yield
        except OSError:
            raise
        except Exception as error:
            self.summary["failures"][what] = f"{type(error).__name__}: {error}"

    def __repr__(self) -> str:
        return f"<Result for {self.summary['target']}: {self.summary['headline']}>"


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


def judge(evaluation: list[Evaluation]) -> list[Verdict | None]:
    """Each target's verdict, corrected over the targets. One without a verdict counts as p = 1."""
    gains = [comparisons.gains(e, e.design(), e.primary) if e.singles else {} for e in evaluation]
    adjusted = holm([worst_p_value(own) if own else 1.0 for own in gains])
    return [
        decide(own, float(p), e.plan.margin, len(evaluation), len(e.problem.y)) if own else None
        for e, own, p in zip(evaluation, gains, adjusted, strict=True)
    ]


def gather(plan: Plan, finished: Mapping[Task, TaskResult | Failure]) -> list[Evaluation]:
    return [Evaluation.gather(plan, number, finished) for number in range(len(plan.problems))]


def analyse(study: Study, evaluation: list[Evaluation]) -> list[Result]:
    verdicts = judge(evaluation)
    folds = [
        comparisons.stability(e, v.best_single) if v else pd.DataFrame()
        for e, v in zip(evaluation, verdicts, strict=True)
    ]
    firm = [
        bool(v and v.conclusion == "fusion_wins" and comparisons.is_stable(t))
        for v, t in zip(verdicts, folds, strict=True)
    ]
    replicated = sum(firm) >= min(2, len(evaluation))
    return [
        Result(
            summary=_summary(study, e, verdict, stability, wins and replicated),
            predictions=scores.predictions(e),
            leaderboard=scores.leaderboard(e),
            comparisons=comparisons.comparisons(e, verdict.p_adjusted if verdict else 1.0),
            features=features.ranking(e),
            modality_shares=features.shares(e),
            fold_scores=scores.fold_scores(e),
            pattern_scores=scores.pattern_scores(e),
            class_tests=comparisons.class_tests(e),
            stability=stability,
            ablations=comparisons.ablations(e),
            weights=diagnostics.weights(e),
            settings=diagnostics.settings(e),
            trials=diagnostics.trials(e),
            losses=diagnostics.losses(e),
            splits=scores.splits(e),
            embeddings=diagnostics.embeddings(e),
        )
        for e, verdict, stability, wins in zip(evaluation, verdicts, folds, firm, strict=True)
    ]


def _summary(
    study: Study,
    evaluation: Evaluation,
    verdict: Verdict | None,
    stability: pd.DataFrame,
    escalate: bool,
) -> dict[str, Any]:
    plan, problem, target = evaluation.plan, evaluation.problem, evaluation.problem.target
    gain = comparisons.describe(verdict.gain) if verdict else {}
    together = evaluation.design(confounds=False).pooled()
    pooled = comparisons.gains(evaluation, together, evaluation.primary) if verdict else {}
    tried = {
        type(integrator).__module__.rpartition(".")[2]
        for integrator in plan.methods.integrators.values()
    }
    summary = {
        "study": study.name,
        "target": target.name,
        "kind": target.kind,
        "metric": problem.outcome.metric,
        "gain": gain.get("delta_auroc"),
        "simulated": study.simulated,
        "caveats": study.caveats,
        "primary": evaluation.primary,
        "best_single": verdict and verdict.best_single,
        "verdict": verdict and verdict.conclusion,
        **{key: gain.get(key) for key in ("delta_auroc", "ci_low", "ci_high")},
        "pooled_delta_auroc": verdict and pooled[verdict.best_single].value,
        **{
            key: verdict and getattr(verdict, key)
            for key in ("p_value", "p_adjusted", "upper_bound", "detectable_gain", "samples_needed")
        },
        "margin": plan.margin,
        "n_samples": len(problem.y),
        "n_groups": None if problem.groups is None else int(problem.groups.max()) + 1,
        "modalities": plan.modalities,
        "classes": target.classes,
        "positive": None if target.positive is None else target.classes[target.positive],
        "stable": verdict and comparisons.is_stable(stability),
        "escalate": escalate,
        "next_step": next((step for step in STEPS_UP if escalate and step not in tried), None),
        "smallest_subset": comparisons.smallest_subset(evaluation),
        "pattern_p_value": checks.pattern_p_value(evaluation),
        "chance": checks.chance(evaluation),
        "coupling": checks.coupling(problem, study.coupling, plan.protocol.seed).to_dict("records"),
        "failures": {name: failure.message for name, failure in evaluation.failures.items()},
    }
    plain: dict[str, Any] = json.loads(
        json.dumps(summary), parse_constant=lambda _: None
    )  # JSON has no NaN
    return plain | {"headline": wording.headline(plain), "remarks": list(wording.remarks(plain))}
