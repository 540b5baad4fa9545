"""Samples as one DataFrame of the values that were read, for a method that prepares its own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusebench.arrays import Texts
from fusebench.core.preparation import find_features, text_of
from fusebench.data.samples import Samples


@dataclass(frozen=True, eq=False)
class TableLayout:
    features: dict[str, Texts]
    """For each modality in use."""
    text: dict[str, tuple[str, ...]]
    """Those of them that hold text."""
    columns: Texts
    """A feature's name, or `modality.feature` where several modalities have that name."""

    @classmethod
    def of(cls, samples: Samples, modalities: Iterable[str]) -> TableLayout:
        counts = Counter(f for modality in samples.modalities.values() for f in modality.features)
        used = {name: samples.modalities[name] for name in modalities}
        columns = [
            feature if counts[feature] == 1 else f"{name}.{feature}"
            for name, modality in used.items()
            for feature in modality.features
        ]
        return cls(
            {name: modality.features for name, modality in used.items()},
            {name: tuple(modality.levels) for name, modality in used.items()},
            np.array(columns, object),
        )

    def __call__(self, samples: Samples) -> pd.DataFrame:
        """Indexed by sample id. A missing value, or a missing modality, is NaN."""
        parts = [self._modality(samples, name) for name in self.features]
        return pd.concat(parts, axis=1).set_axis(self.columns, axis=1).set_axis(samples.ids)

    def _modality(self, samples: Samples, name: str) -> pd.DataFrame:
        features = self.features[name]
        if name not in samples.modalities:
            blank = pd.DataFrame(np.nan, range(len(samples)), features, np.float32)
            return blank.astype(dict.fromkeys(self.text[name], "str"))
        modality = samples.modalities[name].filled()
        frame = pd.DataFrame(modality.read(find_features(modality, features)), columns=features)
        text = np.array(self.text[name], object)
        for feature, column in zip(text, find_features(modality, text), strict=True):
            frame[feature] = text_of(modality, column).astype("str")
        return frame
