import numpy as np

from fusebench import Inputs, LateFusion
from fusebench.arrays import Floats, Ints


class Averaging(LateFusion):
    """The mean of the base models' probabilities."""

    def learn(self, inputs: Inputs, y: Ints) -> None:
        members = len(inputs.owners)
        self.weights_ = np.full(members, 1 / members)

    def infer(self, inputs: Inputs) -> Floats:
        return inputs.average(self.weights_)
