"""The columns of `predict`, for each kind of outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusebench.arrays import Floats, Texts
from fusebench.core.fitted import FittedIntegrator
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.model.card import Card
from fusebench.outcomes import Readout
from fusebench.outcomes.regression import Interval
from fusebench.outcomes.survival import RISK_GROUPS, BaselineHazard


def statements(
    card: Card,
    readout: Readout,
    predictions: Floats,
    threshold: bool = False,
    times: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Columns by name, from (samples, width) predictions. An option of another kind is refused."""
    if threshold and card.positive is None:
        raise InputError("A threshold decides between two classes, which this model does not.")
    chosen = chosen_times(card, readout, times)
    if isinstance(readout, Interval):
        values = predictions[:, 0]
        return {"prediction": values, "low": values - readout.reach, "high": values + readout.reach}
    if isinstance(readout, BaselineHazard):
        return _survival(readout, predictions[:, 0], chosen)
    return _classes(card, predictions, threshold)


def chosen_times(card: Card, readout: Readout, times: Sequence[float] | None) -> list[float]:
    """Those of the survival probabilities, rising. One beyond the follow-up is refused."""
    if times is None:
        return card.times
    if not isinstance(readout, BaselineHazard):
        raise InputError("`times` are for survival probabilities, which this model does not give.")
    chosen = np.unique(np.asarray(times, float)).tolist()
    for time in chosen:
        if not 0 <= time <= readout.follow_up:
            raise InputError(
                f"The training cohort says nothing of survival at {time:g}. Choose times from 0 to "
                f"{readout.follow_up:g}, where its follow-up ended, in the units of its times."
            )
    return chosen


def modalities_used(model: FittedIntegrator, samples: Samples) -> Texts:
    """For each sample, those that the model reads and it has, as in `clinical+rna`."""
    names = np.array(model.modalities)
    sets, rows = np.unique(samples.present(model.modalities), axis=0, return_inverse=True)
    return np.array(["+".join(names[present]) for present in sets], object)[rows]


def _classes(card: Card, probabilities: Floats, threshold: bool) -> dict[str, Any]:
    called = probabilities.argmax(axis=1)
    if threshold:
        k = card.classes.index(str(card.positive))
        called = np.where(probabilities[:, k] >= card.thresholds[k], k, 1 - k)
    shares = {f"p_{name}": probabilities[:, k] for k, name in enumerate(card.classes)}
    return {"prediction": np.array(card.classes, object)[called], **shares}


def _survival(hazard: BaselineHazard, risks: Floats, times: Sequence[float]) -> dict[str, Any]:
    survival = hazard.survival(risks, times)
    return {
        "risk": risks,
        **{f"survival_{time:g}": survival[:, k] for k, time in enumerate(times)},
        "risk_group": np.array(RISK_GROUPS, object)[np.searchsorted(hazard.cuts, risks)],
    }
