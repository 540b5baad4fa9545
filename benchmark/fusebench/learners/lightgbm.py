from typing import Any, Self

import lightgbm
import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import Learner, both_sides
from fusebench.core.pooling import prior
from fusebench.core.tunable import Range
from fusebench.learners._trees import by_class


class LightGBM(Learner):
    """Gradient boosting of small, randomised trees."""

    space = {"leaves": Range(2, 16, log=True), "learning_rate": Range(0.02, 0.2, log=True)}
    budget = 2

    leaves: int = 4
    learning_rate: float = 0.07
    rounds: int = 100

    def fit(self, X: Floats, y: Ints) -> Self:
        classes = int(y.max()) + 1
        settings = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "extra_trees": True,
            "feature_fraction": 0.3 if X.shape[1] > 20 else 1.0,
            "lambda_l2": 1.0,
            "max_bin": 15,
            "min_data_in_leaf": int(
                np.clip(len(y) // 20, 2, 20)
            ),  # the default stumps small cohorts
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "enable_bundle": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": self.seed,
            "verbosity": -1,
        }
        self.booster_ = lightgbm.Booster(settings, lightgbm.Dataset(X, y, params=settings))
        for _ in range(self.rounds):
            self.booster_.update()
        self.offsets_ = -np.log(prior(y, classes))
        return self

    def scores(self, X: Floats) -> Floats:
        return both_sides(self._predict(X, raw_score=True)) + self.offsets_

    def contributions(self, X: Floats) -> Floats:
        return by_class(self._predict(X, pred_contrib=True), *X.shape)

    def _predict(self, X: Floats, **kind: Any) -> Floats:
        return np.asarray(self.booster_.predict(X, num_threads=1, **kind))

    def __getstate__(self) -> dict[str, Any]:
        """The trees as LightGBM's own text, so that a saved model is plain data."""
        return {k: v.model_to_string() if k == "booster_" else v for k, v in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "booster_" in state:
            self.booster_ = lightgbm.Booster(model_str=state["booster_"])
