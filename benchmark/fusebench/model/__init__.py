"""Saved models. A model that ships no loader names this package as MLflow's."""

from pathlib import Path
from typing import Any


def _load_pyfunc(data: str) -> Any:
    from fusebench.model.saved import load_model
    from fusebench.model.serving import PyFunc

    return PyFunc(load_model(Path(data).parent))
