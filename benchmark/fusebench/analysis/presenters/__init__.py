"""What differs between kinds of outcome once predictions exist: scores, columns and curves."""

import numpy as np

from fusebench.analysis.presenters.classes import ClassPresenter
from fusebench.analysis.presenters.presenter import Forecast, Presenter
from fusebench.analysis.presenters.quantity import QuantityPresenter
from fusebench.analysis.presenters.survival import SurvivalPresenter
from fusebench.arrays import Ints, Kind
from fusebench.data.cohort import Target

__all__ = ["PRESENTERS", "Forecast", "Presenter", "presenter_of"]

PRESENTERS: dict[Kind, type[Presenter]] = {
    "classification": ClassPresenter,
    "regression": QuantityPresenter,
    "survival": SurvivalPresenter,
}


def presenter_of(target: Target, groups: Ints | None, folds: Ints) -> Presenter:
    """For the samples whose label is known. `groups` and `folds` cover those alone."""
    y = target.y[target.known]
    return PRESENTERS[target.kind](
        target, y, np.arange(len(y)) if groups is None else groups, folds
    )
