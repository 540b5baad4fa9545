import numpy as np

from fusebench import Inputs, LateFusion
from fusebench.arrays import Floats, Ints


class Selection(LateFusion):
    """Greedy forward selection of base models, with replacement (Caruana et al. 2004)."""

    steps: int = 25

    def learn(self, inputs: Inputs, y: Ints) -> None:
        voted = inputs.voted
        truth = inputs.votes[np.arange(len(y)), :, y] * voted
        # A sample for which no chosen member votes falls back on the plain mean, as in `average`.
        total, voters = 1e-12 * truth.sum(axis=1), 1e-12 * voted.sum(axis=1)
        counts, least = np.zeros(voted.shape[1]), np.inf
        for _ in range(self.steps):
            means = (total[:, None] + truth) / (voters[:, None] + voted)
            losses = -np.log(means + 1e-15).mean(axis=0)
            best = losses.argmin()
            counts[best] += 1
            total, voters = total + truth[:, best], voters + voted[:, best]
            if losses[best] < least:
                least, self.weights_ = losses[best], counts / counts.sum()

    def infer(self, inputs: Inputs) -> Floats:
        return inputs.average(self.weights_)
