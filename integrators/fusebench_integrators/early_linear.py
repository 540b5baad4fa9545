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
    """The inverse of the modality's L2 penalty, once its rows have unit length. It multiplies the
    modality's relevance, so that tuning starts from a fair guess."""

    def learn(self, inputs: Inputs, y: Labels) -> None:
        gains = np.sqrt(self.by_modality("weight") * relevance(inputs, y)) / inputs.lengths()
        joined = np.hstack([gain * block for gain, block in zip(gains, inputs.blocks, strict=True)])
        weights, _ = inputs.response(y).regress(joined, penalty=1.0)
        self.entry_ = [gain * part for gain, part in zip(gains, inputs.split(weights), strict=True)]

    def infer(self, inputs: Inputs) -> Floats:
        return np.sum(inputs.blocks, axis=0)


def relevance(inputs: Inputs, y: Labels) -> Floats:
    """For each modality, how far it covaries with the outcome beyond chance, as a share of the
    most that any does: the alignment of its linear kernel with the targets."""
    targets, excess = inputs.targets(y), []
    for block in inputs.blocks:
        squares = np.square(block, dtype=float).sum(axis=0)
        by_chance = squares.sum() * np.square(targets).sum() / len(y)
        covariation = np.square(block.T @ targets).sum()
        excess.append(max(covariation - by_chance, 0) / (np.linalg.norm(squares) + 1e-9))
    return ((np.array(excess) + 1e-9) / (max(excess) + 1e-9)).astype(np.float32) ** 2 + 0.01
