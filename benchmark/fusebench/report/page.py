"""Which figures and tables a page holds."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.analysis.wording import p_text
from fusebench.core.preparation import CLIP
from fusebench.data.files import file_name
from fusebench.reading import DataSummary
from fusebench.report import embeddings, explanations, fitting, performance
from fusebench.report.canvas import Palette, render
from fusebench.run.fingerprint import versions
from fusebench.study.schema import Study


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)


TEMPLATES = Environment(
    loader=PackageLoader("fusebench"), autoescape=True, undefined=StrictUndefined
)
TEMPLATES.filters |= {
    "cell": _cell,
    "p": lambda value: "" if value is None else p_text(value).removeprefix("p ").removeprefix("= "),
    "signed": lambda value: "" if pd.isna(value) else f"{value:+z.3f}",
    "learners_of": lambda modality, learners: ", ".join(learners[modality]),
    "file_name": file_name,
    "base64": lambda text: b64encode(text.encode()).decode(),
}


def report(
    study: Study,
    data: DataSummary,
    evaluation: Evaluation,
    result: Result,
    everything: list[Result],
) -> dict[str, str]:
    """`report.html` and its figures, by file name."""
    plan = evaluation.plan
    palette = Palette(plan.modalities, evaluation.primary)
    drawings: dict[str, Callable[[], Figure | None]] = {
        "gains": partial(performance.gains, result, palette),
        "curves": partial(performance.curves, evaluation, palette),
        "confusion": partial(performance.confusions, evaluation, result),
        "folds": partial(performance.folds, result, palette),
        "ablations": partial(performance.ablations, result, palette),
        "weights": partial(performance.weights, result, palette),
        "features": partial(explanations.top_features, result, palette),
        "modalities": partial(explanations.by_modality, result, palette),
        "losses": partial(fitting.losses, result),
        "tuning": partial(fitting.tuning, result),
        "scaling": partial(fitting.scaling, evaluation, palette),
    }
    width = sum(
        len(evaluation.problem.samples.modalities[name].features) for name in plan.modalities
    )
    maps = {}
    for method, spaces in embeddings.shown(result).items():
        for number, space in enumerate(spaces):
            name = file_name(f"embedding-{method}-{space}")
            drawings[name] = partial(embeddings.embedding, result, method, space)
            maps[name] = "" if number else embeddings.reduction(result, method, width)
    figures = {name: svg for name, draw in drawings.items() if (svg := render(draw))}
    html = TEMPLATES.get_template("report.html.jinja").render(
        study=study,
        data=data,
        plan=plan,
        folds=len(evaluation.problem.splits[0]),
        result=result,
        s=result.summary,
        results=everything,
        figures=figures,
        maps=maps,
        clip=CLIP,
        versions=versions(),
    )
    return {"report.html": html} | {f"figures/{name}.svg": svg for name, svg in figures.items()}


def overview(study: Study, results: list[Result]) -> str:
    return TEMPLATES.get_template("overview.html.jinja").render(study=study, results=results)
