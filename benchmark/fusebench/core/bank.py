"""Base models: each one learner on one modality, tuned and calibrated on inner splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from time import process_time

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core import attribution
from fusebench.core.learner import DistanceLearner, Learner, LinearLearner
from fusebench.core.pooling import Calibration, logits, prior, softmax
from fusebench.core.readers import Columns, Distances, Projection, Reader
from fusebench.core.tuning import Search, tune
from fusebench.core.view import Reads, SplitData, View


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted base model. Its methods take prepared rows `z` and the prepared training `rows`."""

    modality: str
    learner: str
    model: Learner | None
    """`None` where the modality's training rows hold fewer than two classes."""
    reader: Reader
    seen: Ints
    """The classes that the model was trained on."""
    calibration: Calibration
    prior: Floats
    """Its typical vote, the mean of its out-of-fold log-odds. Evidence is measured from here, so
    that on average a vote says no more than its absence does."""

    @property
    def name(self) -> str:
        return f"{self.modality}/{self.learner}"

    def predict(self, z: Floats, rows: Floats) -> Floats:
        if self.model is None or not len(z):
            return np.tile(self.prior, (len(z), 1))
        scores = self.model.scores(self.reader(z, rows))
        return self.calibration(_widen(scores, self.seen, len(self.prior)))

    def explain(self, z: Floats, rows: Floats) -> Floats:
        """The attribution of its calibrated log-odds, so that members share a scale."""
        model, reader = self.model, self.reader
        whole = np.zeros((z.shape[1], 1 + len(self.prior)), np.float32)
        if model is None or not len(z):
            return whole
        index: Ints = np.arange(z.shape[1])
        if isinstance(reader, Projection):
            own = attribution.of_weights(z, reader.weights)
        elif isinstance(reader, Distances):
            assert isinstance(model, DistanceLearner)
            pull = (2 / reader.unit * model.slopes(reader(z, rows))).astype(np.float32)
            total, anchors = pull.sum(axis=2, keepdims=True), reader.anchor_rows(rows)
            own = attribution.of_slopes(
                z, len(pull), lambda c: total * z[:, c] - pull @ anchors[:, c]
            )
        else:
            assert isinstance(reader, Columns)
            index = reader.index
            own = attribution.summarise(z[:, index], model.contributions(z[:, index]))
        whole[np.ix_(index, np.r_[0, self.seen + 1])] = self.calibration.slope * own
        return whole


@dataclass(frozen=True, eq=False)
class MemberFit:
    """A member, with what its fitting showed."""

    member: Member
    oof: Floats
    """Out-of-fold probabilities of the training rows that have the modality."""
    search: Search
    seconds: float


def fit_member(
    modality: str,
    name: str,
    learner: Learner,
    inner: Sequence[View],
    whole: View,
    classes: int,
    trials: int,
) -> MemberFit:
    started = process_time()
    base = prior(whole.y, classes)
    oof = np.tile(base, (len(whole.y), 1))
    seen = np.unique(whole.y)
    if len(seen) < 2 or not whole.prepared.values.size:
        nothing = Columns(np.arange(0), whole.prepared.values.shape[1])
        member = Member(modality, name, None, nothing, seen, Calibration(0, np.log(base)), base)
        return MemberFit(member, oof, Search({}, 0, ()), 0.0)

    readings: dict[int, tuple[tuple[Reads, int | None], SplitData]] = {}

    def attempt(model: Learner, split: int) -> Floats:
        view, wanted = inner[split], (model.reads, model.top)
        known, y = np.unique(view.y, return_inverse=True)
        if len(known) < 2 or not len(view.held):
            return np.zeros((len(view.held), classes))
        if split not in readings or readings[split][0] != wanted:
            readings[split] = wanted, view.read(*wanted)
        train, held, _ = readings[split][1]
        return _widen(model.fit(train, y).scores(held), known, classes)

    labels = [whole.y[view.held] for view in inner]
    best, search = tune(learner, attempt, labels, calibrate=True, trials=trials, seed=learner.seed)
    oof[np.concatenate([view.held for view in inner])] = best.probabilities
    readings.clear()

    model = learner.having(**best.params)
    train, _, reader = whole.read(model.reads, model.top)
    model.fit(train, np.searchsorted(seen, whole.y))
    if isinstance(model, LinearLearner):  # as weights on real features it needs no training rows
        assert not isinstance(reader, Distances)
        reader = Projection(reader.back(model.weights_, whole.prepared.values))
        model.weights_ = np.eye(len(seen))
    assert best.calibration is not None
    typical = softmax(logits(oof).mean(axis=0))
    member = Member(modality, name, model, reader, seen, best.calibration, typical)
    return MemberFit(member, oof, search, process_time() - started)


def _widen(scores: Floats, seen: Ints, classes: int) -> Floats:
    """Scores for all classes: one that training never saw gets the lowest of each row."""
    if len(seen) == classes:
        return scores
    wide = np.repeat(scores.min(axis=1, keepdims=True), classes, axis=1)
    wide[:, seen] = scores
    return wide
