import numpy as np

from fusebench import ALL_KINDS, Inputs, Integrator, Range
from fusebench.arrays import Floats, Labels


class EarlyLinear(Integrator):
    """Logistic, linear or Cox regression on the concatenation, with each modality's own penalty."""

    kinds = ALL_KINDS
    space = {"weight": Range(0.03, 30.0, log=True)}
    each_modality = ("weight",)
    budget = 15

    weight: float = 1.0
    """The inverse of the modality's L2 penalty, once its rows have unit length."""

    def learn(self, inputs: Inputs, y: Labels) -> None:
        gains = np.sqrt(self.by_modality("weight")) / inputs.lengths()
        joined = np.hstack([gain * block for gain, block in zip(gains, inputs.blocks, strict=True)])
        weights, _ = inputs.response(y).regress(joined, penalty=1.0)
        self.entry_ = [gain * part for gain, part in zip(gains, inputs.split(weights), strict=True)]

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)
