from typing import Any

import lightgbm
import numpy as np

from fusebench.arrays import Floats
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range
from fusebench.learners._trees import Booster, BoostingTask


class LightGBM(Booster):
    """Gradient boosting of small, randomised trees."""

    kinds = ALL_KINDS
    space = {"leaves": Range(2, 16, log=True), "learning_rate": Range(0.02, 0.2, log=True)}
    budget = 1

    leaves: int = 4
    learning_rate: float = 0.1
    rounds: int = 60

    def learn(self, X: Floats, response: Response) -> None:
        task = BoostingTask.of(response)
        settings = {
            "objective": task.objective,
            "num_class": task.start.shape[1],
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "extra_trees": True,
            "feature_fraction": 0.3 if X.shape[1] > 20 else 1.0,
            "lambda_l2": 1.0,
            "max_bin": 15,
            "min_data_in_leaf": int(np.clip(len(X) // 20, 2, 20)),  # 20 stumps a small cohort
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "enable_bundle": False,
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
            "seed": self.seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(X, task.labels, init_score=task.start.squeeze(), params=settings)
        self.booster_ = lightgbm.Booster(settings, data)
        for _ in range(self.rounds):
            self.booster_.update()
        self.offsets_ = np.zeros(response.outcome.width)

    def margins(self, X: Floats) -> Floats:
        return self._predict(X, raw_score=True)

    def shap_values(self, X: Floats) -> Floats:
        return self._predict(X, pred_contrib=True)

    def _predict(self, X: Floats, **kind: Any) -> Floats:
        return np.asarray(self.booster_.predict(X, num_threads=1, **kind))

    def __getstate__(self) -> dict[str, Any]:
        """The trees as LightGBM's own text, so that a saved model is plain data."""
        return {k: v.model_to_string() if k == "booster_" else v for k, v in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "booster_" in state:
            self.booster_ = lightgbm.Booster(model_str=state["booster_"])
