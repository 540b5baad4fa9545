from typing import Any

import numpy as np

from fusebench.arrays import Floats
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range
from fusebench.learners._trees import Booster, BoostingTask

try:
    import xgboost
except ImportError as error:
    raise ImportError("install fusebench's `xgboost` extra, or any build of XGBoost") from error

OBJECTIVES = {
    "binary": {"objective": "binary:logistic", "base_score": 0.5},
    "multiclass": {"objective": "multi:softprob", "base_score": 0.0},
    "regression": {"objective": "reg:squarederror", "base_score": 0.0},
    "poisson": {"objective": "count:poisson", "base_score": 1.0},
}
"""Each `base_score` is a margin of zero."""


class XGBoost(Booster):
    """Gradient boosting of shallow trees on subsamples."""

    kinds = ALL_KINDS
    space = {"depth": Range(1, 5), "learning_rate": Range(0.05, 0.3, log=True)}
    budget = 2

    depth: int = 3
    learning_rate: float = 0.15
    rounds: int = 50

    def learn(self, X: Floats, response: Response) -> None:
        task = BoostingTask.of(response)
        settings = OBJECTIVES[task.objective] | {
            "num_class": task.start.shape[1],
            "max_depth": self.depth,
            "learning_rate": self.learning_rate,
            "subsample": 0.8,
            "colsample_bytree": 0.2 if X.shape[1] > 20 else 1.0,
            "max_bin": 16,
            "nthread": 1,
            "seed": self.seed,
        }
        data = xgboost.DMatrix(X, task.labels, base_margin=task.start, nthread=1)
        self.booster_ = xgboost.train(settings, data, self.rounds)
        self.offsets_ = np.zeros(response.outcome.width)

    def margins(self, X: Floats) -> Floats:
        return self.booster_.inplace_predict(X, predict_type="margin")

    def shap_values(self, X: Floats) -> Floats:
        return self.booster_.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True)

    def __getstate__(self) -> dict[str, Any]:
        """The trees as XGBoost's own JSON, so that a saved model is plain data."""
        return {
            k: v.save_raw("json").decode() if k == "booster_" else v for k, v in vars(self).items()
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "booster_" in state:
            self.booster_ = xgboost.Booster(
                {"nthread": 1}, model_file=bytearray(state["booster_"], "utf-8")
            )
