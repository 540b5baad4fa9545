"""A network's view of a modality: its leading components, beside the scores of linear models.

A network cannot find a few informative features among thousands from a hundred samples, but a
screened and penalised regression can. Those *guides* are tuned on the inner splits, and training
rows get their out-of-fold scores, so the network sees how far each can be trusted. They are linear
in the features, so the network's first layer still folds back into one weight for each feature.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from fusebench.arrays import Floats, Labels, Texts
from fusebench.core.fold import Fold
from fusebench.core.inputs import Inputs
from fusebench.core.learner import Learner, LinearLearner
from fusebench.core.pooling import Pool
from fusebench.core.preparation import Scaler
from fusebench.core.readers import Columns, Distances, Linear
from fusebench.core.view import SplitData

GUIDES = ("ridge", "sparse_ridge", "adaptive_ridge")
SHRINKAGE = 30.0
"""Of their weights towards equal ones."""
COMPONENTS = 24
"""A modality keeps this many components, or one for every ten training rows if that is more."""


@dataclass(frozen=True, eq=False)
class Guided:
    """Reads the first `kept` of the `columns` that `base` gives, and then the guides' scores."""

    base: Linear
    columns: int
    kept: int
    weights: Floats
    """(prepared columns, guides x width)."""

    @property
    def needs_rows(self) -> bool:
        return self.base.needs_rows

    def __call__(self, z: Floats, rows: Floats) -> Floats:
        return np.hstack([self.base(z, rows)[:, : self.kept], z @ self.weights])

    def back(self, weights: Floats, rows: Floats) -> Floats:
        own = np.pad(weights[: self.kept], ((0, self.columns - self.kept), (0, 0)))
        found = self.weights @ weights[self.kept :].astype(np.float32)
        found += self.base.back(own, rows)
        return found

    def names(self, scaler: Scaler) -> Texts:
        return self.base.names(scaler)


@cache
def _learners() -> dict[str, Learner]:
    from fusebench.plugins.registry import learners  # which imports the integrators' base class

    return learners(GUIDES)


def guide_columns(width: int) -> int:
    """How many of a block's last columns are guides' scores, for an outcome of that width."""
    return len(GUIDES) * width


def guide_weights(inputs: Inputs, y: Labels) -> Floats:
    """(modalities, guides): the weights of stacking them, from which a network starts."""
    columns = guide_columns(inputs.classes)
    scores = np.hstack([block[:, -columns:] for block in inputs.blocks]).astype(float)
    scores = scores.reshape(len(y), -1, inputs.classes)
    equal = np.full(scores.shape[1], 1 / scores.shape[1])
    weights = Pool.fit(scores, y, equal, SHRINKAGE, inputs.outcome).weights
    return weights.reshape(len(inputs.blocks), -1).astype(np.float32)


def guided(fold: Fold, modality: str, number: int | None, data: SplitData) -> SplitData:
    """`data`, the modality on inner split `number`, with the guides' scores as its last columns."""
    view, (oof, weights) = fold.view(modality, number), _guides(fold, modality)
    assert not isinstance(data.reader, Distances)
    columns = kept = data.train.shape[1]
    if not isinstance(data.reader, Columns):
        kept = min(columns, max(COMPONENTS, len(view.train) // 10))
    return SplitData(
        np.hstack([data.train[:, :kept], oof[view.train]]),
        np.hstack([data.held[:, :kept], oof[view.held]]),
        Guided(data.reader, columns, kept, weights),  # type: ignore[arg-type]
    )


def _guides(fold: Fold, modality: str) -> tuple[Floats, Floats]:
    """Their out-of-fold scores of the training rows, and their weights on the prepared columns."""
    if modality not in fold.work.guidance:
        outcome, rows = fold.outcome, fold.prepared(modality).values
        scores, weights = [], []
        for name, learner in _learners().items():
            fit = fold.guide(modality, name, learner)
            member = fit.member
            scores.append(outcome.scores(fit.oof) - outcome.scores(member.prior))
            own = np.zeros((rows.shape[1], outcome.width), np.float32)
            if isinstance(member.model, LinearLearner) and isinstance(member.reader, Linear):
                slopes = member.reader.back(member.model.weights_, rows)
                own[:, member.seen] = member.calibration.slope * slopes
            weights.append(outcome.centred(own))
        fold.work.guidance[modality] = np.hstack(scores).astype(np.float32), np.hstack(weights)
    return fold.work.guidance[modality]
