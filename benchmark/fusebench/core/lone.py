"""The arguments of an integrator that is used alone, as a scikit-learn estimator."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fusebench.arrays import Floats, Ints, Kind, Labels, survival_labels
from fusebench.data.samples import Samples, along
from fusebench.errors import InputError
from fusebench.outcomes import Outcome, outcome_of


class TrainingData(NamedTuple):
    samples: Samples
    y: Labels
    outcome: Outcome
    classes: Any
    """The sorted labels, for classes; else `None`."""
    groups: Ints | None


def training_data(
    X: Any, y: Any, groups: Any, confounds: pd.DataFrame | None, kind: Kind | None
) -> TrainingData:
    samples, classes = Samples.of(X, confounds), None
    labels = _labels(samples, y, X)
    kind = kind or _kind_of(labels)
    if (kind == "survival") != bool(labels.dtype.names):
        raise InputError(
            "Labels have the two columns `time` and `event` for survival, and only then."
        )
    if kind == "classification":
        classes, labels = np.unique(labels, return_inverse=True)
    elif kind == "regression":
        labels = labels.astype(float)
    outcome = outcome_of(kind, 0 if classes is None else len(classes)).fitted(labels)
    if not outcome.can_learn(labels):
        raise InputError(
            "The labels hold a single class or value, or no event. Nothing can be learnt."
        )
    if groups is not None:
        groups = pd.factorize(along(samples, groups, X))[0]
    return TrainingData(samples, labels, outcome, classes, groups)


def score_of(outcome: Outcome, predictions: Floats, X: Any, y: Any) -> float:
    """The outcome's headline score."""
    labels = _labels(Samples.of(X), y, X)
    return outcome.scorer.independent(labels, outcome.width).score(predictions[None]).value


def _labels(samples: Samples, y: Any, X: Any) -> Labels:
    columns = y.columns if isinstance(y, pd.DataFrame) else np.asarray(y).dtype.names
    if columns is None:
        return along(samples, y, X)
    if not {"time", "event"} <= set(columns):
        raise InputError("Give one column of labels or, for survival, `time` and `event`.")
    time, event = along(samples, y["time"], X), along(samples, y["event"], X)
    if not np.isin(event, (0, 1)).all() or (time < 0).any():
        raise InputError("`event` must be 0 or 1, and `time` must not be negative.")
    return survival_labels(time, event)


def _kind_of(labels: Labels) -> Kind:
    if labels.dtype.names:
        return "survival"
    if labels.dtype.kind not in "iuf":
        return "classification"
    counts = np.unique(labels, return_counts=True)[1]
    many_small_classes = len(counts) > 10 and counts.min() < 3
    return "regression" if many_small_classes else "classification"
