"""What an integrator is shown of some samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.core.bank import Member
from fusebench.core.learner import centred_indicators
from fusebench.core.pooling import logits


@dataclass(frozen=True, eq=False)
class Inputs:
    present: Bools
    """(samples, modalities). Every sample has at least one."""
    blocks: tuple[Floats, ...]
    """For each modality, centred (samples, columns), zero where absent. Empty unless it `reads`."""
    votes: Floats
    """(samples, members, classes): the base models' probabilities, out of fold in training.

    A member that lacks its modality votes its prior. There are no members unless `uses_bank`.
    """
    priors: Floats
    """(members, classes): each member's typical vote."""
    owners: Ints
    """(members,): each member's modality, as a column of `present`."""

    @classmethod
    def assemble(
        cls,
        modalities: Sequence[str],
        present: Bools,
        blocks: Sequence[Floats],
        members: Sequence[Member],
        votes: Sequence[Floats],
        classes: int,
    ) -> Inputs:
        """From `blocks` and `votes` that have rows only for the samples with their modality."""
        owners = np.array([modalities.index(member.modality) for member in members], int)
        priors = np.array([member.prior for member in members]).reshape(-1, classes)
        table = np.empty((len(present), len(members), classes))
        for j, vote in enumerate(votes):
            table[:, j] = _spread(vote, present[:, owners[j]], priors[j])
        whole = tuple(_spread(block, present[:, m]) for m, block in enumerate(blocks))
        return cls(present, whole, table, priors, owners)

    def __post_init__(self) -> None:
        for shared in (self.present, *self.blocks, self.votes, self.priors):
            shared.flags.writeable = False  # other integrators are shown the same arrays

    def __len__(self) -> int:
        return len(self.present)

    @property
    def classes(self) -> int:
        return int(self.votes.shape[2])

    @cached_property
    def patterns(self) -> Ints:
        """For each sample, its modalities as the bits of one number, the first the lowest."""
        return self.present @ 2 ** np.arange(self.present.shape[1])

    @property
    def voted(self) -> Bools:
        """(samples, members): which votes are real."""
        return self.present[:, self.owners]

    @cached_property
    def evidence(self) -> Floats:
        """The votes as log-odds less the member's prior: zero where it could not vote."""
        evidence = logits(self.votes) - logits(self.priors)
        evidence.flags.writeable = False
        return evidence

    def targets(self, y: Ints) -> Floats:
        """(samples, classes): centred class indicators, for a method that regresses."""
        return centred_indicators(y, self.classes)

    def lengths(self) -> Floats:
        """For each block, the root mean square length of a row: divide by it to even them out."""
        squares = np.array([np.einsum("ij,ij->", block, block) for block in self.blocks])
        return np.sqrt(squares / np.maximum(self.present.sum(axis=0), 1) + 1e-6).astype(np.float32)

    def split(self, weights: Floats) -> list[Floats]:
        """Weights on the concatenated blocks, as one array for each."""
        return np.split(weights, np.cumsum([block.shape[1] for block in self.blocks])[:-1])

    def average(self, weights: Floats) -> Floats:
        """The weighted mean of the real votes; the plain mean where none of them has weight."""
        shares = self.voted * (weights + 1e-12)
        shares /= shares.sum(axis=1, keepdims=True)
        return np.einsum("nm,nmk->nk", shares, self.votes)

    def take(self, rows: Ints | Bools) -> Inputs:
        blocks = tuple(block[rows] for block in self.blocks)
        return replace(self, present=self.present[rows], blocks=blocks, votes=self.votes[rows])

    def through(self, maps: Sequence[Floats] | None) -> Inputs:
        """With each block multiplied by its matrix."""
        if maps is None:
            return self
        return replace(self, blocks=tuple(b @ m for b, m in zip(self.blocks, maps, strict=True)))


def _spread(values: Floats, present: Bools, fill: Floats | float = 0) -> Floats:
    """The rows of the samples that have a modality, among `fill` for those that lack it."""
    if present.all():
        return values
    whole = np.full((len(present), values.shape[1]), fill, values.dtype)
    whole[present] = values
    return whole
