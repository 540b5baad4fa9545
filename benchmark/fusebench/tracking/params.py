"""All that decides a result, as flat parameters: two runs that differ never compare as equal."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from fusebench.analysis.summary import Summary
from fusebench.core.tunable import Range, Tunable
from fusebench.run.fingerprint import digest, of_method, versions
from fusebench.run.plan import Arm, Plan, Problem
from fusebench.study.schema import Study

Params = dict[str, Any]

_WORDS = {"name", "description", "caveats", "simulated", "folder", "file", "upload_training_rows"}
"""Keys of a study that change no number."""
_LISTED_APART = {"samples", "modalities", "target", "protocol", "integrators", "learners"}
_SET_BY_THE_STUDY = {"search", "learners", "inner_folds", "trials", "outcome_kind"}
_BUILT_IN = ("fusebench.", "fusebench_integrators.")


def shared(
    study: Study, plan: Plan, problem: Problem, findings: Summary, data_digest: str
) -> Params:
    """What holds for every method on one target. The digests stand for the files."""
    params = study.model_dump(exclude=_WORDS | _LISTED_APART) | plan.protocol.model_dump()
    for name, source in study.modalities.items():
        given = source.model_dump(include=source.model_fields_set - {"path", "learners"})
        params[f"modalities.{name}"] = given
    [asked] = [own for own in study.target if own.name == findings.target]
    params["outcome"] = asked.model_dump(exclude={"name", "kind"})
    for key in ("target", "kind", "primary", "classes", "positive", "n_samples", "modalities"):
        params[key] = getattr(findings, key)
    params |= {
        "targets": [own.target.name for own in plan.problems],  # p is corrected over them
        "folds": len(problem.fold_names),
        "data_digest": data_digest,
        "splits_digest": digest(problem.folds, problem.groups)[:16],
    }
    return _flat(params)


def of_study(plan: Plan) -> Params:
    """Every method's fixed settings and search ranges, and the libraries' versions."""
    params: Params = {"integrators": list(plan.methods.integrators), "versions": versions()}
    for name in plan.methods.integrators:
        params[f"integrators.{name}"] = _of_integrator(plan, plan.arm(name))
    for modality in plan.modalities:
        params[f"learners.{modality}"] = list(plan.methods.learners[modality])
    members = {member for arm in plan.arms for member in plan.members(arm)}
    return _flat(params | _of_members(plan, sorted(members)))


def of_arm(plan: Plan, arm: Arm, chosen: pd.DataFrame, common: Params) -> Params:
    """`common` and the method's own settings. `chosen` has what each fold's searches chose."""
    own = _flat(_of_integrator(plan, arm))
    params = _of_members(plan, plan.members(arm))
    for method, folds in chosen.groupby("method") if len(chosen) else ():
        by_fold = pd.DataFrame(map(json.loads, folds.params)).to_dict("list")
        settings = own if method == arm.name else params[method]
        settings |= by_fold | {"budget": folds.budget.max()}
    params |= {f"integrator.{key}" if key in common else key: value for key, value in own.items()}
    return common | _flat(params | {"integrator": arm.integrator, "modalities": arm.modalities})


def _of_integrator(plan: Plan, arm: Arm) -> Params:
    return _settings(plan.integrator(arm).having(modalities_=arm.modalities))


def _of_members(plan: Plan, members: Iterable[tuple[str, str]]) -> Params:
    learners = plan.methods.learners
    return {f"{modality}/{name}": _settings(learners[modality][name]) for modality, name in members}


def _settings(method: Tunable) -> Params:
    """Each setting's fixed value, or else the range that is searched."""
    space = method.search_space()
    tuned = {name.partition("[")[0] for name in space}
    values = method.get_params(deep=True)
    settings = {
        name: type(value).__name__ if hasattr(value, "get_params") else value
        for name, value in values.items()
        if name not in _SET_BY_THE_STUDY and name.removeprefix("estimator__") not in tuned
    }
    if not settings.get("seed"):  # each fit derives its own from the study's
        settings.pop("seed", None)
    settings |= {f"{name}.range": _range(choices) for name, choices in space.items()}
    settings["class"] = type(method).__name__
    if not type(method).__module__.startswith(_BUILT_IN):
        settings["code_digest"] = of_method(method)[:16]
    return settings


def _range(choices: Any) -> Any:
    if not isinstance(choices, Range):
        return [f"{choice:.4g}" if isinstance(choice, float) else choice for choice in choices]
    scale = ", log" if choices.log else ""
    return f"{choices.low} to {choices.high}{scale}"


def _flat(params: Mapping[str, Any], prefix: str = "") -> Params:
    """Nested keys are joined by dots, and lists by commas. What is empty is left out."""
    flat: Params = {}
    for key, value in params.items():
        if isinstance(value, Mapping):
            flat |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            if value:
                flat[f"{prefix}{key}"] = ", ".join(map(str, value))
        elif value is not None:
            flat[f"{prefix}{key}"] = value
    return flat
