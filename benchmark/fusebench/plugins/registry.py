"""Build integrators and base learners from a study's entries, importing only those asked for."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from importlib import import_module
from os.path import expanduser
from pathlib import Path
from typing import Any

from sklearn.base import clone

from fusebench.core.foreign import ForeignIntegrator, ForeignLearner
from fusebench.core.integrator import Integrator
from fusebench.core.learner import Learner
from fusebench.core.tunable import Range, Tunable
from fusebench.errors import InputError, some, suggest
from fusebench.plugins.catalogue import PluginType, target_of
from fusebench.study.schema import Method

DEFAULT_LEARNERS = ("ridge", "sparse_ridge", "adaptive_ridge", "lightgbm")


class BrokenPlugin(InputError):
    """A plugin that is there, but fails on import."""


def find(role: PluginType, use: str) -> Any:
    """The class behind a registered name, or the class or estimator behind `module:name`."""
    path, _, name = target_of(role, use).partition(":")
    try:
        module = import_module(path)
    except Exception as error:
        raise BrokenPlugin(
            f"The {role} {use!r} could not be imported: {type(error).__name__}: {error}"
        ) from error
    classes = dict(inspect.getmembers(module, inspect.isclass))
    if name:
        if name not in classes and not hasattr(getattr(module, name, None), "get_params"):
            raise InputError(f"{path} has no class or estimator {name!r}. {suggest(name, classes)}")
        return getattr(module, name)
    own = [c for c in classes.values() if issubclass(c, Tunable) and c.__module__ == path]
    if len(own) != 1:
        raise BrokenPlugin(f"{path} must define exactly one {role}, but defines {len(own)}.")
    return own[0]


def build(role: PluginType, method: Method, folder: Path = Path()) -> Any:
    """An unfitted instance, with the study's fixed settings and search ranges.

    `folder` is the study's, from which the paths of a plugin's data files are taken.
    """
    found = find(role, method.use)
    _check_settings(found, method)
    ranges = {name: _range(method.name, name, given) for name, given in method.space.items()}
    base, wrapper = (
        (Integrator, ForeignIntegrator) if role == "integrator" else (Learner, ForeignLearner)
    )
    built = None
    if hasattr(found, "get_params"):
        built = (
            found(**method.params)
            if inspect.isclass(found)
            else clone(found).set_params(**method.params)
        )
    if isinstance(built, base):
        if method.params or ranges:
            built = built.having(
                search={**(built.search or {}), **dict.fromkeys(method.params), **ranges}
            )
        built = built.having(**{name: _data_file(built, name, folder) for name in built.files})
    elif not isinstance(built, Tunable) and hasattr(built, "predict"):
        built = wrapper(estimator=built, search=ranges)
    else:
        raise InputError(
            f"{method.use!r} is no {role}: it must derive from fusebench.{base.__name__}, "
            "or be a scikit-learn estimator or pipeline that predicts."
        )
    built.validate()
    return built


def _check_settings(found: Any, method: Method) -> None:
    if inspect.isclass(found):
        known: Any = inspect.signature(found.__init__).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
            return
    else:
        known = found.get_params()
    for setting in (*method.params, *method.space):
        if setting not in known:
            raise InputError(
                f"{method.name!r} has no setting {setting!r}. {suggest(setting, known)}"
            )


def _data_file(plugin: Tunable, setting: str, folder: Path) -> str | None:
    """The absolute path: beside the study, or else beside the plugin's own module."""
    if not (given := getattr(plugin, setting)):
        return None
    module = getattr(inspect.getmodule(type(plugin)), "__file__", None) or ""
    for place in (folder, Path(module).parent):
        if (path := place / expanduser(given)).is_file():
            return str(path.absolute())
    raise InputError(
        f"{type(plugin).__name__} needs the file {str(given)!r} for `{setting}`. "
        "Put it beside the study file or the plugin, or give its full path."
    )


def _range(method: str, setting: str, given: Any) -> Range | list[Any]:
    if isinstance(given, list) and given:
        return given
    try:
        # YAML reads 1e-3 as text.
        low, high = (float(v) if isinstance(v, str) else v for v in (given["low"], given["high"]))
        found = Range(**given | {"low": low, "high": high})
        if low <= high and (low > 0 or not found.log):
            return found
    except (TypeError, KeyError, ValueError):
        pass
    raise InputError(
        f"The range of {setting!r} in {method!r} must be a list of choices, or "
        "{low: ..., high: ..., log: true or false} with low <= high, and above 0 on a log scale."
    )


def learners(given: Sequence[Any] | None, folder: Path = Path()) -> dict[str, Learner]:
    """Base learners by name, from names, study entries, `Learner`s or scikit-learn estimators."""
    pairs: list[tuple[str, Learner]] = []
    for item in given or DEFAULT_LEARNERS:
        if isinstance(item, Learner):
            pairs.append((type(item).__name__, item))
        elif hasattr(item, "get_params"):
            pairs.append((type(item).__name__, ForeignLearner(estimator=item)))
        else:
            method = Method.model_validate(item)
            pairs.append((method.name, build("learner", method, folder)))
    names = [name for name, _ in pairs]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The learner {some(repeated)} is listed twice. Give each its own `name`.")
    return dict(sorted(pairs, key=lambda pair: pair[0]))
