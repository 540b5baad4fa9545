"""An integrator once it is fitted: all that it takes to predict new samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fusebench.arrays import Floats
from fusebench.core.bank import Member
from fusebench.core.confounds import ConfoundBasis
from fusebench.core.inputs import Inputs
from fusebench.core.new_rows import NewRows
from fusebench.core.pooling import Calibration
from fusebench.core.preparation import Preparation
from fusebench.core.readers import Reader
from fusebench.core.table import TableLayout
from fusebench.core.tuning import Search
from fusebench.errors import InputError, some
from fusebench.outcomes import Outcome

if TYPE_CHECKING:
    from fusebench.core.integrator import Integrator


def space_name(modality: str) -> str:
    """A modality's name as a method sees it: never `joint`, which is the joint embedding's."""
    return f"{modality} (modality)" if modality.casefold() == "joint" else modality


@dataclass(frozen=True, eq=False)
class FittedIntegrator:
    method: Integrator
    """With the chosen settings, and the state that its `learn` left."""
    outcome: Outcome
    preparations: dict[str, Preparation]
    readers: dict[str, Reader]
    """For each modality, from prepared rows to the method's block. Empty unless it reads blocks."""
    members: list[Member]
    rows: dict[str, Floats]
    """The prepared training rows of those modalities whose readers need them."""
    calibration: Calibration | None
    prior: Floats
    learnt: bool
    """False where the training labels were all alike. It then predicts the prior."""
    search: Search
    confounds: ConfoundBasis | None = None
    layout: TableLayout | None = None

    @property
    def modalities(self) -> tuple[str, ...]:
        return tuple(self.preparations)

    def holds_training_rows(self) -> bool:
        """Whether sharing it would share prepared rows of its training samples."""
        parts = [self.method, *(member.model for member in self.members)]
        return bool(self.rows) or any(part.keeps_rows for part in parts if part)

    def training_rows(self, modality: str) -> Floats:
        """Empty where nothing needs them."""
        return self.rows.get(modality, np.zeros((0, 0), np.float32))

    def inputs(self, new: NewRows) -> Inputs:
        """New samples as `infer` sees them. Each must have at least one of the modalities."""
        present = new.samples.present(self.modalities)
        if (lacking := ~present.any(axis=1)).any():
            raise InputError(
                f"{some(new.samples.ids[lacking])} have none of the modalities "
                f"{some(self.modalities)}."
            )
        blocks = [
            reader(new.prepared(self.preparations[name]), self.training_rows(name))
            for name, reader in self.readers.items()
        ]
        votes = [
            new.vote(m, self.preparations[m.modality], self.training_rows(m.modality))
            for m in self.members
        ]
        return Inputs.assemble(
            self.outcome,
            self.modalities,
            present,
            blocks,
            self.members,
            votes,
            features=tuple(r.names(self.preparations[m].scaler) for m, r in self.readers.items()),
            table=self.layout(new.samples) if self.layout else None,
        )

    def scores(self, inputs: Inputs) -> Floats:
        """(samples, width): calibrated scores, up to a term that depends on the confounds alone."""
        if not self.learnt:
            return np.zeros((len(inputs), self.outcome.width))
        slope = self.calibration.slope if self.calibration else 1.0
        return slope * self.outcome.centred(
            self.method.as_scores(self._infer(inputs), self.outcome)
        )

    def predict(self, new: NewRows) -> Floats:
        """(samples, width): probabilities, quantities or log relative risks."""
        inputs = self.inputs(new)
        if not self.learnt:
            return np.tile(self.prior, (len(inputs), 1))
        output = self._infer(inputs)
        if self.calibration is None:
            return output
        basis = self.confounds(new.samples) if self.confounds else None
        return self.calibration(self.method.as_scores(output, self.outcome), basis)

    def _infer(self, inputs: Inputs) -> Floats:
        return np.asarray(self.method.infer(inputs), dtype=float)

    def embeddings(self, new: NewRows) -> dict[str, pd.DataFrame]:
        """A table for each space, indexed by sample. Empty where the method has no embedding."""
        spaces = self.method.embed(self.inputs(new)) if self.learnt else {}
        owners = {space_name(modality): [modality] for modality in self.modalities}
        index, tables = pd.Index(new.samples.ids, name="sample_id"), {}
        for name, values in spaces.items():
            rows = new.samples.present(owners.get(name, self.modalities)).any(axis=1)
            tables[name] = pd.DataFrame(values, index).add_prefix("z")[rows]
        return tables
