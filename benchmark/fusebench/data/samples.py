"""Feature tables aligned by sample: the `X` of every integrator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Texts
from fusebench.data.frames import column_text, encode, split_frame
from fusebench.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Modality:
    """One assay's features, for samples that may lack it. Taking samples copies no values."""

    features: Texts
    """Unique names, one for each column."""
    _values: Floats
    """float32, (stored rows, features). NaN is missing; a text column holds codes into `levels`."""
    _rows: Ints
    """For each sample, its stored row, or -1 where it lacks the modality."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The sorted categories of each text feature."""
    confounds: tuple[str, ...] = ()
    """The features of `Samples.confounds` that are to be removed from this modality."""

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Modality:
        """Columns that are not numeric are categories. A row that is all missing is absent."""
        features = frame.columns.astype(str).to_numpy(dtype=object)
        if frame.columns.has_duplicates:
            repeated = features[frame.columns.duplicated()]
            raise InputError(f"The feature names {some(repeated)} are repeated. Rename them.")
        values, others = split_frame(frame)
        levels = {}
        for column in others:
            values[:, column], levels[features[column]] = encode(column_text(frame.iloc[:, column]))
        if (infinite := np.isinf(values).any(axis=0)).any():
            raise InputError(
                f"{some(features[infinite])} hold infinities. Leave those cells blank."
            )
        rows = np.where(np.isnan(values).all(axis=1), -1, np.arange(len(frame)))
        return cls(features, values, rows, levels)

    @property
    def present(self) -> Bools:
        return self._rows >= 0

    def take(self, samples: Ints) -> Modality:
        return replace(self, _rows=self._rows[samples])

    def read(self, columns: slice | Ints = slice(None)) -> Floats:
        """A fresh (present samples, columns) array."""
        rows = self._rows[self.present]
        if isinstance(columns, slice):
            return np.asarray(self._values[rows, columns])
        return np.asarray(self._values[np.ix_(rows, columns)])

    def filled(self) -> Modality:
        """The same, with a row of missing values for each sample that lacks the modality."""
        values = np.full((len(self._rows), len(self.features)), np.nan, np.float32)
        values[self.present] = self.read()
        return replace(self, _values=values, _rows=np.arange(len(values)))


@dataclass(frozen=True, eq=False)
class Samples:
    """Modalities, sorted by name, and the confounds for one list of samples. It has no labels."""

    ids: Texts
    modalities: Mapping[str, Modality]
    confounds: Modality | None = None

    @classmethod
    def of(cls, X: Any, confounds: pd.DataFrame | None = None) -> Samples:
        """Align a dict of DataFrames by index, or split `pd.concat(that_dict, axis=1)`.

        Samples come in the order in which they first appear. Arrays are indexed by row number.
        `confounds`, indexed like the rest, are to be removed from every modality.
        """
        if isinstance(X, Samples) and confounds is None:
            return X
        if isinstance(X, pd.DataFrame) and X.columns.nlevels == 2:
            X = {name: X[name] for name in X.columns.unique(level=0)}
        if not isinstance(X, Mapping) or not X:
            raise InputError("X must be a dict of DataFrames, or pd.concat(that_dict, axis=1).")
        frames = {str(name): pd.DataFrame(table) for name, table in X.items()}
        first, *others = (frame.index for frame in frames.values())
        if not all(isinstance(t, pd.DataFrame) for t in X.values()) and any(
            not first.equals(other) for other in others
        ):
            raise InputError("Arrays have no sample ids, so they must all have the same rows.")
        ids = first if all(map(first.equals, others)) else first.append(others).unique()

        def aligned(frame: pd.DataFrame) -> Modality:
            if not frame.index.equals(ids) and frame.index.has_duplicates:
                repeated = frame.index[frame.index.duplicated()]
                raise InputError(f"The sample ids {some(repeated)} are repeated. Keep one of each.")
            return Modality.from_frame(frame if frame.index.equals(ids) else frame.reindex(ids))

        if confounds is not None and len(lacking := ids.difference(pd.DataFrame(confounds).index)):
            raise InputError(f"The confounds lack the samples {some(lacking)}. Index them like X.")
        table = None if confounds is None else aligned(pd.DataFrame(confounds))
        removed = () if table is None else tuple(table.features)
        modalities = {n: replace(aligned(frames[n]), confounds=removed) for n in sorted(frames)}
        return cls(ids.astype(str).to_numpy(dtype=object), modalities, table)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def shape(self) -> tuple[int]:
        """With `__getitem__`, this lets scikit-learn's splitters index the samples."""
        return (len(self),)

    def __getitem__(self, index: Any) -> Samples:
        rows = np.arange(len(self))[index]
        return Samples(
            self.ids[rows],
            {name: modality.take(rows) for name, modality in self.modalities.items()},
            self.confounds and self.confounds.take(rows),
        )

    def present(self, names: Iterable[str] | None = None) -> Bools:
        """(samples, modalities): which sample has which. Nobody has one that is not here."""
        nobody = np.zeros(len(self), dtype=bool)
        return np.column_stack(
            [
                self.modalities[name].present if name in self.modalities else nobody
                for name in (self.modalities if names is None else names)
            ]
        )


def along(samples: Samples, values: Any, X: Any) -> Any:
    """Labels or groups in the order of the samples: by id where both sides have ids."""
    tables = X.values() if isinstance(X, Mapping) else [X]
    if isinstance(values, pd.Series) and all(isinstance(t, pd.DataFrame | Samples) for t in tables):
        ids = values.index.astype(str)
        if not np.array_equal(ids, samples.ids):
            if ids.has_duplicates or len(lacking := pd.Index(samples.ids).difference(ids)):
                detail = "repeats ids" if ids.has_duplicates else f"lacks {some(lacking)}"
                raise InputError(f"The Series {detail}. Index it like X, or pass an array.")
            values = values.set_axis(ids).loc[samples.ids]
    elif len({tuple(t.index) for t in tables if isinstance(t, pd.DataFrame)}) > 1:
        raise InputError(
            "The modalities differ in their rows. Pass labels as a Series indexed by id."
        )
    if len(values) != len(samples) or pd.isna(np.asarray(values)).any():
        raise InputError(f"Each of the {len(samples)} samples needs one label (and group).")
    return np.asarray(values)
