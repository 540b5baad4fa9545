"""Where new samples are unlike the training ones, so that a model would mislead without a word."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fusebench.core.preparation import Preparation, confounds_of
from fusebench.data.samples import Samples
from fusebench.errors import some

ROWS = 100
"""The most samples from which a shift is judged."""


def drift_notes(
    samples: Samples, preparation: Preparation, levels: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """Sentences on one modality. `levels` are the categories that its features had in training."""
    name = preparation.modality
    modality = samples.modalities[name]
    if not len(rows := np.flatnonzero(modality.present)):
        return
    scaled = preparation.scaler.transform(modality.take(rows[:: -(-len(rows) // ROWS)]))
    # The second term is what chance could give a mean of so few samples.
    if scaled.size and np.median(np.abs(scaled.mean(axis=0))) > 1 + 2 / np.sqrt(len(scaled)):
        yield (
            f"The values of {name!r} lie far from those of training, so the predictions are not to "
            "be trusted. Check that they have the same units, log scale and normalisation."
        )
    for feature, own in modality.levels.items():
        if new := sorted({*own} - {*levels.get(feature, own)}):
            yield (
                f"In {name!r}, {feature!r} has the categories {some(new)}, which are taken as "
                f"missing: training had {some(levels[feature])}."
            )
    if preparation.confounds and (
        unknown := sorted(preparation.confounds.unknown(confounds_of(samples, name)))
    ):
        yield (
            f"Where {some(unknown)} is blank or a new category, it is taken as average, "
            "so its effect is not removed."
        )
