"""The source and the libraries that a saved model needs where fusebench is not installed.

fusebench and a user's plugins are on no package index, and a name looked up in one could be a
stranger's. So they travel as source, and only published libraries are listed as requirements.
"""

from __future__ import annotations

import io
import pickle
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from types import FunctionType
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

import fusebench
from fusebench.core.tunable import Tunable
from fusebench.plugins.catalogue import module_spec
from fusebench.run.fingerprint import imports_in

NOT_PREDICTING = ("analysis", "cli", "pipeline", "report", "studies", "tracking")
"""Folders of fusebench that are not shipped."""
ON_DEMAND = {
    "lightgbm": "lightgbm",
    "shap": "shap",
    "torch": "torch",
    "xgboost": "xgboost",
    "xgboost-cpu": "xgboost",
}
"""Large distributions, each with its module: required only by a model whose methods import it."""
_ALWAYS_THERE = {"fusebench", "numpy", "sklearn", "__main__", *sys.stdlib_module_names}
"""Modules that are neither shipped as a plugin's nor looked up as a library."""


@dataclass(frozen=True)
class Shipment:
    archive: bytes
    """A zip file that Python can import from. The same source gives the same bytes."""
    modules: list[str]
    """Those of the model's classes that lie outside `fusebench.core`, for the loader to trust."""
    requirements: list[str]


def shipment(integrator: Any) -> Shipment:
    finder = _ModuleFinder()
    finder.dump(integrator)
    foreign = {name for name in finder.others if _top(name) not in _ALWAYS_THERE}
    files, libraries = _follow_imports(finder.methods, foreign)
    trusted = [name for name in finder.methods | foreign if not name.startswith("fusebench.core.")]
    return Shipment(_pack(_engine_archive(), files), sorted(trusted), _requirements(libraries))


class _ModuleFinder(pickle.Pickler):
    """Visits all that an object holds, and notes where its classes and functions come from."""

    def __init__(self) -> None:
        super().__init__(self, pickle.HIGHEST_PROTOCOL)
        self.methods: set[str] = set()
        """The modules of integrators and learners, and of their base classes."""
        self.others: set[str] = set()

    def write(self, data: Any) -> None:
        """The pickle itself is of no use."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and issubclass(item, Tunable):
            self.methods |= {kind.__module__ for kind in item.__mro__ if issubclass(kind, Tunable)}
        elif isinstance(item, type | FunctionType):
            self.others.add(item.__module__)
        # An array is not worth copying, and a lambda or a local class cannot be pickled.
        if item is not tuple and isinstance(item, type | FunctionType | np.ndarray):
            return tuple, ()
        return NotImplemented


def _follow_imports(methods: set[str], others: set[str]) -> tuple[dict[str, bytes], set[str]]:
    """The source to ship beside fusebench's, by path, and the published libraries it imports."""
    plugins = set(map(_top, methods))
    files: dict[str, bytes] = {}
    libraries: set[str] = set()
    waiting = methods | others
    seen = set()
    while waiting:
        seen.add(name := waiting.pop())
        top = _top(name)
        if top in _ALWAYS_THERE and name not in methods:
            continue
        if top not in plugins and _is_published(top):
            libraries.add(top)
        elif found := _source(name):
            path, text = found
            if top != "fusebench":  # all of that is shipped, but a method may import torch
                files[path] = text
            parent = name.rpartition(".")[0] or name
            package = name if path.endswith("/__init__.py") else parent
            waiting |= {parent, *imports_in(text, package)} - seen
    return files, libraries


def _top(module: str) -> str:
    return module.partition(".")[0]


def _source(module: str) -> tuple[str, bytes] | None:
    """A module's path in the archive and its text, found without importing it."""
    top, *below = module.split(".")
    spec = module_spec(top)
    if spec is None:
        return None
    stem = module.replace(".", "/")
    if spec.submodule_search_locations is None:
        file = Path(spec.origin or "")
        is_source = not below and file.suffix == ".py" and file.is_file()
        return (f"{stem}.py", file.read_bytes()) if is_source else None
    for folder in spec.submodule_search_locations:
        place = Path(folder, *below)
        if (file := place / "__init__.py").is_file():
            return f"{stem}/__init__.py", file.read_bytes()
        if below and (file := place.with_suffix(".py")).is_file():
            return f"{stem}.py", file.read_bytes()
        if place.is_dir():  # a namespace package
            return f"{stem}/__init__.py", b""
    return None


def _is_published(module: str) -> bool:
    return module in _declared() or module in ON_DEMAND.values() or bool(_distributions(module))


def _distributions(module: str) -> list[str]:
    """Those that give a top-level module, less any that pip took from a folder, file or URL."""
    found = _all_distributions().get(module, [])
    return [name for name in found if not metadata.distribution(name).read_text("direct_url.json")]


_all_distributions = cache(metadata.packages_distributions)
"""It reads every installed package's list of files, so only a plugin's imports may call for it."""


@cache
def _declared() -> list[str]:
    """The names of fusebench's own requirements."""
    lines = [line for line in metadata.requires("fusebench") or () if "extra ==" not in line]
    return [re.split(r"[^\w.-]", line)[0] for line in lines]


def _requirements(libraries: set[str]) -> list[str]:
    """Pinned to the versions that are installed."""
    names = {name for name in _declared() if name not in ON_DEMAND}
    names |= {name for name, module in ON_DEMAND.items() if module in libraries}
    for module in libraries - {*_declared(), *ON_DEMAND.values()}:
        names.update(_distributions(module))
    return [f"{name}=={_version(name)}" for name in sorted(names) if _version(name)]


@cache
def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution).partition("+")[0]  # no index has `2.13.0+cpu`
    except metadata.PackageNotFoundError:  # xgboost goes by one name or the other
        return None


@cache
def _engine_archive() -> bytes:
    root = Path(fusebench.__file__).parent
    paths = (path.relative_to(root) for path in root.rglob("*.py"))
    shipped = (path for path in paths if path.parts[0] not in NOT_PREDICTING)
    return _pack(b"", {f"fusebench/{p.as_posix()}": (root / p).read_bytes() for p in shipped})


def _pack(archive: bytes, files: Mapping[str, bytes]) -> bytes:
    """The zip file `archive` with these files added, none of them dated."""
    buffer = io.BytesIO(archive)
    with ZipFile(buffer, "a") as packed:
        for path, text in sorted(files.items()):
            packed.writestr(ZipInfo(path), text, ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
