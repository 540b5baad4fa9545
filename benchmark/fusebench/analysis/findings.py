"""From a target's verdict and tables to its `Summary`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis import checks, comparisons
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.presenters.presenter import interval
from fusebench.analysis.presenters.survival import SurvivalPresenter
from fusebench.analysis.summary import Information, Rival, Subgroup, Subset, Summary
from fusebench.plugins.catalogue import steps_up
from fusebench.run.methods import SUBSET
from fusebench.stats.verdict import Verdict, hardest
from fusebench.study.schema import Study

Fields = dict[str, Any]


def summarise(
    study: Study,
    evaluation: Evaluation,
    verdict: Verdict | None,
    tables: Mapping[str, pd.DataFrame],
    escalate: bool,
) -> Summary:
    plan, problem = evaluation.plan, evaluation.problem
    performance = _performance(evaluation)
    return Summary(
        study=study.name,
        simulated=study.simulated,
        caveats=tuple(study.caveats),
        primary=evaluation.primary,
        margin=plan.margin,
        **_cohort(evaluation),
        **performance,
        **_verdict(evaluation, verdict, performance.get("better_than_chance")),
        **_standing(evaluation, tables["leaderboard"], tables["comparisons"]),
        **_advice(evaluation, escalate),
        stable=comparisons.is_stable(tables["stability"]),
        information=tuple(Information(*row) for row in tables["information"].to_numpy(object)),
        weak_subgroups=_weak_subgroups(
            evaluation, tables["subgroup_scores"], performance.get("score", np.nan)
        ),
        smallest_subset=_smallest_subset(evaluation),
        pattern_p_value=checks.pattern_p_value(evaluation),
        chance=checks.chance(evaluation),
        coupling=checks.coupling(problem, study.coupling, plan.protocol.seed),
        skipped=dict(plan.methods.skipped),
        failures={name: failure.message for name, failure in evaluation.failures.items()},
    )


def _cohort(evaluation: Evaluation) -> Fields:
    problem, presenter = evaluation.problem, evaluation.presenter
    target = problem.target
    fields: Fields = {
        "target": target.name,
        "kind": target.kind,
        "metric": presenter.metric,
        "modalities": evaluation.plan.modalities,
        "reference": evaluation.plan.reference,
        "untested": evaluation.untested,
        "n_samples": len(problem.y),
        "n_groups": None if problem.groups is None else len(np.unique(problem.groups)),
        "classes": target.classes,
        "positive": None if target.positive is None else target.classes[target.positive],
    }
    if isinstance(presenter, SurvivalPresenter):
        fields |= {
            "n_events": int(problem.y["event"].sum()),
            "times": presenter.times,
            "horizon": presenter.horizon,
            "scored_until": presenter.until,
        }
    return fields


def _performance(evaluation: Evaluation) -> Fields:
    """How well the primary predicts."""
    if evaluation.primary not in evaluation.records:
        return {}
    scorer = evaluation.scorer
    predictions = evaluation.records[evaluation.primary].predictions
    score = scorer.score(predictions)
    low, high = interval(evaluation.presenter.metric, score)
    return {
        "score": score.value,
        "score_low": low,
        "score_high": high,
        "pooled_score": scorer.pooled().score(predictions).value,
        "better_than_chance": checks.better_than_chance(evaluation),
    }


def _verdict(evaluation: Evaluation, verdict: Verdict | None, predicts: bool | None) -> Fields:
    """A model that is no better than chance gets no advice on the size of the cohort."""
    if verdict is None:
        return {}
    low, high = comparisons.within_range(verdict.interval, evaluation.scorer)
    pair = (evaluation.records[name].predictions for name in (evaluation.primary, verdict.baseline))
    best_single: str | None = verdict.baseline
    if evaluation.plan.reference:
        singles = comparisons.gains(evaluation, evaluation.singles)
        best_single = hardest(singles) if singles else None
    return {
        "verdict": verdict.conclusion,
        "baseline": verdict.baseline,
        "best_single": best_single,
        "n_compared": verdict.gain.n,
        "gain": verdict.gain.value,
        "ci_low": low,
        "ci_high": high,
        "ci_level": verdict.confidence,
        "spans_baselines": _spans_baselines(verdict),
        "p_value": verdict.p_value,
        "p_adjusted": verdict.p_adjusted,
        "pooled_gain": evaluation.scorer.pooled().score(*pair).value,
        "upper_bound": verdict.upper_bound,
        "detectable_gain": verdict.detectable_gain,
        "samples_needed": verdict.samples_needed if predicts else None,
    }


def _spans_baselines(verdict: Verdict) -> bool:
    """Whether another baseline than the hardest gives the p-value, or an end of the interval."""
    own = *verdict.gain.interval((1 - verdict.confidence) / 2), verdict.gain.p_value
    return not np.allclose(own, (*verdict.interval, verdict.p_value), atol=5e-4, equal_nan=True)


def _standing(evaluation: Evaluation, board: pd.DataFrame, compared: pd.DataFrame) -> Fields:
    """Where the primary stands among the integrators, and the panels against it."""
    if evaluation.primary not in evaluation.records:
        return {}
    scores = board.set_index("method")[evaluation.presenter.metric]
    against = compared[compared.baseline == evaluation.primary].set_index("method")

    def rivals(role: str) -> tuple[Rival, ...]:
        methods = [m for m in evaluation.having(role) if m != evaluation.primary]
        rows = against.loc[methods, ["gain", "ci_low", "ci_high", "p_adjusted"]].to_numpy(float)
        return tuple(Rival(m, scores[m], *row) for m, row in zip(methods, rows, strict=True))

    others = rivals("integrator")
    rank = 1 + sum(bool(rival.score > scores[evaluation.primary]) for rival in others)
    return {"rank": rank, "rivals": others, "panels": rivals("panel")}


def _advice(evaluation: Evaluation, escalate: bool) -> Fields:
    integrators = evaluation.plan.methods.integrators
    tried = {own.step_up for own in integrators.values()}
    untried = [name for step, name in steps_up().items() if step not in tried] if escalate else []
    return {
        "escalate": escalate,
        "joint_models": tuple(name for name, own in integrators.items() if own.reads),
        "next_step": untried[0] if untried else None,
    }


def _weak_subgroups(
    evaluation: Evaluation, table: pd.DataFrame, overall: float
) -> tuple[Subgroup, ...]:
    """Those whose whole interval lies below the primary's overall score, the weakest first."""
    if not len(table):
        return ()
    metric = evaluation.presenter.metric
    weak = table[(table.method == evaluation.primary) & (table[f"{metric}_high"] < overall)]
    columns = ["column", "value", "n", metric, f"{metric}_low", f"{metric}_high"]
    return tuple(Subgroup(*row) for row in weak.sort_values(metric)[columns].to_numpy(object))


def _smallest_subset(evaluation: Evaluation) -> Subset | None:
    if SUBSET not in evaluation.records:
        return None
    choices = [done.subset for done in evaluation.records[SUBSET].folds.values()]
    modalities, count = Counter(choices).most_common(1)[0]
    return Subset(modalities, count, len(choices))
