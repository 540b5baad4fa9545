"""What MLflow calls for a prediction. It ends in `Model.predict`, as `fusebench predict` does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd
from mlflow.exceptions import BAD_REQUEST, MlflowException

from fusebench.errors import InputError, some
from fusebench.model.saved import Model
from fusebench.model.signature import CONFOUNDS, ID, SKIP, feature_columns, table_features


class Refusal(MlflowException, InputError):
    """Bad input. The scoring server shows a caller the message of no other kind of exception."""


class PyFunc:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.modalities = set(model.features)
        self.columns = feature_columns(model)
        self.tables = list(table_features(model))

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """From a dict of DataFrames, or from a flat table, whose order of rows is kept."""
        try:
            tables = self._tables(model_input)
            is_modality = CONFOUNDS in self.modalities
            confounds = tables.get(CONFOUNDS) if is_modality else tables.pop(CONFOUNDS, None)
            return self.model.predict(tables, confounds, **(params or {}))
        except InputError as error:
            raise Refusal(str(error), BAD_REQUEST) from None

    def _tables(self, given: Any) -> dict[str, pd.DataFrame]:
        """Only ever DataFrames: `Model.predict` would open a caller's text as a file."""
        if isinstance(given, pd.DataFrame) and given.columns.nlevels == 2:
            given = {name: given[name] for name in given.columns.unique(level=0)}
        elif isinstance(given, pd.DataFrame):
            cells = given.iloc[0].to_dict() if len(given) == 1 else {}
            if not any(isinstance(cell, pd.DataFrame) for cell in cells.values()):
                return self._split(given)
            given = cells  # MLflow has made one row of a dict, to check it against the signature
        if isinstance(given, Mapping) and all(isinstance(t, pd.DataFrame) for t in given.values()):
            return dict(given)
        raise InputError(
            "Give a table with the columns of the model's signature, or from Python a dict with "
            "a DataFrame for each modality."
        )

    def _split(self, flat: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each table gets every row, in order. A row is blank where its sample lacks the table."""
        ids = _ids(flat)
        flat = flat.set_axis(ids)
        names: dict[str, dict[str, str]] = defaultdict(dict)
        for name in flat.columns.intersection(list(self.columns)):
            names[self.columns[name].table][name] = self.columns[name].feature
        skipped = flat[SKIP].explode().dropna() if SKIP in flat else pd.Series(dtype=object)
        if unknown := sorted(set(skipped) - set(self.tables)):
            raise InputError(f"`{SKIP}` names {some(unknown)}. Choose from {some(self.tables)}.")

        tables = {}
        for table in self.tables:
            values = flat[list(names[table])].rename(columns=names[table])
            if table in flat and flat[table].notna().any():
                if values.notna().any(axis=None):
                    raise InputError(f"{table!r} is given whole and feature by feature. Keep one.")
                values = _unpack(flat[table])
            if table in set(skipped):
                values = values.drop(skipped.index[skipped == table]).reindex(ids)
            if values.notna().any(axis=None):
                tables[table] = values

        has_values = pd.Series(False, ids)
        for table in tables.keys() & self.modalities:
            has_values |= tables[table].notna().any(axis=1)
        if not tables or not has_values.all():
            raise InputError(
                f"The samples {some(ids[~has_values])} have no value that the model reads. "
                f"Name the columns as its signature does: {some([*self.columns, *self.tables], 3)}."
            )
        return tables


def _ids(flat: pd.DataFrame) -> pd.Index:
    if not len(flat):
        raise InputError("The table has no rows, or none of the columns of the model's signature.")
    if ID in flat and flat[ID].notna().any():
        ids = pd.Index(flat[ID])
    elif pd.api.types.is_integer_dtype(flat.index):  # a bare number could be a training sample's id
        ids = pd.Index([f"row_{number}" for number in flat.index])
    else:
        ids = flat.index
    if ids.hasnans or ids.has_duplicates:
        raise InputError(f"Give each row a `{ID}` of its own, or leave that column out.")
    return ids.astype(str).rename(ID)


def _unpack(cells: pd.Series) -> pd.DataFrame:
    """(samples, features), from an object of values in each cell that is not blank."""
    filled = cells.dropna()
    if not all(isinstance(cell, dict) for cell in filled):
        raise InputError(
            f"Each cell of {cells.name!r} must be an object of values by feature, or null."
        )
    return pd.DataFrame(filled.tolist(), filled.index).reindex(cells.index)
