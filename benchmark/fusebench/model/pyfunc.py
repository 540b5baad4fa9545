"""A saved model's folder as an MLflow model, with the `python_function` flavour."""

import platform
import shutil
from pathlib import Path
from typing import Any

import yaml

from fusebench.model import loader
from fusebench.model.saved import Model
from fusebench.model.shipping import shipment
from fusebench.model.signature import signature

LOADER = "fusebench_loader"


def write_flavour(model: Model, folder: Path) -> None:
    """Add the signature, the environment and the source. Nothing here holds a sample's values."""
    shipped, python = shipment(model.integrator), platform.python_version()
    code = folder / "code"
    code.mkdir()
    shutil.copyfile(loader.__file__, code / f"{LOADER}.py")
    (code / loader.SOURCE).write_bytes(shipped.archive)

    (folder / "requirements.txt").write_text("\n".join(shipped.requirements) + "\n")
    conda = [f"python={python}", "pip", {"pip": shipped.requirements}]
    _write(folder / "conda.yaml", name="fusebench", channels=["conda-forge"], dependencies=conda)
    _write(
        folder / "python_env.yaml",
        python=python,
        build_dependencies=["pip"],
        dependencies=["-r requirements.txt"],
    )
    flavour = {
        "loader_module": LOADER,
        "code": code.name,
        "data": "data",
        "config": {"trust": shipped.modules},
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    _write(
        folder / "MLmodel",
        flavors={"python_function": flavour},
        metadata={
            "format": model.card.format,
            "holds_training_rows": model.card.holds_training_rows,
        },
        signature=signature(model),
    )


def _write(path: Path, **document: Any) -> None:
    # The dumper written in Python takes a second over a long signature.
    path.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper), "utf-8")
