"""AnnData and MuData files, read by their on-disk specification.

The anndata package would load every layer of a file to give one, and it holds pandas back.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Floats
from fusebench.data.limits import check_shape
from fusebench.errors import InputError, some
from fusebench.reading.raw_table import RawTable, position_names


def read_hdf5(path: Path, place: str, key: str | None, features: bool) -> RawTable | pd.DataFrame:
    """`key` is like `layers/counts` or `obsm/X_pca`; in MuData, `rna` or `rna/layers/counts`.

    The default is `X` for `features`, else `obs`.
    """
    try:
        import h5py
    except ImportError:
        raise InputError(f"{place} needs h5py. Run: pip install h5py") from None
    with h5py.File(path, "r") as file:
        root, key = file, key or ""
        if "mod" in file:
            name, _, rest = key.removeprefix("mod/").partition("/")
            if name in list(file["mod"]):
                root, key = file["mod"][name], rest
            elif features and not key:
                raise InputError(f"{place} holds {some(file['mod'])}. Choose one with `key`.")
        if not isinstance(root.get("obs"), h5py.Group):
            raise InputError(f"{place} is not AnnData 0.7 or later. Write it again with anndata.")
        key = key or ("X" if features else "obs")
        held = [name for name in ("X", "raw/X", "obs") if name in root]
        held += [f"{group}/{name}" for group in ("layers", "obsm") for name in root.get(group, ())]
        if key not in held:
            choices = some([*file["mod"], *held] if "mod" in root else held, 20)
            raise InputError(f"{place} has no {key!r}. Set `key` to one of {choices}.")
        if _attribute(root[key], "encoding-type") == "dataframe":
            return _frame(root[key])
        if not features:
            raise InputError(f"{place}: {key!r} is no sample table. Leave out `key` to use obs.")
        values = _matrix(root[key], place)
        if key.startswith("obsm/"):
            names = position_names(values.shape[1])
        else:
            names = _index(root["raw/var" if key == "raw/X" else "var"])
        return RawTable(place, names, values, ids=_index(root["obs"]))


def _text(value: Any) -> str:
    """Writers other than anndata, such as R's, store strings of fixed length, which are bytes."""
    return value.decode() if isinstance(value, bytes) else str(value)


def _attribute(element: Any, name: str) -> str:
    return _text(np.ravel(element.attrs.get(name, ""))[0])


def _column(element: Any) -> Any:
    kind = _attribute(element, "encoding-type")
    if "categories" in element.attrs:  # Version 0.7 refers from the codes to their categories.
        categories = element.file[element.attrs["categories"]]
        return pd.Categorical.from_codes(element[()], _column(categories))
    if kind == "categorical":
        return pd.Categorical.from_codes(element["codes"][()], _column(element["categories"]))
    if kind.startswith("nullable"):
        return (
            pd.Series(_column(element["values"])).convert_dtypes().mask(element["mask"][()]).array
        )
    return element.asstr("utf-8")[()] if element.dtype.kind in "OS" else element[()]


def _index(frame: Any) -> list[str]:
    return [str(name).strip() for name in _column(frame[_attribute(frame, "_index")])]


def _frame(group: Any) -> pd.DataFrame:
    order = map(_text, np.ravel(group.attrs["column-order"]))
    columns = {name: _column(group[name]) for name in order}
    name = _attribute(group, "_index")
    columns.pop(name, None)
    return pd.DataFrame(columns, pd.Index(_index(group), name=name))


def _matrix(element: Any, place: str) -> Floats:
    kind = _attribute(element, "encoding-type")
    sparse = kind in ("csr_matrix", "csc_matrix")
    rows, columns = map(int, element.attrs["shape"] if sparse else element.shape)
    check_shape(place, rows, columns)
    if not sparse:
        return element[()]
    from scipy.sparse import csc_array, csr_array  # Slow to import, and rarely needed.

    parts = tuple(element[name][()] for name in ("data", "indices", "indptr"))
    matrix = (csr_array if kind == "csr_matrix" else csc_array)(parts, shape=(rows, columns))
    matrix.check_format()
    return matrix.astype(np.float32).toarray(order="C")
