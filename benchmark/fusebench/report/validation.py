"""The page of a validation on another cohort."""

from types import SimpleNamespace
from typing import Any

import pandas as pd

from fusebench.analysis.external import Assessment
from fusebench.report.page import TEMPLATES


def page(summary: dict[str, Any], assessment: Assessment, shift: pd.DataFrame) -> str:
    return TEMPLATES.get_template("validation.html.jinja").render(
        study=SimpleNamespace(simulated=summary["simulated"], description=""),
        s=summary,
        presenter=assessment.presenter,
        board=assessment.leaderboard,
        comparisons=assessment.comparisons,
        shift=shift,
    )
