"""Build integrators and base learners from a study's entries, importing only those asked for."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from sklearn.base import is_classifier

from fusebench.core.learner import Classifier, Learner
from fusebench.core.tunable import Range, Tunable
from fusebench.errors import InputError, some, suggest
from fusebench.plugins.catalogue import PluginType, target_of
from fusebench.study.schema import Method

DEFAULT_LEARNERS = ("ridge", "sparse_ridge", "kernel_ridge", "lightgbm")


class BrokenPlugin(InputError):
    """A plugin that is there, but fails on import."""


def find(role: PluginType, use: str) -> type:
    """The class behind a registered name, or behind `module:Class`."""
    path, _, name = target_of(role, use).partition(":")
    try:
        module = import_module(path)
    except Exception as error:
        raise BrokenPlugin(
            f"The {role} {use!r} could not be imported: {type(error).__name__}: {error}"
        ) from error
    classes = dict(inspect.getmembers(module, inspect.isclass))
    if name:
        if name not in classes:
            raise InputError(f"{path} has no class {name!r}. {suggest(name, classes)}")
        return classes[name]
    own = [c for c in classes.values() if issubclass(c, Tunable) and c.__module__ == path]
    if len(own) != 1:
        raise BrokenPlugin(f"{path} must define exactly one {role}, but defines {len(own)}.")
    return own[0]


def build(role: PluginType, method: Method) -> Any:
    """An unfitted instance, with the study's fixed settings and search ranges."""
    kind: Any = find(role, method.use)
    built: Any
    known = inspect.signature(kind).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in known.values()):
        for setting in (*method.params, *method.space):
            if setting not in known:
                raise InputError(
                    f"{method.name!r} has no setting {setting!r}. {suggest(setting, known)}"
                )
    ranges = {name: _range(method.name, name, given) for name, given in method.space.items()}
    if issubclass(kind, Tunable):
        if hasattr(kind, "fit_fold") == (role == "integrator"):
            built = kind(**method.params)
            return (
                built.having(search=dict.fromkeys(method.params) | ranges)
                if method.params or ranges
                else built
            )
    elif (
        role == "learner"
        and hasattr(kind, "get_params")
        and is_classifier(built := kind(**method.params))
    ):
        return Classifier(estimator=built, search=ranges)
    bases = (
        "fusebench.Integrator"
        if role == "integrator"
        else "fusebench.Learner or be a scikit-learn classifier"
    )
    raise InputError(f"{method.use!r} is no {role}: it must derive from {bases}.")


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


def learners(given: Sequence[Any] | None) -> dict[str, Learner]:
    """Base learners by name, from names, study entries, `Learner`s or scikit-learn classifiers."""
    pairs = []
    for item in given or DEFAULT_LEARNERS:
        if hasattr(item, "get_params"):
            pairs.append(
                (
                    type(item).__name__,
                    item if isinstance(item, Learner) else Classifier(estimator=item),
                )
            )
        else:
            method = Method.model_validate(item)
            pairs.append((method.name, build("learner", method)))
    names = [name for name, _ in pairs]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The learner {some(repeated)} is listed twice. Give each its own `name`.")
    return dict(sorted(pairs, key=lambda pair: pair[0]))
