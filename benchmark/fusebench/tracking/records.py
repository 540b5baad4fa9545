"""What each run holds, as plain values. All children share metric names, so Compare works."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.result import Result
from fusebench.run.plan import Plan
from fusebench.study.schema import Study

GAIN = ("delta_auroc", "ci_low", "ci_high", "p_value", "p_adjusted")

Point = tuple[str, float, int]
"""A metric's name, value and step."""


@dataclass
class RunRecord:
    description: str
    tags: dict[str, Any] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def markdown(text: str) -> str:
    """Text that shows as typed in a run's description."""
    return re.sub(r"[\\`*_\[\]<>&$~|#]", lambda match: f"&#{ord(match[0])};", text)


def parent(study: Study, plan: Plan, result: Result, notes: tuple[str, ...]) -> RunRecord:
    summary = result.summary
    lines = [
        f"**{markdown(summary['headline'])}**",
        markdown(" ".join(summary["remarks"])),
        markdown(study.description),
    ]
    lines += [markdown(f"{name} failed: {why}") for name, why in summary["failures"].items()]
    lines += [
        "The report is `report.html`, under Artifacts.",
        "\n".join(f"- {markdown(note)}" for note in notes),
    ]
    params = {
        **{key: summary[key] for key in ("target", "primary", "positive", "margin", "n_samples")},
        **{key: ", ".join(summary[key]) for key in ("modalities", "classes")},
        **plan.protocol.model_dump() | {"folds": len(plan.problems[0].fold_names)},
        "integrators": ", ".join(plan.methods.integrators),
        "groups": study.groups,
        "confounds": ", ".join(study.all_confounds) or None,
        **{f"learners.{m}": ", ".join(plan.methods.learners[m]) or None for m in plan.modalities},
    }
    metrics = [(key, summary[key], 0) for key in GAIN]
    metrics += _overall(result, summary["primary"])
    if len(result.trials):
        for method, trials in result.trials[result.trials.method.str.contains("/")].groupby(
            "method"
        ):
            metrics += _curve(trials, "trial", {"best_loss": f"search/{method}"})
    tags = {
        "verdict": summary["verdict"],
        "best_single": summary["best_single"],
        "simulated": study.simulated,
    }
    return RunRecord("\n\n".join(filter(None, lines)), tags, params, metrics)


def children(plan: Plan, result: Result) -> Iterator[tuple[str, RunRecord]]:
    """One for each integrator and baseline, whether it finished or failed."""
    summary = result.summary
    for name, message in plan.methods.broken.items():
        yield name, RunRecord(markdown(message), {"role": "integrator"})
    for arm in plan.arms:
        name, integrator = arm.name, plan.integrator(arm)
        if arm.role not in ("integrator", "baseline"):
            continue
        bank = [f"{modality}/{learner}" for modality, learner in plan.members(arm)]
        hidden = {
            "search",
            "learners",
            "inner_folds",
            "trials",
            *(
                k.partition("[")[0]
                for k in integrator.having(modalities_=arm.modalities).search_space()
            ),
        }
        params = {k: v for k, v in integrator.get_params(deep=False).items() if k not in hidden}
        params |= {
            "integrator": arm.integrator,
            "modalities": ", ".join(arm.modalities),
            "target": summary["target"],
        }
        for method in [name, *bank]:
            if len(chosen := _of(result.settings, method)):
                prefix = "" if method == name else f"{method}."
                params[f"{prefix}budget"] = chosen.budget.max()
                by_fold = pd.DataFrame(map(json.loads, chosen.params))
                params |= {f"{prefix}{k}": ", ".join(map(str, v)) for k, v in by_fold.items()}
        metrics = _overall(result, name)
        folds = _of(result.fold_scores, name).drop(
            columns=["method", "repeat", "fold", "n"], errors="ignore"
        )
        metrics += [
            (f"fold/{key}", value, step) for key in folds for step, value in enumerate(folds[key])
        ]
        metrics += _curve(_of(result.trials, name), "trial", {"best_loss": "search/best_loss"})
        metrics += _curve(
            _of(result.losses, name),
            "epoch",
            {"training_loss": "loss/training", "validation_loss": "loss/validation"},
        )
        gains = _of(result.comparisons, name)
        for gain in gains[gains.baseline == summary["best_single"]].to_dict("records"):
            metrics += [(key, gain[key], 0) for key in GAIN]
        about = (
            summary["failures"].get(name)
            or (type(integrator).__doc__ or "").strip().partition("\n")[0]
        )
        if arm.role == "baseline":
            about = f"{arm.integrator} on {arm.modalities[0]} alone. {about}"
        tags = {
            "role": "primary" if name == summary["primary"] else arm.role,
            "simulated": summary["simulated"],
        }
        tables = {
            "predictions": _of(result.predictions, name),
            "trials": _of(result.trials, name, *bank),
        }
        yield name, RunRecord(markdown(about), tags, params, metrics, tables)


def _of(table: pd.DataFrame, *methods: str) -> pd.DataFrame:
    return table[table.method.isin(methods)] if len(table) else table


def _overall(result: Result, method: str) -> list[Point]:
    scores = _of(result.leaderboard, method).select_dtypes(np.number)
    return [(str(key), value, 0) for key, values in scores.items() for value in values]


def _curve(table: pd.DataFrame, step: str, names: dict[str, str]) -> list[Point]:
    """The mean over the outer folds, for the steps that all of them reached."""
    if not len(table):
        return []
    by_step = table.groupby(step)
    means = by_step[list(names)].mean()[by_step.size() == by_step.size().max()]
    return [
        (name, value, int(at))
        for column, name in names.items()
        for at, value in means[column].items()
    ]
