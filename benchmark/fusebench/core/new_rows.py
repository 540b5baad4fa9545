"""Samples to predict, with the work that several fitted models would each repeat on them."""

from __future__ import annotations

from dataclasses import dataclass, field

from fusebench.arrays import Floats
from fusebench.core.attribution import Contributions
from fusebench.core.bank import Member
from fusebench.core.preparation import Preparation
from fusebench.data.samples import Samples


@dataclass(frozen=True, eq=False)
class NewRows:
    """It holds no label. Each result has rows only for the samples that have its modality."""

    samples: Samples
    _prepared: dict[Preparation, Floats] = field(default_factory=dict)
    _votes: dict[Member, Floats] = field(default_factory=dict)
    _contributions: dict[Member, Contributions] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.samples)

    def prepared(self, preparation: Preparation) -> Floats:
        if preparation not in self._prepared:
            self._prepared[preparation] = preparation.transform(self.samples)
        return self._prepared[preparation]

    def vote(self, member: Member, preparation: Preparation, training: Floats) -> Floats:
        """`training` holds the prepared training rows, for a member that needs them."""
        if member not in self._votes:
            z, basis = self.prepared(preparation), None
            if member.confounds and len(z):
                basis = member.confounds(self.samples)[
                    self.samples.present([member.modality])[:, 0]
                ]
            self._votes[member] = member.predict(z, training, basis)
        return self._votes[member]

    def contributions(
        self, member: Member, preparation: Preparation, training: Floats
    ) -> Contributions:
        if member not in self._contributions:
            self._contributions[member] = member.contributions(self.prepared(preparation), training)
        return self._contributions[member]
