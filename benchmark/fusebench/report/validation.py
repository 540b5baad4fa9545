"""The page of a validation on another cohort."""

from typing import Any

import pandas as pd

from fusebench.analysis.external import Assessment
from fusebench.report.figures import forests
from fusebench.report.figures.outcomes import Tables, outcome_figures
from fusebench.report.templating import TEMPLATES


def page(summary: dict[str, Any], assessment: Assessment, shift: pd.DataFrame) -> dict[str, str]:
    """`report.html` and its figures, by file name."""
    presenter, board = assessment.presenter, assessment.leaderboard
    tables = Tables(assessment.predictions, board, assessment.curves)
    figures = outcome_figures(presenter, tables, list(board.method))
    title = f"The gain in {presenter.title} over each saved baseline"
    if gains := forests.gains(title, assessment.comparisons, "baseline"):
        figures["gains"] = gains
    html = TEMPLATES.get_template("validation.html.jinja").render(
        study={"simulated": summary["simulated"], "description": ""},
        s=summary,
        presenter=presenter,
        board=board,
        figures=figures,
        shift=shift.to_dict("records"),
    )
    # The figures lie beside this page, so that all its files are replaced in one step.
    html = html.replace('href="figures/', 'href="./')
    return {"report.html": html} | {f"{name}.svg": str(own.svg) for name, own in figures.items()}
