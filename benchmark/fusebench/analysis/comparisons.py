"""Paired comparisons: fusion against its baselines, fold by fold, and without each modality."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation
from fusebench.arrays import Bools
from fusebench.run.plan import CONFOUNDS_ONLY, SUBSET, single
from fusebench.stats.auroc import Auroc
from fusebench.stats.delong import z_test
from fusebench.stats.estimate import Estimate
from fusebench.stats.verdict import hardest, holm, worst_p_value

COLUMNS = ["method", "baseline", "delta_auroc", "ci_low", "ci_high", "p_value", "p_adjusted"]


def gains(
    evaluation: Evaluation, design: Auroc, method: str, among: Bools | None = None
) -> dict[str, Estimate]:
    """Over each single modality, on the samples that have it. `among` is (repeats, samples)."""
    own = evaluation.records[method].probabilities
    fused = evaluation.problem.samples.present(evaluation.plan.modalities).sum(axis=1) > 1
    if not (fused & (evaluation.problem.folds >= 0)).any():  # fusion was never put to the test
        among = np.zeros(own.shape[:2], bool)
    if among is not None:
        own = np.where(among[:, :, None], own, np.nan)
    return {
        name: design.score(own, evaluation.records[name].probabilities)
        for name in evaluation.singles
    }


def describe(gain: Estimate) -> dict[str, Any]:
    """With a two-sided 95% interval and a one-sided p-value."""
    low, high = np.clip(gain.value + np.array([-1, 1]) * gain.reach(0.025), -1, 1)
    return {
        "delta_auroc": gain.value,
        "ci_low": low,
        "ci_high": high,
        "p_value": gain.p_value,
        "n": gain.n,
    }


def comparisons(evaluation: Evaluation, p_adjusted: float) -> pd.DataFrame:
    """Every integrator against every baseline. `p_adjusted` is the verdict's, over the targets."""
    rows, adjusted, plain = [], evaluation.design(), evaluation.design(confounds=False)
    for method, record in evaluation.having("integrator").items():
        for name, baseline in evaluation.having("baseline").items():
            pair = record.probabilities, baseline.probabilities
            pooled = plain.pooled().score(*pair)
            rows.append(
                {
                    "method": method,
                    "baseline": name,
                    **describe((plain if name == CONFOUNDS_ONLY else adjusted).score(*pair)),
                    "exploratory": method != evaluation.primary or name not in evaluation.singles,
                    "pooled_delta_auroc": pooled.value,
                    "pooled_p_two_sided": z_test(pooled)[1],
                }
            )
    if not rows:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.DataFrame(rows).assign(p_adjusted=p_adjusted)
    table.loc[table.exploratory, "p_adjusted"] = holm(table.p_value[table.exploratory].tolist())
    return table[[*COLUMNS, *table.columns.difference(COLUMNS, sort=False)]]


def class_tests(evaluation: Evaluation) -> pd.DataFrame:
    """Each class against the rest, for a target of more than two."""
    design, classes, records = (
        evaluation.design(),
        evaluation.problem.target.classes,
        evaluation.records,
    )
    rows: list[dict[str, Any]] = [
        {"class": name, "baseline": baseline}
        | describe(
            replace(design, only=k).score(
                records[evaluation.primary].probabilities, records[baseline].probabilities
            )
        )
        for k, name in enumerate(classes if len(classes) > 2 else ())
        for baseline in evaluation.singles
    ]
    return pd.DataFrame(rows).assign(p_adjusted=holm([row["p_value"] for row in rows]))


def stability(evaluation: Evaluation, best_single: str) -> pd.DataFrame:
    """The gain in each fold, and the least gain over any modality once that fold is left out."""
    design, folds, rows = evaluation.design(), evaluation.problem.folds, []
    for _, repeat, fold in evaluation.records[evaluation.primary].folds:
        assert fold is not None
        this = (np.arange(len(folds)) == repeat)[:, None]
        inside = gains(evaluation, design, evaluation.primary, this & (folds == fold))
        outside = gains(evaluation, design, evaluation.primary, this & (folds != fold))
        rows.append(
            {
                "repeat": repeat,
                "fold": evaluation.problem.fold_names[fold],
                "delta_auroc": inside[best_single].value,
                "delta_auroc_without": outside[hardest(outside)].value,
                "p_value_without": worst_p_value(outside),
            }
        )
    return pd.DataFrame(rows)


def is_stable(table: pd.DataFrame) -> bool | None:
    """Positive in most folds, and whichever one is dropped. One hold-out cannot tell."""
    if table.fold.nunique() < 2:
        return None
    return bool(
        (table.delta_auroc_without > 0).all() and (table.delta_auroc.dropna() > 0).mean() > 0.5
    )


def ablations(evaluation: Evaluation) -> pd.DataFrame:
    """What the primary integrator loses without each modality, and with its smallest subset."""
    modalities, records, rows = evaluation.plan.modalities, evaluation.records, []
    if SUBSET not in records or evaluation.primary not in records:
        return pd.DataFrame()
    stand_ins = (
        dict(zip(modalities, map(single, reversed(modalities)), strict=True))
        if len(modalities) == 2
        else {}
    )
    reduced = {f"without {m}": stand_ins.get(m, f"without:{m}") for m in modalities} | {
        "smallest subset": SUBSET
    }
    design = evaluation.design()
    for label, name in reduced.items():
        if name in records:
            loss = design.score(
                records[evaluation.primary].probabilities, records[name].probabilities
            )
            auroc = design.pooled().score(records[name].probabilities).value
            rows.append({"ablation": label, "auroc": auroc, **describe(loss)})
    return pd.DataFrame(rows).rename(columns={"delta_auroc": "auroc_lost"})


def smallest_subset(evaluation: Evaluation) -> dict[str, Any] | None:
    """The subset that the inner splits chose most often."""
    if SUBSET not in evaluation.records:
        return None
    choices = [done.subset for done in evaluation.records[SUBSET].folds.values()]
    subset, count = Counter(choices).most_common(1)[0]
    return {"modalities": list(subset), "chosen_in": count, "folds": len(choices)}
