import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from fusebench import Inputs, Integrator, Range
from fusebench.arrays import Floats, Ints


class EarlyLinear(Integrator):
    """Penalised logistic regression on the concatenation, with a tuned weight for each modality."""

    space = {"weight": Range(0.03, 30.0, log=True)}
    each_modality = ("weight",)
    budget = 15

    weight: float = 1.0
    """The inverse of the modality's L2 penalty, once its rows have unit length."""

    def learn(self, inputs: Inputs, y: Ints) -> None:
        gains = np.sqrt(self.by_modality("weight")) / inputs.lengths()
        joined = np.hstack([gain * block for gain, block in zip(gains, inputs.blocks, strict=True)])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression().fit(joined, y)  # stopping short only adds shrinkage
        weights = np.zeros((joined.shape[1], inputs.classes), np.float32)
        weights[:, model.classes_[-len(model.coef_) :]] = model.coef_.T
        self.entry_ = [gain * part for gain, part in zip(gains, inputs.split(weights), strict=True)]

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)
