"""Addresses within MLflow's UI, and the columns with which its table of runs opens."""

import json
from dataclasses import dataclass

VIEW = "fusebench"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
_WORKFLOW = "workflowType=machine_learning"
"""Without it, a new browser lands on MLflow's GenAI pages."""
EXPERIMENTS_PAGE = f"#/experiments?{_WORKFLOW}"


@dataclass(frozen=True)
class RunLink:
    experiment_id: str
    run_id: str

    @property
    def page(self) -> str:
        """Relative to the UI's address."""
        return f"#/experiments/{self.experiment_id}/runs/{self.run_id}?{_WORKFLOW}"

    def artifact(self, name: str) -> str:
        return f"#/experiments/{self.experiment_id}/runs/{self.run_id}/artifacts/{name}?{_WORKFLOW}"


def runs_page(experiment_id: str, has_view: bool) -> str:
    page = f"#/experiments/{experiment_id}/runs?{_WORKFLOW}"
    return f"{page}&viewStateShareKey={VIEW}" if has_view else page


def view(metrics: list[str]) -> str:
    """The value of `VIEW_TAG`, for a study whose targets have these headline scores."""
    # A laptop's screen has room for about five columns, so the verdict's come first.
    widths = {"tags.`verdict`": 110, "tags.`best_method`": 115}
    widths |= {f"metrics.`primary_{metric}`": 130 for metric in metrics}
    widths |= {f"metrics.`{name}`": 100 for name in ("gain", *metrics, "p_adjusted")}
    widths |= {"tags.`execution`": 95, "tags.`target`": 110}
    order = ["tags.`mlflow.runName`", *widths]
    return json.dumps({"selectedColumns": [*widths], "columnOrder": order, "columnWidths": widths})
