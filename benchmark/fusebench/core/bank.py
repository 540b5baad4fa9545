"""Base models: each one learner on one modality, tuned and calibrated on inner splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from time import process_time

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core import attribution
from fusebench.core.attribution import Contributions
from fusebench.core.confounds import ConfoundBasis
from fusebench.core.learner import DistanceLearner, Learner, LinearLearner
from fusebench.core.pooling import Calibration
from fusebench.core.readers import Columns, Distances, Projection, Reader, RowSpace
from fusebench.core.response import widened
from fusebench.core.tuning import Search, Validation, tune
from fusebench.core.view import Reads, SplitData, View


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted base model. Its methods take prepared rows `z` and the prepared training `rows`."""

    modality: str
    learner: str
    model: Learner | None
    """`None` where nothing could be learnt from the modality's training rows."""
    reader: Reader
    seen: Ints
    """The columns that the model scores: for classes, those that it was trained on."""
    calibration: Calibration
    prior: Floats
    """Its typical vote, from the mean of its out-of-fold scores. Evidence is measured from here, so
    that on average a vote says no more than its absence does."""
    confounds: ConfoundBasis | None = None

    @property
    def name(self) -> str:
        return f"{self.modality}/{self.learner}"

    def predict(self, z: Floats, rows: Floats, basis: Floats | None = None) -> Floats:
        """(rows of `z`, width). `basis` is what its `confounds` give for those samples."""
        if self.model is None or not len(z):
            return np.tile(self.prior, (len(z), 1))
        scores = self.model.scores(self.reader(z, rows))
        return self.calibration(widened(scores, self.seen, len(self.prior)), basis)

    def contributions(self, z: Floats, rows: Floats) -> Contributions:
        """To its scores for `seen`. Times the calibration's slope, members share a scale."""
        model, reader = self.model, self.reader
        assert model is not None
        if isinstance(reader, Projection):
            return attribution.of_weights(z, reader.weights)
        if isinstance(reader, Columns):
            return attribution.of_values(z, reader.index, model.contributions(z[:, reader.index]))
        if not isinstance(reader, Distances):
            raise NotImplementedError("a learner that reads components must be a LinearLearner")
        assert isinstance(model, DistanceLearner)
        slopes = attribution.among_classes(model.slopes(reader(z, rows)))
        pull = (2 / reader.unit * slopes).astype(np.float32)
        total, anchors = pull.sum(axis=2, keepdims=True), reader.anchor_rows(rows)
        return attribution.of_slopes(z, len(pull), lambda c: total * z[:, c] - pull @ anchors[:, c])


@dataclass(frozen=True, eq=False)
class MemberFit:
    """A member, with what its fitting showed."""

    member: Member
    oof: Floats
    """Out-of-fold predictions of the training rows that have the modality."""
    search: Search
    seconds: float


def fit_member(
    name: str,
    learner: Learner,
    inner: Sequence[View],
    whole: View,
    validation: Validation,
    confounds: ConfoundBasis | None,
) -> MemberFit:
    """`inner` are the views of the inner splits, and `whole` trains on all of the fold's rows."""
    started = process_time()
    modality, outcome, y = whole.prepared.preparation.modality, validation.outcome, whole.response.y
    prior = outcome.prior(y)
    oof = np.tile(prior, (len(y), 1))
    response, seen = whole.response.narrowed
    if not outcome.can_learn(y) or not whole.prepared.values.size:
        nothing = Columns(np.arange(0), whole.prepared.values.shape[1])
        member = Member(
            modality, name, None, nothing, seen, Calibration.constant(outcome, y), prior
        )
        return MemberFit(member, oof, Search({}, 0, ()), 0.0)

    latest: dict[int, tuple[tuple[Reads, int | None], SplitData]] = {}

    def attempt(model: Learner, split: int) -> Floats:
        view, wanted = inner[split], (model.reads, model.top)
        if not len(view.held) or not outcome.can_learn(view.response.y):
            return np.zeros((len(view.held), outcome.width))
        if split not in latest or latest[split][0] != wanted:
            latest[split] = wanted, view.read(*wanted)
        train, held, _ = latest[split][1]
        own, columns = view.response.narrowed
        model.learn(train, own)
        return widened(np.reshape(model.scores(held), (len(held), -1)), columns, outcome.width)

    best, search = tune(learner, attempt, validation)
    oof[np.concatenate([view.held for view in inner])] = best.predictions
    latest.clear()

    model = learner.having(**best.params)
    train, _, reader = whole.read(model.reads, model.top)
    model.learn(train, response)
    if isinstance(model, LinearLearner) and isinstance(reader, Projection | RowSpace):
        # As weights on the real features, it needs no training rows.
        reader = Projection(reader.back(model.weights_, whole.prepared.values))
        model = model.having(weights_=np.eye(len(seen)))
    assert best.calibration is not None
    typical = outcome.predictions(outcome.scores(oof).mean(axis=0))
    member = Member(modality, name, model, reader, seen, best.calibration, typical, confounds)
    return MemberFit(member, oof, search, process_time() - started)
