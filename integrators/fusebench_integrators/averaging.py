import numpy as np

from fusebench import ALL_KINDS, Inputs, LateFusion
from fusebench.arrays import Floats, Labels


class Averaging(LateFusion):
    """The mean of the base models' predictions."""

    kinds = ALL_KINDS

    def learn(self, inputs: Inputs, y: Labels) -> None:
        members = len(inputs.owners)
        self.weights_ = np.full(members, 1 / members)

    def infer(self, inputs: Inputs) -> Floats:
        return inputs.average(self.weights_)
