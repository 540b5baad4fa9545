"""Which features count: one ranking across the modalities for each integrator, and the panels."""

from collections import Counter

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation

COLUMNS = ["method", "rank", "modality", "feature", "importance"]


def ranking(evaluation: Evaluation) -> pd.DataFrame:
    """Importance is the mean absolute contribution to the held-out scores, over all folds."""
    modalities, classes = evaluation.plan.modalities, evaluation.problem.target.classes
    directions = [f"direction_{name}" for name in classes] or ["direction"]
    used = [evaluation.problem.cohort.modalities[name] for name in modalities]
    widths = [len(modality.features) for modality in used]
    is_text = np.concatenate([pd.Index(m.features, object).isin(list(m.levels)) for m in used])
    owner = pd.Categorical.from_codes(np.repeat(range(len(used)), widths), modalities)
    features = pd.array(np.concatenate([modality.features for modality in used]), dtype="str")
    tables = []
    for method, tally in evaluation.attributions.items():
        mean = tally.mean()
        mean[is_text, 1:] = np.nan  # categories have no direction
        order = np.argsort(-mean[:, 0], kind="stable")
        columns = {
            "method": method,
            "rank": np.arange(1, len(order) + 1),
            "modality": owner[order],
            "feature": features[order],
            "importance": mean[order, 0],
            "stability": tally.stability()[order],
            **{name: mean[order, 1 + k] for k, name in enumerate(directions)},
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def shares(evaluation: Evaluation) -> pd.DataFrame:
    """Each modality's share of a method's total attribution: the mean over folds, and its range."""
    rows = []
    for method, tally in evaluation.attributions.items():
        totals = pd.DataFrame(tally.totals[place] for place in sorted(tally.totals))
        for modality, own in totals.div(totals.sum(axis=1), axis=0).items():
            rows.append((method, modality, own.mean(), own.min(), own.max()))
    return pd.DataFrame(rows, columns=["method", "modality", "share", "low", "high"])


def panel_size(method: str) -> int:
    return int(method.partition(":")[2])


def panels(evaluation: Evaluation) -> pd.DataFrame:
    """Each panel as chosen on all training samples, with the share of folds that chose each
    feature. Where that fit is lacking, it is the features that the folds chose most often."""
    rows = []
    for method, record in evaluation.having("panel").items():
        size = panel_size(method)
        counts = Counter(pair for done in record.folds.values() for pair in done.panel)
        commonest = tuple(pair for pair, _ in counts.most_common(size))
        final = evaluation.models[method].panel if method in evaluation.models else commonest
        rows += [(size, *pair, counts[pair] / len(record.folds)) for pair in final]
    return pd.DataFrame(rows, columns=["size", "modality", "feature", "selected_share"])
