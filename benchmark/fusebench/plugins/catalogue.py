"""The names of the installed integrators and base learners. Listing them imports none."""

from __future__ import annotations

import ast
import pkgutil
import sys
from collections.abc import Iterable
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from fusebench.errors import InputError, suggest
from fusebench.study.schema import ALL, Method, Study

PluginType = Literal["integrator", "learner"]


def available(role: PluginType) -> dict[str, str]:
    """Each registered name, with its `module` or `module:Class`.

    An entry point of the group `fusebench.integrators` or `fusebench.learners` names one class, or
    else a package in which each public module holds one plugin and gives it its name.
    """
    found: dict[str, str] = {}
    for point in _entry_points(role):
        spec = None if point.attr else module_spec(point.module)
        if spec and spec.submodule_search_locations:
            modules = pkgutil.iter_modules(spec.submodule_search_locations)
            offered = {m.name: f"{point.module}.{m.name}" for m in modules if m.name[0] != "_"}
        else:
            offered = {point.name: point.value}
        for name, target in offered.items():
            if found.setdefault(name, target) != target:
                raise InputError(
                    f"Two {role}s are named {name!r}: {found[name]} and {target}. "
                    "Rename or uninstall one."
                )
    return dict(sorted(found.items()))


@cache
def _entry_points(role: PluginType) -> EntryPoints:
    return entry_points(group=f"fusebench.{role}s")


def module_spec(module: str) -> ModuleSpec | None:
    try:
        return find_spec(module)
    except Exception:  # a broken parent package must fail only the plugin that is asked for
        return None


def target_of(role: PluginType, use: str) -> str:
    """The `module` or `module:Class` that a study's entry stands for."""
    if ":" in use:
        module = use.partition(":")[0]
        if not module_spec(module.partition(".")[0]):
            raise InputError(
                f"The {role} {use!r} needs the module {module!r}. "
                "Put it beside the study file (for --with, in this folder), or install it."
            )
        return use
    known = available(role)
    if use not in known:
        raise InputError(f"There is no {role} {use!r}. {suggest(use, known)}")
    return known[use]


_FOLDERS: list[Path] = []
"""The folders that were searched for plugins, the latest first."""
_APPENDED: set[str] = set()
"""Those of them that would not be on `sys.path` otherwise."""


def find_plugins_in(folder: Path) -> None:
    """Make the modules beside a study importable. They shadow only those beside other studies."""
    for name in shadowed_by(folder):
        del sys.modules[name]
    _FOLDERS[:] = [folder, *(other for other in _FOLDERS if other != folder)]
    if str(folder) not in sys.path:
        _APPENDED.add(str(folder))
    on_path = [str(known) for known in _FOLDERS if known == folder or str(known) in sys.path]
    ours = [entry for entry in on_path if entry in _APPENDED]
    sys.path[:] = [*(entry for entry in sys.path if entry not in _APPENDED), *ours]


def plugin_folders() -> list[Path]:
    """Where `find_plugins_in` has looked, in the order in which Python searches them."""
    searched = {str(folder) for folder in _FOLDERS}
    return [Path(entry) for entry in sys.path if entry in searched]


def find_plugins_like(folders: list[Path]) -> None:
    """In a worker: search the driver's `plugin_folders`, which it may have inherited as its own."""
    _APPENDED.update(map(str, folders))
    for folder in reversed(folders):
        find_plugins_in(folder)


def shadowed_by(folder: Path) -> list[str]:
    """The modules imported from beside other studies, of which `folder` has namesakes."""
    others = _APPENDED - {str(folder)}
    if not others:
        return []
    modules = dict(sys.modules)
    shadowed = set()
    for own in pkgutil.iter_modules([str(folder)]):
        if file := getattr(modules.get(own.name), "__file__", None):
            home = Path(file).parents[1 if Path(file).stem == "__init__" else 0]
            if str(home) in others:
                shadowed.add(own.name)
    return [name for name in modules if name.partition(".")[0] in shadowed]


def check_names(study: Study) -> None:
    find_plugins_in(study.folder.resolve())
    for method in () if isinstance(study.integrators, str) else study.integrators:
        if method.use != ALL:
            target_of("integrator", method.use)
    for learners in (study.learners, *(source.learners for source in study.modalities.values())):
        for method in learners or ():
            target_of("learner", method.use)


def checked_additions(uses: Iterable[str]) -> list[Method]:
    """The integrators of `--with`. Their modules may lie in the working directory."""
    methods = [Method.model_validate(use) for use in uses]
    for method in methods:
        find_plugins_in(Path.cwd())
        if method.use != ALL:
            target_of("integrator", method.use)
    return methods


def describe(target: str) -> str:
    """The first line of a plugin's docstring, read from its source."""
    if (classes := _classes_in(target)) is None:
        return "(cannot be read)"
    return next(filter(None, map(ast.get_docstring, classes)), "").partition("\n")[0]


def steps_up() -> dict[int, str]:
    """The registered integrators that set `step_up`, by that number, the lowest first."""
    steps = {}
    for name, target in available("integrator").items():
        for statement in (line for own in _classes_in(target) or () for line in own.body):
            match statement:
                case ast.Assign([ast.Name("step_up")], ast.Constant(int(step))):
                    steps[step] = name
    return dict(sorted(steps.items()))


def _classes_in(target: str) -> list[ast.ClassDef] | None:
    """From the source, since importing a network takes seconds. `None` if it cannot be read."""
    module, _, name = target.partition(":")
    spec = module_spec(module)
    try:
        tree = ast.parse(Path((spec and spec.origin) or "").read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None
    return [own for own in tree.body if isinstance(own, ast.ClassDef) and name in ("", own.name)]
