import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from fusebench.arrays import Floats, Ints
from fusebench.core.learner import Learner
from fusebench.core.response import Response
from fusebench.core.tunable import ALL_KINDS, Range


class RandomForest(Learner):
    """A random forest. Its scores are means over the trees, which SHAP values add up to."""

    kinds = ALL_KINDS
    space = {"leaf_size": Range(1, 20, log=True)}
    budget = 2

    trees: int = 60
    leaf_size: int = 3
    top: int | None = 100

    def learn(self, X: Floats, response: Response) -> None:
        # For classes, the squared error of the indicators is the Gini impurity.
        plain = response.outcome.kind == "classification" and response.offsets is None
        forest = (RandomForestClassifier if plain else RandomForestRegressor)(
            self.trees,
            min_samples_leaf=self.leaf_size,
            max_features="sqrt",
            max_samples=min(len(X), 2000),
            random_state=self.seed,
        ).fit(X, response.y if plain else response.targets.squeeze())
        typical = response.outcome.prior(response.y) if plain else 0
        # Plain arrays, under shap's names: a saved model must outlive scikit-learn's own format.
        self.trees_ = [
            {
                "children_left": tree.children_left.copy(),
                "children_right": tree.children_right.copy(),
                "children_default": tree.children_left.copy(),
                "features": tree.feature.copy(),
                "thresholds": tree.threshold.copy(),
                "values": (tree.value.reshape(tree.node_count, -1) - typical) / self.trees,
                "node_sample_weight": tree.weighted_n_node_samples.copy(),
            }
            for tree in (member.tree_ for member in forest.estimators_)
        ]

    def scores(self, X: Floats) -> Floats:
        return np.sum([tree["values"][_leaves(tree, X)] for tree in self.trees_], axis=0)

    def contributions(self, X: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
            import shap  # seconds to import, and nothing else needs it

        explainer = shap.TreeExplainer({"trees": self.trees_})
        values = explainer.shap_values(X, check_additivity=False)
        return np.moveaxis(values.reshape(*X.shape, -1), 2, 0)


def _leaves(tree: dict[str, Any], X: Floats) -> Ints:
    nodes = np.zeros(len(X), int)
    while len(rows := np.flatnonzero(tree["children_left"][nodes] >= 0)):
        at = nodes[rows]
        left = X[rows, tree["features"][at]] <= tree["thresholds"][at]
        nodes[rows] = np.where(left, tree["children_left"][at], tree["children_right"][at])
    return nodes
