import numpy as np

from fusebench import ALL_KINDS, Inputs, Integrator, Range
from fusebench.arrays import Floats, Labels
from fusebench.kernels import anchors, kernel_ridge

ANCHORS = 1000


class KernelFusion(Integrator):
    """Kernel ridge regression on a tuned, weighted sum of the modalities' RBF kernels."""

    kinds = ALL_KINDS
    space = {"weight": Range(0.03, 30.0, log=True), "gamma": Range(0.1, 4.0, log=True)}
    each_modality = ("weight",)
    budget = 15
    keeps_rows = True

    weight: float = 1.0
    """Against a ridge penalty of 1."""
    gamma: float = 0.5
    """In units of the mean squared distance."""

    def learn(self, inputs: Inputs, y: Labels) -> None:
        chosen = inputs.take(anchors(len(y), ANCHORS))
        self.blocks_, self.present_, self.lengths_ = chosen.blocks, chosen.present, inputs.lengths()
        self.dual_ = kernel_ridge(self.kernel(inputs), inputs.targets(y), penalty=1.0)

    def infer(self, inputs: Inputs) -> Floats:
        return self.kernel(inputs) @ self.dual_

    def kernel(self, inputs: Inputs) -> Floats:
        """(samples, anchors). A modality adds to it only where both samples have it."""
        total = np.zeros((len(inputs), len(self.present_)), np.float32)
        for m, weight in enumerate(self.by_modality("weight")):
            new, old = inputs.blocks[m], self.blocks_[m]
            distances = (
                np.square(new).sum(axis=1)[:, None] + np.square(old).sum(axis=1) - 2 * new @ old.T
            )
            both = np.outer(inputs.present[:, m], self.present_[:, m])
            total += weight * both * np.exp(-self.gamma / (2 * self.lengths_[m] ** 2) * distances)
        return total
