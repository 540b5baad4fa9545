import warnings
from typing import Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import Learner
from fusebench.core.pooling import prior
from fusebench.core.tunable import Range


class RandomForest(Learner):
    """A random forest. Its scores are vote shares, which SHAP values add up to."""

    space = {"leaf_size": Range(1, 20, log=True)}
    budget = 2

    trees: int = 60
    leaf_size: int = 3
    top: int | None = 100

    def fit(self, X: Floats, y: Ints) -> Self:
        self.forest_ = RandomForestClassifier(
            self.trees,
            min_samples_leaf=self.leaf_size,
            max_samples=min(len(y), 2000),
            random_state=self.seed,
        ).fit(X, y)
        self.prior_ = prior(y, y.max() + 1)
        return self

    def scores(self, X: Floats) -> Floats:
        return self.forest_.predict_proba(X) - self.prior_

    def contributions(self, X: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
            import shap  # seconds to import, and nothing else needs it

        values = shap.TreeExplainer(self.forest_).shap_values(X, check_additivity=False)
        return np.moveaxis(values, 2, 0)
