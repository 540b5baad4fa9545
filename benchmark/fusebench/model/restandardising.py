"""Bring another cohort's values onto the training scale, by that cohort's own means and spreads."""

import warnings

import numpy as np

from fusebench.arrays import Bools, Floats
from fusebench.core.preparation import PIVOT, Scaler, column_chunks, find_features
from fusebench.data.samples import Modality


def restandardised(modality: Modality, scaler: Scaler) -> Modality:
    """The same samples, with each numeric feature of the mean and spread that `scaler` expects.

    It reads no label. Flags of 0 and 1, and the zeros of a skewed feature, have no units and stay.
    """
    values, present = modality.read(), modality.present
    numeric = len(scaler.source) - len(scaler.categories)
    where = find_features(modality, scaler.features)[scaler.source[:numeric]]
    for columns in column_chunks(len(values), numeric):
        block = values[:, where[columns]].astype(float)
        pivot, centre, gain = scaler.pivot[columns], scaler.centre[columns], scaler.gain[columns]
        flags = ((block == 0) | (block == 1) | np.isnan(block)).all(axis=0)
        moved = centre + _z_scores(block, pivot > 0) / np.where(gain > 0, gain, np.inf)
        moved[:, pivot > 0] = pivot[pivot > 0] * np.expm1(moved[:, pivot > 0].clip(0))
        absent = (block == 0) & (pivot > 0) & ~(block < 0).any(axis=0)
        values[:, where[columns]] = np.where(flags | absent, block, moved)
    rows = np.where(present, np.cumsum(present) - 1, -1)
    return Modality(modality.features, values, rows, modality.levels, modality.confounds)


def _z_scores(block: Floats, logged: Bools) -> Floats:
    """Of the logarithms where training took them, unless these values go below zero."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # empty columns
        pivots = PIVOT * np.nanmean(block, axis=0)
        logged = logged & (np.nanmin(block, axis=0) >= 0) & (pivots > 0)
        block = np.where(logged, np.log1p(block / pivots), block)
        deviations = np.nanstd(block, axis=0)
        return (block - np.nanmean(block, axis=0)) / np.where(deviations > 0, deviations, np.inf)
