"""Which figures and tables a page holds."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from fusebench.analysis import wording
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.presenters import PRESENTERS
from fusebench.analysis.result import CURVES, Result
from fusebench.data.files import file_name
from fusebench.reading import DataSummary
from fusebench.report import methods
from fusebench.report.figures import embeddings, explanations, fitting, forests
from fusebench.report.figures.chart import Chart
from fusebench.report.figures.outcomes import Tables, outcome_figures
from fusebench.report.figures.rows import RowChart
from fusebench.report.reports import OVERVIEW
from fusebench.report.templating import TEMPLATES
from fusebench.study.schema import Study

Drawn = Mapping[str, Chart | RowChart | None]
"""By the name of the file, less `.svg`. None where there is nothing to draw."""

# Compiling takes longer than drawing, and a run imports this module while it waits for its fits.
for _name in ("report.html", "base.html", "parts.html", "page.css", "chart.svg", "rows.svg"):
    TEMPLATES.get_template(f"{_name}.jinja")


def report(
    study: Study,
    data: DataSummary,
    evaluation: Evaluation,
    result: Result,
    everything: list[Result],
) -> dict[str, str]:
    """`report.html` and its figures, by file name."""
    maps = _embeddings(evaluation, result)
    drawn = {
        **_comparisons(evaluation, result),
        **_performance(evaluation, result),
        **_explanations(evaluation, result),
        **_fitting(evaluation, result),
        **maps,
    }
    figures = {name: figure for name, figure in drawn.items() if figure}
    information = list(wording.information(result.findings))
    terms = list(wording.terms(result.findings))
    html = TEMPLATES.get_template("report.html.jinja").render(
        study=study,
        data=data,
        result=result,
        s=result.summary,
        presenter=evaluation.presenter,
        information=information,
        terms=terms,
        remarks=[text for text in result.summary["remarks"] if text not in information + terms],
        figures=figures,
        maps=[name for name in maps if name in figures],
        scale=methods.SCALES[result.findings.kind],
        reductions=_reductions(evaluation, result),
        paragraphs=methods.paragraphs(study, evaluation, result, len(everything)),
        descriptions=methods.descriptions(evaluation),
        tables=[name for name in result.table_names() if len(getattr(result, name))],
        overview=OVERVIEW if len(everything) > 1 else None,
    )
    return {"report.html": html} | {f"figures/{k}.svg": str(v.svg) for k, v in figures.items()}


def overview(study: Study, results: list[Result]) -> str:
    return TEMPLATES.get_template("overview.html.jinja").render(
        study=study,
        summaries=[result.summary for result in results],
        presenters=PRESENTERS,
    )


def _rows(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values. A table without rows may have no columns either."""
    for column, value in values.items():
        if len(table):
            table = table[table[column] == value]
    return table


def _comparisons(evaluation: Evaluation, result: Result) -> Drawn:
    s, compared, title = result.findings, result.comparisons, evaluation.presenter.title
    useful = 0, s.margin
    return {
        "gains": forests.gains(
            f"The gain in {title} of {s.primary} over each baseline",
            _rows(compared, method=s.primary),
            "baseline",
            useful,
            strong=s.baseline,
        ),
        "class_gains": forests.gains(
            f"The gain in each class's {title} over {s.baseline}",
            _rows(result.class_tests, baseline=s.baseline),
            "class",
            useful,
        ),
        "rivals": forests.gains(
            f"The {title} of each other method, less that of {s.primary}",
            _rows(compared, baseline=s.primary),
            "method",
        ),
        "ablations": forests.gains(
            f"The {title} that {s.primary} loses with fewer modalities",
            result.ablations,
            "ablation",
            useful,
        ),
    }


def _performance(evaluation: Evaluation, result: Result) -> Drawn:
    s, presenter, board = result.findings, evaluation.presenter, result.leaderboard
    drawn = {
        "folds": forests.folds(board[board.role != "base model"], result.fold_scores, presenter)
    }
    if s.primary not in evaluation.records:
        return drawn
    baselines = sorted(_rows(board, role="baseline").method, key=lambda name: name != s.baseline)
    strata = {
        name: evaluation.scorer_for(name).strata[evaluation.records[name].forecast.made]
        for name in (s.primary, *baselines)
    }
    curves = {name: getattr(result, name) for name in CURVES}
    tables = Tables(result.predictions, board, curves, strata)
    subgroups = _rows(result.subgroup_scores, method=s.primary)
    return {
        **drawn,
        **outcome_figures(presenter, tables, [s.primary, *baselines]),
        "subgroups": forests.subgroups(subgroups, presenter, s.score),
    }


def _explanations(evaluation: Evaluation, result: Result) -> Drawn:
    """A model that is no better than chance explains nothing."""
    primary = evaluation.primary
    if result.findings.better_than_chance is False:
        return {}
    drawn = {"weights": explanations.weights(result.weights, primary)}
    if len(features := _rows(result.features, method=primary)):
        folds = len(evaluation.records[primary].folds)
        drawn["features"] = explanations.top_features(features, evaluation.problem.target, folds)
        if len(shares := _rows(result.modality_shares, method=primary)) > 1:
            drawn["modalities"] = explanations.modality_shares(shares, features)
    return drawn


def _fitting(evaluation: Evaluation, result: Result) -> Drawn:
    def of(table: pd.DataFrame, *roles: str) -> pd.DataFrame:
        return table[table.method.isin(evaluation.having(*roles))] if len(table) else table

    problem = evaluation.problem
    searched = fitting.searches(of(result.trials, "integrator", "base model"))
    training = problem.samples[problem.splits[0][0].train]
    return {
        "losses": fitting.losses(of(result.losses, "integrator")),
        "tuning": fitting.tuning(searched),
        "settings": fitting.settings(searched),
        "scaling": fitting.scaling(training, evaluation.plan.modalities),
    }


def _embeddings(evaluation: Evaluation, result: Result) -> Drawn:
    outcomes = pd.Series(evaluation.presenter.outcome_groups(), evaluation.problem.samples.ids)
    return {
        file_name(f"embedding-{method}-{space}"): embeddings.embedding(
            f"{method}: {space}", result.embeddings[method, space], outcomes
        )
        for method, space in embeddings.shown(result.embeddings, evaluation.primary)
    }


def _reductions(evaluation: Evaluation, result: Result) -> list[str]:
    """For each integrator with an embedding, how much smaller that is than its input."""
    modalities = evaluation.problem.cohort.modalities
    features = sum(len(modalities[name].features) for name in evaluation.plan.modalities)
    dimensions: dict[str, int] = {}
    for (method, _), table in result.embeddings.items():
        dimensions.setdefault(method, table.shape[1] - len(embeddings.NOT_DIMENSIONS))
    return [
        f"In {method}, {features:,} features become {width} dimensions: {4 * features:,} bytes a "
        f"sample become {4 * width:,}, as 32-bit numbers."
        for method, width in dimensions.items()
    ]
