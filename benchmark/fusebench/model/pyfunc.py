"""A saved model as MLflow's `python_function` flavour."""

import platform
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from fusebench.model.saved import Model, load_model


class PyFunc:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        return self.model.predict(model_input)


def load(data: str) -> PyFunc:
    return PyFunc(load_model(Path(data).parent))


def write_flavour(model: Model, folder: Path) -> None:
    """Make the folder of a saved model an MLflow model too."""
    # No environment is listed, since MLflow would look for fusebench in a package index.
    flavour = {
        "loader_module": "fusebench.model",
        "data": "data",
        "python_version": platform.python_version(),
    }
    facts = {"format": model.card.format, "holds_training_rows": model.card.holds_training_rows}
    (folder / "MLmodel").write_text(
        yaml.safe_dump({"flavors": {"python_function": flavour}, "metadata": facts})
    )
