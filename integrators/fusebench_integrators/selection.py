import numpy as np

from fusebench import ALL_KINDS, Inputs, LateFusion
from fusebench.arrays import Floats, Labels


class Selection(LateFusion):
    """Greedy forward selection of base models, with replacement (Caruana et al. 2004)."""

    kinds = ALL_KINDS

    steps: int = 25

    def learn(self, inputs: Inputs, y: Labels) -> None:
        voted = inputs.voted.T[:, :, None]
        votes = inputs.votes.transpose(1, 0, 2) * voted  # (members, samples, width)
        # A sample for which no chosen member votes falls back on the plain mean, as in `average`.
        total, voters = 1e-12 * votes.sum(axis=0), 1e-12 * voted.sum(axis=0)
        counts, least = np.zeros(len(votes)), np.inf
        for _ in range(self.steps):
            losses = inputs.outcome.losses((total + votes) / (voters + voted), y)
            best = losses.argmin()
            counts[best] += 1
            total += votes[best]
            voters += voted[best]
            if losses[best] < least:
                least, self.weights_ = losses[best], counts / counts.sum()

    def infer(self, inputs: Inputs) -> Floats:
        return inputs.average(self.weights_)
