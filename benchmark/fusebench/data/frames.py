"""A DataFrame's columns as the arrays of a modality, for studies and lone estimators alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fusebench.arrays import Floats

_CELLS = 8_000_000
"""Converted at a time, so that no float64 copy of a wide frame is made."""


def split_frame(frame: pd.DataFrame) -> tuple[Floats, list[int]]:
    """Its numbers as (rows, columns) float32, and the positions of the columns of other types.

    Those columns are NaN. Booleans are 1 and 0, and a number beyond float32 is infinite.
    """
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    values = np.empty(frame.shape, np.float32)
    values[:, ~numeric] = np.nan
    with np.errstate(over="ignore"):
        for part in np.array_split(np.flatnonzero(numeric), 1 + frame.size // _CELLS):
            values[:, part] = frame.iloc[:, part].to_numpy(np.float32, na_value=np.nan)
    return values, np.flatnonzero(~numeric).tolist()


def column_text(column: pd.Series) -> pd.Series:
    """As it would be typed: without surrounding spaces, and empty where it is missing."""
    text = column.astype("str").fillna("").str.strip()
    if column.dtype.kind == "f":  # One blank makes pandas hold whole numbers as floats.
        text = text.str.removesuffix(".0")
    return text


def encode(labels: Sequence[str] | pd.Series) -> tuple[Floats, tuple[str, ...]]:
    """Each label's position among the sorted categories, NaN where it is empty; and those."""
    text = pd.Series(labels, dtype="str")
    codes, categories = pd.factorize(text.mask(text == ""), sort=True)
    return np.where(codes < 0, np.nan, codes).astype(np.float32), tuple(categories)
