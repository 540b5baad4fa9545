from typing import Any, Self

import numpy as np
import xgboost

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import Learner, both_sides
from fusebench.core.pooling import prior
from fusebench.core.tunable import Range
from fusebench.learners._trees import by_class


class XGBoost(Learner):
    """Gradient boosting of shallow trees on subsamples."""

    space = {"depth": Range(1, 5), "learning_rate": Range(0.05, 0.3, log=True)}
    budget = 2

    depth: int = 3
    learning_rate: float = 0.15
    rounds: int = 50

    def fit(self, X: Floats, y: Ints) -> Self:
        classes = int(y.max()) + 1
        settings = {
            "objective": "binary:logistic" if classes == 2 else "multi:softprob",
            "num_class": 1 if classes == 2 else classes,
            "max_depth": self.depth,
            "learning_rate": self.learning_rate,
            "subsample": 0.8,
            "colsample_bytree": 0.2 if X.shape[1] > 20 else 1.0,
            "max_bin": 16,
            "nthread": 1,
            "seed": self.seed,
        }
        self.booster_ = xgboost.train(settings, xgboost.DMatrix(X, y, nthread=1), self.rounds)
        self.offsets_ = -np.log(prior(y, classes))
        return self

    def scores(self, X: Floats) -> Floats:
        return both_sides(self.booster_.inplace_predict(X, predict_type="margin")) + self.offsets_

    def contributions(self, X: Floats) -> Floats:
        return by_class(
            self.booster_.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True), *X.shape
        )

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
