"""What a network is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fusebench.core.inputs import Inputs


class Shape(NamedTuple):
    widths: tuple[int, ...]
    """Of the blocks that the network is given, one for each modality."""
    members: int
    classes: int
    """The columns of its output: one for each class, or one for a quantity or survival."""
    inputs: tuple[int, ...] = ()
    """The widths of `Batch.inputs`."""
    guides: int = 0
    """The columns of guides' scores that the engine adds to each modality."""


class Batch(NamedTuple):
    blocks: list[Tensor]
    """For each modality, (samples, width): the first linear layer's output, without a bias."""
    present: Tensor
    """(samples, modalities): 1 or 0. The block of an absent modality is zero."""
    evidence: Tensor
    voted: Tensor
    """These two are as in `Inputs`."""
    inputs: Sequence[Tensor] = ()
    """In training, each modality before the first layer, for a network that reconstructs it: the
    leading principal components or, with `full_width` or `top`, the features. Their mean variance
    is 1."""

    @classmethod
    def of(cls, inputs: Inputs, device: str = "cpu") -> Batch:
        arrays = (*inputs.blocks, inputs.present, inputs.evidence, inputs.voted)
        *blocks, present, evidence, voted = (
            torch.tensor(array, dtype=torch.float32, device=device) for array in arrays
        )
        return cls(blocks, present, evidence, voted)

    def activations(self, bias: Tensor) -> Tensor:
        """(samples, modalities, width): after a bias and a ReLU, and zero where absent."""
        return (torch.stack(self.blocks, dim=1) + bias).relu() * self.present[:, :, None]

    def take(self, rows: Tensor) -> Batch:
        return Batch(
            [block[rows] for block in self.blocks],
            self.present[rows],
            self.evidence[rows],
            self.voted[rows],
            [block[rows] for block in self.inputs],
        )

    def above(self, other: Batch) -> Batch:
        """With the rows of `other`, for which no base model votes, after its own."""
        silent = len(other.present)
        return Batch(
            [torch.cat(pair) for pair in zip(self.blocks, other.blocks, strict=True)],
            torch.cat([self.present, other.present]),
            torch.cat([self.evidence, self.evidence.new_zeros(silent, *self.evidence.shape[1:])]),
            torch.cat([self.voted, self.voted.new_zeros(silent, self.voted.shape[1])]),
        )

    def through(self, maps: Sequence[Tensor]) -> Batch:
        if not maps:
            return self
        blocks = [block @ matrix for block, matrix in zip(self.blocks, maps, strict=True)]
        return Batch(blocks, *self[1:])


class Output(NamedTuple):
    logits: Tensor
    """(samples, `Shape.classes`): scores, on any scale."""
    joint: Tensor | None = None
    """The joint embedding."""
    parts: Sequence[Tensor] = ()
    """An embedding for each modality."""
    penalty: Tensor | float = 0.0
    """Added to the outcome's loss in training."""
