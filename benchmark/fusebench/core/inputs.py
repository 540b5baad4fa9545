"""What an integrator is shown of some samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Labels, Texts
from fusebench.core.bank import Member
from fusebench.core.response import Response
from fusebench.outcomes import Outcome


@dataclass(frozen=True, eq=False)
class Inputs:
    present: Bools
    """(samples, modalities). Every sample has at least one."""
    blocks: tuple[Floats, ...]
    """For each modality, centred (samples, columns), zero where absent. Empty unless it `reads`."""
    votes: Floats
    """(samples, members, width): the base models' predictions, out of fold in training.

    A member that lacks its modality votes its prior. There are no members unless `uses_bank`.
    """
    priors: Floats
    """(members, width): each member's typical vote."""
    owners: Ints
    """(members,): each member's modality, as a column of `present`."""
    outcome: Outcome
    features: tuple[Texts, ...] = ()
    """For each block of screened features, the name of the feature behind each column."""
    table: pd.DataFrame | None = None
    """For a method that reads `"table"`: all the features, as they were read."""
    offsets: Floats | None = None
    """In training, (samples, width): the scores of the removed confounds. See `Response`."""
    unlabelled: Inputs | None = None
    """In training, for a method that `uses_unlabelled`: samples without a label or any votes."""

    @classmethod
    def assemble(
        cls,
        outcome: Outcome,
        modalities: Sequence[str],
        present: Bools,
        blocks: Sequence[Floats],
        members: Sequence[Member],
        votes: Sequence[Floats],
        **optional: Any,
    ) -> Inputs:
        """From `blocks` and `votes` that have rows only for the samples with their modality."""
        owners = np.array([modalities.index(member.modality) for member in members], int)
        priors = np.array([member.prior for member in members]).reshape(-1, outcome.width)
        all_votes = np.tile(priors, (len(present), 1, 1))
        for j, vote in enumerate(votes):
            all_votes[present[:, owners[j]], j] = vote
        whole = tuple(_spread(block, present[:, m]) for m, block in enumerate(blocks))
        return cls(present, whole, all_votes, priors, owners, outcome, **optional)

    def __post_init__(self) -> None:
        for shared in (self.present, *self.blocks, self.votes, self.priors):
            shared.flags.writeable = False  # other integrators are shown the same arrays

    def __len__(self) -> int:
        return len(self.present)

    @property
    def classes(self) -> int:
        """The columns of a prediction: one for each class, or one for a quantity or survival."""
        return self.outcome.width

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
        """The votes as scores, such as log-odds, less the member's prior: zero if it is absent."""
        evidence = self.outcome.scores(self.votes) - self.outcome.scores(self.priors)
        evidence.flags.writeable = False
        return evidence

    def response(self, y: Labels) -> Response:
        return Response(self.outcome, y, self.offsets)

    def targets(self, y: Labels) -> Floats:
        """(samples, width), for a method that regresses: centred class indicators, z-scores or
        martingale residuals, less what the removed confounds predict."""
        return self.response(y).targets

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
        return replace(
            self,
            present=self.present[rows],
            blocks=tuple(block[rows] for block in self.blocks),
            votes=self.votes[rows],
            table=None if self.table is None else self.table.iloc[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
        )

    def through(self, maps: Sequence[Floats] | None) -> Inputs:
        """With each block multiplied by its matrix."""
        if maps is None:
            return self
        blocks = tuple(block @ matrix for block, matrix in zip(self.blocks, maps, strict=True))
        return replace(self, blocks=blocks, features=tuple(names[:0] for names in self.features))


def _spread(values: Floats, present: Bools) -> Floats:
    """The rows of the samples that have a modality, among zeros for those that lack it."""
    if present.all():
        return values
    whole = np.zeros((len(present), values.shape[1]), values.dtype)
    whole[present] = values
    return whole
