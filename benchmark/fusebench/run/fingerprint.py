"""Digests of data, settings, code and libraries, from which the keys of stored results are made."""

from __future__ import annotations

import ast
import json
import platform
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from importlib.util import resolve_name
from inspect import isfunction
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

import fusebench
from fusebench.core.preparation import column_chunks
from fusebench.core.tunable import Tunable
from fusebench.data.samples import Modality
from fusebench.run.plan import Plan

LIBRARIES = (
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "optuna",
    "torch",
    "lightgbm",
    "xgboost",
    "xgboost-cpu",
    "shap",
)
"""Those on which a stored fit depends."""
PRESENTING = ("matplotlib", "mlflow")
"""Those on which it does not, even where a plugin imports them."""
NOT_FITTING = ("analysis", "cli", "model", "pipeline", "reading", "report", "templates", "tracking")
"""Folders whose code runs before the data is digested, or after the predictions are stored."""


def digest(*parts: Any) -> str:
    """Of arrays, bytes and whatever JSON or pickle can write."""
    total = sha256()
    for part in parts:
        total.update(sha256(_as_bytes(part)).digest())
    return total.hexdigest()


def _as_bytes(part: Any) -> bytes | memoryview:
    if isinstance(part, bytes | memoryview):
        return part
    if not isinstance(part, np.ndarray):
        return json.dumps(part, default=_opaque).encode()
    if part.dtype == object:
        return _as_bytes(part.tolist())
    return np.ascontiguousarray(part).reshape(-1).view(np.uint8).data


def _opaque(value: Any) -> str:
    return sha256(cloudpickle.dumps(value)).hexdigest()


@cache
def versions() -> dict[str, str]:
    found = {"fusebench": fusebench.__version__, "python": platform.python_version()}
    for name in (*LIBRARIES, *PRESENTING):
        try:
            found[name] = version(name)
        except PackageNotFoundError:  # xgboost goes by one name or the other
            continue
    return found


@cache
def engine(without: tuple[str, ...] = ()) -> str:
    """The digest of the fitting libraries' versions and the engine's files, less some folders."""
    root = Path(fusebench.__file__).parent
    files = sorted(path for path in root.rglob("*") if path.suffix in (".py", ".jinja"))
    used = (path for path in files if path.relative_to(root).parts[0] not in without)
    libraries = {name: number for name, number in versions().items() if name not in PRESENTING}
    return digest(libraries, *(path.read_bytes() for path in used))


def of_modality(modality: Modality) -> str:
    chunks = column_chunks(len(modality.present), len(modality.features))
    with ThreadPoolExecutor(2) as threads:
        values = list(threads.map(lambda columns: digest(modality.read(columns)), chunks))
    return digest(
        modality.features, dict(modality.levels), modality.confounds, modality.present, values
    )


def of_method(method: Tunable) -> str:
    """Its settings, the code of its class and of whatever it wraps, and its data files."""
    settings = method.get_params(deep=True)
    parts = [method, *(value for value in settings.values() if hasattr(value, "get_params"))]
    classes = [_of_class(type(part)) for part in parts]
    functions = [_of_function(value) for value in settings.values() if isfunction(value)]
    files = [digest(path.read_bytes()) for path in method.data_files()]
    return digest(sorted(settings.items()), method._given, classes, functions, files)


def _methods(plan: Plan) -> list[Tunable]:
    learners = [learner for own in plan.methods.learners.values() for learner in own.values()]
    return [*plan.methods.integrators.values(), *learners]


def data_files(plan: Plan) -> list[Path]:
    """Those that its plugins declare."""
    return [path for method in _methods(plan) for path in method.data_files()]


def of_plugins(plan: Plan) -> str:
    """The digest of the plugins' own files, as this process loaded them."""
    classes = (type(getattr(method, "estimator", method)) for method in _methods(plan))
    modules = {kind.__module__ for kind in classes} - {"__main__"}
    sources = {item for name in modules for item in _sources(name, {}).items()}
    own = sorted(source for source in sources if not source[0].endswith(" version"))
    return digest(fusebench.__version__, own)


def _of_function(function: FunctionType) -> str:
    """For one that a pipeline calls. Pickling it gives only its name."""
    if function.__module__ == "__main__" or "site-packages" in function.__code__.co_filename:
        return ""  # the former is pickled whole
    return digest(sorted(_sources(function.__module__, {}).items()))


def _of_class(kind: type) -> str:
    if kind.__module__ == "__main__" or "<locals>" in kind.__qualname__:
        return digest(cloudpickle.dumps(kind))
    return digest(kind.__module__, kind.__qualname__, sorted(_sources(kind.__module__, {}).items()))


_LOADED: dict[Path, tuple[Any, bytes]] = {}


def _text(path: Path, module: Any) -> bytes:
    """A module's text as it was loaded. Python keeps running the old code of an edited file, whose
    results must not be stored under the new text."""
    spec = getattr(module, "__spec__", None)  # a reload makes a new one
    if spec is None or path not in _LOADED or _LOADED[path][0] is not spec:
        _LOADED[path] = spec, path.read_bytes()
    return _LOADED[path][1]


def _sources(name: str, found: dict[str, str]) -> dict[str, str]:
    """A module's text and that of its imports, down to libraries, which give their version."""
    top = name.partition(".")[0]
    module = sys.modules.get(name)
    if name in found or top in sys.stdlib_module_names or top in ("fusebench", *PRESENTING):
        return found
    path = Path(getattr(module, "__file__", None) or _not_yet_imported(name) or "")
    if path.suffix != ".py":
        return found
    is_library = "site-packages" in path.parts and hasattr(sys.modules.get(top), "__version__")
    if is_library and (top == "sklearn" or (found and top != next(iter(found)).partition(".")[0])):
        found[f"{top} version"] = str(sys.modules[top].__version__)
        return found
    found[name] = digest(text := _text(path, module))
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    for imported in imports_in(text, package):
        _sources(imported, found)
    return found


def _not_yet_imported(name: str) -> Path | None:
    """The file of a module of the user's own that is imported only inside a function."""
    stems = (Path(folder, *name.split(".")) for folder in sys.path if "site-packages" not in folder)
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


def imports_in(text: bytes, package: str) -> Iterable[str]:
    """The names that a module's source imports, any of which may be a module."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (
                base,
                *(f"{base}.{alias.name}" for alias in node.names if alias.name != "*"),
            )
