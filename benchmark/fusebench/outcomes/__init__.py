"""What differs between kinds of outcome: classes, a quantity and survival."""

from fusebench.arrays import Kind
from fusebench.outcomes.classification import Classification
from fusebench.outcomes.outcome import Outcome, Readout
from fusebench.outcomes.regression import Regression
from fusebench.outcomes.survival import Survival

__all__ = ["Classification", "Outcome", "Readout", "Regression", "Survival", "outcome_of"]


def outcome_of(kind: Kind, classes: int = 0) -> Outcome:
    if kind == "classification":
        return Classification(classes)
    return Regression() if kind == "regression" else Survival()
