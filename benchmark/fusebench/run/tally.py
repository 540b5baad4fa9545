"""A method's attributions, added up as its folds finish, so that more folds take no more memory."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusebench.arrays import Floats, largest
from fusebench.run.tasks import Place

TOP = 20
"""A feature's stability is the share of folds in which it is among this many."""


class Tally:
    """Its arrays have a row for each feature, one modality after another."""

    def __init__(self, modalities: Sequence[str]) -> None:
        self._modalities = modalities
        # In double precision, so that the order in which the folds finish does not show.
        self._sums: Floats = np.zeros(0)
        self._times_on_top = np.zeros(0, np.int32)
        self.totals: dict[Place, dict[str, float]] = {}
        """For each fold, the summed importance of each modality."""

    def add(self, place: Place, attributions: Mapping[str, Floats]) -> None:
        """`attributions` holds each modality's summary, as `core.attribution` defines it."""
        own = np.concatenate([attributions[name] for name in self._modalities])
        if not self.totals:
            self._sums, self._times_on_top = np.zeros(own.shape), np.zeros(len(own), np.int32)
        self._sums += own
        top = largest(own[:, 0], TOP)
        self._times_on_top[top[own[top, 0] > 0]] += 1
        self.totals[place] = {name: values[:, 0].sum() for name, values in attributions.items()}

    def mean(self) -> Floats:
        return (self._sums / len(self.totals)).astype(np.float32)

    def stability(self) -> Floats:
        return self._times_on_top / len(self.totals)
