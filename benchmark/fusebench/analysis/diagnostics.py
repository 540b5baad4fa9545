"""What the fitting itself showed: trials, chosen settings, ensemble weights, losses, embeddings."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.scores import RANKED
from fusebench.run.tasks import TaskResult


def _by_fold(
    evaluation: Evaluation, rows: Callable[[TaskResult], Iterable[dict[str, Any]]]
) -> pd.DataFrame:
    names = evaluation.problem.fold_names
    return pd.DataFrame(
        {"method": method, "repeat": place.repeat, "fold": names[place.fold or 0], **row}
        for method, record in evaluation.having(*RANKED).items()
        for place, done in record.folds.items()
        for row in rows(done)
    )


def trials(evaluation: Evaluation) -> pd.DataFrame:
    def rows(done: TaskResult) -> Iterable[dict[str, Any]]:
        best = np.inf
        for number, (params, loss, state) in enumerate(done.search.trials):
            best = best if state == "pruned" else min(best, loss)
            if params:
                yield {
                    "trial": number,
                    "state": state,
                    "loss": loss,
                    "best_loss": best,
                    "params": _json(params),
                }

    return _by_fold(evaluation, rows)


def settings(evaluation: Evaluation) -> pd.DataFrame:
    def rows(done: TaskResult) -> Iterable[dict[str, Any]]:
        search = done.search
        return [{"budget": search.budget, "params": _json(search.params)}] if search.params else []

    return _by_fold(evaluation, rows)


def weights(evaluation: Evaluation) -> pd.DataFrame:
    return _by_fold(
        evaluation, lambda fold: ({"member": k, "weight": v} for k, v in fold.weights.items())
    )


def losses(evaluation: Evaluation) -> pd.DataFrame:
    """A network's mean losses over the inner splits. One that has stopped keeps its last."""

    def rows(done: TaskResult) -> Iterable[dict[str, Any]]:
        curves = [curve for curve in done.curves if len(curve)]
        for epoch in range(1, max(map(len, curves), default=0) + 1):
            points = [curve[min(epoch, len(curve)) - 1] for curve in curves]
            training, validation = np.mean(points, axis=0)
            yield {"epoch": epoch, "training_loss": training, "validation_loss": validation}

    return _by_fold(evaluation, rows)


def embeddings(evaluation: Evaluation) -> dict[tuple[str, str], pd.DataFrame]:
    """By integrator and space, from the model of the first fold."""
    problem, found = evaluation.problem, {}
    labels = pd.Series(evaluation.presenter.labels(), problem.samples.ids)
    for method, record in evaluation.having("integrator").items():
        for space, values in next(iter(record.folds.values())).embeddings.items():
            table = values.swaplevel().reset_index()
            table.insert(2, "label", table.sample_id.map(labels))
            found[method, space] = table
    return found


def _json(params: dict[str, Any]) -> str:
    return json.dumps(
        {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in params.items()},
        default=str,
    )
