"""Paired comparisons: fusion against its baselines, fold by fold, and without each modality."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.scores import each_fold
from fusebench.arrays import Bools
from fusebench.run.methods import SUBSET
from fusebench.run.plan import single
from fusebench.stats.auroc import Auroc
from fusebench.stats.delong import z_test
from fusebench.stats.estimate import Estimate, Scorer
from fusebench.stats.verdict import LEVEL, hardest, holm, worst_p_value

COLUMNS = ["method", "baseline", "gain", "ci_low", "ci_high", "p_value", "p_adjusted"]


def gains(
    evaluation: Evaluation, baselines: Sequence[str], among: Bools | None = None
) -> dict[str, Estimate]:
    """The primary's, over each baseline on that one's samples. `among` is (repeats, samples)."""
    if not evaluation.puts_fusion_to_the_test:
        return dict.fromkeys(baselines, Estimate(np.nan, np.inf, 1, 0, 0))
    found = {}
    for name in baselines:
        primary = evaluation.records[evaluation.primary].forecast
        own = primary if among is None else primary.within(among)
        found[name] = evaluation.scorer.score(own.values, evaluation.records[name].predictions)
    return found


def describe(gain: Estimate, scorer: Scorer) -> dict[str, Any]:
    """With a one-sided p-value, and the 90% interval that agrees with it at the level of 0.05."""
    low, high = within_range(gain.interval(LEVEL), scorer)
    return {
        "gain": gain.value,
        "ci_low": low,
        "ci_high": high,
        "p_value": gain.p_value,
        "n": gain.n,
    }


def within_range(bounds: tuple[float, float], scorer: Scorer) -> tuple[float, float]:
    """The bounds of a gain, cut to what the score allows. NaN for one that is not known."""
    widest = 1 - scorer.lowest
    low, high = np.where(np.isfinite(bounds), np.clip(bounds, -widest, widest), np.nan)
    return float(low), float(high)


def comparisons(evaluation: Evaluation, others: Sequence[float]) -> pd.DataFrame:
    """Every integrator against every baseline, and every integrator and panel against the primary.

    Rows of the verdict are adjusted for the other targets, whose p-values are `others`; the largest
    is the verdict's. The rest are adjusted by Holm's method within their `question`.
    """
    rows = [_compare(evaluation, *pair) for pair in _pairs(evaluation)]
    if not rows:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.DataFrame(rows).assign(p_adjusted=np.nan)
    for question, own in table.groupby("question"):
        if question == "verdict":
            table.loc[own.index, "p_adjusted"] = [holm([p, *others])[0] for p in own.p_value]
        else:
            table.loc[own.index, "p_adjusted"] = holm(own.p_value.tolist())
    return table[[*COLUMNS, *table.columns.difference(COLUMNS, sort=False)]]


def _pairs(evaluation: Evaluation) -> Iterator[tuple[str, str, str]]:
    """Each comparison's method, baseline and question."""
    primary = evaluation.primary
    for method in evaluation.having("integrator"):
        for baseline in evaluation.having("baseline"):
            decides = method == primary and baseline in evaluation.baselines
            yield method, baseline, "verdict" if decides else "against a baseline"
    if primary in evaluation.records:
        for method in evaluation.having("integrator", "panel"):
            if method != primary:
                yield method, primary, "against the primary"


def _compare(evaluation: Evaluation, method: str, baseline: str, question: str) -> dict[str, Any]:
    pair = evaluation.records[method].predictions, evaluation.records[baseline].predictions
    scorer = evaluation.scorer_for(baseline)
    gain = gains(evaluation, [baseline])[baseline] if question == "verdict" else scorer.score(*pair)
    pooled = scorer.pooled().score(*pair)
    return {
        "method": method,
        "baseline": baseline,
        **describe(gain, scorer),
        "exploratory": question != "verdict",
        "pooled_gain": pooled.value,
        "pooled_p_two_sided": z_test(pooled)[1],
        "question": question,
    }


def class_tests(evaluation: Evaluation) -> pd.DataFrame:
    """Each class against the rest, for a target of more than two."""
    scorer, classes, records = (
        evaluation.scorer,
        evaluation.problem.target.classes,
        evaluation.records,
    )
    if not isinstance(scorer, Auroc) or len(classes) < 3:
        return pd.DataFrame()
    rows = []
    for k, name in enumerate(classes):
        for baseline in evaluation.baselines:
            pair = records[evaluation.primary].predictions, records[baseline].predictions
            gain = replace(scorer, only=k).score(*pair)
            rows.append({"class": name, "baseline": baseline, **describe(gain, scorer)})
    return pd.DataFrame(rows).assign(p_adjusted=holm([row["p_value"] for row in rows]))


def stability(evaluation: Evaluation, baseline: str) -> pd.DataFrame:
    """The gain over `baseline` in each fold, and the least gain once that fold is left out."""
    rows = []
    for repeat, name, inside, outside in each_fold(evaluation):
        without = gains(evaluation, evaluation.baselines, outside)
        rows.append(
            {
                "repeat": repeat,
                "fold": name,
                "gain": gains(evaluation, [baseline], inside)[baseline].value,
                "gain_without": without[hardest(without)].value,
                "p_value_without": worst_p_value(without),
            }
        )
    return pd.DataFrame(rows)


def is_stable(table: pd.DataFrame) -> bool | None:
    """Positive in most folds, and whichever one is dropped. One hold-out cannot tell."""
    if not len(table) or table.fold.nunique() < 2:
        return None
    return bool((table.gain_without > 0).all() and (table.gain.dropna() > 0).mean() > 0.5)


def without(evaluation: Evaluation, modality: str) -> str:
    """The method that is the primary less one modality: of two, the other one's baseline."""
    rest = [other for other in evaluation.plan.modalities if other != modality]
    return single(rest[0]) if len(rest) == 1 else f"without:{modality}"


def ablations(evaluation: Evaluation) -> pd.DataFrame:
    """What the primary integrator loses without each modality, and with its smallest subset."""
    records, scorer, rows = evaluation.records, evaluation.scorer, []
    if SUBSET not in records or evaluation.primary not in records:
        return pd.DataFrame()
    reduced = {f"without {m}": without(evaluation, m) for m in evaluation.plan.modalities}
    for label, name in (reduced | {"smallest subset": SUBSET}).items():
        if name in records:
            own = records[name].predictions
            score = scorer.score(own).value
            loss = describe(scorer.score(records[evaluation.primary].predictions, own), scorer)
            rows.append({"ablation": label, evaluation.presenter.metric: score, **loss})
    return pd.DataFrame(rows)
