import numpy as np
from scipy.linalg import block_diag

from fusebench import ALL_KINDS, Inputs, Integrator, Range
from fusebench.arrays import Floats, Labels
from fusebench.kernels import ridge_solve


class Cooperative(Integrator):
    """Cooperative learning: a tuned penalty on the disagreement between modalities' predictions.

    After Ding et al. 2022, with a ridge penalty in place of their lasso. With f[m] the linear
    prediction from modality m, it minimises

        |targets - sum f[m]|^2 + agreement * sum over pairs |f[m] - f[k]|^2 + penalty * |weights|^2

    An `agreement` of 0 is early fusion, and 1 is late fusion.
    """

    kinds = ALL_KINDS
    space = {"agreement": [0.0, 0.1, 0.25, 0.5, 1.0], "penalty": Range(0.1, 100.0, log=True)}
    budget = 10

    agreement: float = 0.25
    penalty: float = 3.0

    def learn(self, inputs: Inputs, y: Labels) -> None:
        lengths = inputs.lengths()
        blocks = [block / length for block, length in zip(inputs.blocks, lengths, strict=True)]
        joined = np.hstack(blocks)
        # Only modalities that a sample has can disagree on it.
        counts = inputs.present.sum(axis=1, keepdims=True, dtype=np.float32)
        own = block_diag(*(block.T @ (counts * block) for block in blocks))
        products = (1 - self.agreement) * (joined.T @ joined) + self.agreement * own
        weights = ridge_solve(products, joined.T @ inputs.targets(y), self.penalty)
        self.entry_ = [
            part / length for part, length in zip(inputs.split(weights), lengths, strict=True)
        ]

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)
