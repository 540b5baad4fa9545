"""Which modalities carry information that the rest lacks, from the predictions already made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields, replace

import numpy as np
import pandas as pd

from fusebench.analysis.comparisons import without
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.summary import Information
from fusebench.arrays import Floats, Ints, Labels
from fusebench.core.preparation import Scaler
from fusebench.core.seeds import derive
from fusebench.data.samples import Modality
from fusebench.outcomes import Outcome
from fusebench.run.methods import CONFOUNDS_ONLY
from fusebench.run.plan import single
from fusebench.stats.estimate import Estimate, centred_within, combined
from fusebench.stats.information import covariance
from fusebench.stats.overlap import Rest, components, twins
from fusebench.stats.verdict import LEVEL, REFIT, holm

FEWEST = 20
"""Of independent samples with the modality and another."""
MOST = 4000
"""Of more samples, about this many are drawn. That bounds the cost, and leaves ample power."""
RELATED = 0.04
"""The rest may be a score's source if it predicts this share of it, beyond the outcome's part."""
TOO_FEW = f"fewer than {FEWEST} independent, comparable samples have it and another modality"
RESTATED = (
    "it seems to add to the model of the rest, but the rest predicts much of its signal, so it may "
    "hold the same information in a form that is easier to learn"
)


@dataclass(frozen=True, eq=False)
class Standardised:
    """A modality's standardised features, with a row for every sample: zeros where it is absent."""

    values: Floats
    components: Floats
    """Of one total variance in every modality, so that a wide one does not drown a narrow one."""

    @classmethod
    def of(cls, modality: Modality) -> Standardised:
        values = own = Scaler.fit(modality, modality.features, robust=True)[1]
        if not modality.present.all():
            values = np.zeros((len(modality.present), own.shape[1]), own.dtype)
            values[modality.present] = own
        axes = components(values)
        return cls(values, axes / (np.linalg.norm(axes) or 1))


def information(evaluation: Evaluation) -> pd.DataFrame:
    """A row for each modality, with Holm's correction over them all."""
    columns = [field.name for field in fields(Information)]
    if len(evaluation.plan.modalities) < 2 or not evaluation.singles:
        return pd.DataFrame(columns=columns)
    # The confounds are among these, so they always count as part of the rest.
    features = {k: Standardised.of(own) for k, own in evaluation.problem.samples.modalities.items()}
    rows = [astuple(_test(evaluation, name, features)) for name in evaluation.plan.modalities]
    table = pd.DataFrame(rows, columns=columns)
    adjusted = holm(table.p_value.fillna(1).tolist())
    return table.assign(p_adjusted=np.where(table.p_value.isna(), np.nan, adjusted))


def _test(evaluation: Evaluation, name: str, features: Mapping[str, Standardised]) -> Information:
    rows = _rows(evaluation, name)
    subjects, groups = np.unique(evaluation.presenter.groups[rows], return_inverse=True)
    untested = Information(name, np.nan, np.nan, np.nan, len(rows))
    if len(subjects) < FEWEST:
        return replace(untested, note=TOO_FEW)

    outcome = evaluation.problem.outcome.fitted(evaluation.problem.y)
    y, folds = evaluation.problem.y[rows], evaluation.presenter.folds[:, rows]
    scores = outcome.scores(evaluation.records[single(name)].predictions[:, rows])
    score = np.hstack([_standardised(*pair) for pair in zip(scores, folds, strict=True)])
    others = [own for other, own in features.items() if other != name]
    copies = twins(score, features[name].values, [o.values for o in others], rows, len(subjects))
    rest = Rest.of(np.hstack([own.components[rows] for own in others]), copies, groups)
    shared = rest.predict(score)

    known = _known(evaluation, outcome, name, rows)
    residuals = np.array([outcome.residuals(y, own)[0] for own in known[0]])
    strata = evaluation.scorer.strata[:, rows]

    def against_outcome(part: Floats, *also_known: Floats) -> Estimate:
        """Each argument has the columns of `score`: those of one repeat after another's."""
        own, *more = (np.stack(np.hsplit(x, len(folds))) for x in (part, *also_known))
        everyone = np.ones(len(rows), bool)
        parts = [
            (everyone, covariance(residuals[r], own[r], [x[r] for x in known + more], strata[r]))
            for r in range(len(folds))
        ]
        found = combined(parts, everyone, groups)
        # Cross-validation uses each pair of samples twice: each trains the other's model.
        return replace(found, error=REFIT * found.error) if folds.max() > 0 else found

    added, restated = against_outcome(score - shared, shared), against_outcome(shared)
    if not np.isfinite(added.error):
        return replace(untested, note=TOO_FEW)
    # The model without this modality missed signal that its own features hold. If those are also
    # this modality's source, it may have missed the remainder too, and the test could not tell.
    missed = added.p_value < 2 * LEVEL and restated.p_value < LEVEL
    if missed and _share_beyond_outcome(rest, score, outcome, y) > RELATED:
        return replace(untested, note=RESTATED)
    return replace(untested, z=added.z, p_value=added.p_value)


def _rows(evaluation: Evaluation, name: str) -> Ints:
    """The held-out samples that have this modality and another."""
    present, presenter = evaluation.present, evaluation.presenter
    has = present[:, evaluation.plan.modalities.index(name)]
    rows = np.flatnonzero(has & (present.sum(axis=1) > 1) & (presenter.folds >= 0).any(axis=0))
    if len(rows) <= MOST:
        return rows
    rng = np.random.default_rng(derive(evaluation.plan.protocol.seed, "information"))
    return np.sort(rng.choice(rows, MOST, replace=False))


def _standardised(scores: Floats, folds: Ints) -> Floats:
    """Within each fold, whose model has a scale of its own. Zeros where that model is constant."""
    centred = np.column_stack([centred_within(column, folds) for column in scores.T])
    _, fold, sizes = np.unique(folds, return_inverse=True, return_counts=True)
    spread = np.sqrt(np.bincount(fold, np.square(centred).mean(axis=1)) / sizes)
    return centred / np.where(spread > 1e-6, spread, np.inf)[fold, None]


def _known(evaluation: Evaluation, outcome: Outcome, name: str, rows: Ints) -> list[Floats]:
    """Each (repeats, rows, width): the held-out scores made without the modality, then the same as
    predictions, then the confounds'. Without ablations, the mean of the other baselines serves."""
    records = evaluation.records
    methods = [without(evaluation, name)]
    if methods[0] not in records:
        methods = [other for other in evaluation.singles if other != single(name)]
    scores = np.nanmean([outcome.scores(records[m].predictions[:, rows]) for m in methods], axis=0)
    known = [scores, np.array([outcome.predictions(own) for own in scores])]
    if CONFOUNDS_ONLY in records:
        confounded = records[CONFOUNDS_ONLY].predictions[:, rows]
        known += [outcome.scores(confounded), confounded]
    return known


def _share_beyond_outcome(rest: Rest, score: Floats, outcome: Outcome, y: Labels) -> float:
    """What the rest predicts of `score` once the outcome's part is gone: nothing, if the modalities
    have only the outcome in common."""
    # For survival the residuals' variance follows the time, so that both columns are covered.
    plain = np.hstack(outcome.residuals(y, np.zeros((len(y), outcome.width))))
    columns = np.hstack([plain, pd.DataFrame(plain).rank(pct=True), np.ones((len(y), 1))])
    beyond = score - columns @ np.linalg.lstsq(columns, score, rcond=1e-6)[0]
    return float(
        1 - np.square(beyond - rest.predict(beyond)).sum() / (np.square(beyond).sum() or 1)
    )
