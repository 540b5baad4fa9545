"""Scikit-learn estimators and pipelines, unchanged, as base learners and as integrators."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from sklearn.base import clone, is_classifier, is_regressor

from fusebench.arrays import Floats, Kind, Labels
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.learner import Learner, both_sides
from fusebench.core.response import Response, widened
from fusebench.core.tunable import Tunable


class Foreign(Tunable):
    """Holds an estimator. The settings to tune are attributes of this wrapper."""

    budget = 8
    keeps_rows = True  # there is no telling what a foreign estimator keeps

    estimator: Any = None

    def __getattr__(self, name: str) -> Any:
        if name in (vars(self).get("search") or {}):
            return self.estimator.get_params()[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def supports(self, kind: Kind) -> bool:
        """A regressor serves for survival too. Any other estimator is taken as a survival model."""
        if is_classifier(self.estimator):
            return kind == "classification"
        return kind == "survival" or (kind == "regression" and is_regressor(self.estimator))

    def _fit_estimator(self, X: Any, response: Response) -> None:
        own = self.estimator.get_params()
        unseeded = [k for k, v in own.items() if k.endswith("random_state") and v is None]
        settings = dict.fromkeys(unseeded, self.seed)
        settings |= {name: getattr(self, name) for name in self.search_space()}
        self.model_ = clone(self.estimator).set_params(**settings).fit(X, self._labels(response))
        self.prior_ = response.outcome.prior(response.y)

    def _labels(self, response: Response) -> Labels:
        if response.outcome.kind != "survival":
            return response.y
        if is_regressor(self.estimator):
            return response.targets[:, 0]
        # In the order that scikit-survival expects.
        return repack_fields(response.y[["event", "time"]])

    def _estimator_scores(self, X: Any) -> Floats:
        model = self.model_
        if not is_classifier(model):
            return np.reshape(model.predict(X), (-1, 1))
        if hasattr(model, "predict_proba"):  # drawn a little towards the prior, to stay finite
            return np.log(0.98 * model.predict_proba(X) / self.prior_ + 0.02)
        if hasattr(model, "decision_function"):
            return both_sides(model.decision_function(X))
        return np.eye(len(self.prior_))[model.predict(X)]


class ForeignLearner(Foreign, Learner):
    """A scikit-learn estimator on one modality's prepared, screened features."""

    def learn(self, X: Floats, response: Response) -> None:
        self._fit_estimator(X, response)

    def scores(self, X: Floats) -> Floats:
        return self._estimator_scores(X)


class ForeignIntegrator(Foreign, Integrator):
    """A scikit-learn estimator on a DataFrame of all the features, as they were read."""

    reads = "table"

    def learn(self, inputs: Inputs, y: Labels) -> None:
        response, self.columns_ = inputs.response(y).narrowed
        self._fit_estimator(inputs.table, response)

    def infer(self, inputs: Inputs) -> Floats:
        return widened(self._estimator_scores(inputs.table), self.columns_, inputs.classes)
