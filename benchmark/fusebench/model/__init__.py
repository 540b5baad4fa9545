"""Saved models. MLflow finds its loader here, under the name that every format stores."""

from typing import Any


def _load_pyfunc(data: str) -> Any:
    from fusebench.model.pyfunc import load

    return load(data)
