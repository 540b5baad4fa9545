"""Keys for stored results: digests of the data, splits, settings, code and libraries."""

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
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

import fusebench
from fusebench.core.preparation import column_chunks
from fusebench.core.tunable import Tunable
from fusebench.data.samples import Modality
from fusebench.run.plan import Plan, Problem
from fusebench.run.tasks import Task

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
    total = sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = (
                part.tolist()
                if part.dtype == object
                else np.ascontiguousarray(part).reshape(-1).view(np.uint8).data
            )
        data = (
            part
            if isinstance(part, bytes | memoryview)
            else json.dumps(part, default=_opaque).encode()
        )
        total.update(sha256(data).digest())
    return total.hexdigest()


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
    settings = method.get_params(deep=True)
    parts = [method, *(value for value in settings.values() if hasattr(value, "get_params"))]
    return digest(sorted(settings.items()), [_of_class(type(part)) for part in parts])


def of_plugins(plan: Plan) -> str:
    """The digest of the plugins' own files, as this process loaded them."""
    learners = [learner for own in plan.methods.learners.values() for learner in own.values()]
    methods = [*plan.methods.integrators.values(), *learners]
    modules = {type(getattr(method, "estimator", method)).__module__ for method in methods}
    sources = {item for name in modules - {"__main__"} for item in _sources(name, {}).items()}
    return digest(
        fusebench.__version__, sorted(s for s in sources if not s[0].endswith(" version"))
    )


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
    files = (
        Path(folder, *name.split(".")).with_suffix(".py")
        for folder in sys.path
        if "site-packages" not in folder
    )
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


class Keys:
    """A task's key covers just what its result depends on, so it outlives other changes."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        methods = plan.methods
        self._integrators = {e.name: of_method(plan.integrator(e)) for e in plan.arms}
        self._learners = {
            (m, k): of_method(v) for m, own in methods.learners.items() for k, v in own.items()
        }
        cohort = plan.problems[0].cohort
        self.modalities = {name: of_modality(m) for name, m in cohort.modalities.items()}
        self._cohort = digest(cohort.ids, cohort.confounds and of_modality(cohort.confounds))
        self._problems = [self._of_problem(problem) for problem in plan.problems]

    def _of_problem(self, problem: Problem) -> str:
        protocol = self.plan.protocol
        settings = protocol.inner_folds, protocol.trials, protocol.seed
        design = problem.samples.present(), problem.target.y, problem.groups
        return digest(engine(NOT_FITTING), self._cohort, *design, settings)

    def data(self, problem: int) -> str:
        """The digest of one target's samples, features and labels."""
        target = self.plan.problems[problem].target
        return digest(self._cohort, target.y, target.classes, self.modalities)

    def __call__(self, task: Task, members: Iterable[Task]) -> str:
        """`members` are those that the task is given: one that failed is not among them."""
        plan, (p, repeat, fold) = self.plan, task.place
        held = None if fold is None else plan.problems[p].splits[repeat][fold].held
        where = self._problems[p], repeat, fold, held, task.kind
        if task.kind == "member":
            method = task.modality, task.name
            return digest(*where, method, self.modalities[task.modality], self._learners[method])
        arm = plan.arm(task.name)
        used = [(member.modality, member.name) for member in members]
        extra: Any = {"integrator": plan.explain, "subset": plan.margin}.get(arm.role)
        if task.kind != "arm":
            extra = None
        if task.kind == "permutation":
            used, extra = plan.members(arm), digest(task.permutation, plan.problems[p].folds[0])
        return digest(
            *where,
            arm.role,
            self._integrators[arm.name],
            [(name, self.modalities[name]) for name in arm.modalities],
            [(member, self._learners[member]) for member in used],
            extra,
        )
