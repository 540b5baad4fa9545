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


def runs_page(experiment_id: str, has_view: bool) -> str:
    page = f"#/experiments/{experiment_id}/runs?{_WORKFLOW}"
    return f"{page}&viewStateShareKey={VIEW}" if has_view else page


def view(metrics: list[str]) -> str:
    """The value of `VIEW_TAG`, for a study whose targets have these headline scores."""
    columns = [f"tags.`{tag}`" for tag in ("verdict", "best_method", "execution", "target")]
    scores = [name for metric in metrics for name in (f"primary_{metric}", metric)]
    columns += [f"metrics.`{name}`" for name in (*scores, "gain", "p_adjusted")]
    return json.dumps({"selectedColumns": columns})
